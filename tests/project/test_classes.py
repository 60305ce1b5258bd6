"""Every object keeps its class, whatever happens to the list of classes."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import NAMES, blob, command, study

from napari_c2fnet import (
    Details,
    Project,
    check_project,
    export_labels,
    merge_projects,
    split_project,
)
from napari_c2fnet.errors import ProjectError

RUNS = count()
NAME = st.sampled_from(["a", "b", "c", "object"])
STEPS = st.tuples(
    st.sampled_from(["accept", "accept", "add", "rename", "merge", "remove"]), NAME, NAME
)


def kinds(project):
    return {label.name: label.class_of(1) for label in project.labels()}


@given(st.lists(STEPS, max_size=10))
def test_any_changes_do_what_they_say_and_can_be_undone(tmp_path, steps):
    expected, images = {}, iter(NAMES * 3)
    with study(tmp_path / str(next(RUNS))) as project:
        for action, name, other in steps:
            if action == "accept":
                stored = project.accept(image := next(images), blob(1), Details(classes={1: name}))
                expected[image] = stored.class_of(1)
            elif action == "add":
                project.classes.add(name)
            else:
                arguments = [name, other][: 1 + (action != "remove")]
                change, listed = getattr(project.classes, action), project.classes.all()
                with suppress(ProjectError):
                    change(*arguments)
                    project.classes.undo()
                    assert (kinds(project), project.classes.all()) == (expected, listed)
                    change(*arguments)
                    new = "object" if action == "remove" else other
                    expected = {i: new if kind == name else kind for i, kind in expected.items()}
            assert kinds(project) == expected
            assert set(expected.values()) <= set(project.classes.names())
    (project.path / "index.sqlite").unlink()
    assert check_project(project.path).problems == []
    with Project.open(project.path) as project:
        assert kinds(project) == expected


def test_naming_a_class_renames_no_object(tmp_path, capsys):
    with study(tmp_path) as project:
        project.accept("a.png", blob(1))
        command(capsys, "classes", project.path, "polyp")
        assert kinds(project) == {"a.png": "object"}
        assert (
            command(capsys, "classes", project.path, "--merge", "object", "polyp")[1].count("\n")
            == 1
        )
        assert kinds(project) == {"a.png": "polyp"}


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_a_merge_changes_no_class(tmp_path, order):
    with study(tmp_path) as project:
        parts = split_project(project, tmp_path / "parts").parts
        with Project.open(parts[0]) as one, Project.open(parts[1]) as other:
            one.classes.add("adenoma")
            one.accept(first := one.entries()[0].name, blob(1), Details(classes={1: "flat"}))
            other.accept(second := other.entries()[0].name, blob(1))
        merge_projects(project, parts[::order])
        assert kinds(project) == {first: "flat", second: "object"}
        assert project.classes.names() == ["adenoma", "flat", "object"]


def test_a_part_follows_a_renaming_that_came_after_the_split(tmp_path):
    with study(tmp_path) as project:
        project.classes.add("polip")
        [part] = split_project(project, tmp_path / "parts", 1).parts
        project.classes.rename("polip", "polyp")
        with Project.open(part) as theirs:
            theirs.accept("a.png", blob(1))
        merge_projects(project, part)
        assert (kinds(project), project.classes.names()) == ({"a.png": "polyp"}, ["polyp"])


def test_a_project_of_format_1_keeps_its_classes_through_any_change(tmp_path):
    old = Path(__file__).parent / "fixtures/format-1"
    path = shutil.copytree(old, tmp_path / "copy") / "study.c2fnet"
    before = (path / "index.sqlite").read_bytes()
    with Project.open(tmp_path / "new", create=True) as new:
        new.classes.add("other")
        merge_projects(new, path)
        assert new.label("a.png").details.classes == {1: "polyp", 300: "ulcer"}
    assert (path / "index.sqlite").read_bytes() == before
    with Project.open(path) as project:
        assert project.store.description()["format"] == 2
        project.classes.add("flat")
        project.classes.merge("polyp", "flat")
        export_labels(project, tmp_path / "out", "csv")
    rows = (tmp_path / "out/objects.csv").read_text("utf-8").splitlines()[1:3]
    assert [row.split(",")[7:9] for row in rows] == [["1", "flat"], ["300", "ulcer"]]
