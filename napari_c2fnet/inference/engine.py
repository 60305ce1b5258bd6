"""What a runtime must offer."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

Tensors = Sequence[Any]
"""A stage's outputs, left in the runtime's own type and on its own device."""


class Engine(Protocol):
    """Runs the stages of `network.stages` at one grid. Safe to call from several threads."""

    grid: int
    batch: int
    """How many images are worth encoding at once."""

    def run(self, stage: str, *inputs: Any) -> Tensors:
        """`inputs` are numpy arrays, or outputs of an earlier stage."""

    def fetch(self, tensor: Any) -> np.ndarray:
        """An output as float32 in main memory."""
