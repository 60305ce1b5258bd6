"""Image array to full-size mask beside the authors' network, and `c2fnet predict` on a folder.

The authors' code may not be redistributed. Their network takes 1.7 times as long as its encoder,
timm's res2net50d, at 352² in eager float32, so that encoder is timed, turn by turn with ours.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
import timm
import torch
from sets import TESTS, examples, parser

from napari_c2fnet import Segmenter

AUTHORS_FACTOR = 1.7


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--device")
    options = arguments.parse_args()
    segmenter = Segmenter(device=options.device)
    peer = timm.create_model("res2net50d").to(segmenter.device).eval()

    @torch.inference_mode()
    def theirs(images: list[np.ndarray]) -> None:
        peer(torch.rand(len(images), 3, 352, 352, device=segmenter.device)).cpu()

    def ours(images: list[np.ndarray]) -> None:
        for view in segmenter.look_at_all(images):
            view.propose()

    images = [image for name in TESTS for image, _ in examples(options.data / name, 12)]
    for size in dict.fromkeys((1, segmenter.engine.batch)):
        times = {ours: [], theirs: []}
        for work, spent in [*times.items()] * 2:  # In blocks, so that each runs warm.
            for start in range(0, len(images) - size + 1, size):
                began = time.perf_counter()
                work(images[start : start + size])
                spent.append((time.perf_counter() - began) * 1000 / size)
        own, other = np.median(times[ours]), AUTHORS_FACTOR * np.median(times[theirs])
        print(
            f"{size} at a time: ours {own:.0f} ms, the authors' {other:.0f} ms, {other / own:.2f}×"
        )

    folder = options.data / TESTS[-1]
    images = [image for image, _ in examples(folder)]
    began = time.perf_counter()
    for start in range(0, len(images), segmenter.engine.batch):
        ours(images[start : start + segmenter.engine.batch])
    alone = len(images) / (time.perf_counter() - began)
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        command = ["predict", folder / "images", "--out", out, "--device", segmenter.device]
        subprocess.run([sys.executable, "-m", "napari_c2fnet", *command], check=True)
        rate = len(images) / (time.perf_counter() - began)
    print(f"predict, start-up included: {rate:.1f} images/s, {rate / alone:.0%} of {alone:.1f}")


if __name__ == "__main__":
    main()
