"""Many frames saved as one step, tracks, and the model's own labels."""

import multiprocessing
import os
import sys

import numpy as np
import pytest
from clips import flicker, square
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_c2fnet import (
    Details,
    Project,
    check_project,
    merge_projects,
    split_project,
    take_snapshot,
)
from napari_c2fnet.errors import CancelledError, LabelError
from napari_c2fnet.progress import no_progress
from napari_c2fnet.project import store
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.stretches import FrameMask, save_stretch, undo_stretch
from napari_c2fnet.tracking import track_edits
from napari_c2fnet.tracking.keyframes import read_tracks

WATCHED, BY_MODEL = Details(origin="playback"), Details("model", "model")


@pytest.fixture
def clip(tmp_path):
    with Project.open(tmp_path / "v.c2fnet", create=True) as project:
        project.add(flicker(tmp_path / "v.mp4"))
        yield Clip.of(project, "v.mp4#0")


def stretch(clip, frames, number=1, details=WATCHED):
    masks = (FrameMask(at, square(number), details, draft=details is BY_MODEL) for at in frames)
    return save_stretch(clip, masks)


def ids(clip):
    """The highest id in each frame's label, or "." without one."""
    project, names = clip.project, map(clip.name_of, range(clip.count))
    labels = (project.label(name) if project.stored(name) else None for name in names)
    return "".join(str(project.read(label).max()) if label else "." for label in labels)


def test_a_stretch_covers_frames_that_the_queue_leaves_out_and_undo_restores_all(clip):
    project = clip.project
    to_do = project.following(None, 99)
    assert (len(to_do), clip.count) == (6, 12)
    saved = stretch(clip, range(2, 7))
    assert ids(clip) == "..11111....."
    assert [label.name[-1] for label in project.usable_labels()] == ["2", "4", "6"]
    undo_stretch(project, saved)
    assert (project.following(None, 99), project.store.keys()) == (to_do, [])


@pytest.mark.parametrize("since", ["edit", "review", "snapshot"])
def test_a_stretch_that_something_builds_on_is_not_undone(clip, since):
    saved, project = stretch(clip, range(3)), clip.project
    {
        "edit": lambda: project.draft("v.mp4#1", square(2)),
        "review": lambda: project.reviews.approve(project.label("v.mp4#1")),
        "snapshot": lambda: take_snapshot(project, "first"),
    }[since]()
    with pytest.raises(LabelError, match="cannot be undone"):
        undo_stretch(project, saved)
    assert ids(clip) == "111........."


def test_a_cancelled_stretch_leaves_nothing(clip):
    def frames():
        yield from range(5)
        raise CancelledError

    with pytest.raises(CancelledError):
        stretch(clip, frames())
    assert (ids(clip), clip.project.store.keys(), clip.project.store.void()) == ("." * 12, [], [])


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_leaves_all_of_a_stretch_or_none(tmp_path):
    def save_and_undo(path, steps):
        def fatal(real):
            return lambda *x: os._exit(9) if next(steps, None) is None else real(*x)

        store.rename, store.sync = fatal(store.rename), fatal(store.sync)
        with Project.open(path) as project:
            undo_stretch(project, stretch(Clip.of(project, "v.mp4#0"), range(3)))

    video, outcomes = flicker(tmp_path / "v.mp4"), []
    for count in range(99):
        with Project.open(path := tmp_path / f"{count}.c2fnet", create=True) as project:
            project.add(video)
        work = multiprocessing.get_context("fork").Process
        (child := work(target=save_and_undo, args=(path, iter(range(count))))).start()
        child.join(60)
        if count % 2:
            (path / "index.sqlite").unlink()
            (path / "index.sqlite-journal").unlink(missing_ok=True)
        assert not check_project(path).problems
        with Project.open(path) as project:
            outcomes.append(len(project.labels()))
            assert (len(project.store.keys()), project.store.void()) == (outcomes[-1], [])
        if child.exitcode == 0:
            break
    assert (set(outcomes), outcomes[-1], child.exitcode) == ({0, 3}, 0, 0)


def test_model_labels_are_no_labels_and_stay_the_models_through_a_rebuild_and_a_merge(
    clip, tmp_path
):
    project = clip.project
    [part] = split_project(project, tmp_path / "parts", 1).parts
    own = project.draft("v.mp4#2", square(2), Details(origin="viewer"))
    with Project.open(part) as theirs:
        stretch(Clip.of(theirs, "v.mp4#0"), range(4), details=BY_MODEL)
    (part / "index.sqlite").unlink()
    check_project(part)
    merge_projects(project, part)
    assert project.counts()["model-labelled"] == len(project.model_labels()) == 3
    assert (project.labels(), project.newest("v.mp4#2")) == ([], own)
    assert "v.mp4#0" not in project.following(None, 99)


def test_tracks_are_split_joined_ended_and_deleted_in_every_frame(clip):
    def apply(edit):
        return track_edits.apply(clip, edit, no_progress)

    stretch(clip, range(1, 9))
    for frame, kind in ((0, "adenoma"), (4, "other")):
        clip.project.accept(clip.name_of(frame), square(1), Details(classes={1: kind}))
    with pytest.raises(LabelError, match="keyframe"):
        apply(track_edits.ended(1, 3))
    apply(track_edits.split(read_tracks(clip), 1, 4))
    assert ids(clip) == "111122222..."
    assert [[*read_tracks(clip).sources(frame)] for frame in (2, 10)] == [[1], [2]]
    apply(track_edits.joined(read_tracks(clip), 2, 1))
    assert {label.class_of(1) for label in clip.project.labels()} == {"adenoma"}
    assert (ids(clip), [*read_tracks(clip).sources(10)]) == ("111111111...", [1])
    ending = apply(track_edits.ended(1, 4))
    assert (ids(clip), read_tracks(clip).sources(10)) == ("111100000...", {})
    undo_stretch(clip.project, ending)
    assert ids(clip) == "111111111..."
    apply(track_edits.deleted(1))
    assert ids(clip) == "000000000..."
    assert clip.project.label("v.mp4#2").details.origin == "playback"


def test_any_stretches_undone_in_turn_give_back_each_earlier_state(clip):
    @settings(max_examples=12, derandomize=True, deadline=None)
    @given(st.lists(st.tuples(st.sets(st.integers(0, 11)), st.integers(0, 3)), max_size=4))
    def check(steps):
        earlier = [(ids(clip), stretch(clip, frames, number)) for frames, number in steps]
        for before, saved in reversed(earlier):
            undo_stretch(clip.project, saved)
            assert ids(clip) == before
        assert not np.any(read_tracks(clip).stored)

    check()
