"""Small videos for tests."""

import av
import cv2
import numpy as np

from napari_c2fnet import read_image, read_mask
from napari_c2fnet.files import bundled

SAMPLES = bundled("sample_data")


def record(path, pictures):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"g": "6", "crf": "14"})
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def panned(steps):
    """Frames of a sample polyp, and their masks. A step of None is a frame without it."""
    image = cv2.resize(read_image(SAMPLES / "images/01-polyp.jpg"), (400, 320))
    mask = cv2.resize(read_mask(SAMPLES / "masks/01-polyp.png"), (400, 320), interpolation=0)
    wall = np.full_like(image, (170, 70, 50))
    frames = [wall if step is None else np.roll(image, 4 * step, 1) for step in steps]
    return frames, [0 * mask if step is None else np.roll(mask, 4 * step, 1) for step in steps]


def flicker(path, count=12):
    """48 by 64 pixels. Each odd frame repeats the one before, so a project leaves it out."""
    return record(path, [np.full((48, 64, 3), 30 * (n // 2) + 20, np.uint8) for n in range(count)])


def square(number, at=4):
    mask = np.zeros((48, 64), np.uint8)
    mask[10:30, at : at + 16] = number
    return mask
