"""Image files to upright 8-bit RGB."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from napari_c2fnet.errors import ImageError


def read_image(path: str | Path, frame: int | None = None) -> np.ndarray:
    """(rows, columns, 3) uint8 RGB, turned upright. Raises `ImageError`."""
    try:
        with Image.open(path) as image:
            image.seek(frame or 0)
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, EOFError) as error:
        raise ImageError(f"{path}: not a readable image ({error})") from error


def image_shapes(path: Path) -> dict[int | None, tuple[int, int]]:
    """The (rows, columns) of each frame of a file; a still image has the one frame `None`."""
    return {None: read_image(path).shape[:2]}
