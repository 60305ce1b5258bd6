"""A better start than the bare proposal: a neighbouring frame's label, and suggested classes."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from napari_c2fnet.errors import CancelledError, DamageError, ImageError
from napari_c2fnet.inference.carrying import carry
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.learning.kinds import Kinds
from napari_c2fnet.learning.neighbours import classes_for, labels_near
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision, State
from napari_c2fnet.session.history import Runs, Step
from napari_c2fnet.session.sheet import Sheet, Sight

SOURCES = 6
"""How many labelled frames are kept at hand."""
SOURCE_BYTES = 150_000_000


@dataclass(frozen=True)
class Hint:
    step: Step
    reason: str


class Hints:
    """For one version of the model. It studies the classes' examples in a thread of its own."""

    def __init__(self, project: Project, segmenter: Segmenter, version: int) -> None:
        self._project, self._segmenter, self._version = project, segmenter, version
        self._kinds = Kinds(project, segmenter.engine, version)
        self._sources: dict[str, tuple[View, Runs]] = {}
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(1, "c2fnet-classes")
        self._closed = False
        self.studying: Future[None] = self._pool.submit(self._study)

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(cancel_futures=True)

    def study(self) -> None:
        """Call it when labels have come from elsewhere. It returns at once."""
        self.studying.cancel()
        self.studying = self._pool.submit(self._study)

    def accepted(self, sheet: Sheet, label: Revision) -> None:
        """Quick. `label` is what the sheet's step has just been stored as."""
        if sheet.sight and sheet.sight.version == self._version:
            self._keep(label, sheet.sight.view, sheet.step.objects)
        self.study()

    def prepare(self, name: str) -> None:
        """Slow, for the look-ahead: looks at the nearest label, unless it is at hand already."""
        if self._project.revisions(name):
            return
        for label in labels_near(self._project, name)[:1]:
            if label.state is State.ACCEPTED and label.key not in self._sources:
                with suppress(ImageError, DamageError):  # Reported when someone opens it.
                    view = self._segmenter.look(self._project.image(label.name))
                    self._keep(label, view, Runs.of(self._project.read(label)))

    def start(self, name: str, sight: Sight) -> Hint | None:
        """Quick: it uses only what is at hand. None if that adds nothing to the proposal."""
        if sight.version != self._version:
            return None
        for label in labels_near(self._project, name):
            if source := self._sources.get(label.key):
                view, ids = source[0], source[1].array()
                if (found := carry(view, ids, sight.view)) is not None:
                    classes = classes_for(sight.view, found, ids, label, self._kinds)
                    return Hint(Step.of(found, classes), f"carried from {label.name}")
        if classes := self._kinds.suggest(sight.view.whole, sight.proposal.objects.array()):
            names = " and ".join(dict.fromkeys(classes.values()))
            return Hint(replace(sight.proposal, classes=classes), f"looks like {names}")
        return None

    def _keep(self, label: Revision, view: View, ids: Runs) -> None:
        room = min(SOURCE_BYTES // view.image.nbytes + 1, SOURCES)
        with self._lock:  # A new dict each time, so that readers need no lock.
            self._sources = dict([*self._sources.items(), (label.key, (view, ids))][-room:])

    def _study(self) -> None:
        def stop_if_closed(task: str, done: float, total: float) -> None:
            if self._closed:
                raise CancelledError

        seen = {key: view.whole for key, (view, _) in self._sources.items()}
        self._kinds.study(stop_if_closed, seen)
