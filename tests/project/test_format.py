"""A project as format 1 was first written. Never change the fixture to make these pass."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from studies import blob, contents, picture, study

from napari_c2fnet import Click, Project
from napari_c2fnet.project.history import disagreements
from napari_c2fnet.project.records import Details, ObjectClass
from napari_c2fnet.project.repair.check import check_project
from napari_c2fnet.session.undo import Step
from napari_c2fnet.weights.header import Header

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(HERE / "fixtures/format-1", tmp_path / "copy") / "study.c2fnet"


def test_format_1_opens_with_all_that_it_holds(path):
    two_objects = blob(2).astype(np.uint16)
    two_objects[8:10, 8:12] = 300
    with Project.open(path) as project:
        assert {entry.name: entry.state for entry in project.entries()} == {
            "a.png": "accepted",
            "b.png": "empty",
            "c.png": "draft",
            "d.png": "skipped",
            "sub/é.png": "unseen",
        }
        assert project.image("a.png").shape == (12, 16, 3)
        masks = [project.read(revision) for revision in project.index.revisions()]
        np.testing.assert_array_equal(masks, [blob(1), two_objects, blob(0), blob(3)])
        label = project.label("a.png")
        assert label.details == Details("synthetic", "viewer", {300: "ulcer"}, 0, False, 2, 3.5)
        assert project.classes.all()[0] == ObjectClass("polyp", "#123456")
        step = Step.resumed(blob(3), {}, {}, project.work(project.revisions("c.png")[0]))
        assert step.marks == ((1, Click(2, 3, True)),)
        version = project.models.version(project.models.current())
        assert (version.number, version.learned_from, version.dice_after) == (1, [label.key], 0.75)
        Header.read(project.models.file())
        project.accept("a.png", blob(4))
        assert not disagreements(project)


def test_format_1_is_sound_and_its_index_can_be_rebuilt(path):
    result = check_project(path)
    assert (result.repaired, result.problems) == ([], [])
    before = contents(path)
    (path / "index.sqlite").unlink()
    check_project(path)
    assert contents(path) == before


@pytest.mark.parametrize("page", ["project-format.md", "teams.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    picture(tmp_path / "images/other.png", 9)
    with study(tmp_path, ["frame.jpg"]) as project:
        project.accept("frame.jpg", blob(2))
        project.accept("frame.jpg", blob(1))
    monkeypatch.chdir(tmp_path)
    text, names = (HERE.parents[1] / "docs" / page).read_text("utf-8"), {}
    [example] = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, names)
    with Project.open("study.c2fnet") as project:
        if page == "teams.md":
            np.testing.assert_array_equal(project.mask("frame.jpg"), blob(2))
        else:
            np.testing.assert_array_equal(names["labels"]["frame.jpg"], blob(1))
