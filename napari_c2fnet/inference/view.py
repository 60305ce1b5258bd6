"""One image as the model sees it."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_c2fnet.inference.engine import Engine
from napari_c2fnet.marks import Box, Mark, draw_prompts


class View:
    def __init__(self, engine: Engine, grid: int, image: np.ndarray) -> None:
        self.engine, self.grid, self.image = engine, grid, image
        self.features = engine.run(
            "encode", cv2.resize(image, (16 * grid,) * 2, interpolation=cv2.INTER_AREA)[None]
        )
        self.logits, summary = (engine.fetch(x)[0] for x in engine.run("propose", *self.features))
        self.summary = summary

    def probabilities(self) -> np.ndarray:
        return 1 / (1 + np.exp(-cv2.resize(self.logits[0], self.image.shape[1::-1])))

    def propose(self) -> np.ndarray:
        return cv2.resize(self.logits[0], self.image.shape[1::-1]) > 0

    def correct(self, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
        prompts = draw_prompts(mask, marks, Box(0, 0, *mask.shape), 8 * self.grid)
        [logits] = self.engine.run(
            "correct", prompts[None], *self.engine.run("prepare", *self.features)
        )
        return cv2.resize(self.engine.fetch(logits)[0, 0], mask.shape[::-1]) > 0
