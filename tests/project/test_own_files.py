"""Synced drives, replaced images, renamed folders and wrong clocks."""

import os
import shutil
import time

import numpy as np
import pytest
from PIL import Image
from studies import blob, command, picture, study

from napari_c2fnet import (
    Project,
    check_project,
    disagreements,
    export_labels,
    merge_projects,
    split_project,
)
from napari_c2fnet.errors import LabelError
from napari_c2fnet.project.project import project_for


@pytest.mark.parametrize("copy", ["index (conflicted copy).sqlite", None])
def test_labels_that_a_synced_drive_has_brought_are_seen(tmp_path, capsys, copy):
    with study(tmp_path) as ours:
        ours.accept("a.png", blob(1))
    with Project.open(shutil.copytree(ours.path, tmp_path / "theirs")) as theirs:
        theirs.accept("a.png", blob(5)), theirs.accept("c.png", blob(1))
    with Project.open(ours.path) as ours:
        ours.accept("b.png", blob(1))
    shutil.copytree(theirs.store.path, ours.store.path, dirs_exist_ok=True)
    if copy:
        shutil.copy(theirs.path / "index.sqlite", ours.path / copy)
    assert '"accepted": 3' in command(capsys, "status", ours.path, "--json")[1]
    with Project.open(ours.path) as ours:
        np.testing.assert_array_equal(ours.mask("a.png"), blob(5))
        assert not disagreements(ours)


@pytest.mark.parametrize("suffix", ["bmp", "jpg"])
def test_a_mask_is_never_exported_with_another_picture(tmp_path, suffix):
    with study(tmp_path, [name := f"a.{suffix}"]) as project:
        project.accept(name, blob(1))
        time_ns = (path := project.file(name)).stat().st_mtime_ns
    picture(path, 9)
    os.utime(path, ns=(time_ns, time_ns))  # As for two files from one archive.
    for _ in range(2):
        with Project.open(project.path) as project, pytest.raises(LabelError, match="has changed"):
            export_labels(project, tmp_path / "out")
        assert check_project(project.path, accept_changed=True).problems


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_image_with_other_tags_is_accepted_in_the_parts_too(tmp_path, suffix):
    with study(tmp_path, [name := f"a.{suffix}"]) as project:
        project.accept(name, blob(1))
        path = project.file(name)
    if suffix == "png":
        Image.open(path).copy().save(path, dpi=(300, 300))
    else:
        path.write_bytes(b"\xff\xd8\xff\xfe\x00\x04hi" + path.read_bytes()[2:])
    assert not check_project(project.path, accept_changed=True).problems
    with Project.open(project.path) as project:
        assert not check_project(split_project(project, tmp_path / "parts", 1).parts[0]).problems


def test_a_renamed_folder_finds_its_project_and_another_folder_does_not(tmp_path):
    picture(tmp_path / "old/a.png", 0), picture(tmp_path / "other/a.png", 1)
    with Project.open(project_for(tmp_path / "old"), create=True) as project:
        project.add(tmp_path / "old"), project.accept("a.png", blob(1))
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert project_for(tmp_path / "other") != project.path
    with Project.open(project_for(new)) as project:
        assert (project.add(new).new, project.file("a.png")) == (0, new / "a.png")
        assert project.label("a.png")


def test_a_continued_draft_wins_whatever_the_clock_says(tmp_path, monkeypatch):
    with study(tmp_path) as project:
        project.draft("a.png", blob(1))
        [part], now = split_project(project, tmp_path / "parts", 1).parts, time.time_ns
        with monkeypatch.context() as patch, Project.open(part) as theirs:
            patch.setattr(time, "time_ns", lambda: now() - 3600 * 10**9)
            theirs.draft("a.png", blob(2))
        merge_projects(project, part)
        np.testing.assert_array_equal(project.mask("a.png"), blob(2))


def test_a_record_does_not_grow_with_its_history_and_a_long_line_merges(tmp_path):
    with study(tmp_path) as project:
        project.accept("a.png", blob(9))
        [part] = split_project(project, tmp_path / "parts", 1).parts
        with Project.open(part) as theirs:
            lengths = [len(theirs.accept("a.png", blob(n % 5)).details.follows) for n in range(24)]
        assert lengths[10] == lengths[-1]
        assert merge_projects(project, part).disagreements == 0
        np.testing.assert_array_equal(project.mask("a.png"), blob(3))
