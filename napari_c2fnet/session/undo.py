"""The steps of an image's editing, small enough to keep hundreds of."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.marks import Box, Click, Mark, Scribble, pixels_of
from napari_c2fnet.project.records import Answers
from napari_c2fnet.run_lengths import RunLengths

LIMIT = 200
UNDECIDED = 0
"""The owner of marks that are about all the undecided objects together."""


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
    attributes: Answers = field(default_factory=dict)
    undecided: frozenset[int] = frozenset()
    """Objects that the model has told apart, and that no person has dealt with one by one."""
    hidden: frozenset[int] = frozenset()
    locked: frozenset[int] = frozenset()
    taken: int = 0
    """Ids up to this one name tracks of the clip, and are not given to new objects."""

    @classmethod
    def of(cls, objects: np.ndarray, classes: dict[int, str] | None = None) -> Step:
        ids = objects.view(np.uint8) if objects.dtype == bool else objects
        nothing = RunLengths(np.array([False]), np.array([ids.size]), ids.shape)
        return cls(RunLengths.of(ids), nothing, classes=classes or {})

    @classmethod
    def proposed(cls, objects: np.ndarray) -> Step:
        step = cls.of(objects)
        return replace(step, undecided=frozenset(step.ids))

    @cached_property
    def areas(self) -> dict[int, int]:
        """Each object's number of pixels, by its id."""
        areas = np.bincount(self.objects.values, self.objects.lengths)
        return {i: int(areas[i]) for i in np.flatnonzero(areas).tolist() if i}

    @property
    def ids(self) -> list[int]:
        return list(self.areas)

    @property
    def free_id(self) -> int:
        """For a new object, which must not inherit what was said of an earlier one."""
        return max([self.taken, *self.areas, *self.classes, *self.attributes, *self.undecided]) + 1

    @property
    def first_id(self) -> int:
        """The object to begin with. In a clip, that may be a track which is out of sight."""
        return (
            min(self.ids or self.classes, default=self.taken + 1) if self.ids or self.taken else 1
        )

    @property
    def protected(self) -> frozenset[int]:
        return self.hidden | self.locked

    def owner(self, selected: int) -> int:
        """Whose marks are made while an object is selected."""
        first = not self.areas and selected not in (*self.classes, *self.attributes)
        return UNDECIDED if first or selected in self.undecided else selected

    def members(self, owner: int) -> frozenset[int]:
        return self.undecided if owner == UNDECIDED else frozenset([owner])

    def covered_by(self, numbers: Iterable[int]) -> np.ndarray:
        return replace(self.objects, values=np.isin(self.objects.values, [*numbers])).array()

    def require_editable(self, numbers: Iterable[int]) -> None:
        for number in self.protected.intersection(numbers):
            state = "hidden" if number in self.hidden else "locked"
            raise LabelError(f"Object {number} is {state}. Change that in the list of objects.")

    def decided(self, numbers: Collection[int]) -> Step:
        if self.undecided.isdisjoint(numbers):
            return self
        return replace(self, undecided=self.undecided.difference(numbers))._with_true_marks()

    def redrawn(self, objects: np.ndarray, brushed: RunLengths | None = None) -> Step:
        """With other pixels. Unless the brush has set them, they count as brushed no longer."""
        brushed = brushed or RunLengths.of(self.brushed.array() & (objects == self.objects.array()))
        return replace(self, objects=RunLengths.of(objects), brushed=brushed)._with_true_marks()

    def without(self, numbers: Collection[int]) -> Step:
        """Forgets what was said of objects that are gone."""
        return replace(
            self,
            marks=tuple((i, mark) for i, mark in self.marks if i not in numbers),
            classes={i: x for i, x in self.classes.items() if i not in numbers},
            attributes={i: x for i, x in self.attributes.items() if i not in numbers},
            undecided=self.undecided.difference(numbers),
        )

    def saves_as(self, other: Step) -> bool:
        """Whether the two differ at most in what is hidden or locked."""
        said = (self.classes, self.attributes) == (other.classes, other.attributes)
        return self.objects is other.objects and said

    def _with_true_marks(self) -> Step:
        objects = self.objects.array() if self.marks else np.empty(0)

        def stands(owner: int, mark: Mark) -> bool:
            if isinstance(mark, Box):
                return True
            inside = np.isin(objects[pixels_of(mark, objects.shape)], [*self.members(owner)])
            return bool((inside == mark.positive).all())

        return replace(self, marks=tuple(each for each in self.marks if stands(*each)))

    def ids_array(self, highest: int) -> np.ndarray:
        """The object ids, in a type that can hold `highest` too."""
        ids = self.objects.array()
        return ids.astype(np.result_type(ids, np.min_scalar_type(highest)), copy=False)

    def work(self) -> dict[str, Any]:
        """What is saved beside the mask, so that editing can carry on after a restart."""
        return {
            "brushed": [self.brushed.values.tolist(), self.brushed.lengths.tolist()],
            "undecided": sorted(self.undecided),
            "marks": [[i, type(mark).__name__, asdict(mark)] for i, mark in self.marks],
        }

    @classmethod
    def resumed(
        cls, objects: np.ndarray, classes: dict[int, str], attributes: Answers, work: Any
    ) -> Step:
        step = replace(cls.of(objects, classes), attributes=attributes)
        if not work:
            return step
        kinds = {kind.__name__: kind for kind in (Click, Scribble, Box)}
        marks = tuple((i, kinds[kind](**fields)) for i, kind, fields in work["marks"])
        values, lengths = map(np.array, work["brushed"])
        brushed, undecided = RunLengths(values, lengths, objects.shape), work.get("undecided", ())
        return replace(step, brushed=brushed, marks=marks, undecided=frozenset(undecided))


class UndoHistory:
    def __init__(self, start: Step, stored: str | None = None) -> None:
        self.step = start
        self.saved = start
        """The step that needs no saving."""
        self.stored = stored
        """The key of the revision that `saved` is kept under."""
        self.settled: Step | None = start
        """The label or proposal that a draft departs from, if undo can reach it."""
        self.begun_by = ""
        """Who saved the draft that it was opened from, if that was someone else."""
        self.clicks = 0
        self.seconds = 0.0
        self._before: deque[Step] = deque(maxlen=LIMIT)
        self._after: list[Step] = []

    @property
    def untouched(self) -> bool:
        return not (self._before or self._after or self.stored)

    @property
    def at_rest(self) -> bool:
        """Whether it shows the label or proposal that it began from."""
        return self.settled is not None and self.step.saves_as(self.settled)

    def reserve(self, taken: int) -> None:
        """Keeps new objects from getting the ids up to `taken`."""
        if taken != (old := self.step).taken:
            self.step = replace(old, taken=taken)
            self.saved = self.step if self.saved is old else self.saved
            self.settled = self.step if self.settled is old else self.settled

    def push(self, step: Step) -> None:
        self._before.append(self.step)
        self._after.clear()
        self.step = step

    @property
    def can_undo(self) -> bool:
        return bool(self._before)

    def undo(self) -> None:
        if self._before:
            self._after.append(self.step)
            self.step = self._before.pop()

    def redo(self) -> None:
        if self._after:
            self._before.append(self.step)
            self.step = self._after.pop()
