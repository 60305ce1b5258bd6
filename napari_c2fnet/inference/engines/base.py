"""What a runtime must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_c2fnet.resizing import squash

Tensors = Sequence[Any]
"""A stage's outputs, left in the runtime's own type and on its own device."""


class Engine(ABC):
    """Runs the stages of `network.stages` at one grid. Safe to call from several threads."""

    grid: int
    batch = 1
    """How many images are worth encoding at once."""
    device = "cpu"
    method: str
    """How it computes, in words for a bug report."""

    @abstractmethod
    def run(self, stage: str, *inputs: Any) -> Tensors:
        """`inputs` are numpy arrays, or what this engine has returned."""

    def fetch(self, tensor: Any) -> np.ndarray:
        """In main memory, as float32 unless it holds pixels."""
        return tensor

    def squash(self, images: Sequence[np.ndarray]) -> Any:
        """RGB images of any size as the (B, 16g, 16g, 3) uint8 that `encode` takes."""
        return np.stack([squash(image, 16 * self.grid) for image in images])

    def mirror(self, pixels: Any) -> Any:
        """What `squash` made, with left and right swapped."""
        return pixels[:, :, ::-1].copy()
