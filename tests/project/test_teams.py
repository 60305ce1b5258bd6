"""Splitting, merging, and choosing between labels."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import NAMES, blob, command, contents, picture, study, weights

from napari_c2fnet import Project
from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.history import choose, conflicting_labels, disagreements
from napari_c2fnet.project.records import Details
from napari_c2fnet.project.repair.check import check_project
from napari_c2fnet.project.team.merge import merge_projects
from napari_c2fnet.project.team.split import split_project


@pytest.fixture
def theirs(project, tmp_path):
    """A copy, made when `a.png` had a label."""
    project.accept("a.png", blob(1), Details("first"))
    with Project.open(split_project(project, tmp_path / "parts", 1).parts[0]) as part:
        yield part


def test_parts_share_out_the_work_by_group_and_merge_back(tmp_path, capsys):
    names = [f"{group}/{letter}.png" for group in "wxyz" for letter in "ab"]
    with study(tmp_path, names) as project:
        project.classes.add("polyp", "#123456")
        project.models.adopt(weights(tmp_path / "w.safetensors"))
        assert command(capsys, "split", project.path, tmp_path / "parts", "-n", 2)[0] == 0
        for path in (tmp_path / "parts").iterdir():
            with Project.open(path) as part:
                assert len(part.entries()) == 4
                assert len({entry.group for entry in part.entries()}) == 2
                assert part.classes.all() == project.classes.all()
                assert part.models.file().read_bytes() == project.models.file().read_bytes()
                for entry in part.entries():
                    part.image(entry.name)
                    part.accept(entry.name, blob(names.index(entry.name)), Details(path.stem))
        status, said = command(capsys, "merge", project.path, tmp_path / "parts")
        assert (status, said) == (0, "Merged. New or newer labels: 8.\n")
        np.testing.assert_array_equal([project.mask(n) for n in names], [blob(i) for i in range(8)])
        assert {label.details.author for label in project.labels()} == {"study-1", "study-2"}
        with pytest.raises(ProjectError, match="exists already"):
            split_project(project, tmp_path / "parts")


def test_one_long_video_is_cut_and_the_overlap_goes_to_everyone(tmp_path):
    with study(tmp_path, [f"case1_{frame}.png" for frame in range(7)]) as project:
        parts = split_project(project, tmp_path / "parts", 3, overlap=1).parts
    shares = [{entry.name for entry in contents(path)["entries"]} for path in parts]
    assert [len(share) for share in shares] == [3, 3, 3]
    assert len(set.union(*shares)) == 7


def test_an_edit_that_follows_on_is_no_disagreement_in_either_direction(project, theirs):
    edit = theirs.accept("a.png", blob(2))
    assert merge_projects(theirs, project.path).revisions == 0
    assert merge_projects(project, theirs.path).disagreements == 0
    assert project.label("a.png") == theirs.label("a.png") == edit


def test_rival_labels_wait_for_a_choice_which_travels_back(project, theirs):
    ours, rival = project.accept("a.png", blob(2)), theirs.accept("a.png", blob(0))
    assert merge_projects(project, theirs.path).disagreements == 1
    assert merge_projects(theirs, project.path).disagreements == 1
    assert (project.label("a.png"), theirs.label("a.png")) == (ours, rival)
    edit = project.accept("a.png", blob(3))
    [waiting] = disagreements(project)
    assert waiting.labels == [edit, rival]
    chosen = choose(project, waiting, rival)
    assert project.entry("a.png").state == "empty"
    assert merge_projects(theirs, project.path).disagreements == 0
    assert merge_projects(project, theirs.path).summary == "Nothing new to merge."
    assert theirs.label("a.png") == chosen


def test_the_same_drawing_agrees_unless_its_class_differs(project, theirs):
    for name, kind in ("b.png", "object"), ("c.png", "ulcer"):
        project.accept(name, blob(2))
        theirs.accept(name, blob(2) * 7, Details(classes={7: kind}))
    project.draft("b.png", blob(5))
    merge_projects(project, theirs.path)
    assert [waiting.name for waiting in disagreements(project)] == ["c.png"]
    np.testing.assert_array_equal(project.mask("b.png"), blob(5))


def test_drafts_and_skips_come_along_and_displace_no_label(project, theirs):
    label = project.accept("b.png", blob(2))
    for name in "b.png", "c.png":
        theirs.draft(name, blob(3), work={"marks": []})
    theirs.skip("d.png")
    merge_projects(project, theirs.path)
    assert [entry.state for entry in project.entries()[1:]] == ["accepted", "draft", "skipped"]
    assert project.revisions("b.png")[1:] == [label]
    assert project.work(project.revisions("c.png")[0]) == {"marks": []}


def test_strangers_are_matched_by_content_and_keep_their_classes(project, tmp_path):
    project.classes.add("polyp")
    with study(tmp_path / "other", ["renamed.png"]) as other:
        picture(tmp_path / "other/images/b.png", 99)
        other.add(tmp_path / "other/images")
        other.classes.add("ulcer", "#123456")
        other.accept("renamed.png", blob(1))
        other.accept("b.png", blob(2))
        assert not merge_projects(project, other.path).problems
        np.testing.assert_array_equal(project.image("study/b.png"), other.image("b.png"))
    assert {r.name: r.details.classes for r in project.labels()} == {
        "a.png": {1: "ulcer"},
        "study/b.png": {1: "ulcer"},
    }
    assert project.classes.names() == ["polyp", "ulcer"]
    assert project.classes.all()[1].colour == "#123456"


def test_a_damaged_mask_or_a_wrong_path_is_named_and_the_rest_is_merged(project, theirs, tmp_path):
    shutil.rmtree(theirs.store.path / theirs.accept("b.png", blob(1)).key)
    theirs.accept("c.png", blob(1))
    wrong, damaged = merge_projects(project, [tmp_path / "images", theirs.path]).problems
    assert "images: not a project" in wrong
    assert damaged.startswith("b.png")
    assert [label.name for label in project.labels()] == ["a.png", "c.png"]


def test_a_merge_that_was_killed_before_its_row_can_be_run_again(project, theirs):
    label = theirs.accept("b.png", blob(2))
    shutil.copytree(theirs.store.path / label.key, project.store.path / label.key)
    assert merge_projects(project, theirs.path).labels == 1
    np.testing.assert_array_equal(project.mask("b.png"), blob(2))


def test_a_key_that_is_a_path_is_refused(project, theirs, tmp_path):
    key = theirs.accept("b.png", blob(1)).key
    (theirs.store.path / key).rename(tmp_path / "parts/elsewhere")
    theirs.index.query("UPDATE revisions SET key = '../../elsewhere' WHERE key = ?", key)
    [problem] = merge_projects(project, theirs.path).problems
    assert "is not a key" in problem
    assert not (tmp_path / "elsewhere").exists()


def test_the_commands_show_choose_and_restore(project, theirs, capsys):
    first = project.label("a.png")
    project.accept("a.png", blob(2))
    rival = theirs.accept("a.png", blob(6), Details("colleague"))
    command(capsys, "merge", project.path, theirs.path)
    assert "Dice 0.50" in command(capsys, "disagreements", project.path)[1]
    assert "fits 0" in command(capsys, "disagreements", project.path, "--choose", first.key)[0]
    command(capsys, "disagreements", project.path, "--choose", rival.key[-8:])
    assert project.label("a.png").details.author == "colleague"
    _, said = command(capsys, "history", project.path, "a.png", "--restore", first.key)
    assert len(said.splitlines()) == 5
    np.testing.assert_array_equal(project.mask("a.png"), blob(1))


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["accept", "accept", "draft", "merge"]), *[st.integers(0, 2)] * 2
        ),
        min_size=5,
        max_size=10,
    )
)
def test_any_work_merges_whole_and_once_and_outlives_the_index(steps):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        sites = [stack.enter_context(study(Path(folder) / site, NAMES[:1])) for site in "xyz"]
        for action, site, number in steps:
            if action == "merge":
                assert not merge_projects(sites[site], sites[number].path).problems
            else:
                getattr(sites[site], action)("a.png", blob(number))
        ours, paths = sites[0], [site.path for site in sites[1:]]
        keys = {revision.key for site in sites for revision in site.revisions("a.png")}
        labels = [label for site in sites for label in site.labels()]
        merge_projects(ours, paths)
        merged, waiting = contents(ours.path), conflicting_labels(ours, "a.png")
        assert keys <= merged["revisions"].keys()
        assert waiting[:1] == ours.labels()
        assert all(any(label.key in head.lineage for head in waiting) for label in labels)
        merge_projects(ours, paths)
        assert contents(ours.path) == merged
        stack.close()
        (ours.path / "index.sqlite").unlink()
        check_project(ours.path)
        assert contents(ours.path) == merged
