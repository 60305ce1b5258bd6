"""One image as the model sees it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np

from napari_c2fnet.inference.engine import Engine
from napari_c2fnet.inference.glance import Glance, enlarge
from napari_c2fnet.marks import Box, Mark


class View:
    def __init__(self, engine: Engine, image: np.ndarray) -> None:
        self.engine, self.image = engine, image
        self.whole = Glance.at(engine, image, Box(0, 0, *image.shape[:2]))
        self.logits, self.summary = self.whole.propose()
        self.quality = 0.9
        self.confidence = 0.9

    def probabilities(self) -> np.ndarray:
        return 1 / (1 + np.exp(-enlarge(self.logits, self.image.shape)))

    def uncertainty(self):
        return (1 - np.abs(np.tanh(self.logits / 2))).astype(np.float32)

    def propose(self) -> np.ndarray:
        return enlarge(self.logits, self.image.shape) > 0

    def answers(self, mask, marks, visible=None) -> Iterator[np.ndarray]:
        yield self.correct(mask, marks)

    def correct(self, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
        return enlarge(self.whole.correct(mask, marks), mask.shape) > 0
