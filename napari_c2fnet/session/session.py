"""Moving through a project's images, and saving what is done to them."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError, ModelError, ProjectError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.learning.queue import Pick, Queue
from napari_c2fnet.progress import Progress, quietly
from napari_c2fnet.project.models import Models
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, TO_DO, Details, State
from napari_c2fnet.project.video import close_videos
from napari_c2fnet.session.hints import Hints
from napari_c2fnet.session.history import History, Step
from napari_c2fnet.session.lookahead import Lookahead
from napari_c2fnet.session.sheet import Sheet, Sight
from napari_c2fnet.session.tour import Tour

AHEAD = 2
AHEAD_PIXELS = 60_000_000
HISTORIES = 100
"""How many images keep their undo steps after the annotator has left them."""
TRIES = 20
"""So many unreadable images in a row mean that their folder is gone."""


@dataclass(frozen=True)
class Model:
    segmenter: Segmenter
    version: int = 0

    @classmethod
    def load(
        cls,
        models: Models | None,
        device: str | None = None,
        quality: str | None = None,
        progress: Progress = quietly,
    ) -> "Model":
        """A project's model in use, or else the shipped one."""
        version = models.current() if models else 0
        weights = models.file(version) if models else None
        segmenter = Segmenter(weights, device, quality, progress=progress)
        if not quality and segmenter.device == "cpu":
            # Nobody waits for a proposal that is made ahead, and the grid is the same.
            segmenter.quality = "careful"
        return cls(segmenter, version)

    def see(self, image: np.ndarray) -> Sight:
        view = self.segmenter.look(image)
        view.whole.context  # noqa: B018  Made now, so that the first click does not wait for it.
        return Sight(view, Step.of(view.propose()), self.version)


class Session:
    """Use it from one thread. An image is left only once its edits are on the disk."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.queue = Queue(project)
        self.sheet: Sheet | None = None
        self.reason = ""
        """Where its first mask came from, or else why the queue picked this image."""
        self.problems: list[str] = []
        """Images that were passed over, for the caller to show and clear."""
        self._model: Model | None = None
        self._hints: Hints | None = None
        self._ahead = Lookahead(self._prepare)
        self._plan: list[Pick] = []
        self.tour: Tour | None = None
        self._histories: dict[str, History] = {}
        self._unreadable: set[str] = set()
        self._behind: deque[str] = deque(maxlen=HISTORIES)
        self._beyond: list[str] = []

    def close(self) -> None:
        self._ahead.close()
        if self._hints:
            self._hints.close()
        close_videos()
        self.save()

    def use(self, model: Model) -> None:
        """Proposals come from `model` from now on. One that is on screen stays as it is."""
        if self._hints:
            self._hints.close()
        self._model, self._hints = model, Hints(self.project, model.segmenter, model.version)
        self._ahead.want([])
        if self.sheet and self.sheet.sight is None:
            self._see(self.sheet, model.see(self.sheet.image))

    def follow(self, names: Sequence[str] | None) -> None:
        """Goes on through these images, whatever their states; with None, by the queue again."""
        self.tour, self._plan = None if names is None else Tour(names), []
        self._beyond.clear()

    def resume(self) -> None:
        """Shows the image that was open last time, or else the first to do."""
        if self.sheet is None and (last := self.project.index.setting("current")):
            self._try(Pick(last))
        if self.sheet is None:
            self._advance()
        if self.sheet is None and not self._unreadable:  # Everything is labelled.
            self.forward()

    def refresh(self) -> None:
        """Shows the image's newest mask, if something else has stored one and nothing is lost."""
        self.save()
        if self._hints:
            self._hints.study()
        if self.sheet and self._history(self.sheet.name) not in (None, self.sheet.history):
            self._show(self.sheet.name)

    def go(self, name: str) -> None:
        left = self.sheet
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
        sheet = self._current()
        seen = sheet.sight is not None and step in (None, sheet.offered)
        if sheet.history.untouched and not seen:
            raise ModelError("There is no proposal yet. Draw the mask, or press Nothing here.")
        sheet.history.step = step or sheet.step
        self._label(sheet)

    def accept_empty(self) -> None:
        sheet = self._current()
        self.save()  # The key may be a slip, and the work stays in the history.
        sheet.clear()
        self._label(sheet)

    def skip(self) -> None:
        self.save()
        self.project.skip(self._current().name)
        self._advance()

    def save(self, sheet: Sheet | None = None) -> None:
        """Stores unsaved edits as a draft. If that fails they stay unsaved, to be tried again."""
        sheet = sheet or self.sheet
        if sheet is None or (history := sheet.history).step is history.saved:
            return
        step = history.step
        if step is history.settled:
            self.project.withdraw(sheet.name)
        else:
            self.project.draft(sheet.name, step.objects.array(), _details(sheet), step.work())
        revisions = self.project.revisions(sheet.name)
        history.saved, history.stored = step, revisions[-1].key if revisions else None

    def plan(self, afresh: bool = False) -> None:
        """Chooses the next images and starts preparing them. Call it once an image is shown.

        Unless `afresh`, earlier choices stand: preparing others would slow the next clicks.
        """
        if self.sheet is None:
            return
        count = int(np.clip(AHEAD_PIXELS // (self.sheet.image.size // 3), 1, AHEAD))
        standing = [] if afresh else self._standing()
        picks = {pick.name: pick for pick in (*standing, *self._picks(count))}
        self._plan = list(picks.values())[:count]
        left = [name for name in list(self._behind)[-1:] if self._ahead.ready(name)]
        self._ahead.want([self.sheet.name, *(pick.name for pick in self._plan), *left])

    def _current(self) -> Sheet:
        if self.sheet is None:
            raise ProjectError("No image is open.")
        return self.sheet

    def _label(self, sheet: Sheet) -> None:
        history, step = sheet.history, sheet.step
        label = self.project.label(sheet.name)
        if not (label and label.key == history.stored and step is history.saved):
            sheet.count_time()
            label = self.project.accept(
                sheet.name, step.objects.array(), _details(sheet), step.work()
            )
            history.saved, history.settled, history.stored = step, step, label.key
            if self._hints:
                self._hints.accepted(sheet, label)
        self._advance()

    def _picks(self, count: int) -> list[Pick]:
        here = self.sheet.name if self.sheet else None
        if self.tour:
            names = self.tour.following(here, count + len(self._unreadable))
            return [Pick(name) for name in names if name not in self._unreadable][:count]
        return self.queue.picks(count, after=here, without=self._unreadable)

    def _standing(self) -> list[Pick]:
        """The planned images that are still to do. A tour needs no plan to keep to."""
        if self.tour:
            return []
        gone = {self.sheet.name if self.sheet else None, *self._unreadable}
        picks = (pick for pick in self._plan if pick.name not in gone)
        return [pick for pick in picks if self.project.entry(pick.name).state in TO_DO]

    def _advance(self) -> None:
        """To the next image to do; stays where it is when there is none."""
        if self._unreadable and not self._picks(1):  # Their drive may be back.
            self._unreadable.clear()
        for _ in range(TRIES):
            self._plan = self._standing() or self._picks(1)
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
        here = self.sheet.name if self.sheet else None
        if self.tour:
            listed = self.tour.following(here, TRIES, back=back)
        else:
            listed = self.project.following(here, TRIES, tuple(State), back=back)
        self.save()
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
        image, sight = self._ahead.get(name)
        self.sheet, self.reason = Sheet(name, image, history), ""
        if self._model:
            self._see(self.sheet, sight or self._model.see(image))
        self._histories.pop(name, None)
        self._histories[name] = self.sheet.history
        if len(self._histories) > HISTORIES:
            del self._histories[next(iter(self._histories))]
        with suppress(ProjectError):  # A project that cannot be written can still be looked at.
            self.project.index.set("current", name)

    def _see(self, sheet: Sheet, sight: Sight) -> None:
        hints = self._hints if sheet.history.untouched else None
        hint = hints.start(sheet.name, sight) if hints else None
        sheet.see(sight, hint.step if hint else None)
        self.reason = hint.reason if hint else self.reason

    def _history(self, name: str) -> History | None:
        """The one from earlier in this sitting, unless someone else has saved the image since."""
        revisions, known = self.project.revisions(name), self._histories.get(name)
        if known and known.stored == (revisions[-1].key if revisions else None):
            return known
        if not revisions:
            return None
        newest = revisions[-1]
        mask, work = self.project.read(newest), self.project.work(newest)
        history = History(Step.resumed(mask, newest.details.classes, work), newest.key)
        history.clicks, history.seconds = newest.details.clicks, newest.details.seconds
        if newest.state not in LABELLED:
            history.settled = None
        return history

    def _prepare(self, name: str) -> tuple[np.ndarray, Sight | None]:
        image = self.project.image(name)
        if self._hints:
            self._hints.prepare(name)
        return image, self._model.see(image) if self._model else None


def _details(sheet: Sheet) -> Details:
    step, sight = sheet.step, sheet.sight
    return Details(
        origin="viewer",
        classes={i: step.classes[i] for i in step.ids if i in step.classes},
        model=sight.version if sight else None,
        unchanged=sheet.offered is not None and step.objects.equals(sheet.offered.objects),
        clicks=sheet.history.clicks,
        seconds=round(sheet.history.seconds, 1),
    )
