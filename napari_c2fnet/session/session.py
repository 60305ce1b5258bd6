"""Moving through a project's images, and saving what is done to them."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_c2fnet.errors import C2FNetError, DamageError, ImageError, ModelError, ProjectError
from napari_c2fnet.marks import Box
from napari_c2fnet.project.attributes import Attribute
from napari_c2fnet.project.classes import DEFAULT
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import (
    MODEL,
    TO_DO,
    Entry,
    ObjectClass,
    Review,
    State,
    Verdict,
    current_author,
)
from napari_c2fnet.queue.ranking import Pick, Queue
from napari_c2fnet.session.editor import Editor, Prediction
from napari_c2fnet.session.filtered_order import FilteredOrder
from napari_c2fnet.session.lookahead import Lookahead
from napari_c2fnet.session.model import Model
from napari_c2fnet.session.offers import Offers
from napari_c2fnet.session.saving import revision_to_open, save_draft, save_label, stored_history
from napari_c2fnet.session.undo import Step, UndoHistory

AHEAD = 2
AHEAD_PIXELS = 60_000_000
HISTORIES = 100
"""How many images keep their undo steps after the annotator has left them."""
TRIES = 20
"""So many unreadable images in a row mean that their folder is gone."""
END = "Nothing is left to do. Export the labels, or open a skipped image."
END_OF_REVIEW = "That was the last label in the list."
END_OF_LIST = "That was the last in the list. Show All, with no search, to go on with the rest."


@dataclass(frozen=True)
class SessionReport:
    """What the panel needs to know after an action."""

    classes: list[ObjectClass]
    attributes: list[Attribute]
    entries: list[tuple[Entry, Review | None]]
    """Of the image that was open before it, and of the one that is open now."""
    reason: str
    problem: str
    at_the_end: str
    """What to say if there is no next image."""


class Session:
    """Use it from one thread. An image is left only once its edits are on the disk."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.queue = Queue(project)
        self.editor: Editor | None = None
        self.reason = ""
        """Where its first mask came from, or else why the queue picked this image."""
        self.problems: list[str] = []
        """Since the last report, such as images that were passed over."""
        self.reviewing = False
        """Accepting then also approves, and the model runs only when a mark needs it."""
        self._passed: set[str] = set()
        self.offers = Offers(project, None)
        self._along: Clip | None = None
        """The clip that the annotator is going through on the timeline, in place of the queue."""
        self._ahead = Lookahead(self._prepare)
        self._plan: list[Pick] = []
        self.filtered_order: FilteredOrder | None = None
        self._histories: dict[str, UndoHistory] = {}
        self._unreadable: set[str] = set()
        self._behind: deque[str] = deque(maxlen=HISTORIES)
        self._beyond: list[str] = []

    def close(self) -> None:
        self._ahead.close()
        self.offers.close()
        self.save()

    def use(self, model: Model | None) -> None:
        """Proposals come from `model` from now on. One that is on screen stays as it is."""
        self.offers.close()
        self.offers = Offers(self.project, model)
        self._ahead.want([])
        if self.editor and self.editor.prediction is None:
            self._offer(self.editor, None)

    def set_area(self, clip: Clip, area: Box | None) -> None:
        """The part of each frame of a clip that the model is shown."""
        clip.set_area(area)
        self.use(self.offers.model)
        if self.editor:
            self._show(self.editor.name)

    def set_reviewing(self, reviewing: bool) -> None:
        """Also call it when another person takes over."""
        self.save()
        self.reviewing = reviewing
        self._passed.clear()
        self._histories.clear()  # With what the last person had hidden or locked.
        self.follow(None)
        if not self._show_sent_back() and self.editor:
            self._show(self.editor.name)

    def follow(self, names: Sequence[str] | None, *, begin: bool = False) -> None:
        """Goes on through these images, whatever their states; with None, by the queue again."""
        self.filtered_order, self._plan = None if names is None else FilteredOrder(names), []
        self._beyond.clear()
        self._along = None
        if begin and names:
            self._try(Pick(names[0]))
        elif begin:
            self.problems.append("No label is waiting for a review.")

    def resume(self) -> None:
        """Shows what has come back, or the image that was open last time, or the first to do."""
        if self.editor is None:
            self._show_sent_back()
        if self.editor is None and (last := self.project.setting("current")):
            self._try(Pick(last))
        if self.editor is None:
            self._advance()
        if self.editor is None and not self._unreadable:  # Everything is labelled.
            self.forward()

    def refresh(self) -> None:
        """Shows the image's newest mask, if something else has stored one and nothing is lost."""
        self.save()
        self.offers.refresh()
        if editor := self.editor:
            history, follower = self._history(editor.name), self.offers.followers.known(editor.name)
            if history is not editor.history or (follower and editor.history.untouched):
                self._show(editor.name)
            else:
                editor.review = self.project.reviews.of(editor.name)

    def change_classes(self, change: Callable[[], object]) -> None:
        """Steps that can be undone name their classes, so they start afresh from what is saved."""
        self.save()
        before = self.project.classes.names()
        change()
        if self.project.classes.names()[: len(before)] != before:
            self._histories.clear()
            self.use(self.offers.model)
            if self.editor:
                self._show(self.editor.name)

    def go_along(self, clip: Clip, frame: int) -> None:
        """To a frame. Accepting then goes on to the next one of the clip that has no label."""
        clip.enter(frame)
        if not self._along:
            self._ahead.want([])
        self._along, self._plan = clip, []
        if not (self.editor and self.editor.name == clip.name_of(frame)):
            self.go(clip.name_of(frame))

    def go(self, name: str) -> None:
        if self._along and self._along.frame_of(name) is None:
            self._along = None
        left = self.editor
        self._show(name)
        if left and left.name != name:
            self._behind.append(left.name)
            self._beyond.clear()

    def back(self) -> None:
        """To the image seen before this one, or else the one above it in the list."""
        self._retrace(self._behind, self._beyond, back=True)

    def forward(self) -> None:
        self._retrace(self._beyond, self._behind, back=False)

    def accept(self, step: Step | None = None) -> None:
        """Makes the mask, or the `step` that the annotator has seen of it, the label; goes on."""
        editor = self._reviewed() if self.reviewing else self._current()
        seen = editor.prediction is not None and step in (None, editor.offered)
        if editor.history.untouched and not seen:
            raise ModelError("There is no proposal yet. Draw the mask, or press Nothing here.")
        editor.history.step = step or editor.step
        self._label(editor)

    def accept_empty(self) -> None:
        editor = self._reviewed() if self.reviewing else self._current()
        self.save()  # The key may be a mistake, and the work stays in the history.
        editor.clear()
        self._label(editor)

    def skip(self) -> None:
        self.save()
        self.project.skip(name := self._current().name)
        self._passed.add(name)
        self._advance()

    def send_back(self, comment: str, place: tuple[int, int] | None) -> None:
        editor = self._reviewed()
        assert editor.label
        self.save()
        editor.review = self.project.reviews.send_back(editor.label, comment, place)
        self._advance()

    def save(self, editor: Editor | None = None) -> None:
        """Stores unsaved edits as a draft."""
        if editor := editor or self.editor:
            save_draft(self.project, editor)

    def plan(self, afresh: bool = False) -> None:
        """Chooses the next images and starts preparing them. Call it once an image is shown.

        Unless `afresh`, earlier choices stand: preparing others would slow the next clicks.
        """
        if self.editor is None:
            return
        count = int(np.clip(AHEAD_PIXELS // (self.editor.image.size // 3), 1, AHEAD))
        standing = [] if afresh else self._standing()
        picks = {pick.name: pick for pick in (*self._sent_back(), *standing, *self._picks(count))}
        self._plan = list(picks.values())[:count]
        left = [name for name in list(self._behind)[-1:] if self._ahead.ready(name)]
        self._ahead.want([self.editor.name, *(pick.name for pick in self._plan), *left])

    def report(self, before: Editor | None) -> SessionReport:
        problems, self.problems = self.problems, []
        try:
            entries = [(self.project.entry(x.name), x.review) for x in (before, self.editor) if x]
            classes, attributes = self.project.classes.all(), self.project.attributes.all()
        except C2FNetError as error:
            entries, classes, attributes, problems = [], [DEFAULT], [], [*problems, str(error)]
        end = END_OF_REVIEW if self.reviewing else END_OF_LIST if self.filtered_order else END
        return SessionReport(
            classes, attributes, entries, self.reason, "\n".join(problems[-3:]), end
        )

    def _current(self) -> Editor:
        if self.editor is None:
            raise ProjectError("No image is open.")
        return self.editor

    def _reviewed(self) -> Editor:
        if (editor := self._current()).label is None:
            raise ProjectError("This image has no label to review yet.")
        return editor

    def _label(self, editor: Editor) -> None:
        label, new = save_label(self.project, editor, answering=not self.reviewing)
        if new:
            self.offers.accepted(editor, label)
        editor.label, editor.review = label, self.project.reviews.of(editor.name)
        if self.reviewing and not (editor.review and editor.review.verdict is Verdict.APPROVED):
            editor.review = self.project.reviews.approve(label)
        self._advance()

    def _sent_back(self) -> list[Pick]:
        """What has come back to this annotator, less what they have passed over in this sitting."""
        if self.filtered_order or self.reviewing or self._along:
            return []
        gone = {self.editor.name if self.editor else None, *self._passed, *self._unreadable}
        names = self.project.reviews.sent_back_to(current_author())
        return [Pick(name) for name in names if name not in gone]

    def _show_sent_back(self) -> bool:
        return any(map(self._try, self._sent_back()[:1]))

    def _picks(self, count: int) -> list[Pick]:
        here = self.editor.name if self.editor else None
        if here and not self.reviewing and (onwards := self._frames_after(here)):
            return onwards
        if self.filtered_order:
            names = self.filtered_order.following(here, count + len(self._unreadable))
            return [Pick(name) for name in names if name not in self._unreadable][:count]
        return self.queue.picks(count, after=here, without=self._unreadable)

    def _frames_after(self, name: str) -> list[Pick]:
        if not ((clip := self._along) and (follower := self.offers.followers.of(name))):
            return []
        start = (clip.frame_of(name) or 0) + 1
        frames = (np.flatnonzero(~follower.tracks.labelled[start:])[:TRIES] + start).tolist()
        for frame in frames:
            if clip.name_of(frame) not in self._unreadable:
                clip.enter(frame)
                return [Pick(clip.name_of(frame))]
        return []

    def _standing(self) -> list[Pick]:
        """The planned images that are still to do. A filtered order needs no plan to keep to."""
        if self.filtered_order or self._along:
            return []
        gone = {self.editor.name if self.editor else None, *self._unreadable}
        picks = (pick for pick in self._plan if pick.name not in gone)
        return [pick for pick in picks if self.project.entry(pick.name).state in TO_DO]

    def _advance(self) -> None:
        """To the next image to do; stays where it is when there is none."""
        if self._unreadable and not self._picks(1):  # Their drive may be back.
            self._unreadable.clear()
        for _ in range(TRIES):
            self._plan = self._sent_back() or self._standing() or self._picks(1)
            if not self._plan or self._try(self._plan[0]):
                return

    def _try(self, pick: Pick) -> bool:
        try:
            self.go(pick.name)
        except (ImageError, DamageError) as error:
            self._unreadable.add(pick.name)
            self.problems.append(str(error))
            return False
        self.reason = self.reason or pick.reason
        return True

    def _retrace(
        self, source: deque[str] | list[str], trail: deque[str] | list[str], *, back: bool
    ) -> None:
        here = self.editor.name if self.editor else None
        if self.filtered_order:
            listed = self.filtered_order.following(here, TRIES, back=back)
        else:
            listed = self.project.following(here, TRIES, tuple(State), back=back)
        self.save()
        if here and not (source or listed):
            self.problems.append(f"This is the {'first' if back else 'last'} image of the list.")
        for name in [source.pop()] if source else listed:
            try:
                self._show(name)
            except (ImageError, DamageError) as error:
                self.problems.append(str(error))
            else:
                trail.extend([here] if here else [])
                return

    def _show(self, name: str) -> None:
        self.save()
        history = self._history(name)
        image, prediction = self._ahead.get(name)
        self.editor, self.reason = Editor(name, image, history), ""
        self.editor.label, self.editor.review = (
            self.project.label(name),
            self.project.reviews.of(name),
        )
        self._offer(self.editor, prediction)
        self._histories.pop(name, None)
        self._histories[name] = self.editor.history
        if len(self._histories) > HISTORIES:
            del self._histories[next(iter(self._histories))]
        with suppress(ProjectError):  # A project that cannot be written can still be looked at.
            self.project.set_setting("current", name)

    def _offer(self, editor: Editor, prediction: Prediction | None) -> None:
        lazy = bool(self.reviewing and editor.label)
        reason = self.offers.offer(editor, prediction, along=bool(self._along), lazy=lazy)
        self.reason = reason or self.reason

    def _history(self, name: str) -> UndoHistory | None:
        """The one from earlier in this session, unless someone else has saved the image since."""
        newest = revision_to_open(self.project, name, reviewing=self.reviewing)
        by_model = newest and newest.details.origin == MODEL
        if by_model and self.offers.tracks(name, along=bool(self._along)):
            newest = None  # The tracks may have been corrected since.
        known = self._histories.get(name)
        if known and known.stored == (newest.key if newest else None):
            return known
        return stored_history(self.project, newest) if newest else None

    def _prepare(self, name: str) -> tuple[np.ndarray, Prediction | None]:
        image = self.project.image(name)
        if self.reviewing:
            return image, None
        return image, self.offers.predict(name, image, along=bool(self._along))
