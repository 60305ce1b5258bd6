"""Between an image's own size and the squares that the network works on."""

from collections.abc import Sequence

import cv2
import numpy as np


def halve(image: np.ndarray, side: int) -> np.ndarray:
    """As often as leaves at least `side`. It is many times faster than averaging by fractions."""
    while min(image.shape[:2]) >= 2 * side:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_LINEAR)
    return image


def squash(image: np.ndarray, side: int) -> np.ndarray:
    """An image as the square that the encoder takes."""
    image = halve(image, side)
    shrinking = image.shape[0] * image.shape[1] > side**2
    how = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (side, side), interpolation=how)


def shrink(mask: np.ndarray, side: int) -> np.ndarray:
    """A bool mask squashed to a square, as the share of each cell that it covers."""
    return squash(mask.view(np.uint8) * np.uint8(255), side) / np.float32(255)


def enlarge(logits: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """A square of logits stretched to the rows and columns of `shape`."""
    if max(shape[:2]) > 4 * len(logits):  # Straight interpolation would show as facets.
        logits = cv2.resize(logits, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(logits, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def cells(mask: np.ndarray, grid: int) -> np.ndarray:
    """The share of each of the encoder's cells that a small bool mask covers."""
    return cv2.resize(mask.astype(np.float32), (grid, grid), interpolation=cv2.INTER_AREA)


def miniature(ids: np.ndarray, side: int) -> np.ndarray:
    """Object ids as a small uint16 square."""
    rows, columns = ((np.arange(side) + 0.5) * length // side for length in ids.shape)
    return ids[np.ix_(rows.astype(int), columns.astype(int))].astype(np.uint16)
