"""Saving masks on many frames as one step: all of them or none, also under a kill."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.index import writing
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import Details, Revision, State, new_key
from napari_c2fnet.project.repair.rebuild_index import drop_void
from napari_c2fnet.project.snapshots import list_snapshots


@dataclass(frozen=True)
class FrameMask:
    frame: int
    mask: np.ndarray
    details: Details
    draft: bool = False
    work: object = None


@dataclass(frozen=True)
class Stretch:
    """What one step has saved. The keys of its revisions begin with its own."""

    key: str
    count: int
    time: float


def save_stretch(clip: Clip, masks: Iterable[FrameMask]) -> Stretch:
    """`masks` is read under the project's write lock, so what it has checked still holds."""
    project, key, count, now = clip.project, new_key(), 0, time.time()
    clip.require_unchanged()
    try:
        with project.index.transaction(), writing(project.path):
            project.store.make_void(key)
            with project.store.batch():
                for count, each in enumerate(masks, 1):
                    _put(clip, each, f"{key}-{count:x}", now)
            project.store.lift_void(key)
    except BaseException:
        drop_void(project.index, project.store)
        raise
    return Stretch(key, count, now)


def undo_stretch(project: Project, stretch: Stretch) -> None:
    """Takes its revisions out of the project, unless anything has built on them."""
    index = project.index
    with index.transaction(), writing(project.path):
        revisions = project.revisions_of_stretch(stretch.key)
        keys = {revision.key for revision in revisions}
        if (
            any(index.newest(revision.name) not in keys for revision in revisions)
            or any(review.label in keys for review in project.reviews.all())
            or any(info.time >= stretch.time for info in list_snapshots(project))
        ):
            raise LabelError(
                "That cannot be undone any more: its frames have been edited or reviewed since, "
                "or are in a snapshot."
            )
        project.store.make_void(stretch.key)
    drop_void(project.index, project.store)


def _put(clip: Clip, each: FrameMask, key: str, now: float) -> None:
    project, name = clip.project, clip.name_of(each.frame)
    left_out, label = clip.enter(each.frame, each.mask.shape), project.label(name)
    details = replace(each.details, follows=label.lineage if label else ())
    details = replace(details, left_out=left_out and not details.one_by_one)
    state = State.DRAFT if each.draft else State.ACCEPTED if each.mask.any() else State.EMPTY
    # A video is known by its fingerprint. Decoding each frame again would take minutes.
    picture = None if clip.is_video else project.picture_checksum(name)
    project.put(Revision(key, name, state, now, details), each.mask, each.work, picture)
