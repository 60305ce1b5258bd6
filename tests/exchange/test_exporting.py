import csv
import itertools
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
import zarr
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools.coco import COCO

from napari_c2fnet import Details, read_image
from napari_c2fnet.errors import CancelledError, LabelError
from napari_c2fnet.exchange.exporting import export_labels
from napari_c2fnet.exchange.formats import EXPORTS
from napari_c2fnet.exchange.importing import import_labels

RUNS = itertools.count()


@pytest.fixture
def project(study, objects):
    project = study("a.jpg", "empty.png", "draft.jpg", "unseen.jpg")
    project.classes.include(["polyp", "=tool: no"])
    project.accept("a.jpg", objects, Details(author="@me", classes={2: "=tool: no"}))
    project.draft("a.jpg", objects == 1)
    project.accept("empty.png", 0 * objects)
    project.draft("draft.jpg", objects)
    return project


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_png_holds_labels_only_and_tells_of_unaccepted_edits(project, out, objects):
    out.mkdir()
    result = export_labels(project, out)
    assert files(out) == [
        "datasheet.md",
        "images/a.jpg",
        "images/empty.png",
        "masks/a.png",
        "masks/empty.png",
    ]
    np.testing.assert_array_equal(Image.open(out / "masks/a.png"), (objects > 0) * 255)
    assert "Unaccepted edits on 2 images were left out" in result.summary


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_pycocotools_reads_holes_parts_and_empty_images(project, out, objects):
    export_labels(project, out, "coco")
    coco = COCO(out / "annotations.json")
    assert [len(coco.getAnnIds(i)) for i in coco.imgs] == [3, 0]
    assert [coco.cats[a["category_id"]]["name"] for a in coco.anns.values()] == [
        "polyp",
        "=tool: no",
        "polyp",
    ]
    for annotation, number in zip(coco.anns.values(), (1, 2, 5), strict=True):
        np.testing.assert_array_equal(coco.annToMask(annotation), objects == number)
        assert annotation["bbox"] == list(cv2.boundingRect((objects == number).view(np.uint8)))


@pytest.mark.filterwarnings("ignore:`json_encoders`")
def test_ome_zarr_is_valid(project, out, objects):
    from ome_zarr_models.v05 import Image as OmeImage
    from ome_zarr_models.v05 import ImageLabel

    export_labels(project, out, "ome-zarr")
    for stem in ("empty", "a"):
        group = zarr.open_group(out / f"images/{stem}.ome.zarr", mode="r")
        assert OmeImage.from_zarr(group).labels.ome_attributes.labels == ["objects"]
        ImageLabel.from_zarr(group["labels/objects"])
    np.testing.assert_array_equal(group["labels/objects/0"][0], objects)
    np.testing.assert_array_equal(group["0"][:].transpose(1, 2, 0), project.image("a.jpg"))


def test_yolo_polygons_fill_to_the_mask(project, out, objects):
    export_labels(project, out, "yolo")
    drawn = np.zeros_like(objects)
    for line in (out / "labels/a.txt").read_text().splitlines():
        kind, *values = line.split()
        points = np.array(values, float).reshape(-1, 2) * (32, 24)
        cv2.fillPoly(drawn, [points.astype(np.int32)], 1 + int(kind))
    np.testing.assert_array_equal(drawn, np.where(objects == 5, 1, objects))
    assert (out / "labels/empty.txt").read_text() == ""
    assert yaml.safe_load((out / "data.yaml").read_text())["names"] == {0: "polyp", 1: "=tool: no"}
    result = import_labels(project, out / "data.yaml", replace=True)
    assert (result.accepted, result.unchanged) == (1, 1)
    np.testing.assert_array_equal(project.mask("a.jpg") > 0, objects > 0)


def test_torchvision_reads_voc(project, tmp_path, objects):
    from torchvision.datasets import VOCDetection, VOCSegmentation

    export_labels(project, tmp_path / "VOCdevkit/VOC2012", "voc")
    np.testing.assert_array_equal(
        VOCSegmentation(tmp_path)[0][1], np.where(objects == 5, 1, objects)
    )
    box = VOCDetection(tmp_path)[0][1]["annotation"]["object"][0]["bndbox"]
    assert box == {"xmin": "3", "ymin": "3", "xmax": "14", "ymax": "14"}


def test_csv_measures_objects_and_holds_no_formula(project, out):
    export_labels(project, out, "csv")
    rows = list(csv.DictReader((out / "objects.csv").read_text("utf-8-sig").splitlines()))
    assert [row["area"] for row in rows] == ["128", "48", "72", "0"]
    second = [rows[1][key] for key in ("class", "author", "x", "y", "width", "height")]
    assert second == ["'=tool: no", "'@me", "14", "4", "6", "8"]


@pytest.mark.parametrize("format", ["png", "png-classes", "png-ids", "coco", "voc", "ome-zarr"])
@settings(max_examples=5)
@example(mask=np.full((5, 7), 255, np.uint16), names=["object", "b"])
@example(mask=np.full((5, 7), 7, np.uint16), names=["b", "object"])
@given(
    mask=arrays(np.uint16, (5, 7), elements=st.sampled_from([0, 0, 1, 2, 7, 128, 255, 60000])),
    names=st.lists(st.sampled_from(["object", "no", "a: b", "息肉", "1"]), min_size=1, unique=True),
)
def test_lossless_formats_come_back_exactly(study, tmp_path, format, mask, names):
    first, second = (study("a.png", "x/a.png", shape=(5, 7)) for _ in range(2))
    for name in names:
        first.classes.add(name)
    ids = np.unique(mask[mask > 0]).tolist()
    first.accept("x/a.png", mask, Details(classes={i: names[i % len(names)] for i in ids}))
    out = tmp_path / f"out{next(RUNS)}"
    export_labels(first, out, format)
    assert not import_labels(second, out).problems
    [label] = second.labels()
    back = second.read(label)
    assert label.name == "x/a.png"
    np.testing.assert_array_equal(back > 0, mask > 0)
    if format != "png":
        for i in ids:
            found = {
                label.details.classes.get(j, second.classes.names()[0]) for j in back[mask == i]
            }
            assert found == {names[i % len(names)]}
    if format == "voc" and mask.max() > 254:
        mask = np.searchsorted([0, *ids], mask)
    if not format.startswith("png") or format == "png-ids":
        np.testing.assert_array_equal(back, mask)
    assert import_labels(first, out).unchanged == 1


@pytest.mark.parametrize("format", ["png", "voc", "ome-zarr"])
def test_images_leave_upright_and_without_metadata(study, out, format):
    project = study("unused.png")
    folder, picture = project.path.parent / "images", Image.fromarray(project.image("unused.png"))
    for name, orientation in {"plain.jpg": 1, "turned.jpg": 6, "still.png": 1}.items():
        exif = Image.Exif()
        exif.update({274: orientation, 270: "SECRET"})
        picture.save(folder / name, exif=exif, comment="SECRET", progressive=True)
        (folder / name).write_bytes((folder / name).read_bytes() + b"SECRET")
        project.add(folder)
        project.accept(name, np.ones(project.entry(name).shape, bool))
    export_labels(project, out, format)
    assert not any(b"SECRET" in (out / name).read_bytes() for name in files(out))
    if format == "png":
        for name, file in {"plain.jpg": "plain.jpg", "turned.jpg": "turned.png"}.items():
            np.testing.assert_array_equal(
                Image.open(out / "images" / file), read_image(folder / name)
            )


def test_no_group_or_near_copy_is_on_two_sides(study, out, objects):
    project = study(*(f"case{c}/{f}.png" for c in "123456" for f in "ab"), "one.png")
    folder = project.path.parent / "images"
    for size in range(2, 7):
        Image.open(folder / "one.png").resize((32 * size, 24 * size)).save(folder / f"{size}x.jpg")
    project.add(folder)
    for entry in project.entries():
        project.accept(entry.name, np.ones(entry.shape, bool))
    assert export_labels(project, out, "csv", split="1/1/1").parts == {
        "train": 6,
        "val": 6,
        "test": 6,
    }
    rows = csv.DictReader((out / "objects.csv").read_text("utf-8-sig").splitlines())
    assert len({(row["group"], row["split"]) for row in rows}) == 7


def test_one_video_is_not_split(study, out, objects):
    project = study("case1/a.png", "case1/b.png")
    for entry in project.entries():
        project.accept(entry.name, objects)
    with pytest.raises(LabelError, match="too few to split"):
        export_labels(project, out, split="80/20")


def test_only_an_earlier_export_is_overwritten_and_only_when_asked(project, out):
    for format in (name for name, each in EXPORTS.items() if not each.clips):
        export_labels(
            project, out, format, split=(1, 1) if format == "yolo" else None, overwrite=True
        )
    assert files(out) == ["datasheet.md", "objects.csv"]
    with pytest.raises(LabelError, match="not empty"):
        export_labels(project, out)
    (out / "thesis.docx").touch()
    for target in (out, project.path.parent, project.path.parent / "images", project.path / "x"):
        with pytest.raises(LabelError):
            export_labels(project, target, overwrite=True)
    assert files(out) == ["datasheet.md", "objects.csv", "thesis.docx"]


def test_true_masks_and_an_edited_export_are_not_taken_for_an_earlier_export(project, out):
    export_labels(project, out)
    Image.new("L", (32, 24), 255).save(out / "masks/a.png")
    with pytest.raises(LabelError, match="nor an unchanged export"):
        export_labels(project, out, overwrite=True)
    assert np.array(Image.open(out / "masks/a.png")).all()


def test_an_export_with_a_hidden_file_of_someones_in_it_is_kept(project, out):
    export_labels(project, out)
    (out / "masks/.notes").touch()
    with pytest.raises(LabelError, match="nor an unchanged export"):
        export_labels(project, out, overwrite=True)


def test_nothing_is_exported_among_the_images(project):
    with pytest.raises(LabelError, match="more images"):
        export_labels(project, project.path.parent / "images/out")


def test_an_export_that_a_project_reads_its_images_from_is_kept(project, out):
    export_labels(project, out)
    project.add(out / "images")
    with pytest.raises(LabelError, match="its images"):
        export_labels(project, out, overwrite=True)


def test_a_missing_image_is_reported_and_leaves_no_lone_mask(project, out):
    (project.path.parent / "images/a.jpg").unlink()
    [problem] = export_labels(project, out).problems
    assert "a.jpg" in problem
    assert files(out) == ["datasheet.md", "images/empty.png", "masks/empty.png"]
    shutil.rmtree(project.path.parent / "images")
    with pytest.raises(LabelError):
        export_labels(project, out, overwrite=True)
    assert files(out) == ["datasheet.md", "images/empty.png", "masks/empty.png"]


def test_a_cancelled_or_killed_export_leaves_no_folder(project, tmp_path):
    def cancel(task, done, total):
        if done:
            raise CancelledError

    out = tmp_path / "exports" / "out"
    with pytest.raises(CancelledError):
        export_labels(project, out, progress=cancel)
    assert not list(out.parent.iterdir())
    script = (
        "import psutil, sys; from napari_c2fnet import Project;"
        "from napari_c2fnet.exchange.exporting import export_labels;"
        "export_labels(Project.open(sys.argv[1]), sys.argv[2],"
        "  progress=lambda task, done, total: done and psutil.Process().kill())"
    )
    subprocess.run([sys.executable, "-c", script, project.path, out], check=False)
    assert [path.name[0] for path in out.parent.iterdir()] == ["."]
    export_labels(project, out)
    assert list(out.parent.iterdir()) == [out]


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(2, 9), st.integers(2, 20)), max_size=3))
def test_solid_objects_come_back_from_yolo_and_their_areas_from_csv(study, tmp_path, boxes):
    first, second = study("a.png"), study("a.png")
    mask, out = np.zeros((24, 32), np.uint8), tmp_path / f"out{next(RUNS)}"
    for place, (_, width, height) in enumerate(boxes):
        mask[1 : 1 + height, 10 * place : 10 * place + width] = place + 1
    classes = {place: "abc"[kind] for place, (kind, *_) in enumerate(boxes, 1)}
    first.accept("a.png", mask, Details(classes=classes))
    export_labels(first, out / "yolo", "yolo"), export_labels(first, out / "csv", "csv")
    assert not import_labels(second, out / "yolo").problems
    np.testing.assert_array_equal(second.mask("a.png"), mask)
    assert second.label("a.png").details.classes == classes
    rows = csv.DictReader((out / "csv/objects.csv").read_text("utf-8-sig").splitlines())
    assert [int(row["area"]) for row in rows] == ([w * h for _, w, h in boxes] or [0])
