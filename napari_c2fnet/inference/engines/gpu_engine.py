"""A GPU, used in the fastest way that works on this computer.

Cards, drivers and builds of torch differ more than we can try. So each way must first give the
answers that plain float32 gives on the CPU, and is dropped for the next if it ever fails.
"""

import copy
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.errors import GpuError, ModelError
from napari_c2fnet.inference.engines.base import Engine, Tensors
from napari_c2fnet.inference.engines.cuda_engine import CudaEngine
from napari_c2fnet.inference.engines.onnx_engine import OnnxEngine
from napari_c2fnet.inference.engines.self_check import require_alike, sample_answers
from napari_c2fnet.inference.engines.torch_engine import HalfEngine, TorchEngine, fetch
from napari_c2fnet.network.model import Network
from napari_c2fnet.notices import notify
from napari_c2fnet.progress import Progress, no_progress

FAILURES = (RuntimeError, TypeError, ModelError)
"""A full memory and a missing kernel are the first; a type that an Apple GPU lacks, the second."""


def engines_for(device: str) -> list[type[TorchEngine]]:
    """The fastest first."""
    return [CudaEngine if device.startswith("cuda") else HalfEngine, TorchEngine]


class GpuEngine(Engine):
    def __init__(
        self, weights: Path, grid: int, device: str, progress: Progress = no_progress
    ) -> None:
        """Raises `GpuError` if no way works, so that the caller can plan for the CPU."""
        progress("Checking the GPU", 0, 0)
        self.grid, self.device, self._weights = grid, device, weights
        self._engine_types, self._lock = engines_for(device), threading.Lock()
        self._engine: Engine
        self._network = Network.load(weights)
        self._expected = sample_answers(TorchEngine(copy.deepcopy(self._network), grid, "cpu"))
        if not self._use_next_engine([]):
            raise GpuError(f"{device} cannot run the model")

    def run(self, stage: str, *inputs: Any) -> Tensors:
        def work(engine: Engine) -> Tensors:
            count = len(inputs[0])
            if count <= engine.batch and not isinstance(engine, OnnxEngine):
                return engine.run(stage, *inputs)
            # What an earlier way had begun: its batches are larger, and lie on the GPU.
            each = [engine.run(stage, *(fetch(x[i : i + 1]) for x in inputs)) for i in range(count)]
            return [np.concatenate([*map(fetch, parts)]) for parts in zip(*each, strict=True)]

        return self._attempt(work)

    def fetch(self, tensor: Any) -> np.ndarray:
        return fetch(tensor)

    def squash(self, images: Sequence[np.ndarray]) -> Any:
        return self._attempt(lambda engine: engine.squash(images))

    def mirror(self, pixels: Any) -> Any:
        def work(engine: Engine) -> Any:
            return engine.mirror(fetch(pixels) if isinstance(engine, OnnxEngine) else pixels)

        return self._attempt(work)

    def _attempt[T](self, work: Callable[[Engine], T]) -> T:
        with self._lock:
            while not isinstance(self._engine, OnnxEngine):
                try:
                    return work(self._engine)
                except FAILURES as error:
                    failure = _failure(self.method, error)
                if not self._use_next_engine([failure]):
                    self._use(OnnxEngine(self._weights, self.grid))
            return work(self._engine)

    def _use_next_engine(self, failures: list[str]) -> bool:
        while self._engine_types:
            engine_type = self._engine_types.pop(0)
            try:
                engine = engine_type(copy.deepcopy(self._network), self.grid, self.device)
                require_alike(sample_answers(engine), self._expected)
            except FAILURES as error:
                failures.append(_failure(engine_type.method, error))
                continue
            if failures:
                notify(f"The GPU is used in a slower way than it should be. {' '.join(failures)}")
            self._use(engine)
            return True
        notify(f"The GPU cannot be used, so the model runs on the CPU. {' '.join(failures)}")
        return False

    def _use(self, engine: Engine) -> None:
        self._engine = engine
        self.device, self.method, self.batch = engine.device, engine.method, engine.batch


def _failure(method: str, error: Exception) -> str:
    cause = str(error).partition("\n")[0].partition(". ")[0]  # The rest is advice to programmers.
    return f"{method} failed ({cause})."
