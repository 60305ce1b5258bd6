"""Damage of each kind: it never reads as a mask, and `check` mends it or says what was lost."""

import random
import shutil
import sys
from functools import partial

import numpy as np
import pytest
from PIL import Image
from studies import NAMES, blob, command, contents, picture, weights

from napari_c2fnet import Project, export_labels
from napari_c2fnet.errors import DamageError, ImageError
from napari_c2fnet.project.records import Details
from napari_c2fnet.project.repair.check import check_project
from napari_c2fnet.weights.header import SHIPPED


def flip(path):
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)


HARMS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}
harms = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
harms_and_flips = pytest.mark.parametrize("harm", [*HARMS.values(), flip], ids=[*HARMS, "flipped"])


@pytest.fixture
def worked(project):
    project.classes.add("polyp", "#123456")
    project.accept("a.png", blob(1), Details("first"))
    project.accept("a.png", blob(2), Details("second", classes={1: "ulcer"}))
    project.draft("b.png", blob(3), work={"marks": [1]})
    project.skip("c.png")
    return project


def test_a_sound_project_is_left_as_it_is(worked, capsys):
    before = contents(worked.path)
    assert command(capsys, "check", worked.path) == (
        0,
        "Images: 4. Labels that read back whole: 1. All is well.\n",
    )
    assert contents(worked.path) == before


@harms_and_flips
def test_a_damaged_chunk_gives_way_to_the_last_good_label(worked, harm, capsys):
    key = worked.label("a.png").key
    harm(worked.store.path / key / "c.0.0")
    with pytest.raises(DamageError, match="c2fnet check"):
        worked.mask("a.png")
    status, said = command(capsys, "check", worked.path)
    assert status == 1
    assert "a.png: the mask by second" in said
    assert "the last good one, by first" in said
    np.testing.assert_array_equal(worked.mask("a.png"), blob(1))
    assert list(worked.path.glob(f"damaged/*{key}/zarr.json"))
    assert command(capsys, "check", worked.path)[0] == 0


def test_an_image_whose_only_label_is_gone_is_to_do_again(project):
    shutil.rmtree(project.store.path / project.accept("a.png", blob(0)).key)
    [problem] = check_project(project.path).problems
    assert "it has no label now" in problem
    assert project.entry("a.png").state == "unseen"


@harms
def test_a_mask_survives_the_loss_of_its_metadata(worked, harm):
    before = contents(worked.path)
    harm(worked.store.path / worked.label("a.png").key / "zarr.json")
    harm(worked.store.path / "zarr.json")
    assert not check_project(worked.path).problems
    assert contents(worked.path) == before
    assert worked.store.description()["classes"][0] == {
        "name": "polyp",
        "colour": "#123456",
        "keys": ["polyp"],
    }


def test_no_flipped_bit_in_the_metadata_changes_a_mask(worked):
    label, generator = worked.label("a.png"), random.Random(0)
    path = worked.store.path / label.key / "zarr.json"
    good = path.read_bytes()
    for place in range(0, len(good), 3):
        bad = good[place] ^ 1 << generator.randrange(4)
        path.write_bytes(good[:place] + bytes([bad]) + good[place + 1 :])
        try:
            mask = worked.read(label)
        except DamageError:
            continue
        np.testing.assert_array_equal(mask, blob(2))


@harms
def test_a_lost_index_comes_back_with_skips_colours_and_unseen_images(worked, harm):
    before = contents(worked.path)
    worked.close()
    harm(worked.path / "index.sqlite")
    with pytest.raises(DamageError, match="c2fnet check"):
        contents(worked.path)
    result = check_project(worked.path)
    assert "rebuilt" in result.summary
    assert not result.problems
    assert contents(worked.path) == before


def test_labels_come_back_from_the_zarr_store_alone(worked, tmp_path):
    before, alone = contents(worked.path), tmp_path / "alone.c2fnet"
    shutil.copytree(worked.store.path, alone / "labels.zarr")
    assert not check_project(alone).problems
    assert contents(alone) == before | {key: before[key][:2] for key in ("entries", "newest")}


def test_a_row_that_was_changed_is_restored_from_its_array(worked):
    before = contents(worked.path)
    worked.index.query("UPDATE revisions SET details = replace(details, 'second', 'sekond')")
    worked.index.query("UPDATE images SET columns = 17 WHERE name = 'b.png'")
    assert not check_project(worked.path).problems
    assert contents(worked.path) == before


def test_an_array_without_a_row_is_kept_but_displaces_no_later_label(project):
    lost = [project.accept(name, blob(1)) for name in ("a.png", "b.png")]
    for revision in lost:
        project.index.forget(revision.name, revision.key)
    later = project.accept("a.png", blob(2))
    assert len(check_project(project.path).repaired) == 2
    assert project.revisions("a.png") == [lost[0], later]
    assert project.label("b.png") == lost[1]


@harms_and_flips
@pytest.mark.parametrize("file", ["v2.safetensors", "v2.json"])
def test_a_damaged_model_gives_way_to_the_last_good_one(project, tmp_path, harm, file):
    models = project.models
    for value in 1, 2:
        models.adopt(weights(tmp_path / "w.safetensors", value))
    harm(models.folder / file)
    with pytest.raises(DamageError, match=r"c2fnet check"):
        models.file()
    assert "version 1 is used instead" in check_project(project.path).problems[-1]
    assert models.file().name == "v1.safetensors"
    assert not check_project(project.path).problems
    assert models.adopt(tmp_path / "w.safetensors").number == 3


def test_a_damaged_pointer_and_cache_are_repaired(project):
    for name in "models/current", "cache/scores.sqlite":
        (project.path / name).parent.mkdir()
        (project.path / name).write_bytes(b"\xff" * 4096)
    result = check_project(project.path)
    assert "scores.sqlite" in result.summary
    assert "the shipped model is used" in result.problems[0]
    assert project.models.file() == SHIPPED


def test_moved_and_renamed_images_are_found_by_content(worked, tmp_path, capsys):
    expected = [worked.image(name) for name in NAMES]
    moved = (tmp_path / "images").rename(tmp_path / "moved")
    (moved / "deep").mkdir()
    (moved / "a.png").rename(moved / "deep/ä.png")
    (moved / "b.png").rename(moved / "a.png")
    with pytest.raises(ImageError, match="check --images"):
        worked.image("a.png")
    assert command(capsys, "check", worked.path)[0] == 1
    assert command(capsys, "check", worked.path, "--images", moved)[0] == 0
    worked.close()
    (worked.path / "index.sqlite").unlink()
    assert len(check_project(worked.path).repaired) == 1
    with Project.open(worked.path) as project:
        np.testing.assert_array_equal([project.image(name) for name in NAMES], expected)


@pytest.mark.parametrize("move", [shutil.move, partial(shutil.copytree, copy_function=shutil.copy)])
def test_moved_images_are_told_from_their_copies_in_an_export(worked, tmp_path, move):
    export_labels(worked, tmp_path / "an-export")
    move(tmp_path / "images", tmp_path / "z")
    shutil.rmtree(tmp_path / "images", ignore_errors=True)
    [found] = check_project(worked.path, [tmp_path]).repaired
    assert {worked.file(name).parent.name for name in NAMES} == {"z"}
    assert str(tmp_path / "z") in found


@harms
def test_an_open_project_goes_on_with_the_index_that_was_rebuilt(worked, harm):
    if harm is HARMS["deleted"] and sys.platform == "win32":
        pytest.skip("Windows lets nobody delete an index that is open")
    harm(worked.path / "index.sqlite")
    with pytest.raises(DamageError, match="run `c2fnet check`"):
        worked.accept("d.png", blob(4))
    check_project(worked.path)
    worked.accept("d.png", blob(4))
    with Project.open(worked.path) as project:
        assert [label.name for label in project.labels()] == ["a.png", "d.png"]


def test_renamed_images_that_were_added_again_count_once(worked, tmp_path):
    for name in "a.png", "d.png":
        (tmp_path / "images" / name).rename(tmp_path / "images" / f"new-{name}")
    worked.add(tmp_path / "images")
    assert not check_project(worked.path).problems
    assert [entry.name for entry in worked.entries()] == [*NAMES[:3], "new-d.png"]
    assert worked.file("a.png").name == "new-a.png"


def test_an_image_whose_tags_changed_can_be_vouched_for(worked, tmp_path):
    before, pixels = contents(worked.path)["revisions"], worked.image("a.png")
    Image.fromarray(pixels).save(tmp_path / "images/a.png", dpi=(300, 300))
    picture(tmp_path / "images/b.png", 1, (5, 5))
    assert "--accept-changed" in check_project(worked.path).problems[0]
    [resized] = check_project(worked.path, accept_changed=True).problems
    assert "b.png" in resized
    worked.close()
    (worked.path / "index.sqlite").unlink()
    moved = (tmp_path / "images").rename(tmp_path / "moved")
    assert len(check_project(worked.path, [moved]).problems) == 1
    with Project.open(worked.path) as project:
        np.testing.assert_array_equal(project.image("a.png"), pixels)
    assert contents(worked.path)["revisions"] == before


def test_deleted_and_replaced_images_keep_their_masks(worked, tmp_path):
    before = contents(worked.path)["revisions"]
    picture(tmp_path / "images/a.png", 99)
    picture(tmp_path / "images/c.png", 98)
    for name in "b.png", "d.png":
        (tmp_path / "images" / name).unlink()
    assert len(check_project(worked.path).problems) == 3
    changed, missing = check_project(worked.path, forget_missing=True).problems
    assert "a.png: has changed" in changed
    assert "b.png: missing; its masks are kept" in missing
    assert [entry.name for entry in worked.entries()] == NAMES[:3]
    assert contents(worked.path)["revisions"] == before
