import os

import numpy as np
import pytest
import tifffile
from PIL import Image
from studies import link

from napari_c2fnet import Project
from napari_c2fnet.errors import CancelledError, ImageError
from napari_c2fnet.images.folder_names import folder_role
from napari_c2fnet.images.frames import find_frames


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (6, 4)).save(folder / name, "PNG")
    return folder


def names(project):
    return [entry.name for entry in project.entries()]


@pytest.fixture
def project(tmp_path):
    with Project.open(tmp_path / "study.c2fnet", create=True) as project:
        yield project


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def test_images_come_in_natural_order_and_litter_is_ignored(project, folder):
    wanted = ["2.PNG", "10.jpg", "a.jpg", "a.png", "ポリープ/é.Tiff"]
    hidden = ["._2.PNG", "Thumbs.db", "__MACOSX/a.jpg", "@eaDir/a.jpg", "old.c2fnet/cache/a.png"]
    added = project.add(make(folder, *wanted, *hidden, "README", ".git/a.png"))
    assert names(project) == wanted
    assert (added.new, added.problems, added.note) == (5, [], "")


def test_broken_files_are_named_and_the_rest_are_added(project, folder):
    make(folder, "a.png", "z.png")
    broken = ["b.jpg", "c.tif", "d.mp4", "e.heic"]
    for name, content in zip(broken, [b"", b"II*\0junk", b"junk", b"junk"], strict=True):
        (folder / name).write_bytes(content)
    added = project.add(folder)
    assert names(project) == ["a.png", "z.png"]
    assert [p.partition(": ")[0] for p in added.problems] == [str(folder / b) for b in broken]


def test_broken_links_are_named_and_a_pipe_is_passed_over(project, folder):
    make(folder, "a.png")
    link(folder / "f.png", "gone.png")
    link(folder / "g.png", "g.png")
    if hasattr(os, "mkfifo"):
        os.mkfifo(folder / "pipe.png")
    problems = project.add(folder).problems
    assert names(project) == ["a.png"]
    assert [p.partition(": ")[0] for p in problems] == [str(folder / f"{n}.png") for n in "fg"]


def test_names_of_mask_folders():
    masks = "masks Mask GT GT_Object GT_Edge Instance groundtruth SegmentationClass labelsTr "
    masks += "train_gt masks_C1 Annotations polyp-masks boundaries edge_maps"
    images = "images Imgs Original labeled-images masked_owl edge_cases Gothenburg JPEGImages test"
    images += " ground 2024"
    assert {*map(folder_role, [*masks.split(), "Ground Truth"])} == {"masks", "objects", "ignore"}
    assert {*map(folder_role, images.split())} == {"images", ""}


def test_masks_beside_images_are_left_out_and_said(project, folder):
    images = ["12.tiff", "b.jpg", "c_mask.png", "p13.tiff", "images/a.png"]
    masks = ["b.jpg.png", "b_mask.png", "cp12.tiff", "Mask_B.png", "p12.tiff"]
    added = project.add(make(folder, *images, *masks, "lone/GT/a.png", "masks/a.png"))
    assert names(project) == images
    assert added.masks == [folder / name for name in [*masks, "lone/GT", "masks"]]
    assert f"data{os.sep}b_mask.png" in added.note
    assert project.add(folder / "masks").new == project.add(folder / "p12.tiff").new == 1


def test_a_file_is_added_once_however_it_is_reached(project, folder, tmp_path):
    make(folder, "a.png", "sub/b.png")
    make(tmp_path, "elsewhere/c.png", "unasked.png")
    link(folder / "link.png", "a.png")
    link(folder / "far", tmp_path / "elsewhere")
    link(folder / "sub" / "up", tmp_path)
    link(tmp_path / "alias", folder)
    project.add(folder)
    for source in folder, folder / "sub", folder / "a.png", tmp_path / "alias", folder / "far":
        assert project.add(source).new == 0
    assert names(project) == ["a.png", "far/c.png", "sub/b.png"]


def test_a_parent_added_later_brings_only_what_is_new(project, folder):
    make(folder, "a.png", "sub/a.png")
    project.add(folder / "sub")
    added = project.add(folder)
    assert (added.new, added.known) == (1, 1)
    assert [project.file(name) for name in names(project)] == [
        folder / "sub/a.png",
        folder / "a.png",
    ]


def test_files_of_one_name_keep_their_frames_apart(project, folder):
    for site, pages in ("one", 2), ("two", 3):
        (folder / site).mkdir(parents=True)
        tifffile.imwrite(folder / site / "s.tif", np.zeros((pages, 8, 8), "u1"), photometric=1)
        project.add(folder / site)
    assert [(e.name, e.group) for e in project.entries()] == [
        *[(f"s.tif#{n}", "one") for n in range(2)],
        *[(f"two/s.tif#{n}", "two") for n in range(3)],
    ]


def test_folders_that_are_added_together_are_groups(project, folder):
    make(folder, "p1/1.png", "p2/2.png")
    project.add([folder / "p1", folder / "p2"])
    assert [(e.name, e.group) for e in project.entries()] == [
        ("p1/1.png", "p1"),
        ("p2/2.png", "p2"),
    ]
    assert project.file("p2/2.png") == folder / "p2/2.png"


def test_a_cancelled_add_keeps_what_it_had_and_can_be_finished(project, folder):
    def cancel(*_):
        raise CancelledError

    make(folder, "a.png", "b.png", "c.png")
    with pytest.raises(CancelledError):
        project.add(folder, cancel)
    assert names(project) == ["a.png"]
    assert project.add(folder).new == 2


def test_frames_are_found_without_a_project(folder):
    make(folder, "a.png", "sub/z.png", "masks/a.png")
    (folder / "bad.jpg").write_text("junk")
    pages = np.arange(2, dtype=np.uint8).repeat(64).reshape(2, 8, 8)
    tifffile.imwrite(folder / "s.tif", pages, photometric="minisblack")
    frames = {frame.name: frame for frame in find_frames(folder)}
    assert list(frames) == ["a.png", "bad.jpg", "s.tif#0", "s.tif#1", "sub/z.png"]
    assert (frames["s.tif#1"].load() == 1).all()
    with pytest.raises(ImageError, match=r"bad\.jpg: not a JPEG"):
        frames["bad.jpg"].load()


def test_published_data_sets_give_their_images_and_none_of_their_masks(project, real_data):
    added = project.add(real_data / "as-published")
    assert (added.new, added.problems) == (11, [])
    assert {name.split("/")[1] for name in names(project)} == {
        *("Original", "Imgs", "12.tiff", "80.tif")
    }
