"""How long images and video frames take to read and to add: `python benchmarks/images.py`."""

import os
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image
from skimage import data

from napari_c2fnet import Project, read_image
from napari_c2fnet.images.video_reader import close_videos

FRAMES = 600


def row(what: str, work: Callable, items: Sequence) -> None:
    start = time.perf_counter()
    for item in items:
        work(item)
    print(f"| {what} | {1000 * (time.perf_counter() - start) / len(items):,.1f} |", flush=True)


def add(source: Path) -> None:
    with Project.open(f"{source}.c2fnet", create=True) as project:
        project.add(source)


def main(folder: Path) -> None:
    photograph = Image.fromarray(data.chelsea()).resize((1920, 1080), Image.Resampling.BICUBIC)
    print("| work | milliseconds |\n|---|---|")
    for kind in "jpg", "png", "tif":
        photograph.save(folder / f"a.{kind}")
        row(f"read a 1080p .{kind}", read_image, [folder / f"a.{kind}"] * 20)

    photograph.resize((64, 48)).save(folder / "small.jpg")
    content = (folder / "small.jpg").read_bytes()
    for count in 1_000, 10_000, 100_000:
        (images := folder / str(count)).mkdir()
        for number in range(count):
            (images / f"{number}.jpg").write_bytes(content)
        row(f"add {count:,} small JPEGs", add, [images])

    pixels = np.array(photograph)
    for name, codec in ("clip.mp4", "libx264"), ("clip.avi", "mpeg4"):
        with av.open(folder / name, "w") as container:
            options = {"g": "120", "bf": "2", "b": "8M"}
            stream = container.add_stream(codec, 30, options, width=1920, height=1080)
            for number in range(FRAMES):
                frame = av.VideoFrame.from_ndarray(np.roll(pixels, 4 * number, 1), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        row(f"add {name}: {FRAMES} frames of 1080p, a keyframe in 120", add, [folder / name])
        close_videos()
        read = partial(read_image, folder / name)
        row(f"read the next frame of {name}", read, range(FRAMES))
        row(f"jump in {name}", read, random.Random(0).sample(range(FRAMES), 20))
    close_videos()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["C2FNET_CACHE"] = scratch
        main(Path(scratch))
