"""The fast path of a CUDA GPU: graphs, pinned transfers, and resizing on the card.

The network is some hundred small kernels. Starting each from Python takes longer than running it,
so each stage is recorded once as a CUDA graph, and replayed with one call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_c2fnet.inference.engines.base import Tensors
from napari_c2fnet.inference.engines.self_check import require_alike
from napari_c2fnet.inference.engines.torch_engine import HalfEngine
from napari_c2fnet.network.model import Network
from napari_c2fnet.resizing import halve

WARM_UPS = 3
"""cuDNN and cuBLAS choose their kernels and allocate in the first calls, which a graph forbids."""


class CudaEngine(HalfEngine):
    method = "CUDA graphs in float16"
    batch = 16

    def __init__(self, network: Network, grid: int, device: str) -> None:
        super().__init__(network, grid, device)
        network.to(memory_format=torch.channels_last)
        self._graphs: dict[tuple[str, int], Graph] = {}
        # Graphs may share their working memory, since they run in turn and outputs are copied.
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, stage: str, *inputs: Any) -> Tensors:
        with self._working():
            tensors, step = [self._input(x) for x in inputs], self._stages[stage]
            size = 1 if len(tensors[0]) == 1 else self.batch
            if (stage, size) not in self._graphs:
                graph = Graph(step, tensors, size, self._pool)
                replayed, eager = ([*map(self.fetch, x(*tensors))] for x in (graph, step))
                require_alike(replayed, eager)
                self._graphs[stage, size] = graph
            return self._graphs[stage, size](*tensors)

    def squash(self, images: Sequence[np.ndarray]) -> Tensor:
        side = 16 * self.grid
        halved = [halve(image, side) for image in images]  # Quick, and leaves less to send.
        with self._working():
            planes = (self._input(x).permute(2, 0, 1)[None].float() for x in halved)
            squares = [F.interpolate(x, side, mode="bilinear", antialias=True) for x in planes]
            return torch.cat(squares).round().to(torch.uint8).permute(0, 2, 3, 1).contiguous()

    @contextmanager
    def _working(self) -> Iterator[None]:
        with super()._working(), torch.cuda.device(self.device):
            yield

    def _upload(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory().to(self.device, non_blocking=True)


class Graph:
    """A stage, recorded for batches of up to `size` that are otherwise shaped as `examples`."""

    def __init__(
        self, step: Callable[..., Tensors], examples: Sequence[Tensor], size: int, pool: Any
    ) -> None:
        # Zeros, so that a graph which ignores its inputs cannot pass for a sound one.
        self._inputs = [torch.cat([torch.zeros_like(x[:1])] * size) for x in examples]
        self._replay, self._outputs = record(lambda: step(*self._inputs), pool)

    def __call__(self, *inputs: Tensor) -> Tensors:
        count = len(inputs[0])
        for slot, x in zip(self._inputs, inputs, strict=True):
            slot[:count].copy_(x)
        self._replay()
        return [x[:count].clone() for x in self._outputs]


def record(work: Callable[[], Tensors], pool: Any) -> tuple[Callable[[], None], Tensors]:
    """A call that does `work` again, and the tensors that it then overwrites."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    # The outer context restores the thread's stream even if the recording fails half-way.
    with torch.cuda.stream(stream):
        for _ in range(WARM_UPS):
            work()
        # Other plugins' threads may be using the card too.
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            outputs = work()
    torch.cuda.current_stream().wait_stream(stream)
    return graph.replay, outputs
