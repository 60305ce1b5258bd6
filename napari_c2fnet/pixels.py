"""Arrays of any depth and channel count to 8-bit RGB."""

import numpy as np

from napari_c2fnet.errors import ImageError


def to_rgb(image: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) uint8 from (rows, columns) or (rows, columns, 1 to 4) of any type."""
    image = np.asarray(image)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size:
        raise ImageError(f"an array of shape {image.shape} is not a 2-D image")
    if image.dtype != np.uint8:
        image = (255 * (image / max(image.max(), 1e-9)).clip(0, 1)).round().astype(np.uint8)
    return image[..., :3] if image.shape[2] >= 3 else image[..., :1].repeat(3, 2)
