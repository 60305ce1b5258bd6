"""One image being corrected. It needs no project, and no model until the first mark."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.errors import LabelError, ModelError
from napari_c2fnet.inference.view import View
from napari_c2fnet.marks import Box, Click, Mark, pixels_of
from napari_c2fnet.progress import Progress
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session.undo import Step, UndoHistory

NEAR = 0.008
"""As a share of what is on screen: about the size that a click is drawn at."""
IDLE_SECONDS = 60
"""A longer pause is a break, and only this much of it counts as time spent on the image."""


@dataclass(frozen=True)
class Prediction:
    """What one version of the model makes of an image."""

    view: View
    proposal: Step
    version: int = 0
    weights: str = ""
    """The fingerprint of that version's file."""
    hint: RunLengths | None = None
    """Bool: an outline that the model doubts."""

    @property
    def estimate(self) -> str:
        """How good the proposal is likely to be, in words for the annotator."""
        return f"Dice about {self.view.quality:.2f}" if self.proposal.ids else "Nothing found"


class Editor:
    """Each edit is one undo step."""

    def __init__(
        self,
        name: str,
        image: np.ndarray,
        history: UndoHistory | None = None,
        frame: int | None = None,
    ) -> None:
        self.name, self.image = name, image
        self.frame = frame
        """Its place in a layer's stack."""
        self.history = history or UndoHistory(Step.of(np.zeros(image.shape[:2], np.uint8)))
        self.prediction: Prediction | None = None
        self.offered: Step | None = None
        self.selected = min(self.step.ids, default=1)
        """The id of the object that marks work on."""
        self._refinement: tuple[Step, Iterator[Step]] | None = None
        self._stroke: Step | None = None
        self._active = time.monotonic()

    @property
    def step(self) -> Step:
        return self.history.step

    @property
    def hint(self) -> np.ndarray | None:
        """The prediction's, until the mask reaches into it or the image has its label."""
        if self.history.labelled or not (self.prediction and self.prediction.hint):
            return None
        hint = self.prediction.hint.array()
        return None if self.step.objects.array()[hint].any() else hint

    def set_prediction(self, prediction: Prediction, start: Step | None = None) -> None:
        """The proposal, or a better `start`, is shown unless someone has worked here."""
        self.prediction, self.offered = prediction, start or prediction.proposal
        if self.history.untouched:
            self.history.step = self.history.saved = self.history.settled = self.offered
            self.selected = min(self.step.ids, default=1)

    def mark(self, mark: Mark, visible: Box | None = None) -> None:
        """Shows the quick answer to a mark; `refine` follows it with a better one.

        `visible` is the part of the image that the annotator has zoomed in on.
        """
        view, objects = self._predicted().view, self.step.objects.array()
        if not isinstance(mark, Box):
            at = pixels_of(mark, objects.shape)
            if not at[0].size:
                return
            under, brushed = objects[at], self.step.brushed.array()[at]
            other = under.all() and self.selected not in under
            if other and (not mark.positive or self.selected in self.step.ids):
                self.selected = int(under[0])
                if mark.positive:
                    return
            if brushed.all() and (under.astype(bool) != mark.positive).all():
                raise LabelError("Clicks leave brushed pixels alone: use the brush or the eraser.")
        else:
            self.selected = self._boxed(objects, mark)
        answers = self._answers(view, self.step, self.selected, mark, visible)
        self._push(next(answers))
        self.history.clicks += 1
        self._refinement = self.step, answers

    def refine(self) -> None:
        """Replaces the quick answer, within the same undo step, if it is the newest edit.

        One that has been accepted stays as it is.
        """
        if self._refinement and self._refinement[0] is self.step is not self.history.settled:
            self.history.step = next(self._refinement[1], self.step)
        self._refinement = None

    def paint(self, where: tuple[np.ndarray, ...], ids: np.ndarray, *, ends: bool = True) -> None:
        """Sets pixels by hand. A stroke may come in parts, of which the last `ends` it."""
        if ids.size:
            objects, brushed = self.step.ids_array(ids.max()), self.step.brushed.array()
            objects[where], brushed[where] = ids, True
            marks = tuple(m for m in self.step.marks if _stands(*m, objects, brushed))
            step = Step(RunLengths.of(objects), RunLengths.of(brushed), marks, self.step.classes)
            if self._stroke is self.step:
                self.history.step = step
            else:
                self._push(step)
            self._stroke = step
        if ends:
            self._stroke = None

    def add(self, found: np.ndarray) -> None:
        """Gives the selected object the pixels of `found` that are free, and were not erased."""
        objects = self.step.ids_array(self.selected)
        if (free := (found & (objects == 0)) > self.step.brushed.array()).any():
            objects[free] = self.selected
            self._push(replace(self.step, objects=RunLengths.of(objects)))

    def take_hint(self) -> None:
        if (hint := self.hint) is None:
            raise LabelError("There is no hint to take.")
        self.add(hint)

    def search(self, visible: Box, progress: Progress) -> np.ndarray:
        """Slow, and safe on any thread. The result is for `add`."""
        return self._predicted().view.search(visible, progress)

    def new_object(self) -> None:
        self.selected = max(self.step.ids, default=0) + 1

    def set_class(self, name: str) -> None:
        self._push(replace(self.step, classes=self.step.classes | {self.selected: name}))

    def next_class(self, names: list[str]) -> None:
        now = self.step.classes.get(self.selected, names[0])
        self.set_class(names[(names.index(now) + 1) % len(names)])

    def clear(self) -> None:
        if self.step.ids or self.step.marks:
            self._push(Step.of(np.zeros(self.image.shape[:2], np.uint8)))
        self.selected = 1

    def reset(self) -> None:
        """Returns to the proposal."""
        if self.step is not (proposal := self._predicted().proposal):
            self._push(proposal)
        self.selected = min(self.step.ids, default=1)

    def undo(self) -> None:
        self.history.undo()
        self._reselect()

    def redo(self) -> None:
        self.history.redo()
        self._reselect()

    def count_time(self) -> None:
        now = time.monotonic()
        self.history.seconds += min(now - self._active, IDLE_SECONDS)
        self._active = now

    def _predicted(self) -> Prediction:
        if self.prediction is None:
            raise ModelError("The model is not ready. The brush works without it.")
        return self.prediction

    def _push(self, step: Step) -> None:
        self.count_time()
        self.history.push(step)

    def _reselect(self) -> None:
        if self.selected not in self.step.ids:
            self.selected = max(self.step.ids, default=1)

    def _boxed(self, objects: np.ndarray, box: Box) -> int:
        """The object that a box redraws, or else a new one."""
        if self.selected not in self.step.ids:
            return self.selected
        inside = np.bincount(objects[box.clipped(objects.shape).slices].ravel(), minlength=2)
        number = int(inside[1:].argmax()) + 1
        return number if inside[number] > inside.sum() / 20 else max(self.step.ids) + 1

    @staticmethod
    def _answers(
        view: View, before: Step, number: int, mark: Mark, visible: Box | None
    ) -> Iterator[Step]:
        objects, fixed = before.ids_array(number), before.brushed.array()
        mask, near = objects == number, NEAR * max(visible.shape if visible else objects.shape)
        standing = ((i, m) for i, m in before.marks if i != number or not _overrules(mark, m, near))
        marks = (*standing, (number, mark))
        # Other objects keep their pixels, unless the mark itself lies on them.
        claimed = [] if isinstance(mark, Box) else objects[pixels_of(mark, objects.shape)]
        for other in set(before.ids) - {number, *claimed}:
            fixed |= objects == other
        for answer in view.answers(mask, [m for i, m in marks if i == number], visible):
            changed = np.flatnonzero((answer != mask) > fixed)
            after = objects.copy()
            after.flat[changed] = answer.flat[changed] * number
            yield replace(before, objects=RunLengths.of(after), marks=marks)


def _overrules(new: Mark, old: Mark, near: float) -> bool:
    """A box starts its object afresh, and a click on top of an opposite one is a change of mind."""
    if isinstance(new, Box):
        return isinstance(old, Box) or new.holds(old)
    if not isinstance(old, Click) or old.positive == new.positive:
        return False
    return bool(np.hypot(*np.subtract(new.points, old.points).T).min() <= near)


def _stands(number: int, mark: Mark, objects: np.ndarray, brushed: np.ndarray) -> bool:
    """Whether the brush has left a mark true."""
    if isinstance(mark, Box):
        return True
    at = pixels_of(mark, objects.shape)
    return not (brushed[at] & ((objects[at] == number) != mark.positive)).any()
