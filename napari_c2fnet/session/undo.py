"""The steps of an image's editing, small enough to keep hundreds of."""

from collections import deque
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from napari_c2fnet.marks import Box, Click, Mark, Scribble
from napari_c2fnet.run_lengths import RunLengths

LIMIT = 200


@dataclass(frozen=True, eq=False)
class Step:
    """An image's whole editing state."""

    objects: RunLengths
    """Object ids; 0 is background."""
    brushed: RunLengths
    """Bool: pixels that were set by hand, and that no mark may change."""
    marks: tuple[tuple[int, Mark], ...] = ()
    """Each with the id of its object."""
    classes: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, objects: np.ndarray, classes: dict[int, str] | None = None) -> Step:
        ids = objects.view(np.uint8) if objects.dtype == bool else objects
        nothing = RunLengths(np.array([False]), np.array([ids.size]), ids.shape)
        return cls(RunLengths.of(ids), nothing, classes=classes or {})

    @property
    def ids(self) -> list[int]:
        return [int(i) for i in np.unique(self.objects.values) if i]

    def ids_array(self, highest: int) -> np.ndarray:
        """The object ids, in a type that can hold `highest` too."""
        ids = self.objects.array()
        return ids.astype(np.result_type(ids, np.min_scalar_type(highest)), copy=False)

    def work(self) -> dict[str, Any]:
        """What is saved beside the mask, so that editing can carry on after a restart."""
        return {
            "brushed": [self.brushed.values.tolist(), self.brushed.lengths.tolist()],
            "marks": [[i, type(mark).__name__, asdict(mark)] for i, mark in self.marks],
        }

    @classmethod
    def resumed(cls, objects: np.ndarray, classes: dict[int, str], work: Any) -> Step:
        if not work:
            return cls.of(objects, classes)
        kinds = {kind.__name__: kind for kind in (Click, Scribble, Box)}
        marks = tuple((i, kinds[kind](**fields)) for i, kind, fields in work["marks"])
        values, lengths = map(np.array, work["brushed"])
        return cls(
            RunLengths.of(objects), RunLengths(values, lengths, objects.shape), marks, classes
        )


class UndoHistory:
    def __init__(self, start: Step, stored: str | None = None) -> None:
        self.step = start
        self.saved = start
        """The step that needs no saving."""
        self.stored = stored
        """The key of the revision that `saved` is kept under."""
        self.settled: Step | None = start
        """The label or proposal that a draft departs from, if undo can reach it."""
        self.labelled = False
        """Whether the image has a label."""
        self.clicks = 0
        self.seconds = 0.0
        self._before: deque[Step] = deque(maxlen=LIMIT)
        self._after: list[Step] = []

    @property
    def untouched(self) -> bool:
        return not (self._before or self._after or self.stored)

    def push(self, step: Step) -> None:
        self._before.append(self.step)
        self._after.clear()
        self.step = step

    def undo(self) -> None:
        if self._before:
            self._after.append(self.step)
            self.step = self._before.pop()

    def redo(self) -> None:
        if self._after:
            self._before.append(self.step)
            self.step = self._after.pop()
