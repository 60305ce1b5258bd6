"""What runs the model over a list of items: this process, or the workers of a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from napari_c2fnet.batch.streaming import Outcomes, Work
from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.progress import Progress, no_progress


class Executor(Protocol):
    quality: str

    def map[T, R](self, work: Work[T, R], items: Sequence[T]) -> Outcomes[T, R]:
        """Each item with its result or its error, in any order."""


class LocalExecutor:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter, self.quality = segmenter, segmenter.quality

    def map[T, R](self, work: Work[T, R], items: Sequence[T]) -> Outcomes[T, R]:
        return work(self.segmenter, items)


@contextmanager
def open_executor(
    model: Path,
    device: str | None = None,
    quality: str | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Iterator[Executor]:
    """The cluster whose scheduler is at that address; without one, this process."""
    if scheduler is None:
        yield LocalExecutor(Segmenter(model, device, quality, progress=progress))
        return
    try:
        from napari_c2fnet.batch import dask_executor
    except ModuleNotFoundError as error:
        raise C2FNetError(f"a cluster needs {error.name}: pip install '.[cluster]'") from error
    with dask_executor.connect(scheduler) as client:
        yield dask_executor.DaskExecutor(client, model, device, quality, progress)
