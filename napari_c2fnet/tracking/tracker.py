"""Carrying labels while someone works: the labelled frames that were seen last are kept at hand."""

import threading
from contextlib import suppress

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Revision, State
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.tracking.propagation import propagate
from napari_c2fnet.tracking.sequences import labels_near

SOURCES = 6
SOURCE_BYTES = 150_000_000


class Tracker:
    """For one version of the model. Threads may share it."""

    def __init__(self, project: Project, segmenter: Segmenter) -> None:
        self._project, self._segmenter = project, segmenter
        self.sources: dict[str, tuple[View, RunLengths]] = {}
        """By the key of the label."""
        self._lock = threading.Lock()

    def keep(self, label: Revision, view: View, ids: RunLengths) -> None:
        room = min(SOURCE_BYTES // view.image.nbytes + 1, SOURCES)
        with self._lock:  # A new dict each time, so that readers need no lock.
            self.sources = dict([*self.sources.items(), (label.key, (view, ids))][-room:])

    def prepare(self, name: str) -> None:
        """Slow, for the look-ahead: looks at the nearest label, unless it is at hand already."""
        if self._project.revisions(name):
            return
        for label in labels_near(self._project, name)[:1]:
            if label.state is State.ACCEPTED and label.key not in self.sources:
                with suppress(ImageError, DamageError):  # Reported when someone opens it.
                    view = self._segmenter.look(self._project.image(label.name))
                    self.keep(label, view, RunLengths.of(self._project.read(label)))

    def carry(self, name: str, view: View) -> tuple[Revision, np.ndarray, np.ndarray] | None:
        """Quick. The nearest label at hand that can be carried, its ids, and their new mask."""
        for label in labels_near(self._project, name):
            if source := self.sources.get(label.key):
                ids = source[1].array()
                if (found := propagate(source[0], ids, view)) is not None:
                    return label, ids, found
        return None
