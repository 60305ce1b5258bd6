"""One image being corrected. It needs no project, and no model until the first mark."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.errors import LabelError, ModelError
from napari_c2fnet.inference.view import View
from napari_c2fnet.marks import Box, Click, Mark, Scribble, pixels_of
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.records import IMAGE, Review, Revision
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.session import marking
from napari_c2fnet.session.undo import UNDECIDED, Step, UndoHistory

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
        self.predict: Callable[[np.ndarray], Prediction] | None = None
        """Called when a mark needs a prediction that was not made ahead."""
        self.offered: Step | None = None
        self.label: Revision | None = None
        self.review: Review | None = None
        """Of that label."""
        self.selected = self.step.first_id
        """The id of the object that marks work on."""
        self._several: tuple[int, ...] = ()
        self._refinement: tuple[Step, Iterator[Step]] | None = None
        self._stroke: Step | None = None
        self._active = time.monotonic()

    @property
    def step(self) -> Step:
        return self.history.step

    @property
    def selection(self) -> tuple[int, ...]:
        """The selected object, and any others that were selected along with it."""
        several = tuple(i for i in self._several if i in self.step.areas)
        return several if self.selected in several else (self.selected,)

    def select(self, *numbers: int) -> None:
        self._several, self.selected = numbers, numbers[-1]

    @property
    def hint(self) -> np.ndarray | None:
        """The prediction's, until the mask reaches into it or the image has its label."""
        if self.label or not (self.prediction and self.prediction.hint):
            return None
        hint = self.prediction.hint.array()
        return None if self.step.objects.array()[hint].any() else hint

    def set_prediction(self, prediction: Prediction, start: Step | None = None) -> None:
        """The proposal, or a better `start`, is shown unless someone has worked here."""
        self.prediction, self.offered = prediction, start or prediction.proposal
        if self.history.untouched:
            self.history.step = self.history.saved = self.history.settled = self.offered
            self.selected = self.step.first_id

    def mark(self, mark: Mark, visible: Box | None = None) -> None:
        """Shows the quick answer to a mark; `refine` follows it with a better one.

        `visible` is the part of the image that the annotator has zoomed in on.
        """
        before, self._several = self.step, ()
        if isinstance(mark, Box):
            before, self.selected = marking.boxed(before, self.selected, mark)
        elif not self._aimed(mark):
            return
        answers = marking.answers(self._predicted().view, before, self.selected, mark, visible)
        self._push(next(answers))
        self._follow(mark)
        self.history.clicks += 1
        self._refinement = self.step, answers

    def refine(self) -> None:
        """Replaces the quick answer, within the same undo step, if it is the newest edit.

        One that has been accepted stays as it is.
        """
        if self._refinement and self._refinement[0] is self.step is not self.history.settled:
            self.history.step = next(self._refinement[1], self.step)
            if self.step.owner(self.selected) == UNDECIDED:
                self._reselect()
        self._refinement = None

    def paint(self, where: tuple[np.ndarray, ...], ids: np.ndarray, *, ends: bool = True) -> None:
        """Sets pixels by hand. A stroke may come in parts, of which the last `ends` it."""
        if ids.size:
            objects, brushed = self.step.ids_array(ids.max()), self.step.brushed.array()
            free = ~np.isin([objects[where], ids], [*self.step.protected]).any(0)
            where, step = tuple(axis[free] for axis in where), replace(self.step)
            if free.any():
                objects[where], brushed[where] = ids[free], True
                step = step.redrawn(objects, RunLengths.of(brushed))
            # Even an equal step is drawn anew, which wipes the paint off what is protected.
            if self._stroke is self.step or not free.any():
                self.history.step = step
            else:
                self._push(step)
            self._stroke = step if free.any() or self._stroke else None
        if ends:
            self._stroke = None

    def add(self, found: np.ndarray) -> None:
        """Gives the selected object the pixels of `found` that are free, and were not erased."""
        step = self.step
        if (free := (found & (step.objects.array() == 0)) > step.brushed.array()).any():
            if self.selected in step.protected:
                self.new_object()
            self._push(marking.with_change(step, self.selected, step.owner(self.selected), free))
            self._reselect()

    def take_hint(self) -> None:
        if (hint := self.hint) is None:
            raise LabelError("There is no hint to take.")
        self.add(hint)

    def search(self, visible: Box, progress: Progress) -> np.ndarray:
        """Slow, and safe on any thread. The result is for `add`."""
        return self._predicted().view.search(visible, progress)

    def new_object(self) -> None:
        self.selected = self.step.free_id

    def next_object(self) -> None:
        ids = self.step.ids
        self.select(min((i for i in ids if i > self.selected), default=min(ids, default=1)))

    def change(self, edit: Callable[[Step, list[int]], Step]) -> None:
        """Applies one of `object_edits` to the selection."""
        if not (chosen := [i for i in self.selection if i in self.step.areas]):
            raise LabelError("Select an object first: click it, or click its row in the list.")
        before = self.step
        self._push(edit(before, chosen))
        if self.selected not in self.step.areas:  # It may have joined another.
            now = self.step.objects.array()[before.covered_by(chosen)]
            self.selected = int(now.max()) or self.step.first_id

    def set_class(self, name: str) -> None:
        self.step.require_editable(numbers := self.selection)
        classes = self.step.classes | dict.fromkeys(numbers, name)
        self._push(replace(self.step.decided(numbers), classes=classes))

    def next_class(self, names: list[str]) -> None:
        now = self.step.classes.get(self.selected, names[0])
        self.set_class(names[(names.index(now) + 1) % len(names)])

    def set_attribute(self, attribute: Attribute, numbers: Sequence[int], text: str) -> None:
        """Of some objects, or of the `IMAGE`. With no text it has no value."""
        self.step.require_editable(numbers)
        answer = {attribute.name: attribute.parse(text)} if text.strip() else {}
        answers = {i: dict(values) for i, values in self.step.attributes.items()}
        for number in numbers:
            answers.setdefault(number, {}).pop(attribute.name, None)
            answers[number] |= answer
        if (answers := {i: x for i, x in answers.items() if x}) != self.step.attributes:
            self._push(replace(self.step.decided(numbers), attributes=answers))

    def clear(self) -> None:
        if self.step.ids or self.step.marks:
            step, blank = self.step, Step.of(np.zeros(self.image.shape[:2], np.uint8))
            tracks = {i: name for i, name in step.classes.items() if i <= step.taken}
            self._start_again(replace(blank, classes=tracks, taken=step.taken))
        self.selected = self.step.first_id

    def reset(self) -> None:
        """Returns to the proposal."""
        if self.step is not (proposal := self._predicted().proposal):
            self._start_again(proposal)
        self.selected = self.step.first_id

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
        if self.prediction is None and self.predict:
            self.prediction = self.predict(self.image)
        if self.prediction is None:
            raise ModelError("The model is not ready. The brush works without it.")
        return self.prediction

    def _aimed(self, mark: Click | Scribble) -> bool:
        """Selects the object that a mark is about. Says whether there is more to do."""
        step, at = self.step, pixels_of(mark, self.step.objects.shape)
        if not at[0].size:
            return False
        under, brushed = step.objects.array()[at], step.brushed.array()[at]
        other = under.all() and self.selected not in under
        if other and (not mark.positive or self.selected in step.areas):
            self.selected = int(under[0])
            if mark.positive and self.selected not in step.hidden:
                return False
        step.require_editable(under.tolist() if under.all() else ())
        if brushed.all() and (under.astype(bool) != mark.positive).all():
            raise LabelError("Clicks leave brushed pixels alone: use the brush or the eraser.")
        if mark.positive and self.selected in step.protected:
            self.new_object()
        return True

    def _follow(self, mark: Mark) -> None:
        """Selects the one of the undecided objects that a mark has added to."""
        if not isinstance(mark, Box) and self.step.marks[-1][0] == UNDECIDED:
            under = self.step.objects.array()[pixels_of(mark, self.step.objects.shape)].tolist()
            self.selected = next((i for i in under if i in self.step.undecided), self.selected)

    def _start_again(self, step: Step) -> None:
        """What was said of the image itself stays."""
        self.step.require_editable(self.step.locked)
        own = self.step.attributes.get(IMAGE)
        self._push(replace(step, attributes=step.attributes | {IMAGE: own}) if own else step)

    def _push(self, step: Step) -> None:
        self.count_time()
        self.history.push(step)

    def _reselect(self) -> None:
        if self.selected not in self.step.ids:
            self.selected = max(self.step.ids, default=self.step.first_id)
