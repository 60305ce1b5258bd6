"""Frames with their masks drawn on them, for playing and scrubbing. They cannot be edited."""

from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.images.overlay import with_outlines
from napari_c2fnet.project.records import MODEL
from napari_c2fnet.session.suggestions import step_of
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.follower import Follower


@dataclass(frozen=True)
class Still:
    frame: int
    pixels: np.ndarray
    step: Step
    """The mask that is drawn on it."""


class Projector:
    """Use it from one thread."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._clip = follower, follower.clip
        self._read = follower.clip.reader()

    def still(self, frame: int, *, waits: bool = True) -> Still:
        """If it `waits`, the tracker is run on a frame that it has not reached yet."""
        image, project = self._read(frame), self._clip.project
        step = self._step(frame, waits) or Step.of(np.zeros(image.shape[:2], np.uint8))
        colours = {kind.name: kind.colour for kind in project.classes.all()}
        first = next(iter(colours.values()))
        own = {i: colours.get(step.classes.get(i, ""), first) for i in step.ids}
        return Still(frame, with_outlines(image, step.objects.array(), own) if own else image, step)

    def _step(self, frame: int, waits: bool) -> Step | None:
        follower, project = self._follower, self._clip.project
        stored = project.stored(self._clip.name_of(frame))[-1:]
        for newest in stored:
            if newest.details.origin != MODEL or not follower.follows(frame):
                mask = project.read(newest)
                step = Step.of(mask, newest.classes_of(object_ids(mask)))
                return replace(step, attributes=newest.details.attributes)
        if waits or not follower.state()[1][frame]:
            found = follower.result(frame, scan=False)
            return step_of(found, 0) if found else None
        return None
