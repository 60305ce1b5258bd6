"""Masks that JPEG or resizing has blurred: finding the few values that were drawn."""

import cv2
import numpy as np

NEAR = 24
"""Values, out of 255, that differ by no more than this in any channel are the same one."""
FLAT = 6
WINDOW = np.ones((5, 5), np.uint8)
FEWEST_PIXELS = 30
MOST_VALUES = 32


def bright(values: np.ndarray, full: float) -> np.ndarray:
    """Cuts noise and soft edges off at half of `full`. Raises `ValueError` for a photograph."""
    sample = values[::2, ::2].astype(np.float32)
    black, dark, light, pale = (
        np.count_nonzero(sample < share * full) / sample.size for share in (0.05, 0.15, 0.85, 0.97)
    )
    if light - dark > 0.3 or (black < 0.01 and pale > 0.1):
        raise ValueError("is a picture in many shades, not a mask")
    return (values > (full / 2 if values.dtype.kind == "f" else int(full) // 2)).view(np.uint8)


def snapped(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For uint8 greys or colours that a cut at half brightness would lose or join.

    Returns the (n, channels) values that fill flat areas, and each pixel's place among them.
    None if every area is black or as bright as can be, or if the picture is not made of areas.
    """
    top = int(pixels.max())
    inside = (pixels > NEAR // 2) & (pixels < top - NEAR)
    between = np.asarray(inside.any(axis=2)) if pixels.ndim == 3 else inside
    if cv2.countNonZero(cv2.erode(between.view(np.uint8), WINDOW)) < FEWEST_PIXELS:
        return None
    spread = cv2.morphologyEx(np.ascontiguousarray(pixels), cv2.MORPH_GRADIENT, WINDOW)
    pixels = np.atleast_3d(pixels).astype(np.int16)
    flat, values = pixels[np.atleast_3d(spread).max(axis=2) <= FLAT], list[np.ndarray]()
    while len(flat) and len(values) <= MOST_VALUES:
        near = np.abs(flat - flat[len(flat) // 2]).max(axis=1) <= NEAR
        values += [np.median(flat[near], axis=0).astype(np.int16)] * (
            int(near.sum()) >= FEWEST_PIXELS
        )
        flat = flat[~near]
    if not 1 < len(values) <= MOST_VALUES or not any(
        ((value > NEAR // 2) & (value < top - NEAR)).any() for value in values
    ):
        return None
    palette = np.array(sorted(values, key=sum))
    palette *= palette.max(axis=1, keepdims=True) > NEAR // 2
    index, error = np.zeros(pixels.shape[:2], np.uint8), np.full(pixels.shape[:2], 256, np.int16)
    for place, value in enumerate(palette):
        distance = np.abs(pixels - value).max(axis=2)
        index[distance < error], error = place, np.minimum(distance, error)
    if np.mean(error <= FLAT) < 0.85:
        return None
    # An edge between two values passes through others, in a line too thin to be an area.
    core = np.zeros(index.shape, bool)
    for place in range(len(palette)):
        own = (index == place).view(np.uint8)
        extreme = place in (0, len(palette) - 1)
        core |= (own if extreme else cv2.morphologyEx(own, cv2.MORPH_OPEN, None)).view(bool)
    return palette, filled(index, core)


def filled(index: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """Each pixel that is not `sure` takes the value of the nearest one that is."""
    from scipy.ndimage import distance_transform_edt  # Slow to import, and seldom needed.

    return index[tuple(distance_transform_edt(~sure, return_distances=False, return_indices=True))]
