"""Frames that belong together: all those of a video or a stack, or a run of numbered files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from napari_c2fnet.images.frames import frame_name
from napari_c2fnet.images.picture_area import find_picture_area
from napari_c2fnet.images.raster import reading
from napari_c2fnet.images.scan import is_video
from napari_c2fnet.marks import Box
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.areas import NUMBERED, clip_key, set_area
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Entry, State

RATE = 25.0
"""Frames a second, where the files state none."""
SAMPLES = 24


class Clip:
    """Its frames count from 0. A video has them all, also those that the project has left out."""

    def __init__(self, project: Project, run: list[Entry]) -> None:
        """`run` is one of `sequences`. Of a video, any one frame will do."""
        self.project, self.first, self.rate = project, run[0], RATE
        self.key = clip_key(self.first)
        self.is_video = is_video(project.locate(self.first.folder) / self.first.file)
        self.name = clip_name(self.first)
        self._names = [] if self.is_video else [entry.name for entry in run]
        self._frames = {name: frame for frame, name in enumerate(self._names)}
        self.count = len(run)
        if self.is_video:
            from napari_c2fnet.images import video_reader

            self._video = video_reader.index_of(project.file(self.first.name))
            self.count = self._video.count or max(self._video.estimate, (run[-1].frame or 0) + 1)
            self.rate = self._video.rate or RATE

    @classmethod
    def of(cls, project: Project, name: str) -> Clip:
        """The one that an image is in. An image on its own is a clip of one frame."""
        entry = project.entry(name)
        if is_video(project.locate(entry.folder) / entry.file):
            return cls(project, [entry])
        runs = sequences(project.named_like(name_start(entry), entry))
        return cls(project, next((run for run in runs if name in (x.name for x in run)), [entry]))

    @property
    def area(self) -> Box:
        """The part of each frame that the model is shown."""
        return self.project.area(self.first.name)

    def set_area(self, area: Box | None) -> None:
        set_area(self.project.index, self.first, area)

    def name_of(self, frame: int) -> str:
        return frame_name(self.name, frame) if self.is_video else self._names[frame]

    def frame_of(self, name: str) -> int | None:
        if not self.is_video:
            return self._frames.get(name)
        found = re.fullmatch(rf"{re.escape(self.name)}#(\d+)", name)
        return int(found[1]) if found and int(found[1]) < self.count else None

    def quick_frame(self, frame: int) -> int:
        """One at or shortly before it, that can be decoded without the frames before."""
        keyframe = self._video.keyframe(frame) if self.is_video else None
        return keyframe.number if keyframe else frame

    def reader(self) -> Callable[[int], np.ndarray]:
        """Gives a frame's pixels. Each reader keeps a place of its own in a video."""
        if not self.is_video:
            return lambda frame: self.project.image(self.name_of(frame))
        from napari_c2fnet.images.video_reader import Player

        player = Player(self._video)

        def read(frame: int) -> np.ndarray:
            with reading(self._video.path):
                return player.read(frame)

        return read

    def find_area(self, progress: Progress) -> tuple[Box | None, np.ndarray]:
        """The `area` if one is set, or else the one that is found; and a frame to show it on."""
        spread, read = np.linspace(0, self.count - 1, SAMPLES).astype(int).tolist(), self.reader()
        quick = sorted({*map(self.quick_frame, spread)})
        chosen = quick if len(quick) > SAMPLES / 2 else sorted({*spread})

        def frames() -> Iterator[np.ndarray]:
            for done, frame in enumerate(chosen):
                progress("Looking at the clip", done, len(chosen))
                yield read(frame)

        area = self.project.picture_area(self.first) or find_picture_area(frames())
        return area, read(chosen[len(chosen) // 2])

    def require_unchanged(self) -> None:
        if self.is_video:
            self.project.file(self.first.name)

    def enter(self, frame: int, shape: tuple[int, ...] = ()) -> bool:
        """Gives a frame its entry. Says if it is one that the queue and exports leave out."""
        name, index = self.name_of(frame), self.project.index
        if known := index.entries("name = ?", name):
            if newest := self.project.newest(name):
                return newest.details.left_out
            return known[0].state is State.SKIPPED
        rows, columns = shape or self.first.shape
        entry = replace(self.first, name=name, frame=frame, rows=rows, columns=columns)
        adding = index.setting(f"video {self.name}", {"done": True})
        passed_over = adding["done"] or frame < (adding["last"] or 0)
        with index.transaction():
            index.insert([replace(entry, state=State.UNSEEN, edited=False)])
            if passed_over:
                index.skip(name)
        return passed_over


def sequences(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The frames of each file, and each run of files whose names differ in their last number."""
    found: dict[object, list[tuple[int, Entry]]] = defaultdict(list)
    for entry in entries:
        if entry.frame is not None:
            found[entry.folder, entry.file].append((entry.frame, entry))
        elif numbered := NUMBERED.fullmatch(entry.file):
            home = entry.folder, entry.group, entry.shape
            found[home, numbered[1], numbered[3]].append((int(numbered[2]), entry))
    return [[entry for _, entry in sorted(run, key=lambda x: x[0])] for run in found.values()]


def name_start(entry: Entry) -> str:
    """What the names of all frames of its clip begin with."""
    if entry.frame is not None:
        return f"{entry.name.rpartition('#')[0]}#"
    numbered = NUMBERED.fullmatch(entry.name)
    return numbered[1] if numbered else entry.name


def clip_name(entry: Entry) -> str:
    return name_start(entry).rstrip("#/-_ .") or "frames"
