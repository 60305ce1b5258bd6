"""Files shaped like the exports of CVAT, Label Studio, Roboflow and LabelMe."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from napari_c2fnet import import_labels
from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange.rasterising import Rasteriser

LEFT, RIGHT = np.zeros((2, 24, 32), bool)
LEFT[4:14, 2:12] = RIGHT[8:20, 18:28] = True
SQUARE = [2, 4, 12, 4, 12, 14, 2, 14]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (path := tmp_path / "export" / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content.astype(np.uint8)).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return tmp_path / "export"

    return save


def areas(project, name):
    """Pixels by class."""
    revision, found = project.newest(name), {}
    for number, kind in revision.details.classes.items():
        found[kind] = found.get(kind, 0) + int((project.read(revision) == number).sum())
    return found


def painted(background, left, right):
    return np.where(LEFT[..., None], left, np.where(RIGHT[..., None], right, background))


@pytest.mark.parametrize("objects", [False, True])
@pytest.mark.parametrize("background", [(0, 0, 0), (0, 0, 200)])
def test_cvats_colours_may_be_grey_or_white_and_its_background_anything(
    study, save, background, objects
):
    lines = [
        "tool:128,128,128::",
        "glare:255,255,255::",
        "background:{},{},{}::".format(*background),
    ]
    save("labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *lines]))
    folder = save("SegmentationClass/a.png", painted(background, [128] * 3, [255] * 3))
    save("SegmentationClass/b.png", painted(background, [255] * 3, background))
    if objects:
        save("SegmentationObject/a.png", painted(0, (128, 0, 0), (0, 128, 0)))
    assert not import_labels(project := study("a.jpg", "b.jpg"), folder).problems
    assert areas(project, "a.jpg") == {"tool": 100, "glare": 120}
    assert areas(project, "b.jpg") == {"glare": 100}
    assert project.classes.names() == ["tool", "glare"]


def test_each_of_roboflows_folders_has_its_own_table_of_classes(study, save):
    save("train/_classes.csv", "Pixel Value, Class\n0, background\n1, polyp\n2, tool")
    save("valid/_classes.csv", "Pixel Value;Class\n\n0;background\n2;polyp")
    save("train/a_mask.png", LEFT + 2 * RIGHT), save("train/a.jpg", painted(0, [9] * 3, 9))
    folder = save("valid/b_mask.png", 2 * LEFT)
    save("valid/b.jpg", painted(0, [9] * 3, 9))
    assert not import_labels(project := study("a.jpg", "b.jpg"), folder).problems
    assert (areas(project, "a.jpg"), areas(project, "b.jpg")) == (
        {"polyp": 100, "tool": 120},
        {"polyp": 100},
    )


def coco(categories, file="a.jpg", size=(24, 32), **annotation):
    return {
        "categories": [{"id": i} | fields for i, fields in enumerate(categories)],
        "images": [{"id": 0, "file_name": file, "height": size[0], "width": size[1]}],
        "annotations": [
            {"image_id": 0, "category_id": len(categories) - 1, "segmentation": [SQUARE]}
            | annotation
        ],
    }


@pytest.mark.parametrize("first", ["_background_", "my-study", "polyp"])
def test_a_placeholder_category_is_no_class(study, save, first):
    categories = [{"name": first}, {"name": "tool"}, {"name": "polyp"}]
    for category in categories[1:] * (first != "_background_"):
        category["supercategory"] = first
    import_labels(project := study("a.jpg"), save("a.json", coco(categories)))
    assert project.classes.names() == ["tool", "polyp"]


def test_boxes_give_their_classes_to_the_masks_beside_them(study, save):
    sides = ("label", "xmin", "ymin", "xmax", "ymax")
    boxes = [
        dict(zip(sides, box, strict=True))
        for box in [("polyp", 2, 4, 12, 14), ("tool", 18, 8, 28, 20)]
    ]
    save("boxes.json", {"a": {"bbox": boxes}, "b": {"bbox": boxes}, "c": {"bbox": boxes}})
    save("masks/a.png", 255 * (LEFT | RIGHT)), save("masks/b.png", 255 * LEFT)
    problems = import_labels(
        project := study("a.jpg", "b.jpg", "c.jpg"), save("masks/c.png", 0 * LEFT)
    ).problems
    assert areas(project, "a.jpg") == {"polyp": 100, "tool": 120}
    assert "1 × box with no mask" in problems[0]
    assert "is blank, but another file gives the image boxes" in problems[1]
    assert project.mask("c.jpg") is None


def test_a_turned_box_is_outlined_where_it_lies(study, save):
    box = {"segmentation": [], "bbox": [6, 10, 20, 4], "attributes": {"rotation": 90}}
    import_labels(project := study("a.jpg"), save("a.json", coco([{"name": "tool"}], **box)))
    assert project.mask("a.jpg")[2:22, 14:18].sum() == project.mask("a.jpg").sum() > 0


def test_shapes_that_are_no_areas_are_reported_and_never_mean_nothing_here(study, save):
    line = {"label": "width", "shape_type": "line", "points": [[1, 1], [9, 9]]}
    polygon = {"label": "polyp", "points": np.reshape(SQUARE, (4, 2)).tolist()}
    save("a.json", {"shapes": [line, polygon]})
    problems = import_labels(
        project := study("a.jpg", "b.jpg"), save("b.json", {"shapes": [line]})
    ).problems
    assert all("shape of type line" in problem for problem in problems)
    assert (len(problems), list(areas(project, "a.jpg")), project.mask("b.jpg")) == (
        2,
        ["polyp"],
        None,
    )


def test_cvats_xml_gives_every_kind_of_shape(study, save):
    shapes = """
        <polygon label="polyp" points="2,4;12,4;12,14;2,14" group_id="7"/>
        <mask label="polyp" rle="1, 3, 4" left="20" top="2" width="4" height="2" group_id="7"/>
        <ellipse label="tool" cx="24" cy="14" rx="8" ry="3" rotation="90"/>
        <points label="tool" points="1,1"/>"""
    xml = f'<annotations><image name="a.jpg">{shapes}</image><image name="b.jpg"/></annotations>'
    [problem] = import_labels(
        project := study("a.jpg", "b.jpg"), save("annotations.xml", xml)
    ).problems
    mask = project.mask("a.jpg")
    assert "shape of type points" in problem
    assert project.label("a.jpg").details.classes == {1: "polyp", 2: "tool"}
    assert (mask[LEFT] == 1).all()
    assert mask[2:4, 20:24].tolist() == [[0, 1, 1, 1], [0] * 4]
    assert cv2.boundingRect(np.uint8(mask == 2)) == (21, 6, 6, 16)
    assert project.entry("b.jpg").state == "empty"


def brush_code(mask):
    """As Label Studio packs it: each row's start value by value, and the rest as runs."""
    values, bits = np.repeat(255 * mask.ravel(), 4), ""
    for row in values.reshape(len(mask), -1):
        bits += "0" + "00" + f"{3:03b}" + "".join(f"{v:08b}" for v in row[:4])
        for run in np.split(row[4:], np.flatnonzero(np.diff(row[4:])) + 1):
            bits += "1" + "11" + f"{len(run) - 1:016b}{run[0]:08b}"
    bits = f"{values.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}{bits}"
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]


def test_label_studios_tasks_give_brush_masks_and_polygons(study, save):
    def task(name, *results, **more):
        return {
            "data": {"image": f"/data/upload/1/0badc0de-{name}"},
            "annotations": [{"result": results} | more],
        }

    points = (np.reshape(SQUARE, (4, 2)) * 100 / [32, 24]).tolist()
    brush = {"type": "brushlabels", "value": {"rle": brush_code(RIGHT), "brushlabels": ["tool"]}}
    polygon = {"id": "x", "type": "polygon", "value": {"points": points}}
    named = {"id": "x", "type": "labels", "value": {"points": points, "labels": ["polyp"]}}
    tasks = [task("1.jpg", brush, polygon, named), task("b.jpg"), task("c.jpg", was_cancelled=True)]
    project = study("1.jpg", "b.jpg", "c.jpg")
    assert not import_labels(project, save("tasks.json", tasks)).problems
    np.testing.assert_array_equal(project.mask("1.jpg"), RIGHT + 2 * LEFT)
    assert areas(project, "1.jpg") == {"polyp": 100, "tool": 120}
    assert [entry.state for entry in project.entries()] == ["accepted", "empty", "unseen"]


def test_label_studios_coco_pairs_despite_its_hash_and_a_turned_size_is_named(study, save):
    folder = save("result.json", coco([{"name": "polyp"}], "images/0badc0de-a.jpg"))
    import_labels(project := study("a.jpg"), folder)
    assert areas(project, "a.jpg") == {"polyp": 100}
    assert (
        "turned by a quarter" in import_labels(study("a.jpg", shape=(32, 24)), folder).problems[0]
    )


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("via.json", {"a": {"regions": [{"shape_attributes": {}}]}}, "VIA.*as COCO"),
        ("ann/a.jpg.json", {"objects": [{"geometryType": "polygon"}]}, "Supervisely.*as COCO"),
        ("Annotations/a.txt", "1\n26 34 54 62\n", "LDPolypVideo.*COCO"),
        ("task-1-annotation-1-by-1-tag-polyp-0.png", 255 * LEFT, "Label Studio as JSON"),
        ("annotations.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ],
)
def test_other_formats_get_one_message_with_what_to_export(study, save, name, content, said):
    with pytest.raises(LabelError, match=said):
        import_labels(study("a.jpg"), save(name, content))


@pytest.mark.parametrize(
    ("legend", "text", "label", "content"),
    [
        ("data.yaml", "names: [adénome, b]", "a.txt", "0 0.1 0.1 0.5 0.1 0.5 0.5"),
        ("classes.txt", "", "masks/a.png", LEFT + 2 * RIGHT),
        ("_classes.csv", "0,fond\n1,polype", "masks/a.png", LEFT),
        ("labelmap.txt", "fond:0,0,0::\npolype:1,1,1::", "masks/a.png", LEFT),
        ("classes.txt", "adenoma\nhyperplastic", "masks/a.png", LEFT + 2 * RIGHT),
    ],
)
def test_nothing_is_saved_while_the_classes_cannot_be_read(
    study, save, legend, text, label, content
):
    ((folder := save(label, content)) / legend).write_text(text, "cp1252")
    with pytest.raises(LabelError, match=f"{legend}.*Nothing was imported"):
        import_labels(project := study("a.jpg"), folder)
    assert (project.labels(), project.classes.names()) == ([], ["object"])


def test_a_dry_run_says_all_and_the_users_word_settles_the_values(study, save):
    folder, project = (
        save("masks/a.png", painted((68, 1, 84), (253, 231, 37), (68, 1, 84))),
        study("a.jpg"),
    )
    save("masks/b.png", LEFT + 255 * RIGHT), project.add(study("b.jpg").path.parent / "images")
    doubts = import_labels(project, folder).problems
    assert "--value '#440154=background'" in doubts[0]
    assert "--value 255=ignore" in doubts[1]
    values = {"#440154": "background", "#FDE725": "polyp", 255: "ignore", "1": "tool"}
    planned = import_labels(project, folder, values=values, dry_run=True)
    assert "Would import 2 labels" in planned.summary
    assert "#fde725 = polyp" in planned.summary
    assert (project.labels(), project.classes.names()) == ([], ["object"])
    assert import_labels(project, folder, values=values).accepted == 2
    assert (areas(project, "a.jpg"), areas(project, "b.jpg")) == ({"polyp": 100}, {"tool": 100})


def test_a_mask_is_stretched_only_if_asked_and_only_a_little(study, save):
    save("masks/b.png", np.pad(255 * LEFT, ((0, 0), (0, 2))))
    folder, project = (
        save("masks/a.png", np.pad(255 * LEFT, ((0, 0), (0, 1)))),
        study("a.jpg", "b.jpg"),
    )
    assert (
        "is 33×24, but its image is 32×24; give --fit" in import_labels(project, folder).problems[0]
    )
    import_labels(project, folder, fit=True)
    assert [label.name for label in project.labels()] == ["a.jpg"]


def test_polygons_differ_from_pycocotools_only_where_a_pixels_centre_is_on_the_edge():
    random = np.random.default_rng(0)
    for _ in range(30):
        turns = np.sort(random.uniform(0, 2 * np.pi, 9))
        points = (
            np.column_stack([np.cos(turns), np.sin(turns)]) * random.uniform(3, 45, (9, 1)) + 45
        )
        (rasteriser := Rasteriser((96, 80))).polygon(rasteriser.new_object(None), points)
        theirs = coco_masks.decode(coco_masks.frPyObjects([points.ravel().tolist()], 96, 80))[
            ..., 0
        ]
        for y, x in np.argwhere(rasteriser.label().mask != theirs):
            assert abs(cv2.pointPolygonTest(points.astype("f4"), (x + 0.5, y + 0.5), True)) < 0.3
