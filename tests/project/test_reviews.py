"""Reviews, attributes and snapshots, through exports, teams and repairs."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from markdown import markdown
from studies import NAMES, blob, command, picture, study

from napari_c2fnet import (
    C2FNetError,
    Details,
    Project,
    check_project,
    compare_snapshots,
    export_labels,
    find_images,
    list_snapshots,
    merge_projects,
    split_project,
    take_snapshot,
    team_report,
)
from napari_c2fnet.exchange.formats import EXPORTS


def verdicts(project):
    return {name: review.verdict for name, review in project.reviews.standing().items()}


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def stems(folder):
    return sorted(path.stem for path in (folder / "masks").iterdir())


@pytest.fixture
def reviewed(project):
    """a is approved, b is sent back, c is not reviewed, and d has no label."""
    a, b, _ = (project.accept(name, blob(3), Details("ann", seconds=30)) for name in NAMES[:3])
    project.reviews.approve(a, "rev")
    project.reviews.send_back(b, "too small", (2, 3), "rev")
    return project


def test_exports_leave_out_what_was_sent_back_and_an_edit_needs_approving_again(reviewed, tmp_path):
    assert "sent back: 1" in export_labels(reviewed, tmp_path / "all").summary
    export_labels(reviewed, tmp_path / "approved", approved=True)
    assert (stems(tmp_path / "all"), stems(tmp_path / "approved")) == (["a", "c"], ["a"])
    assert [label.name for label in reviewed.usable_labels()] == ["a.png", "c.png"]
    assert reviewed.reviews.sent_back_to("Ann") == ["b.png"]
    reviewed.draft("a.png", blob(4))
    assert verdicts(reviewed) == {"a.png": "approved", "b.png": "sent back"}
    for name in NAMES[:2]:
        reviewed.accept(name, blob(4))
    assert verdicts(reviewed) == {}
    with pytest.raises(C2FNetError, match="no approved labels"):
        export_labels(reviewed, tmp_path / "none", approved=True)


def test_approving_what_was_seen_does_not_approve_what_was_saved_since(project):
    seen = project.accept("a.png", blob(2))
    project.accept("a.png", blob(5))
    project.reviews.approve(seen)
    assert project.reviews.of("a.png") is None


ACTIONS = st.tuples(st.sampled_from(["accept", "draft", "approve", "back"]), st.sampled_from(NAMES))


@given(st.lists(ACTIONS, max_size=8))
def test_reviews_come_through_a_lost_index_a_split_and_a_merge(tmp_path_factory, actions):
    folder, expected = tmp_path_factory.mktemp("reviews"), {}
    with study(folder) as project:
        for size, (action, name) in enumerate(actions, 1):
            if action in ("accept", "draft"):
                getattr(project, action)(name, blob(size))
                expected = {n: x for n, x in expected.items() if n != name or action == "draft"}
            elif label := project.label(name):
                judge = (
                    project.reviews.approve if action == "approve" else project.reviews.send_back
                )
                expected[name] = judge(label)
        parts = split_project(project, folder / "parts").parts
    (project.path / "index.sqlite").unlink()
    assert not check_project(project.path).problems
    with Project.open(project.path) as rebuilt, Project.open(folder / "new", create=True) as new:
        merge_projects(new, parts)
        assert rebuilt.reviews.standing() == new.reviews.standing() == expected


def test_a_review_from_a_part_counts_unless_the_label_has_changed_meanwhile(reviewed, tmp_path):
    [path] = split_project(reviewed, tmp_path / "parts", 1).parts
    with Project.open(path) as part:
        for name in NAMES[1:3]:
            part.reviews.approve(part.label(name))
    reviewed.accept("c.png", blob(6))
    assert "Reviews: 2" in merge_projects(reviewed, path).summary
    assert verdicts(reviewed) == {"a.png": "approved", "b.png": "approved"}
    assert merge_projects(reviewed, path).summary == "Nothing new to merge."


def test_a_review_is_read_by_zarr_and_outlasts_a_kill_or_damage(reviewed):
    review, folder = reviewed.reviews.of("b.png"), reviewed.store.path / "reviews"
    stored = zarr.open_group(reviewed.store.path, mode="r")["reviews"][review.key].attrs
    assert (stored["label"], stored["place"]) == (reviewed.label("b.png").key, [2, 3])
    reviewed.index.query("DELETE FROM reviews")  # As after a kill before the commit.
    reviewed.catch_up()
    (folder / review.key / "zarr.json").write_text("{")
    assert "restored" in check_project(reviewed.path).summary
    reviewed.index.query("DELETE FROM reviews")
    reviewed.catch_up()
    assert reviewed.reviews.of("b.png") == review


def test_a_project_of_format_1_takes_reviews(tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/format-1", tmp_path / "old")
    [path] = (tmp_path / "old").glob("*.c2fnet")
    with Project.open(path) as project:
        review = project.reviews.approve(label := project.labels()[0])
    with Project.open(path) as project:
        assert project.reviews.of(label.name) == review


def test_the_team_report_counts_each_persons_own_work(reviewed, tmp_path):
    mended = reviewed.accept("c.png", blob(4), Details("rev", seconds=42))  # In 12 seconds.
    reviewed.reviews.approve(mended, "rev")
    [path] = split_project(reviewed, tmp_path / "parts", 1).parts
    reviewed.accept("d.png", blob(2), Details("ann", seconds=10))
    with Project.open(path) as part:
        part.accept("d.png", blob(6), Details("rev"))
    merge_projects(reviewed, path)
    assert [person.cells for person in team_report(reviewed)] == [
        ["ann", "4", "1.7", "3", "33%", "33%", "1", "0.500", "0"],
        ["rev", "2", "0.2", "0", "", "", "1", "0.500", "3"],
    ]


@pytest.fixture
def described(project):
    project.attributes.add("Paris", ["Is", "IIa"])
    project.attributes.add("size", "number")
    project.attributes.add("note", "text", "image")
    two = blob(3) + 2 * np.roll(blob(3), 6)
    answers = {
        0: {"note": "=1+1"},
        1: {"Paris": "is", "size": "4,5"},
        2: {"size": 12},
        7: {"size": 1},
    }
    project.accept("a.png", two, Details(classes={2: "adenoma"}, attributes=answers))
    project.accept("b.png", blob(3), Details("<b>x</b> | *y*\n[z](u)"))
    project.accept("c.png", blob(0), Details(attributes={0: {"note": "Blurred"}}))
    return project


def test_attributes_go_out_in_coco_and_the_table(described, tmp_path):
    export_labels(described, tmp_path / "coco", "coco")
    coco = json.loads((tmp_path / "coco/annotations.json").read_bytes())
    assert [x.get("attributes") for x in coco["annotations"]] == [
        {"Paris": "Is", "size": 4.5}, {"size": 12}, None,
    ]  # fmt: skip
    assert coco["images"][2]["attributes"] == {"note": "Blurred"}
    export_labels(described, tmp_path / "csv", "csv")
    rows = csv.DictReader((tmp_path / "csv/objects.csv").read_text("utf-8-sig").splitlines(True))
    assert [(row["object.size"], row["image.note"]) for row in rows] == [
        ("4.5", "'=1+1"), ("12", "'=1+1"), ("", ""), ("", "Blurred"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("conditions", "found"),
    [
        (["paris = IS"], "a"), (["size>12"], ""), (["size>=12", "class=adenoma"], "a"),
        (["note=blurred"], "c"), (["size="], "bc"), (["state!=empty"], "ab"),
        (["review=none"], "abc"),
    ],
)  # fmt: skip
def test_images_are_found_by_what_their_labels_say(described, conditions, found):
    described.attributes.add("Paris", ["IIa", "Ip"])
    assert find_images(described, *conditions) == [f"{stem}.png" for stem in found]


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({1: {"Paris": "Ip"}}, "not one of Is, IIa"), ({1: {"size": "nan"}}, "not a number"),
        ({1: {"size": "1,200"}}, "two ways"), ({0: {"size": 3}}, "no attribute of images"),
    ],
)  # fmt: skip
def test_a_wrong_value_is_named_and_nothing_is_saved(described, answers, cause):
    with pytest.raises(C2FNetError, match=cause):
        described.accept("d.png", blob(2), Details(attributes=answers))
    assert described.mask("d.png") is None


def test_attributes_reach_a_part_and_labels_that_differ_in_one_disagree(described, tmp_path):
    [path] = split_project(described, tmp_path / "parts", 1).parts
    described.accept("d.png", blob(2), Details(attributes={1: {"Paris": "Is"}}))
    with Project.open(path) as part:
        part.attributes.add("Paris", ["Is", "Ip"])
        part.accept("d.png", blob(2), Details(attributes={1: {"Paris": "Ip"}}))
    assert merge_projects(described, path).disagreements == 1
    assert described.attributes.all()[0].choices == ("Is", "IIa", "Ip")
    assert check_project(described.path).summary.endswith("All is well.")


@pytest.mark.parametrize("format", [name for name, x in EXPORTS.items() if not x.clips])
def test_a_snapshot_is_exported_alike_whatever_has_happened_since(described, tmp_path, format):
    described.reviews.approve(described.label("a.png"))
    take_snapshot(described, "V 1/2")
    export_labels(described, tmp_path / "one", format, snapshot="V 1/2", split="60/40")
    described.classes.merge("adenoma", "object")
    described.classes.rename("object", "polyp")
    described.attributes.remove("size")
    described.reviews.send_back(described.label("a.png"))
    described.accept("b.png", blob(7))
    described.accept("d.png", blob(7))
    picture(tmp_path / "images/more/a.png", 9)
    described.add(tmp_path / "images")
    export_labels(described, tmp_path / "two", format, snapshot="v 1/2", split="60/40")
    assert files(tmp_path / "one") == files(tmp_path / "two")
    assert compare_snapshots(described, "V 1/2").images == {
        "a.png": ["classes", "review"],
        "b.png": ["mask", "classes"],
        "d.png": ["added"],
    }


def test_a_snapshot_is_never_replaced_and_outlasts_the_index(reviewed):
    take_snapshot(reviewed, "first")
    with pytest.raises(C2FNetError, match="already"):
        take_snapshot(reviewed, "First ")
    reviewed.close()
    (reviewed.path / "index.sqlite").unlink()
    check_project(reviewed.path)
    with Project.open(reviewed.path) as project:
        assert [(x.name, x.count) for x in list_snapshots(project)] == [("first", 3)]
        assert compare_snapshots(project, "first").images == {}


def test_the_data_sheet_shows_names_as_text_or_hides_them(described, tmp_path):
    described.accept("d.png", blob(2), Details("ann", model=0, weights="abc", unchanged=True))
    described.reviews.approve(described.label("d.png"), "rev")
    export_labels(described, tmp_path / "named", "csv")
    sheet = (tmp_path / "named/datasheet.md").read_text("utf-8")
    assert "| script | 0 abc | no | approved | rev |" in sheet
    assert "| Objects | 4 |" in sheet
    page = markdown(sheet, extensions=["tables"])
    assert not any(tag in page for tag in ("<b>", "<a ", "<em>y"))
    export_labels(described, tmp_path / "hidden", "csv", pseudonyms=True)
    hidden = b"".join(files(tmp_path / "hidden").values())
    assert b"approved | Person 4 |" in hidden
    assert not any(name in hidden for name in (b"ann,", b"| ann", b"| rev ", b"[z]"))


def test_the_commands(reviewed, capsys):
    def run(name, *arguments):
        return command(capsys, name, reviewed.path, *arguments)

    assert "yes, no" in run("attributes", "--image", "blur=yes; no")[1]
    assert "already" in run("attributes", "--object", "size=number", "--image", "blur=text")[0]
    assert [each.name for each in reviewed.attributes.all()] == ["blur"]
    with pytest.raises(C2FNetError, match="has a label"):
        reviewed.reviews.approve(reviewed.label("d.png"))
    assert run("snapshot", "v1")[0] == 0
    assert "at (1, 2)" in run("review", "c.png", "--send-back", "edge", "--at", 1, 2)[1]
    assert "has no label" in run("review", "a.png", "d.png", "--approve")[0]
    assert run("find", "review=sent back") == (0, "b.png\nc.png\n")
    assert "is none of" in run("find", "colour=red")[0]
    assert run("changes", "v1")[1].startswith("c.png   review\n")
    assert json.loads(run("team", "--json")[1])[0]["sent_back"] == 2
