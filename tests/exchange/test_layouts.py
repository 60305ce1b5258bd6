"""Folders as data sets and hospitals lay them out."""

import shutil
from itertools import count

import numpy as np
import pytest
from studies import blob, command, picture

from napari_c2fnet import Project, export_labels, import_labels
from napari_c2fnet.errors import LabelError
from napari_c2fnet.images.masks import write_mask
from napari_c2fnet.images.pairing import pair


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Project.open("p.c2fnet", create=True) as project:
        yield project


@pytest.fixture
def make(tmp_path):
    seeds = count()

    def make(images=(), masks=()):
        for name in images:
            picture(tmp_path / name, next(seeds))
        for size, name in enumerate(masks, 1):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_mask(tmp_path / name, blob(size) > 0)

    return make


def labels(project):
    """Each image's mask, by its place in the list that made it."""
    return {r.name: int(project.read(r).sum()) // 4 for r in project.labels()}


@pytest.mark.parametrize(
    ("images", "mask", "added", "imported"),
    [
        (
            ["images/case1/1.jpg", "images/case2/2.jpg"],
            "masks/case2/1.png",
            "images",
            "masks/case2",
        ),
        (["images/case1/1.jpg"], "masks/case2/1.png", "images/case1", "masks"),
        (["images/Smith/scan.jpg"], "masks/Jones/scan.png", "images", "masks/Jones"),
        (["Smith/1.jpg"], "masks/Jones/1.png", "Smith", "masks"),
        (["case1/images/a.jpg"], "case2/masks/a.png", "case1/images", "case2/masks"),
        (["patientA/WLI/a.jpg"], "gt/patientB/WLI/a.png", "patientA", "gt/patientB"),
        (["test/images/1.jpg"], "train/masks/1.png", "test/images", "."),
    ],
)
def test_a_mask_never_labels_another_patients_image(project, make, images, mask, added, imported):
    make(images, [mask])
    project.add(added)
    with pytest.raises(LabelError, match="has its name, but lies in another folder"):
        import_labels(project, imported)
    assert not project.labels()


def test_a_folder_whose_name_means_nothing_can_be_called_plain(project, make):
    make(["images/1.jpg"], ["out/second try/1.png"])
    project.add("images")
    import_labels(project, "out", folders={"second try": "masks"})
    assert labels(project) == {"1.jpg": 1}


def test_patients_folders_that_were_added_apart_get_their_own_masks(project, make):
    make(
        [f"{p}/images/1.jpg" for p in ("Ann", "Bob")], [f"{p}/masks/1.png" for p in ("Bob", "Ann")]
    )
    project.add(["Ann/images", "Bob/images"])
    import_labels(project, ".")
    assert labels(project) == {"images/1.jpg": 2, "images-2/1.jpg": 1}


@pytest.mark.parametrize("imported", ["ds", "ds/masks"])
def test_sub_folders_may_be_called_anything(project, make, imported, capsys):
    folders = ["case1", "video2_frames", "edge cases", "original series", "Photo session 3"]
    names = [f"{folder}/{i}" for i, folder in enumerate(folders)]
    make([f"ds/images/{n}.jpg" for n in names], [f"ds/masks/{n}.png" for n in names])
    project.add("ds")
    assert import_labels(project, imported).accepted == 5
    shutil.copytree("ds/masks", "pred")
    assert "5 images" in command(capsys, "evaluate", "pred", "ds/masks")[1]


def test_previews_weak_labels_and_pooled_copies_are_no_images(project, make, tmp_path, capsys):
    images = ["ds/C1/images_C1/a.jpg", "ds/seq/Frame/b.jpg", "ds/seq/negative/c.jpg"]
    others = [
        "ds/C1/bbox_image_C1/a_mask_bbox.jpg",
        "ds/seq/Polygon/b.png",
        "ds/seq/SegmentationClassVisualization/b.jpg",
    ]
    make(images + others, ["ds/C1/masks_C1/a_mask.png", "ds/seq/GT/b.png"])
    (tmp_path / "ds/imagesAll_positive").mkdir()
    for name in images[:2]:
        shutil.copy(name, "ds/imagesAll_positive")
    said = command(capsys, "add", "new.c2fnet", "ds", "--dry-run")[1]
    assert "Found 3 image files" in said
    assert "copies of images in other folders" in said
    assert not (tmp_path / "new.c2fnet").exists()
    project.add("ds")
    assert not import_labels(project, "ds").problems
    assert labels(project) == {"C1/images_C1/a.jpg": 1, "seq/Frame/b.jpg": 2}
    assert project.add("ds", folders={"Polygon": "images"}).new == 1


def test_images_named_7_and_p7_keep_their_own_masks_through_an_export(project, make):
    make(["d/7.png", "d/p7.png"])
    project.add(["d/7.png", "d/p7.png"])
    project.accept("7.png", blob(1)), project.accept("p7.png", blob(2))
    export_labels(project, "out")
    with Project.open("q.c2fnet", create=True) as other:
        other.add("out"), import_labels(other, "out")
        assert labels(other) == {"images/7.png": 1, "images/p7.png": 2}


def test_cvats_frame_numbers_pair_with_the_only_video_or_the_one_of_their_folder():
    frames, masks = ["a.mp4#3", "b.mp4#4"], ["frame_000003.png", "b/frame_000004.png"]
    assert pair(frames[:1], masks[:1]).pairs == {"a.mp4#3": "frame_000003.png"}
    assert pair(frames, masks).pairs == {"b.mp4#4": "b/frame_000004.png"}


@pytest.mark.parametrize("together", [False, True])
def test_no_folder_above_an_added_one_reaches_an_export(project, make, tmp_path, together):
    make([f"SECRET_{c}/visit/1.jpg" for c in "ABC"])
    folders = [f"SECRET_{c}/visit" for c in "ABC"]
    for each in [folders] if together else folders:
        project.add(each)
    for entry in project.entries():
        project.accept(entry.name, blob(1))
    export_labels(project, "out", "csv")
    assert "SECRET" not in (tmp_path / "out/objects.csv").read_text("utf-8")
    assert len(project.groups.sizes()) == 3
    assert np.all(["SECRET" not in entry.name for entry in project.entries()])


def test_a_mask_whose_own_picture_is_another_is_refused_and_a_copy_is_not(project, make):
    make(["crab/Imgs/0.png", "flatfish/Imgs/0.png"], ["flatfish/GT/0.png", "copy/GT/0.png"])
    project.add("crab/Imgs")
    assert "which is not the picture 0.png" in import_labels(project, "flatfish/GT").problems[0]
    shutil.copytree("crab/Imgs", "copy/Imgs")
    assert import_labels(project, "copy/GT").accepted == 1


def test_of_several_kinds_of_mask_the_user_chooses_one(project, make):
    make(
        ["d/f_1_endo.png"], [f"d/f_1_endo{kind}_mask.png" for kind in ("", "_color", "_watershed")]
    )
    assert project.add("d").new == 1
    with pytest.raises(LabelError, match="several kinds of mask"):
        import_labels(project, "d")
    with pytest.raises(LabelError, match="typo: is no folder"):
        import_labels(project, "d", suffix="_mask", folders={"typo": "masks"})
    import_labels(project, "d", suffix="_watershed_mask")
    assert labels(project) == {"f_1_endo.png": 3}
