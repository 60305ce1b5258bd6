"""A clip's labels as tracks. An object's id names its track, through the whole clip."""

import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np

from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.project.clips import Clip, name_start
from napari_c2fnet.project.records import MODEL, PLAYBACK, Answers, Revision, State

LOST = 250
"""An object that has been out of sight for so many frames is no longer looked for."""
MOST_OBJECTS = 32
BITS = 63
"""Tracks with this id or a higher one share a bit."""


class Stored(IntEnum):
    """What a frame has."""

    NOTHING = 0
    MODEL_LABEL = 1
    DRAFT = 2
    PLAYBACK_LABEL = 3
    KEYFRAME = 4


def bits(ids: Iterable[int]) -> int:
    return sum({1 << min(number, BITS) - 1 for number in ids})


@dataclass(frozen=True, eq=False)
class Tracks:
    """A clip's labels at one moment. The arrays have a value for each frame."""

    stored: np.ndarray
    present: np.ndarray
    """The `bits` of the ids in the label, or else in the newest draft."""
    top: int
    """The highest id in any label."""
    keyframes: dict[int, Revision]
    """The labels that a person made one by one, in the order of their frames."""
    holders: dict[int, list[int]]
    """For each track, the keyframes that it is in."""
    cuts: dict[int, list[int]]
    """For each track, the frames that it does not cross into."""

    @cached_property
    def _order(self) -> list[int]:
        return list(self.keyframes)

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.stored >= Stored.PLAYBACK_LABEL

    def sources(self, frame: int) -> dict[int, list[int]]:
        """The tracks that may be in a frame, each with the keyframes to find it from.

        They are the same for all frames between two keyframes, but the nearest comes first.
        """
        after = bisect_left(self._order, frame)
        borders, found = self._order[max(after - 1, 0) : after + 1], {}
        for number, frames in self.holders.items():
            cuts, at = self.cuts.get(number, []), bisect_left(frames, frame)
            side = bisect_right(cuts, frame)
            held = [f for f in frames[max(at - 2, 0) : at + 1] if bisect_right(cuts, f) == side]
            if any(abs(f - border) <= LOST for f in held for border in borders):
                found[number] = sorted({*held, *borders}, key=lambda f: abs(f - frame))
        return found if len(found) <= MOST_OBJECTS else {}

    def bases(self) -> tuple[np.ndarray, np.ndarray]:
        """For each frame: a checksum of its `sources` or 0, and the step to the nearer keyframe."""
        count = len(self.stored)
        bases, steps = np.zeros(count, np.int64), np.zeros(count, int)
        for before, after in pairwise([-1, *self.keyframes, count] if self.holders else []):
            if after - before > 1 and (sources := self.sources(before + 1)):
                keys = [(i, sorted(self.keyframes[f].key for f in x)) for i, x in sources.items()]
                bases[before + 1 : after] = zlib.crc32(repr(sorted(keys)).encode()) + 1
                middle = 0 if before < 0 else count if after == count else (before + after + 2) // 2
                steps[before + 1 : middle], steps[middle:after] = -1, 1
        return bases, steps

    def described(self, frame: int, ids: Iterable[int]) -> tuple[dict[int, str], Answers]:
        """The classes and the attributes that tracks have in their nearest keyframes."""
        nearest = {
            i: self.keyframes[min(self.holders[i], key=lambda f: abs(f - frame))]
            for i in ids
            if i in self.holders
        }
        answers = {i: x for i, label in nearest.items() if (x := label.details.attributes.get(i))}
        return {i: label.class_of(i) for i, label in nearest.items()}, answers


def read_tracks(clip: Clip, earlier: Tracks | None = None, frame: int | None = None) -> Tracks:
    """Given the `earlier` tracks, only that one `frame` is read again."""
    project = clip.project
    if earlier and frame is not None:
        stored, present, top = earlier.stored.copy(), earlier.present.copy(), earlier.top
        stored[frame] = present[frame] = 0
        keyframes = {f: label for f, label in earlier.keyframes.items() if f != frame}
        rows = project.masks_in_brief(clip.name_of(frame), whole=True)
    else:
        stored, present = np.zeros(clip.count, np.uint8), np.zeros(clip.count, np.int64)
        top, keyframes, rows = 0, {}, project.masks_in_brief(name_start(clip.first))
    for name, draft, origin, ids in rows:
        if (at := clip.frame_of(name)) is None:
            continue
        if draft:
            stored[at] = Stored.MODEL_LABEL if origin == MODEL else Stored.DRAFT
        elif origin == PLAYBACK:
            stored[at] = Stored.PLAYBACK_LABEL
        elif label := project.label(name):
            if not ids and label.state is State.ACCEPTED:  # Format 1 did not list them.
                label = label.with_classes(label.classes_of(ids := object_ids(project.read(label))))
            stored[at], keyframes[at] = Stored.KEYFRAME, label
        present[at], top = bits(ids), top if draft else max([top, *ids])
    keyframes, holders, cuts = dict(sorted(keyframes.items())), defaultdict(list), defaultdict(list)
    for at, label in keyframes.items():
        for number in label.details.classes:
            holders[number].append(at)
        for number in label.details.cuts:
            cuts[number].append(at)
    return Tracks(stored, present, top, keyframes, dict(holders), dict(cuts))
