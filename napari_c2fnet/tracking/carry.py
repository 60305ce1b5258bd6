"""Storing the tracker's masks for a whole project: as drafts near labels, or as model labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np

from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.inference.segmenter import Segmenter
from napari_c2fnet.plurals import plural
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.clips import sequences
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, MODEL, TO_DO, Details, Entry, State
from napari_c2fnet.project.stretches import FrameMask, save_stretch
from napari_c2fnet.tracking.follower import Follower, FrameResult
from napari_c2fnet.tracking.followers import Followers

REACH = 15
"""How many of a project's frames a label is carried over, each way."""
ORIGIN = "video"
AT_A_TIME = 50
"""Frames that are stored under one hold of the project's lock."""


@dataclass(frozen=True)
class Carried:
    drafts: list[str]
    """The names of the images that were given a new draft."""
    problems: list[str]

    @property
    def summary(self) -> str:
        return f"Carried labels to {plural(len(self.drafts), 'frame')}, as drafts."


@dataclass(frozen=True)
class ModelLabelled:
    count: int
    """Frames that were given a new mask."""
    problems: list[str]

    @property
    def summary(self) -> str:
        return f"Stored {plural(self.count, 'frame')} as model-labelled."


def carry_labels(
    project: Project,
    *,
    reach: int = REACH,
    segmenter: Segmenter | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
) -> Carried:
    """Gives drafts to the frames within `reach` of a label, each from the labels nearest to it.

    Frames that a person has labelled, edited or skipped are left alone. `segmenter`, if one is at
    hand, must hold the project's model in use.
    """
    walks = [walk for run in sequences(project.entries()) for walk in _walks(run, reach)]
    result = Carried([], [])
    if not walks:
        return result
    followers, version = _followers(project, segmenter, device, progress)
    for done, (start, *names) in enumerate(walks):
        try:
            for name in names if (follower := followers.of(start)) else ():
                progress("Carrying labels", done, len(walks))
                assert follower
                found = follower.result(follower.clip.frame_of(name) or 0)
                if not (found and found.tracked and found.ids.values.any()):
                    break
                details = _details(follower, found, version, origin=ORIGIN)
                if project.entry(name).state in TO_DO and _is_news(project, name, found, details):
                    project.draft(name, found.ids.array(), details)
                    result.drafts.append(name)
        except (ImageError, DamageError) as error:
            result.problems.append(str(error))
    return Carried(result.drafts, list(dict.fromkeys(result.problems)))


def track_clips(
    project: Project,
    *,
    segmenter: Segmenter | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
) -> ModelLabelled:
    """Follows the labelled objects through every clip, and stores the rest as model-labelled.

    Frames that a person has labelled or edited are left alone. If it is stopped, the next call
    goes on from there. `segmenter` is as for `carry_labels`.
    """
    followers, version = _followers(project, segmenter, device, progress)
    count, problems = 0, []
    for first, *_ in sequences(project.entries()):
        try:
            if follower := followers.of(first.name):
                frame: int | None = 0
                while (frame := follower.next_frame(frame or 0, rough=False)) is not None:
                    done = int(np.count_nonzero(follower.flags))
                    progress(f"Scanning {follower.clip.name}", done, follower.clip.count)
                    try:
                        follower.work(frame)
                    except ImageError as error:
                        problems.append(str(error))
                count += store_model_labels(follower, version, progress).count
        except (ImageError, DamageError) as error:
            problems.append(str(error))
    return ModelLabelled(count, list(dict.fromkeys(problems)))


def store_model_labels(follower: Follower, version: int, progress: Progress) -> ModelLabelled:
    """For the frames that have been scanned, and that hold no work of a person."""
    clip, count = follower.clip, 0
    frames = np.flatnonzero(follower.finished()).tolist()

    def new(found: dict[int, FrameResult | None]) -> Iterator[FrameMask]:
        for frame, result in found.items():
            details = result and _details(follower, result, version, origin=MODEL, author=MODEL)
            if result and details and _is_news(clip.project, clip.name_of(frame), result, details):
                yield FrameMask(frame, result.ids.array(), details, draft=True)

    for done, some in enumerate(batched(frames, AT_A_TIME, strict=False)):
        progress("Storing the model's masks", done * AT_A_TIME, len(frames))
        count += save_stretch(clip, new({frame: follower.result(frame) for frame in some})).count
    return ModelLabelled(count, [])


def _followers(
    project: Project, segmenter: Segmenter | None, device: str | None, progress: Progress
) -> tuple[Followers, int]:
    version = project.models.current()
    segmenter = segmenter or Segmenter(project.models.file(version), device, progress=progress)
    return Followers(project, segmenter), version


def _details(follower: Follower, found: FrameResult, version: int, **who: str) -> Details:
    assert follower.segmenter
    shown = set(found.ids.values.tolist())
    return Details(
        classes={i: name for i, name in found.classes.items() if i in shown},
        attributes={i: values for i, values in found.attributes.items() if i in shown},
        model=version,
        weights=follower.segmenter.fingerprint,
        **who,  # type: ignore[arg-type]
    )


def _walks(run: Sequence[Entry], reach: int) -> Iterator[list[str]]:
    """A labelled frame, then the frames on one side that lie nearer to it than to another."""
    labelled = [i for i, entry in enumerate(run) if entry.state in LABELLED]
    borders = [0, *((a + b) // 2 + 1 for a, b in pairwise(labelled)), len(run)]
    for at, (start, end) in zip(labelled, pairwise(borders), strict=False):
        for side in (run[start : at + 1][::-1], run[at:end]):
            if run[at].state is State.ACCEPTED and len(side) > 1:
                yield [entry.name for entry in side[: reach + 1]]


def _is_news(project: Project, name: str, found: FrameResult, details: Details) -> bool:
    """Whether the frame holds nothing but the model's masks, and not this one already."""
    revisions = project.stored(name)
    if any(each.details.origin not in (ORIGIN, MODEL) for each in revisions):
        return False
    return not any(
        (last.details.origin, last.details.attributes) == (details.origin, details.attributes)
        and details.classes.items() <= last.details.classes.items()
        and np.array_equal(project.read(last), found.ids.array())
        for last in revisions[-1:]
    )
