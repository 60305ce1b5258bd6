"""One pass of the encoder over one window of an image, and the cheap answers that follow."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from napari_c2fnet.inference.engine import Engine, Tensors
from napari_c2fnet.marks import Box, Mark, draw_prompts


def squash(image: np.ndarray, side: int) -> np.ndarray:
    """An image as the square that the encoder takes."""
    # Averaging by whole factors is many times faster than by fractions, so those go first.
    while min(image.shape[:2]) >= 2 * side:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_LINEAR)
    shrinking = image.shape[0] * image.shape[1] > side**2
    how = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (side, side), interpolation=how)


def enlarge(logits: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    if max(shape[:2]) > 4 * len(logits):  # Straight interpolation would show as facets.
        logits = cv2.resize(logits, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(logits, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


class Glance:
    def __init__(self, engine: Engine, window: Box, features: Tensors) -> None:
        """`features` are those of the one image that fills `window`."""
        self.engine, self.window, self.features = engine, window, features

    @classmethod
    def at(cls, engine: Engine, image: np.ndarray, window: Box) -> "Glance":
        pixels = squash(image[window.slices], 16 * engine.grid)
        return cls(engine, window, engine.run("encode", pixels[None]))

    @cached_property
    def context(self) -> Tensors:
        return self.engine.run("prepare", *self.features)

    def correct(self, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
        """(8g, 8g) logits, from the whole image's bool mask and marks."""
        prompts = draw_prompts(mask, marks, self.window, 8 * self.engine.grid)
        [logits] = self.engine.run("correct", prompts[None], *self.context)
        return self.engine.fetch(logits)[0, 0]
