"""Telling that a label was drawn on another picture, which lies beside it under the same name."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_c2fnet.errors import ImageError
from napari_c2fnet.images.bare_images import picture_checksum
from napari_c2fnet.images.grouping import shared_length
from napari_c2fnet.images.reading import read_image
from napari_c2fnet.resizing import squash

SAME = 5
"""The mean difference, out of 255, of thumbnails of one picture that was saved in two ways."""


def other_picture(label: Path, image: Path) -> Path | None:
    """For `b/GT/1.png` and `a/Imgs/1.jpg`: the file `b/Imgs/1.jpg`, if it shows something else."""
    at = shared_length([label.parent.parts, image.parent.parts])
    if min(len(label.parts), len(image.parts)) - at < 3:  # Each needs a folder within its own.
        return None
    twin = Path(*label.parts[: at + 1], *image.parts[at + 1 :])
    if twin == label or not twin.is_file():
        return None
    with suppress(ImageError, OSError):
        if picture_checksum(twin, None) != picture_checksum(image, None):
            one, other = (squash(read_image(path), 32).astype(int) for path in (twin, image))
            return twin if np.abs(one - other).mean() > SAME else None
    return None
