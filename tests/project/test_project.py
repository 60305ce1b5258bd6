"""What a project promises about labels, drafts and the images that they belong to."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from studies import NAMES, SHAPE, blob, contents, picture, study, weights

from napari_c2fnet import Project
from napari_c2fnet.errors import ImageError, LabelError, ProjectError
from napari_c2fnet.project.history import disagreements, history, restore
from napari_c2fnet.project.records import Details, State
from napari_c2fnet.project.repair.check import check_project


@given(st.sampled_from([bool, np.uint8, np.uint16]).flatmap(lambda kind: arrays(kind, SHAPE)))
def test_any_mask_reads_back_also_with_plain_zarr(mask):
    with tempfile.TemporaryDirectory() as folder, study(Path(folder), ["a.png"]) as project:
        revision = project.accept("a.png", mask)
        assert revision.state == ("accepted" if mask.any() else "empty")
        np.testing.assert_array_equal(project.mask("a.png"), mask)
        np.testing.assert_array_equal(project.store.salvage(revision.key, SHAPE), mask)
        np.testing.assert_array_equal(zarr.open(project.path / "labels.zarr")[revision.key], mask)


class Store(RuleBasedStateMachine):
    """Against plain lists of what has been saved."""

    names, sizes = st.sampled_from(NAMES[:2]), st.integers(0, 5)

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project = study(self.folder, NAMES[:2])
        self.labels = {name: [] for name in NAMES[:2]}
        self.newest = {}

    def teardown(self):
        self.project.close()
        shutil.rmtree(self.folder)

    @rule(name=names, size=sizes)
    def accept(self, name, size):
        self.labels[name].append((self.project.accept(name, blob(size)), size))
        self.newest[name] = size

    @rule(name=names, size=sizes)
    def draft(self, name, size):
        self.project.draft(name, blob(size), work={"size": size})
        self.newest[name] = size

    @rule(name=names)
    def skip(self, name):
        self.project.skip(name)

    @rule(name=names)
    def restore_the_first(self, name):
        for revision, size in self.labels[name][:1]:
            self.labels[name].append((restore(self.project, revision), size))
            self.newest[name] = size

    @rule()
    def lose_the_index(self):
        path = self.project.path
        self.project.close()
        before = contents(path)
        (path / "index.sqlite").unlink()
        assert not check_project(path).problems
        assert contents(path) == before
        self.project = Project.open(path)

    @invariant()
    def holds_what_was_saved(self):
        assert not disagreements(self.project)
        for name, labels in self.labels.items():
            stored = [r for r in self.project.revisions(name) if r.state != "draft"]
            assert stored == [revision for revision, _ in labels]
            if labels:
                assert self.project.entry(name).state == labels[-1][0].state
                assert (self.project.read(self.project.label(name)) == blob(labels[-1][1])).all()
            if name in self.newest:
                assert (self.project.mask(name) == blob(self.newest[name])).all()


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=8, stateful_step_count=14)


def test_a_draft_leaves_the_label_standing_and_can_be_withdrawn(project):
    label = project.accept("a.png", blob(1))
    project.draft("a.png", blob(2))
    project.draft("a.png", blob(3))
    assert project.labels() == [label]
    assert project.entry("a.png").edited
    assert len(project.store.keys()) == 2
    project.withdraw("a.png")
    assert project.revisions("a.png") == [label]
    assert not project.entry("a.png").edited


def test_a_draft_outlives_a_label_from_elsewhere(project):
    old = project.accept("a.png", blob(1), Details(origin="viewer"))
    first = project.draft("a.png", blob(2), Details(origin="viewer"))
    project.accept("a.png", blob(3), Details(origin="import"))
    second = project.draft("a.png", blob(4), Details(origin="viewer"))
    restore(project, old)
    assert {first.key, second.key} < {revision.key for revision in history(project, "a.png")}


def test_the_order_of_saving_counts_and_not_the_clock(project, monkeypatch):
    project.accept("a.png", blob(1))
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    last = project.accept("a.png", blob(2))
    project.close()
    (project.path / "index.sqlite").unlink()
    check_project(project.path)
    assert contents(project.path)["labels"] == {"a.png": last.key}


@pytest.mark.parametrize("mask", [blob(1).T, blob(1) * 0.5, blob(1) * np.int32(70_000)])
def test_a_mask_that_does_not_fit_is_refused(project, mask):
    with pytest.raises(LabelError, match=r"a\.png"):
        project.accept("a.png", mask)
    assert project.mask("a.png") is None


def test_a_replaced_image_is_usable_only_if_nothing_was_drawn_on_it(project, tmp_path):
    project.accept("a.png", blob(1))
    for name in "a.png", "b.png":
        picture(tmp_path / "images" / name, 99, (20, 30))
    with pytest.raises(ImageError, match=r"a\.png: has changed"):
        project.image("a.png")
    assert project.image("b.png").shape == (20, 30, 3)
    project.accept("b.png", np.ones((20, 30), bool))


def test_a_mask_stays_with_the_picture_that_was_on_screen(project, tmp_path):
    project.image("a.png")
    picture(tmp_path / "images/a.png", 99)
    with Project.open(project.path) as other:
        other.image("a.png")
        project.accept("a.png", blob(1))
        with pytest.raises(ImageError, match="has changed"):
            other.image("a.png")


def test_a_project_finds_its_images_when_copied_with_them_or_alone(project, tmp_path):
    project.accept("a.png", blob(1))
    expected = project.image("a.png")
    with Project.open(shutil.copytree(project.path, tmp_path / "far/away.c2fnet")) as alone:
        np.testing.assert_array_equal(alone.image("a.png"), expected)
    shutil.copytree(tmp_path / "images", tmp_path / "far/images", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "images")
    with Project.open(tmp_path / "far/away.c2fnet") as together:
        np.testing.assert_array_equal(together.image("a.png"), expected)
        assert together.entry("a.png").state is State.ACCEPTED


@pytest.mark.parametrize("where", ["index", "store"])
def test_a_newer_format_is_refused_and_left_alone(project, where):
    project.accept("a.png", blob(1))
    project.close()
    if where == "index":
        with closing(sqlite3.connect(project.path / "index.sqlite")) as db:
            db.execute("PRAGMA user_version = 3")
    else:
        (project.path / "index.sqlite").unlink()
        group = project.path / "labels.zarr/zarr.json"
        group.write_text(json.dumps(json.loads(group.read_text()) | {"attributes": {"format": 3}}))
    before = {path: path.is_file() and path.read_bytes() for path in project.path.rglob("*")}
    for door in Project.open, check_project:
        with pytest.raises(ProjectError, match=r"newer napari-c2fnet \(format 3\)"):
            door(project.path)
    assert {
        path: path.is_file() and path.read_bytes() for path in project.path.rglob("*")
    } == before


def test_what_a_kill_left_is_cleared_by_the_next_write(project, tmp_path):
    leftovers = [project.path / "incoming/key/c.0.0", project.path / "models/.1f.partial.json"]
    for path in leftovers:
        path.parent.mkdir(parents=True)
        path.write_text("half")
    project.accept("a.png", blob(1))
    project.models.adopt(weights(tmp_path / "w.safetensors"))
    assert not any(path.exists() for path in leftovers)
