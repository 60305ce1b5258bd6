"""Work spread over a Dask cluster whose machines see the same files at the same paths."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import distributed
from distributed.client import FutureCancelledError
from distributed.comm.core import CommClosedError

from napari_c2fnet.batch.streaming import Outcomes, Work
from napari_c2fnet.errors import C2FNetError, ModelError
from napari_c2fnet.files import fingerprint
from napari_c2fnet.inference.segmenter import Segmenter, known_quality
from napari_c2fnet.progress import Progress
from napari_c2fnet.weights.header import SHIPPED, Header

CHUNK = 128
"""The most items in a task: enough to fill a GPU's batches and to repay a seek in a video."""
TASKS = 3
"""For each worker at a time, so that the scheduler's load does not grow with the job."""
CONNECT_SECONDS = 10
POLL_SECONDS = 0.05

_busy = threading.Lock()


@dataclass(frozen=True)
class ModelSpec:
    """The model that a worker is to use."""

    weights: Path | None
    """None for the shipped ones, which each machine has in a place of its own."""
    fingerprint: str
    device: str | None
    quality: str | None


@contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise C2FNetError(f"{address}: cannot reach a Dask scheduler there ({error})") from error
    # Dask would log a traceback for the lost scheduler that is reported below.
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield client
    except (FutureCancelledError, CommClosedError) as error:
        raise C2FNetError(f"{address}: the scheduler has gone; run again to carry on") from error
    finally:
        client.close()
        log.setLevel(level)


class DaskExecutor:
    def __init__(
        self,
        client: distributed.Client,
        model: Path,
        device: str | None,
        quality: str | None,
        progress: Progress,
    ) -> None:
        Header.read(model)
        # Not each worker's own default: a mask must not depend on where it was made.
        self.quality = known_quality(quality or "fast")
        self._client, self._progress = client, progress
        while not self._workers():
            progress("Waiting for a worker", 0, 0)
            time.sleep(POLL_SECONDS)
        weights = None if model == SHIPPED else model.resolve()
        self._order = ModelSpec(weights, fingerprint(model), device, self.quality)

    def map[T, R](self, work: Work[T, R], items: Sequence[T]) -> Outcomes[T, R]:
        """Dask gives a dead worker's tasks to the others."""
        size = min(len(items) // (TASKS * max(self._workers(), 1)) + 1, CHUNK)
        chunks = iter([items[start : start + size] for start in range(0, len(items), size)])
        running: dict[distributed.Future[Any], Sequence[T]] = {}
        while True:
            for chunk in islice(chunks, max(TASKS * self._workers() - len(running), not running)):
                task = _Chunk(self._order, work, chunk)
                running[self._client.submit(task.run, pure=False)] = chunk
            if not running:
                return
            time.sleep(POLL_SECONDS)  # Not a wait for a task, which would miss new workers.
            for future in [future for future in running if future.done()]:
                chunk = running.pop(future)
                try:
                    yield from zip(chunk, future.result(), strict=True)
                except distributed.KilledWorker:
                    if len(chunk) > 1:  # One image may be too much for them: find which.
                        chunks = iter([*([item] for item in chunk), *chunks])
                    else:
                        yield chunk[0], C2FNetError(f"{chunk[0]}: each worker that tried it died")

    def _workers(self) -> int:
        return len(self._client.nthreads())


@dataclass(frozen=True)
class _Chunk:
    order: ModelSpec
    work: Work[Any, Any]
    items: Sequence[Any]

    def run(self) -> list[Any]:
        with _busy:  # The model uses all of a worker's cores, however many threads Dask gave it.
            return [result for _, result in self.work(_segmenter(self.order), self.items)]


@lru_cache(1)
def _segmenter(order: ModelSpec) -> Segmenter:
    try:
        segmenter = Segmenter(order.weights, order.device, order.quality)
        if fingerprint(segmenter.model) != order.fingerprint:
            raise ModelError(f"{segmenter.model}: is not the model that was asked for")
    except C2FNetError as error:
        raise ModelError(f"worker {distributed.get_worker().name}: {error}") from None
    return segmenter
