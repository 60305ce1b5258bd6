"""Following a clip's tracks, and scanning its other frames, one frame at a time."""

import threading
from dataclasses import dataclass, field
from enum import IntFlag, auto
from functools import lru_cache

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.inference.view import View
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.frame_cache import FrameCache, Scan
from napari_c2fnet.project.records import Answers, Revision
from napari_c2fnet.run_lengths import RunLengths
from napari_c2fnet.tracking.keyframes import LOST, Tracks, bits, read_tracks
from napari_c2fnet.tracking.memory import SURE, Memory, Search, sure_memories

SCANS_A_SECOND = 3
"""So many frames of each second are scanned before the others."""
BEHIND = 4
"""Frames behind the playhead count as so many times farther away than those ahead."""
MEMORIES = 24


class Flag(IntFlag):
    SCANNED = auto()
    UNREADABLE = auto()
    PROPOSES = auto()
    SURE = auto()
    """Of the proposal."""
    TRACK_IN_DOUBT = auto()
    """The tracker wavers, or has left a sure proposal out."""


@dataclass(frozen=True)
class FrameResult:
    """The model's mask for a frame, at the frame's full size."""

    ids: RunLengths
    tracked: bool
    """If not, it is the plain proposal, with ids that no track has."""
    classes: dict[int, str] = field(default_factory=dict)
    """Also of tracks that are out of sight."""
    attributes: Answers = field(default_factory=dict)


class Follower:
    """For one clip and one model, or none. Threads may share it."""

    def __init__(self, clip: Clip, segmenter: Segmenter | None) -> None:
        self.clip, self.segmenter, self._area = clip, segmenter and segmenter.quick(), clip.area
        model = f"{segmenter and segmenter.fingerprint} {self._area} {clip.count}"
        self._cache = FrameCache(clip.project.path, clip.key, model)
        self.flags, self._basis, self._tracks = np.zeros((3, clip.count), np.int64)
        frames, *columns = self._cache.summary(clip.count).T
        self.flags[frames], self._basis[frames], self._tracks[frames] = columns
        self._lock, self._read = threading.RLock(), clip.reader()
        self._search = lru_cache(4)(lambda frame: Search(self._look(frame)))
        self._memory = lru_cache(MEMORIES)(self._remember)
        self._recent: tuple[int, int, dict[int, list[Memory]]] = (-1, 0, {})
        self.worked = 0
        """Counts the frames that have been worked on."""
        self._wanted: tuple[Tracks, np.ndarray, np.ndarray]
        self.reload()

    @property
    def tracks(self) -> Tracks:
        return self._wanted[0]

    def reload(self, frame: int | None = None) -> None:
        """Call it when labels have changed: that of one frame, or any."""
        tracks = read_tracks(self.clip, None if frame is None else self.tracks, frame)
        self._wanted = tracks, *tracks.bases()

    def state(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which frames are tracked, which wait to be, and the `bits` of the tracks in each."""
        tracks, bases, _ = self._wanted
        to_do = (bases > 0) & ~tracks.labelled & (self.flags != Flag.UNREADABLE)
        tracked = to_do & (self._basis == bases)
        present = np.where(tracked, self._tracks, tracks.present)
        seen = np.flatnonzero((present != 0) & (tracked | tracks.labelled))
        near = np.zeros(len(bases) + 1, int)
        np.add.at(near, (seen - LOST).clip(0), 1)
        np.add.at(near, (seen + LOST + 1).clip(max=len(bases)), -1)
        return tracked, to_do & ~tracked & (np.cumsum(near[:-1]) > 0), present

    def finished(self) -> np.ndarray:
        """The frames without a label for which the model's mask is at hand."""
        return (self.flags & Flag.SCANNED > 0) & ~self.state()[1] & ~self.tracks.labelled

    def doubts(self) -> np.ndarray:
        """The frames without a label that are worth a look: any proposal that is not tracked."""
        tracked, waiting, _ = self.state()
        wanted = np.where(tracked, Flag.TRACK_IN_DOUBT, Flag.PROPOSES)
        return (self.flags & wanted > 0) & ~waiting & ~self.tracks.labelled

    def follows(self, frame: int) -> bool:
        tracked, waiting, _ = self.state()
        return bool(self.segmenter and (tracked[frame] or waiting[frame]))

    def next_frame(self, playhead: int, *, scanning: bool = True, rough: bool = True) -> int | None:
        """The most urgent one to `work` on: tracks first, then a `rough` scan, then the rest."""
        (tracks, _, steps), (tracked, waiting, _) = self._wanted, self.state()
        frames = np.arange(len(steps))
        unscanned = (self.flags == 0) & ~tracks.labelled & scanning
        early = unscanned & (frames % max(round(self.clip.rate / SCANS_A_SECOND), 1) == 0) & rough
        ready = waiting & (tracked | tracks.labelled)[frames + steps]
        if (found := np.flatnonzero(ready if ready.any() else waiting)).size:
            return int(found[np.maximum(found - playhead, BEHIND * (playhead - found)).argmin()])
        # Always forwards, as a video decodes fastest.
        found = np.flatnonzero(early if early.any() else unscanned)
        return int(found[((found - playhead) % len(frames)).argmin()]) if found.size else None

    def result(
        self, frame: int, view: View | None = None, *, scan: bool = True
    ) -> FrameResult | None:
        """Slow, unless it is at hand. Without `scan`, a frame outside the tracks is not looked at.

        A `view` of the frame saves looking at it again.
        """
        follows = self.follows(frame)
        if not (self.segmenter and (follows or scan or self.flags[frame] & Flag.SCANNED)):
            return None
        found, tracks = self.work(frame, view), self.tracks
        if follows and found.tracked:
            return FrameResult(found.tracked, True, *tracks.described(frame, tracks.sources(frame)))
        return FrameResult(found.proposal.shifted(tracks.top), False)

    def work(self, frame: int, view: View | None = None) -> Scan:
        """Tracks a frame if the tracks reach it, and scans it in any case."""
        if found := self._at_hand(frame):
            return found
        with self._lock:
            if found := self._at_hand(frame):
                return found
            self.worked += 1
            try:
                found = self._scan(
                    frame, Search(view.inner or view) if view else self._search(frame)
                )
            except ImageError, DamageError:
                self.flags[frame] = Flag.UNREADABLE
                raise
            self._cache.put(frame, found)
            self.flags[frame], self._tracks[frame] = found.flags, found.tracks
            self._basis[frame] = found.basis
            return found

    def _at_hand(self, frame: int) -> Scan | None:
        found = self._cache.get(frame) if self.flags[frame] else None
        basis = self._wanted[1][frame]
        return found if found and (found.basis == basis or not self.follows(frame)) else None

    def _scan(self, frame: int, search: Search) -> Scan:
        view, (tracks, bases, steps) = search.view, self._wanted
        proposal = view.objects()
        flags = Flag.SCANNED | Flag.PROPOSES * bool(proposal.any()) | Flag.SURE * view.is_sure
        if not self.follows(frame):
            return Scan(flags, self._full_size(proposal))
        basis, sources = int(bases[frame]), tracks.sources(frame)
        recent = self._next_to(frame, basis, int(steps[frame]), sources)
        memories = {
            i: ([self._memory(f, tracks.keyframes[f], i) for f in keys], recent.get(i, []))
            for i, keys in sources.items()
        }
        ids, finds = search.find_all(memories)
        shown = object_ids(ids)
        self._recent = frame, basis, sure_memories(ids, finds)
        wavers = any(1 - SURE < find.chance < SURE for find in finds.values())
        left_out = view.is_sure and not ids[proposal > 0].any()
        flags |= Flag.TRACK_IN_DOUBT * (wavers or left_out)
        return Scan(flags, self._full_size(proposal), basis, bits(shown), self._full_size(ids))

    def _next_to(
        self, frame: int, basis: int, step: int, sources: dict[int, list[int]]
    ) -> dict[int, list[Memory]]:
        """The memory of each track in a neighbouring frame, if that is known and no keyframe."""
        if abs(self._recent[0] - frame) == 1 and self._recent[1] == basis:
            return self._recent[2]
        other, project = frame + step, self.clip.project
        if other in self.tracks.keyframes:
            return {}
        if self.tracks.labelled[other] and (label := project.label(self.clip.name_of(other))):
            ids = project.read(label)
        elif (found := self._cache.get(other)) and found.tracked and found.basis == basis:
            ids = found.tracked.array() * (not found.flags & Flag.TRACK_IN_DOUBT)
        else:
            return {}
        ids = ids[self._area.slices]
        return {
            i: [self._search(other).remember(ids == i)] for i in object_ids(ids) if i in sources
        }

    def _remember(self, frame: int, label: Revision, number: int) -> Memory:
        ids = self.clip.project.read(label)[self._area.slices]
        return self._search(frame).remember(ids == number)

    def _look(self, frame: int) -> View:
        assert self.segmenter
        return self.segmenter.look(self._read(frame)[self._area.slices])

    def _full_size(self, ids: np.ndarray) -> RunLengths:
        full = np.zeros(self.clip.first.shape, ids.dtype)
        full[self._area.slices] = ids
        return RunLengths.of(full)
