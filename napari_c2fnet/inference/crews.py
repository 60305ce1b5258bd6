"""Who runs the model over a list of items: this process, or the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from napari_c2fnet.errors import C2FNetError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.progress import Progress, quietly

T = TypeVar("T")
R = TypeVar("R")
Outcomes = Iterator[tuple[T, R | C2FNetError]]
Work = Callable[[Segmenter, Sequence[T]], Outcomes[T, R]]
"""It may be sent to a worker, and done twice there. Items and results must be small."""


class Crew(Protocol):
    quality: str

    def do(self, work: Work[T, R], items: Sequence[T]) -> Outcomes[T, R]:
        """Each item with its result or its error, in any order."""


class Alone:
    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter, self.quality = segmenter, segmenter.quality

    def do(self, work: Work[T, R], items: Sequence[T]) -> Outcomes[T, R]:
        return work(self.segmenter, items)


@contextmanager
def hire(
    model: Path,
    device: str | None = None,
    quality: str | None = None,
    scheduler: str | None = None,
    progress: Progress = quietly,
) -> Iterator[Crew]:
    """The cluster whose scheduler is at that address; without one, this process."""
    if scheduler is None:
        yield Alone(Segmenter(model, device, quality, progress=progress))
        return
    try:
        from napari_c2fnet.inference import cluster
    except ModuleNotFoundError as error:
        raise C2FNetError(f"a cluster needs {error.name}: pip install '.[cluster]'") from error
    with cluster.connect(scheduler) as client:
        yield cluster.Cluster(client, model, device, quality, progress)
