"""The runtime for GPUs, and the float32 reference on the CPU."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch

from napari_c2fnet.inference.engine import Tensors
from napari_c2fnet.network.model import Network
from napari_c2fnet.network.stages import stages


class TorchEngine:
    def __init__(self, weights: Path, grid: int, device: str) -> None:
        self.grid = grid
        self._network = Network.load(weights)
        self._stages = stages(self._network, grid)
        self._lock = threading.Lock()
        self._move(device)

    def run(self, stage: str, *inputs: Any) -> Tensors:
        with self._lock:
            try:
                return self._run(stage, inputs)
            except RuntimeError as error:
                if "out of memory" not in str(error) or self.device.type == "cpu":
                    raise
            # Another program has filled the GPU. Slow answers are better than none.
            self._move("cpu")
            return self._run(stage, inputs)

    def fetch(self, tensor: Any) -> np.ndarray:
        return tensor.float().cpu().numpy()

    def _move(self, device: str) -> None:
        self.device = torch.device(device)
        self.batch = 16 if self.device.type == "cuda" else 1
        self._network.to(self.device)

    @torch.inference_mode()
    def _run(self, stage: str, inputs: Tensors) -> Tensors:
        half = self.device.type == "cuda"
        tensors = [torch.as_tensor(x, device=self.device) for x in inputs]
        if not half:
            tensors = [x.float() if x.is_floating_point() else x for x in tensors]
        with torch.autocast("cuda", torch.float16, enabled=half):
            return self._stages[stage](*tensors)
