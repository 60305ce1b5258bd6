import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools import mask as rle

from napari_c2fnet import C2FNetError, Details, Project, export_labels
from napari_c2fnet.cli import main
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.images.masks import read_mask, write_mask


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("layout", "counts"),
    [("clinicdb-png", [1] * 3), ("clinicdb-tiff", [1] * 3), ("colondb", [1, 1]), ("nc4k", [3, 2])],
)
def test_data_sets_import_as_published(real_data, tmp_path, layout, counts):
    with Project.open(tmp_path / "p", create=True) as project:
        project.add(real_data / "as-published" / layout)
        assert not import_labels(project, real_data / "as-published" / layout).problems
        assert [project.read(label).max() for label in project.labels()] == counts


def test_bad_files_are_named_and_the_rest_imported(study, labels, objects, capsys):
    project = study("good.jpg", "empty.jpg", "short.jpg", "broken.jpg", "none.jpg")
    for name, mask in {
        "good": objects,
        "empty": 0 * objects,
        "short": objects[2:],
        "x": objects,
    }.items():
        write_mask(labels / f"{name}.png", mask)
    (labels / "broken.png").write_bytes(b"no")
    with pytest.raises(SystemExit, match="1"):
        main(["import", str(project.path), str(labels)])
    out, errors = capsys.readouterr()
    assert "Paired 4 of 5 images" in out
    assert "short.png: is 32×22, but its image is 32×24" in errors
    assert "broken.png" in errors
    assert "x.png: fits no image" in errors
    assert {x.name: x.state for x in project.labels()} == {
        "good.jpg": "accepted",
        "empty.jpg": "empty",
    }


def test_a_persons_work_is_replaced_only_when_asked(study, labels, objects):
    project = study("label.jpg", "draft.jpg", "machine.jpg", "same.jpg")
    project.accept("label.jpg", objects == 1)
    project.draft("draft.jpg", objects == 1, Details(origin="viewer"))
    project.draft("machine.jpg", objects == 1, Details(origin="video"))
    project.accept("same.jpg", objects)
    for stem in ("label", "draft", "machine", "same"):
        write_mask(labels / f"{stem}.png", objects > 0)
    result = import_labels(project, labels)
    assert (result.accepted, result.kept, result.unchanged, len(result.problems)) == (1, 2, 1, 2)
    assert all((project.mask(name) == (objects == 1)).all() for name in ("label.jpg", "draft.jpg"))
    assert not import_labels(project, labels, replace=True).problems
    assert [project.read(r).sum() for r in project.revisions("label.jpg")] == [128, 248]


def test_two_files_that_disagree_are_not_chosen_between(study, labels, objects):
    project = study("a.jpg")
    for reader, mask in {"first": objects == 1, "second": objects == 2}.items():
        (labels / reader).mkdir()
        write_mask(labels / reader / "a.png", mask)
    [problem] = import_labels(project, labels).problems
    assert "both fit it and differ" in problem
    assert project.mask("a.jpg") is None


def test_colours_become_classes_and_white_keeps_its_own(study, labels, objects):
    project = study("a.jpg", "b.jpg")
    Image.fromarray(np.dstack([objects == 1, objects == 2, objects > 9]) * np.uint8(255)).save(
        labels / "a.png"
    )
    write_mask(labels / "b.png", objects > 0)
    import_labels(project, labels)
    classes = project.label("a.jpg").details.classes
    assert [classes[project.mask("a.jpg")[at]] for at in ((3, 3), (5, 15))] == ["red", "green"]
    assert project.label("b.jpg").details.classes == {1: "object"}


def test_coco_reads_as_pycocotools_reads_it(study, labels):
    project = study("rle.jpg", "runs.jpg", "polygon.jpg", shape=(200, 300))
    speckle = np.asfortranarray(np.random.default_rng(0).random((200, 300)) < 0.02, np.uint8)
    polygon = [[20.3, 10.1, 280.5, 40.7, 150, 100, 250.2, 210, -5, 170.4]]
    outlines = {
        "rle.jpg": {"size": [200, 300], "counts": rle.encode(speckle)["counts"].decode()},
        "runs.jpg": {"size": [200, 300], "counts": [450, 900, 58650]},
        "polygon.jpg": polygon,
    }
    document = {
        "images": [{"id": name, "file_name": f"C:\\data\\{name}"} for name in outlines],
        "annotations": [
            {"image_id": n, "category_id": 7, "segmentation": s} for n, s in outlines.items()
        ],
        "categories": [{"id": 7, "name": "polyp"}],
    }
    (labels / "coco.json").write_text(json.dumps(document), "utf-8-sig")
    assert not import_labels(project, labels / "coco.json").problems
    np.testing.assert_array_equal(project.mask("rle.jpg"), speckle)
    assert np.flatnonzero(project.mask("runs.jpg").T).tolist() == list(range(450, 1350))
    ours = rle.encode(np.asfortranarray(project.mask("polygon.jpg")))
    assert rle.iou([ours], rle.frPyObjects(polygon, 200, 300), [0]) > 0.997
    assert project.classes.names() == ["polyp"]


def test_labelme_groups_are_objects_and_small_ones_stay_on_top(study, labels):
    project = study("a.jpg")
    parts = [[(1, 1), (20, 2), (18, 20), (2, 18)], [(25, 1), (30, 1), (30, 9)]]
    shapes = [{"label": "dot", "shape_type": "circle", "points": [[10, 10], [12, 10]]}]
    shapes += [{"label": "fish", "points": points, "group_id": 4} for points in parts]
    (labels / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "../a.jpg"}))
    import_labels(project, labels)
    expected = Image.new("L", (32, 24))
    for points in parts:
        ImageDraw.Draw(expected).polygon(points, 2, 2)
    ImageDraw.Draw(expected).ellipse([8, 8, 12, 12], 1, 1)
    np.testing.assert_array_equal(project.mask("a.jpg"), expected)
    assert project.label("a.jpg").details.classes == {1: "dot", 2: "fish"}


def test_a_last_small_part_hides_no_object_and_background_cuts_a_hole(study, labels):
    def square(label, at, side, **more):
        corners = [(at, at), (at + side, at), (at + side, at + side), (at, at + side)]
        return {"label": label, "points": corners, **more}

    project = study("a.jpg")
    shapes = [square("fish", 0, 18, group_id=1), square("fish", 21, 1, group_id=1)]
    shapes += [square("eye", 2, 4), square("_background_", 10, 3)]
    (labels / "a.json").write_text(json.dumps({"shapes": shapes}))
    import_labels(project, labels)
    assert project.mask("a.jpg").diagonal()[[0, 3, 11, 21]].tolist() == [1, 2, 0, 1]


def test_one_patients_masks_go_to_that_patient(study, labels, objects):
    project = study("1.jpg")
    (second := labels.parent / "case2").mkdir()
    Image.new("RGB", (32, 24)).save(second / "1.jpg")
    project.add(second)
    (labels / "case2").mkdir()
    write_mask(labels / "case2/1.png", objects)
    import_labels(project, labels / "case2")
    assert [label.name for label in project.labels()] == ["case2/1.jpg"]


def test_a_mask_that_was_added_as_an_image_is_not_its_own_label(study, objects):
    project = study("a.jpg", "polyp_labels/a.png")
    write_mask(mask := project.path.parent / "images/polyp_labels/a.png", objects)
    assert project.add(mask).new == 1
    import_labels(project, project.path.parent / "images")
    assert [label.name for label in project.labels()] == ["a.jpg"]


def test_an_image_that_was_saved_again_before_the_import_can_be_shown(study, labels, objects):
    path = (project := study("a.png")).path.parent / "images/a.png"
    Image.open(path).save(path, dpi=(300, 300))
    write_mask(labels / "a.png", objects)
    assert import_labels(project, labels).accepted == 1
    assert project.image("a.png").shape[:2] == objects.shape


@pytest.mark.parametrize(("format", "part"), [("png-classes", "masks"), ("yolo", "labels")])
def test_a_folder_below_its_class_names_is_not_imported_without_them(
    study, labels, objects, format, part
):
    ours, theirs = study("test.jpg"), study("test.jpg")
    ours.accept("test.jpg", objects == 2, Details(classes={1: "ulcer"}))
    export_labels(ours, labels, format)
    with pytest.raises(C2FNetError, match="its classes are named in"):
        import_labels(theirs, labels / part)
    import_labels(theirs, labels)
    assert list(theirs.label("test.jpg").details.classes.values()) == ["ulcer"]


def test_boxes_of_each_format_become_drafts_within_them(study, labels):
    project = study("coco.jpg", "yolo.jpg", "voc.jpg", "kvasir.jpg", "done.jpg")
    project.accept("done.jpg", np.eye(24, 32, dtype=bool))
    coco = {"images": [{"id": 1, "file_name": "coco.jpg"}]}
    coco["annotations"] = [{"image_id": 1, "bbox": [8, 6, 16, 12], "segmentation": []}]
    box = {"label": "polyp", "xmin": 8, "ymin": 6, "xmax": 24, "ymax": 18}
    (labels / "coco.json").write_text(json.dumps(coco))
    (labels / "boxes.json").write_text(
        json.dumps({"kvasir": {"bbox": [box]}, "done": {"bbox": [box]}})
    )
    (labels / "yolo.txt").write_text("0 0.5 0.5 0.5 0.5\r\n")
    (labels / "voc.xml").write_text(
        "<annotation><object><name>polyp</name><bndbox><xmin>9</xmin><ymin>7</ymin>"
        "<xmax>24</xmax><ymax>18</ymax></bndbox></object></annotation>"
    )
    result = import_labels(project, labels)
    assert (result.drafted, result.accepted, result.problems) == (4, 0, [])
    assert [label.name for label in project.labels()] == ["done.jpg"]
    assert not project.entry("done.jpg").edited
    for name in ("coco.jpg", "yolo.jpg", "voc.jpg", "kvasir.jpg"):
        assert project.mask(name)[6:18, 8:24].sum() == project.mask(name).sum() > 0


def test_kvasirs_boxes_are_outlined(real_data, tmp_path):
    image = sorted((real_data / "polyp/kvasir-test/images").iterdir())[0]
    with Project.open(tmp_path / "p", create=True) as project:
        project.add(image)
        assert import_labels(project, real_data / "as-published/kvasir").drafted == 1
        ours, truth = (
            project.mask(image.name) > 0,
            read_mask(image.parents[1] / "masks" / image.name),
        )
    assert (ours & truth).sum() / (ours | truth).sum() > 0.85
