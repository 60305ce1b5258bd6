"""The network in eager PyTorch, on any device."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_c2fnet.inference.engines.base import Engine, Tensors
from napari_c2fnet.network.folding import fold_norms
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.stages import stages

_turn = threading.RLock()
"""For all engines together: two threads on an Apple GPU can abort the process, even in a copy."""


def fetch(tensor: Tensor | np.ndarray) -> np.ndarray:
    """As `Engine.fetch`, for what any engine has made."""
    if isinstance(tensor, np.ndarray):
        return tensor
    with _turn:
        copy = tensor.to("cpu", non_blocking=tensor.is_cuda)  # Into pinned memory, from CUDA.
        if tensor.is_cuda:
            torch.cuda.synchronize(tensor.device)
    return (copy.float() if copy.is_floating_point() else copy).numpy()


class TorchEngine(Engine):
    """The plain path: float32, just as the network was trained. It takes `network` over."""

    method = "PyTorch in float32"
    dtype = torch.float32

    def __init__(self, network: Network, grid: int, device: str) -> None:
        self.grid, self.device = grid, device
        self._stages = stages(network, grid)
        with _turn:
            network.to(device, self.dtype)

    def run(self, stage: str, *inputs: Any) -> Tensors:
        with self._working():
            return self._stages[stage](*map(self._input, inputs))

    def fetch(self, tensor: Any) -> np.ndarray:
        return fetch(tensor)

    def mirror(self, pixels: Any) -> Tensor:
        with self._working():
            return self._input(pixels).flip(2)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with _turn, torch.inference_mode():
            yield

    def _input(self, x: Tensor | np.ndarray) -> Tensor:
        if isinstance(x, np.ndarray):
            x = self._upload(torch.from_numpy(np.require(x, requirements=["C", "W"])))
        return x.to(self.dtype) if x.is_floating_point() else x

    def _upload(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device)


class HalfEngine(TorchEngine):
    """The fast path of an Apple GPU, and the base of CUDA's."""

    method = "PyTorch in float16"
    dtype = torch.float16

    def __init__(self, network: Network, grid: int, device: str) -> None:
        # Folded first, because a ResNet's variances span more than float16 holds.
        super().__init__(fold_norms(network), grid, device)
