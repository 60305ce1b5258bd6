"""Making labels of the frames that a person has watched."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.records import PLAYBACK, Details, Revision, State
from napari_c2fnet.project.stretches import FrameMask, Stretch, save_stretch
from napari_c2fnet.session.thumbnails import thumbnail
from napari_c2fnet.session.undo import Step
from napari_c2fnet.tracking.follower import Flag, Follower
from napari_c2fnet.tracking.keyframes import Stored


@dataclass(frozen=True)
class Saved:
    stretch: Stretch | None
    summary: str
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Watched:
    """A stretch of frames, each with the mask that was on the screen."""

    follower: Follower
    steps: Mapping[int, Step]
    empty: bool
    """Whether they are to be marked as empty, whatever was on them."""
    version: int | None
    time: float
    """When the key was pressed. What a person has done to a frame since then is left alone."""

    def sure_frames(self, progress: Progress) -> list[int]:
        """Slow. The frames that would become empty, where the model is sure of an object."""
        follower, stored = self.follower, self.follower.tracks.stored
        blank = [
            frame
            for frame, step in self.steps.items()
            if self._is_open(stored[frame]) and (self.empty or not step.ids)
        ]
        for done, frame in enumerate(blank if follower.segmenter else ()):
            progress("Looking for objects in the stretch", done, len(blank))
            if not follower.flags[frame]:
                follower.work(frame)
        return [frame for frame in blank if follower.flags[frame] & Flag.SURE]

    def thumbnails(self, frames: Collection[int], progress: Progress) -> list[np.ndarray]:
        """With what the model proposes."""
        read, drawn = self.follower.clip.reader(), list[np.ndarray]()
        for frame in frames:
            progress("Drawing", len(drawn), len(frames))
            drawn.append(thumbnail(read(frame), self.follower.work(frame).proposal.array()))
        return drawn

    def save(self, without: Collection[int], progress: Progress) -> Saved:
        stretch = save_stretch(self.follower.clip, self._masks(without, progress))
        done = "Marked {} as empty" if self.empty else "Accepted {}"
        summary = f"{done.format(plural(stretch.count, 'frame'))}, from {min(self.steps)} to "
        left = len(self.steps) - stretch.count
        summary += f"{max(self.steps)}. " + f"Left as they were: {left:,}. " * bool(left)
        return Saved(stretch if stretch.count else None, summary + "Ctrl+Z undoes it.")

    def _is_open(self, stored: int) -> bool:
        return stored < (Stored.KEYFRAME if self.empty else Stored.PLAYBACK_LABEL)

    def _masks(self, without: Collection[int], progress: Progress) -> Iterator[FrameMask]:
        clip, segmenter = self.follower.clip, self.follower.segmenter
        weights = segmenter.fingerprint if segmenter else ""
        details = Details(origin=PLAYBACK, model=self.version, weights=weights, unchanged=True)
        for done, (frame, step) in enumerate(self.steps.items()):
            progress("Saving the stretch", done, len(self.steps))
            revisions = clip.project.stored(clip.name_of(frame))
            if frame in without or any(map(self._outranks, revisions)):
                continue
            newest = revisions[-1] if revisions else None
            if self.empty:
                if not (newest and newest.state is State.EMPTY):
                    nothing = np.zeros(step.objects.shape, np.uint8)
                    yield FrameMask(frame, nothing, replace(details, unchanged=not step.ids))
            elif newest and newest.details.origin == "viewer":  # A correction is a keyframe.
                own = replace(newest.details, author=details.author)
                yield FrameMask(
                    frame, clip.project.read(newest), own, work=clip.project.work(newest)
                )
            else:
                classes = {i: step.classes[i] for i in step.ids if i in step.classes}
                shown = replace(details, classes=classes, attributes=step.attributes)
                yield FrameMask(frame, step.objects.array(), shown)

    def _outranks(self, revision: Revision) -> bool:
        if revision.state is State.DRAFT:
            return revision.details.origin == "viewer" and revision.time > self.time
        return revision.details.one_by_one or not self.empty
