"""Image array to full-size mask beside the authors' network, and `c2fnet predict` on a folder.

The authors' code may not be redistributed. On a CPU their network takes 1.7 times as long as its
encoder, timm's res2net50d, at 352² in eager float32. So that encoder is timed, turn by turn with
ours, on the same device. Without the data sets, the samples are used.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import timm
import torch
from sets import TESTS, examples, parser

from napari_c2fnet import Segmenter
from napari_c2fnet.files import bundled
from napari_c2fnet.inference.devices import device_name

AUTHORS_FACTOR = 1.7
AIMS = {"cpu": ("2×", "", "80%"), "gpu": ("5×", "3×", "500 images/s on a data-centre card")}


def propose(segmenter: Segmenter, images: list[np.ndarray]) -> None:
    for view in segmenter.look_at_all(images):
        view.propose()


def compare(segmenter: Segmenter, images: list[np.ndarray], size: int) -> tuple[float, float]:
    """Our median milliseconds an image, and the authors'."""
    peer = timm.create_model("res2net50d").to(segmenter.device).eval()

    @torch.inference_mode()
    def theirs(images: list[np.ndarray]) -> None:
        peer(torch.rand(len(images), 3, 352, 352, device=segmenter.device)).cpu()

    times = {lambda images: propose(segmenter, images): [], theirs: []}
    for work, spent in [*times.items()] * 2:  # In blocks, so that each runs warm.
        for start in range(0, len(images) - size + 1, size):
            began = time.perf_counter()
            work(images[start : start + size])
            spent.append((time.perf_counter() - began) * 1000 / size)
    own, other = map(np.median, times.values())
    return own, AUTHORS_FACTOR * other


def predict_rate(segmenter: Segmenter, folder: Path, count: int) -> float:
    """Images a second through the command, with its start and its files."""
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(folder.iterdir())
        (images := Path(scratch, "images")).mkdir()
        for number, file in enumerate(islice(cycle(files), count)):
            shutil.copyfile(file, images / f"{number}{file.suffix}")
        command = [sys.executable, "-m", "napari_c2fnet", "predict", images]
        options = ["--device", segmenter.device, "--quality", segmenter.quality]
        began = time.perf_counter()
        subprocess.run([*command, "--out", Path(scratch, "masks"), *options], check=True)
        return count / (time.perf_counter() - began)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--device")
    arguments.add_argument("--quality", default="fast", help="fast is one pass, as theirs is")
    arguments.add_argument("--images", type=int, help="for predict; 248, or 20,000 with CUDA")
    options = arguments.parse_args()
    segmenter = Segmenter(device=options.device, quality=options.quality)
    batch, aims = segmenter.engine.batch, AIMS["cpu" if segmenter.device == "cpu" else "gpu"]
    found = options.data.is_dir()
    folders = [options.data / name for name in TESTS] if found else [bundled("sample_data")]
    images = [image for folder in folders for image, _ in examples(folder, 12 if found else 1)]
    images = list(islice(cycle(images), max(len(images), 20 * batch)))
    for size, aim in zip(dict.fromkeys((1, batch)), aims, strict=False):
        own, other = compare(segmenter, images, size)
        print(f"{size} at a time: ours {own:.1f} ms, the authors' {other:.1f} ms,", end=" ")
        print(f"{other / own:.2f}× (aim {aim})")

    images = [image for image, _ in examples(folders[-1])]
    began = time.perf_counter()
    for start in range(0, len(images), batch):
        propose(segmenter, images[start : start + batch])
    alone = len(images) / (time.perf_counter() - began)
    count = options.images or (248 if batch == 1 else 20_000)
    rate = predict_rate(segmenter, folders[-1] / "images", count)
    print(f"predict, start-up included: {rate:.1f} images/s,", end=" ")
    print(f"{rate / alone:.0%} of the model's {alone:.1f} (aim {aims[2]})")
    print(f"{device_name(segmenter.device)}, {segmenter.engine.method}, {segmenter.quality}")


if __name__ == "__main__":
    main()
