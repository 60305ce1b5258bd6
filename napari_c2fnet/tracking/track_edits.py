"""Changes to a track in all the frames that store it. Each is one stretch, and can be undone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.records import MODEL, Answers, Details, Revision, State, current_author
from napari_c2fnet.project.stretches import FrameMask, Stretch, save_stretch
from napari_c2fnet.tracking.keyframes import Tracks, read_tracks

type Change = Callable[[int, np.ndarray, Details], Details]
"""Given a frame's number, changes its mask in place and returns its new details."""


@dataclass(frozen=True)
class TrackEdit:
    summary: str
    change: Change
    numbers: tuple[int, ...]
    """The tracks that it is about."""
    frame: int | None = None
    """A keyframe that it changes, even if none of them is in it."""


def deleted(number: int) -> TrackEdit:
    def change(frame: int, mask: np.ndarray, details: Details) -> Details:
        return _uncut(_moved(mask, details, number, 0), number)

    return TrackEdit(f"Deleted track {number}.", change, (number,))


def ended(number: int, at: int) -> TrackEdit:
    return _cut(number, 0, at, f"Track {number} ends before frame {at}.")


def split(tracks: Tracks, number: int, at: int) -> TrackEdit:
    new = max(tracks.top, number) + 1
    return _cut(number, new, at, f"From frame {at} on, track {number} is track {new}.")


def joined(tracks: Tracks, number: int, other: int) -> TrackEdit:
    """Both become the `other`, with the class and the attributes of its first keyframe."""
    described = tracks.described(0, [other])

    def change(frame: int, mask: np.ndarray, details: Details) -> Details:
        details = _uncut(_moved(mask, details, number, other), number, other)
        return _described(details, other, *described) if described[0] else details

    return TrackEdit(f"Track {number} is now part of track {other}.", change, (number, other))


def described_as(tracks: Tracks, number: int, at: int) -> TrackEdit:
    described = tracks.described(at, [number])
    summary = f"Track {number} has the class and the attributes of frame {at} throughout."
    return TrackEdit(summary, lambda _, __, x: _described(x, number, *described), (number,))


def apply(clip: Clip, edit: TrackEdit, progress: Progress) -> Stretch:
    """Each frame's label changes, and any draft on top of it. The old ones stay in the history."""
    project = clip.project

    def changed() -> Iterator[FrameMask]:
        tracks = read_tracks(clip)
        if edit.frame is not None and edit.frame not in tracks.keyframes:
            raise LabelError("A track is ended or split at a keyframe. Accept this frame first.")
        frames = np.flatnonzero(tracks.stored).tolist()
        for done, frame in enumerate(frames):
            progress("Changing the track", done, len(frames))
            name, rewritten = clip.name_of(frame), False
            stored = {x.key: x for x in (project.label(name), project.newest(name)) if x}
            for revision in stored.values():
                if found := _changed(clip, edit, frame, revision, rewritten):
                    rewritten = True
                    yield found

    return save_stretch(clip, changed())


def _changed(
    clip: Clip, edit: TrackEdit, frame: int, revision: Revision, anyway: bool
) -> FrameMask | None:
    """A draft is saved again `anyway` if the label below it was, so that it stays on top."""
    before = revision.details
    named = {*before.classes, *before.cuts}
    unlisted = revision.state is State.ACCEPTED and not before.classes  # Format 1.
    if not (anyway or unlisted or frame == edit.frame or named.intersection(edit.numbers)):
        return None
    mask = (old := clip.project.read(revision)).astype(np.uint16)
    before = replace(before, classes=revision.classes_of(np.unique(old[old > 0])))
    details = edit.change(frame, mask, before)
    if details == before and not anyway:
        return None
    author = MODEL if details.origin == MODEL else current_author()
    details = replace(details, author=author, restored_by="")
    return FrameMask(frame, mask, details, draft=revision.state is State.DRAFT)


def _cut(number: int, new: int, at: int, summary: str) -> TrackEdit:
    def change(frame: int, mask: np.ndarray, details: Details) -> Details:
        if frame < at:
            return details
        details = _moved(mask, details, number, new)
        cuts = {*details.cuts, number, new} - {0} if frame == at else details.cuts
        return replace(details, cuts=tuple(sorted(cuts)))

    return TrackEdit(summary, change, (number,), at)


def _moved(mask: np.ndarray, details: Details, old: int, new: int) -> Details:
    """Gives an object another id; with 0 it is removed."""
    mask[mask == old] = new

    def renamed[T](by_id: dict[int, T]) -> dict[int, T]:
        moved = {new: by_id[old]} if new and old in by_id else {}
        return moved | {i: value for i, value in by_id.items() if i != old}

    classes, attributes = renamed(details.classes), renamed(details.attributes)
    return replace(details, classes=classes, attributes=attributes)


def _uncut(details: Details, *numbers: int) -> Details:
    return replace(details, cuts=tuple(i for i in details.cuts if i not in numbers))


def _described(
    details: Details, number: int, classes: dict[int, str], attributes: Answers
) -> Details:
    if number not in details.classes:
        return details
    others = {i: values for i, values in details.attributes.items() if i != number}
    return replace(details, classes=details.classes | classes, attributes=others | attributes)
