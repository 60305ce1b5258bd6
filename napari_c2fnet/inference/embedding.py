"""One pass of the encoder over one window of an image, and the cheap answers that follow."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from napari_c2fnet.inference.engines.base import Engine, Tensors
from napari_c2fnet.marks import Box, Mark, draw_prompts


class Embedding:
    def __init__(self, engine: Engine, window: Box, features: Tensors) -> None:
        """`features` are those of the one image that fills `window`."""
        self.engine, self.window, self.features = engine, window, features

    @classmethod
    def at(cls, engine: Engine, image: np.ndarray, window: Box) -> Embedding:
        return cls(engine, window, engine.run("encode", engine.squash([image[window.slices]])))

    @cached_property
    def context(self) -> Tensors:
        return self.engine.run("prepare", *self.features)

    def correct(self, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
        """(8g, 8g) logits, from the whole image's bool mask and marks."""
        prompts = draw_prompts(mask, marks, self.window, 8 * self.engine.grid)
        [logits] = self.engine.run("correct", prompts[None], *self.context)
        return self.engine.fetch(logits)[0, 0]
