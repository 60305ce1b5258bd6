"""The followers of the clips that were worked on last."""

import threading

import numpy as np

from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.project.clips import Clip, name_start
from napari_c2fnet.project.project import Project
from napari_c2fnet.tracking.follower import Follower
from napari_c2fnet.tracking.memory import same_scene

KEPT = 3
PAIRS = 3


def is_footage(clip: Clip, segmenter: Segmenter) -> bool:
    """Unrelated photographs are often numbered too, so one of a few pairs must look alike."""
    if clip.first.frame is not None:
        return True
    read, look = clip.reader(), segmenter.quick().look
    starts = np.unique(np.linspace(0, clip.count - 2, 2 * PAIRS + 1)[1::2].astype(int)).tolist()
    return any(same_scene(look(read(at)), look(read(at + 1))) for at in starts)


class Followers:
    """For one model, or none. Threads may share it."""

    def __init__(self, project: Project, segmenter: Segmenter | None) -> None:
        self._project, self._segmenter = project, segmenter
        self._kept: list[Follower] = []
        self._photographs: set[str] = set()
        self._lock = threading.Lock()

    def known(self, name: str) -> Follower | None:
        return next((each for each in self._kept if each.clip.frame_of(name) is not None), None)

    def if_labelled(self, name: str) -> Follower | None:
        """As `of`, but it is quick for a clip without any mask."""
        if follower := self.known(name):
            return follower
        labelled = self._project.has_masks(name_start(self._project.entry(name)))
        return self.of(name) if labelled else None

    def of(self, name: str) -> Follower | None:
        """Slow the first time. None for an image that is no frame of a clip."""
        if name in self._photographs:
            return None
        with self._lock:
            if (follower := self.known(name)) is None:
                clip = Clip.of(self._project, name)
                if clip.count < 2 or (clip.first.frame is None and not self._segmenter):
                    return None
                if self._segmenter and not is_footage(clip, self._segmenter):
                    self._photographs.update(map(clip.name_of, range(clip.count)))
                    return None
                follower = Follower(clip, self._segmenter)
            self._kept = [follower, *(each for each in self._kept if each is not follower)][:KEPT]
            return follower

    def reload(self, name: str | None = None) -> None:
        """Call it when one image's masks have changed, or anything."""
        if name is None:  # A clip may have been opened while its frames were still being added.
            self._kept = [
                each
                for each in self._kept
                if Clip.of(self._project, each.clip.first.name).count == each.clip.count
            ]
        for each in self._kept:
            if name is None or (frame := each.clip.frame_of(name)) is not None:
                each.reload(None if name is None else frame)
