"""Tracks out and in, model labels, and the recorder's panel."""

import csv
import json

import av
import numpy as np
import pytest
from clips import flicker, record, square
from PIL import Image

from napari_c2fnet import Box, Details, Project, export_labels, import_labels, read_image
from napari_c2fnet.errors import LabelError
from napari_c2fnet.progress import no_progress
from napari_c2fnet.project.clips import Clip
from napari_c2fnet.project.stretches import FrameMask, save_stretch

CLASSES = {2: "polyp", 5: "snare <&>"}
RING = square(5, 40)
RING[15:20, 45:50] = 0
MASKS = {0: square(2), 1: square(2, 6) + RING, 2: square(0), 3: square(2, 9), 7: RING}


def opened(path, source):
    project = Project.open(path, create=True)
    project.add(source)
    return project


@pytest.fixture(params=["video", "files"])
def source(request, tmp_path):
    if request.param == "video":
        return flicker(tmp_path / "case 1.mp4")
    (folder := tmp_path / "frames").mkdir()
    for frame in range(12):
        Image.new("RGB", (64, 48), (20 * frame, 0, 0)).save(folder / f"take_{frame + 8}.png")
    return folder


@pytest.fixture
def clip(source, tmp_path):
    with opened(tmp_path / "p.c2fnet", source) as project:
        clip, details = (
            Clip.of(project, project.entries()[0].name),
            Details("A", "playback", CLASSES),
        )
        masks = [FrameMask(frame, mask, details) for frame, mask in MASKS.items()]
        save_stretch(clip, [*masks, FrameMask(8, square(2), Details("model", "model"), draft=True)])
        yield clip


@pytest.mark.parametrize("format", ["davis", "cvat-video"])
def test_tracks_come_back_with_their_ids_and_classes(clip, source, tmp_path, format):
    export_labels(clip.project, tmp_path / "out", format)
    with opened(tmp_path / "new.c2fnet", source) as new:
        entries = new.entries()
        assert import_labels(new, tmp_path / "out", dry_run=True).accepted == len(MASKS)
        assert new.entries() == entries
        assert import_labels(new, tmp_path / "out").problems == []
        assert len(new.labels()) == len(MASKS)
        for frame, mask in MASKS.items():
            label = new.label(clip.name_of(frame))
            np.testing.assert_array_equal(new.read(label), mask)
            assert label.details.classes.items() <= CLASSES.items()


def test_coco_and_the_csv_name_tracks_and_say_who_made_each_mask(clip, tmp_path):
    options = {"model_labelled": True, "every_frame": True}
    export_labels(clip.project, tmp_path / "coco", "coco", **options)
    coco = json.loads((tmp_path / "coco/annotations.json").read_bytes())
    assert [image["frame_id"] for image in coco["images"]] == [0, 1, 2, 3, 7, 8]
    assert [each["track_id"] for each in coco["annotations"]] == [1, 1, 2, 1, 2, 1]
    export_labels(clip.project, tmp_path / "csv", "csv", **options)
    rows = list(csv.DictReader((tmp_path / "csv/objects.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["frame"], row["track"], row["made_by"]) for row in rows[-2:]] == [
        ("7", "5", "person in playback"),
        ("8", "2", "model"),
    ]
    assert "seen by no person | 1 |" in (tmp_path / "csv/datasheet.md").read_text("utf-8")


def test_by_default_no_model_label_and_no_repeated_frame_is_exported(clip, tmp_path):
    exported = export_labels(clip.project, tmp_path / "out")
    assert exported.images == (2 if clip.is_video else 5)
    assert "Left out as model-labelled: 1." in exported.summary


def test_the_overlay_video_has_an_outline_on_each_labelled_frame(clip, tmp_path):
    export_labels(clip.project, tmp_path / "out", "overlay")
    with av.open(next((tmp_path / "out").glob("*.mp4"))) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert [bool(np.ptp(frame[12:28, :, 1]) > 50) for frame in frames] == [1, 1, 0, 1, 1]


CVAT = """<annotations>
<meta><job><start_frame>2</start_frame><stop_frame>6</stop_frame></job></meta>
<track id="0" label="polyp">{}</track></annotations>"""
SHAPE = '<polygon frame="{}" outside="{}" points="4,10;20,10;20,30;4,30"/>'


def test_cvats_own_file_has_empty_frames_and_one_with_gaps_is_refused(tmp_path):
    file = tmp_path / "annotations.xml"
    with opened(tmp_path / "p.c2fnet", flicker(tmp_path / "v.mp4")) as project:
        file.write_text(CVAT.format(SHAPE.format(3, 0) + SHAPE.format(5, 1)))
        with pytest.raises(LabelError, match="no shape on the frame after 3"):
            import_labels(project, file)
        file.write_text(CVAT.format("".join(SHAPE.format(n, n // 5) for n in (3, 4, 5))))
        import_labels(project, file)
        assert [project.mask(f"v.mp4#{n}").sum() for n in range(2, 7)] == [0, 320, 320, 0, 0]
        assert len(project.labels()) == 5


def test_the_endoscopes_picture_is_found_and_the_name_beside_it_is_not_exported(tmp_path):
    rng, frames = np.random.default_rng(0), np.zeros((12, 120, 200, 3), np.uint8)
    frames[:, 20:30, 5:50] = 255
    for frame in frames:
        frame[10:110, 70:190], frame[40:42, 5:50] = rng.integers(40, 255, 3), rng.integers(255)
    with opened(tmp_path / "p.c2fnet", record(tmp_path / "v.mp4", frames)) as project:
        clip, mask = Clip.of(project, "v.mp4#0"), np.zeros((120, 200), bool)
        area, _ = clip.find_area(no_progress)
        assert np.abs(np.subtract(area.points, Box(10, 70, 110, 190).points)).max() <= 2
        clip.set_area(area)
        mask[50:60, 100:120] = True
        project.accept("v.mp4#0", mask)
        export_labels(project, tmp_path / "blank")
        export_labels(project, tmp_path / "crop", surround="crop")
    image = read_image(tmp_path / "blank/images/v_000000.png")
    assert (image.shape[:2], image[:, :60].any(), image[50, 100].all()) == (mask.shape, False, True)
    cropped = read_image(tmp_path / "crop/masks/v_000000.png")[..., 0] > 0
    np.testing.assert_array_equal(cropped, mask[area.slices])
