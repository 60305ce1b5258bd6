import csv
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from napari_c2fnet import Project, read_image
from napari_c2fnet.errors import CancelledError
from napari_c2fnet.evaluation.metrics import to_levels
from napari_c2fnet.evaluation.reports.html import write_project_evaluation, write_project_statistics
from napari_c2fnet.project.models import Version
from napari_c2fnet.project.records import Details
from napari_c2fnet.weights.header import SHIPPED


def box(top=20, left=20, side=30):
    mask = np.zeros((100, 100), bool)
    mask[top : top + side, left : left + side] = True
    return mask


def picture(mask, colour=(220, 60, 60)):
    return np.where(mask[..., None], colour, (90, 140, 90)).astype(np.uint8)


BOX, HALF, EMPTY = box(), box(left=35), box(side=0)


@pytest.fixture
def study(save):
    save("images", {f"case{case}_{n}.png": picture(BOX) for case in (1, 2) for n in (1, 2, 3)})
    with Project.open("study.c2fnet", create=True) as project:
        project.add("images")
        project.accept("case1_1.png", BOX, Details(seconds=10, clicks=4))
        project.accept("case1_2.png", BOX, Details(seconds=6, clicks=2))
        project.accept("case2_1.png", BOX, Details(seconds=2, unchanged=True))
        project.accept("case2_2.png", EMPTY, Details(origin="import"))
        project.draft("case2_3.png", BOX)
        yield project


@pytest.mark.parametrize(
    "written",
    [
        lambda mask: mask,
        lambda mask: mask * np.uint8(1),
        lambda mask: mask * np.uint8(3),
        lambda mask: mask * np.uint16(65535),
        lambda mask: mask * np.float32(1),
        lambda mask: np.dstack([mask * np.uint8(255)] * 3),
        lambda mask: mask[..., None] * np.uint8([128, 0, 0]),
    ],
)
def test_a_mask_scores_the_same_however_it_is_saved(save, figures, written):
    save("truth", {"a_mask.png": BOX, "b_mask.png": BOX})
    save("found", {"a.tif": written(BOX), "b.tif": written(HALF)})
    scores = figures("evaluate", "found", "truth")
    assert (scores["n"], scores["dice"], scores["mae"]) == pytest.approx((2, 0.75, 0.045))


def test_a_faint_map_among_probability_maps_is_no_false_alarm(save, figures):
    save("truth", {"a.png": EMPTY, "b.png": BOX})
    save("found", {"a.png": BOX * np.uint8(1), "b.png": BOX * np.uint8(200)})
    assert figures("evaluate", "found", "truth")["false_alarm_rate"] == 0
    assert figures("evaluate", "found", "truth", "--stretch")["false_alarm_rate"] == 1


def test_dark_greys_are_probabilities_when_smooth_and_otherwise_asked_about(save, figures):
    save("truth", {"a.png": BOX})
    save("smooth", {"a.png": gaussian_filter(BOX * np.uint8(100), 4)})
    save("flat", {"a.png": BOX * np.uint8(100)})
    assert figures("evaluate", "smooth", "truth")["dice"] == 0
    assert "pass --values" in figures("evaluate", "flat", "truth")
    assert figures("evaluate", "flat", "truth", "--values", "ids")["dice"] == 1


def test_bad_files_are_named_and_models_compare_on_the_rest(save, figures):
    save("truth", {f"{name}.png": BOX for name in "abcd"})
    save("good", {f"{name}.png": BOX for name in "abcd"})
    save("poor", {"a.png": HALF, "b.png": BOX[::2, ::2]})
    Path("poor/c.png").write_bytes(b"not a picture")
    scores = figures("evaluate", "good", "poor", "truth", status=1)
    assert [f"{n}.png" in p for n, p in zip("bcd", scores["problems"], strict=True)] == [True] * 3
    assert [(m["n"], m["dice"]) for m in scores["models"].values()] == [(1, 1), (1, 0.5)]
    assert scores["models"]["poor"]["gain"]["dice"] == -0.5
    assert figures("evaluate", "poor", "truth", "--resize", status=1)["dice"] == 0.75


def test_mistaken_folders_stop_with_the_cause(save, figures):
    save("truth", {"a.png": BOX})
    save("other", {"z.png": BOX})
    assert "no such folder" in figures("evaluate", "nowhere", "truth")
    assert "no file is named like" in figures("evaluate", "other", "truth")
    assert "needs images" in figures("evaluate", "shipped", "truth")


def test_intervals_resample_groups_and_not_their_frames(save, figures):
    names = {f"v{video}_{frame}.png": video for video in range(4) for frame in range(10)}
    save("truth", dict.fromkeys(names, BOX))
    save("found", {name: BOX if video else EMPTY for name, video in names.items()})
    by_video = figures("evaluate", "found", "truth")
    assert by_video["intervals"]["dice"] == [0.25, 1]
    assert by_video["breakdowns"]["group"]["v0"]["dice"] == 0

    Path("facts.csv").write_text("file,patient\n" + "".join(f"{n},p{n}\n" for n in names))
    options = "--metadata", "facts.csv", "--group-by", "patient"
    low, high = figures("evaluate", "found", "truth", *options)["intervals"]["dice"]
    assert 0.55 < low < 0.75 < high < 0.95


def test_each_attribute_picks_out_its_images(save, figures):
    masks = {
        "small": box(side=10),
        "large": box(side=50),
        "several": box(side=20) | box(60, 60, 20),
        "edge": box(left=0),
        "framed": box(left=10),
        "hidden": BOX,
        "nothing": EMPTY,
        "fast1_1": box(left=5),
        "fast1_2": box(left=60),
        "near1_1": box(side=23),
        "near1_2": box(side=38),
        "COD10K-CAM-1-Aquatic-1-BatFish-1": BOX,
    }
    images = {name: picture(mask) for name, mask in masks.items()} | {"hidden": picture(EMPTY)}
    images["framed"][:, :10] = 0
    save("set/masks", {f"{name}.png": mask for name, mask in masks.items()})
    save("set/images", {f"{name}.png": image for name, image in images.items()})
    scores = figures("evaluate", "set/masks", "set", "--csv", "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert {row["image"][:-4]: row["attribute"] for row in rows if row["attribute"]} == {
        "small": "small object",
        "large": "large object",
        "several": "several objects",
        "edge": "out of view",
        "framed": "out of view",
        "hidden": "low contrast",
        "nothing": "empty",
        "fast1_1": "fast motion",
        "fast1_2": "fast motion",
        "near1_1": "scale variation",
        "near1_2": "scale variation",
    }
    assert list(scores["breakdowns"]["super-class"]) == ["Aquatic"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_names_stay_text_in_the_page_and_the_spreadsheet(save, figures):
    name, model = "=1+1<b id=x>.png", "<i id=y>$^$"
    save("truth", {name: BOX})
    save(model, {name: HALF})
    figures("evaluate", model, "truth", "truth", "--html", "out.html", "--csv", "out.csv")
    page = Path("out.html").read_text("utf-8")
    assert "=1+1&lt;b id=x&gt;.png" in page
    assert not any(text in page for text in ("<b id", "<i id", "://", "<script"))
    assert page.count("<img") == page.count('<img src="data:') == 5
    assert f",'{name}," in Path("out.csv").read_text("utf-8")


def test_a_model_scores_as_its_saved_probabilities_do(study, save, figures, segmenter):
    levels = to_levels(segmenter.look(read_image("images/case1_1.png")).probabilities())
    save("saved", {entry.name: levels for entry in study.entries()})
    options = "--device", "cpu", "--values", "probabilities"
    model, saved = figures("evaluate", "shipped", "saved", study.path, *options)["models"].values()
    assert model["n"] == 4
    assert (model["dice"], model["mae"]) == pytest.approx((saved["dice"], saved["mae"]))
    assert model["fps"] > 0
    assert saved["fps"] is None


def test_the_panels_report_says_which_labels_flatter_the_model(study):
    key, judges = study.label("case1_1.png").key, ["0"]
    first = study.models.add(SHIPPED, Version(learned_from=[key], held_out=judges))
    study.models.use(
        study.models.add(SHIPPED, Version(parent=first.number, held_out=judges)).number
    )
    study.accept("case1_1.png", HALF)
    with ThreadPoolExecutor() as worker:
        worker.submit(write_project_evaluation, study, Path("out.html")).result()
    page = Path("out.html").read_text("utf-8")
    assert "Model version 2" in page
    assert "accepted unchanged: 1; in a group that was trained on: 1; trained on: 1" in page


def test_a_projects_statistics_count_labels_and_only_timed_work(study, figures):
    facts = figures("stats", study.path, "--html", "out.html")
    assert (facts["n"], facts["empty"], facts["timed"], facts["unchanged"]) == (4, 1, 3, 1)
    assert (facts["seconds"]["median"], facts["clicks"]["mean"]) == (6, 2)
    assert (facts["object_percent"]["mean"], facts["contrast"]["min"]) == pytest.approx((9, 1))
    assert "Time per image" in Path("out.html").read_text("utf-8")


def test_a_folder_of_empty_masks_has_statistics_too(save, figures):
    save("masks", {"a.png": EMPTY[:50]})
    assert figures("stats", "masks", "--html", "out.html")["resolutions"] == {"100 × 50": 1}


def test_a_cancelled_report_leaves_no_file(study):
    def cancel(task, done, total):
        raise CancelledError

    with pytest.raises(CancelledError):
        write_project_statistics(study, Path("out.html"), cancel)
    assert not Path("out.html").exists()


def test_published_jpeg_masks_match_themselves(real_data, figures):
    folder = real_data / "polyp" / "kvasir-test"
    scores = figures("evaluate", folder / "masks", folder / "masks")
    assert (scores["n"], scores["dice"]) == (100, 1)
