import json
import shutil
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import zstd_encode
from studies import link
from zarr.codecs import BloscCodec, Crc32cCodec, GzipCodec

from napari_c2fnet.errors import LabelError, parsing
from napari_c2fnet.exchange.exporting import export_labels
from napari_c2fnet.exchange.find_labels import find_labels
from napari_c2fnet.exchange.import_source import MAX_JSON_BYTES, ImportOptions
from napari_c2fnet.exchange.importing import import_labels
from napari_c2fnet.images.masks import write_mask
from napari_c2fnet.progress import no_progress


def coco(*outlines):
    annotations = [{"image_id": 1, "segmentation": outline} for outline in outlines]
    return json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": annotations})


TRIANGLE = [[1, 1, 20, 2, 9, 20]]
SAMPLES = [
    ("a.json", coco(TRIANGLE, {"size": [24, 32], "counts": "b14d000ld0"})),
    ("a.json", coco({"size": [24, 32], "counts": [100, 68, 600]})),
    ("a.json", '{"shapes": [{"label": "x", "points": [[1, 1], [9, 9]], "shape_type": "circle"}]}'),
    ("a.json", '{"a": {"bbox": [{"label": "x", "xmin": 1, "ymin": 2, "xmax": 9, "ymax": 9}]}}'),
    ("a.txt", "0 0.1 0.1 0.9 0.2 0.5 0.8\n1 0.5 0.5 0.2 0.2\n"),
    (
        "a.xml",
        "<annotation><object><name>x</name><bndbox><xmin>1</xmin><ymin>1</ymin>"
        "<xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>",
    ),
    (
        "a.xml",
        '<annotations><image name="a.jpg"><mask label="x" rle="1, 2, 3" left="1" top="1" width="3" '
        'height="2"/><ellipse label="x" cx="9" cy="9" rx="4" ry="2"/></image></annotations>',
    ),
    (
        "a.json",
        '[{"data": {"image": "a.jpg"}, "annotations": [{"result": [{"type": "polygonlabels", '
        '"value": {"points": [[1, 1], [50, 2], [9, 70]], "polygonlabels": ["x"]}}]}]}]',
    ),
]
SCRAPS = ["", "-", "0", "9" * 30, "1e308", "NaN", "null", "[]", "{}", '"', "\0", "\n", ",", "[[["]


@pytest.fixture
def project(study):
    return study("a.jpg")


def problems(project, source):
    try:
        return import_labels(project, source).problems
    except LabelError as error:
        return [str(error)]


@pytest.mark.parametrize(("name", "text"), SAMPLES)
@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 3), st.sampled_from(SCRAPS)), max_size=2)
)
def test_a_mangled_file_gives_a_label_that_fits_or_one_line(project, tmp_path, name, text, edits):
    for at, length, scrap in edits:
        at %= len(text)
        text = text[:at] + scrap + text[at + length :]
    (tmp_path / name).write_text(text)
    message = name
    try:
        for found in find_labels(
            project, tmp_path / name, ImportOptions({}, {}, False), no_progress
        ).labels["a.jpg"]:
            with parsing(found.where):
                label = found.read((24, 32))
            assert label.mask.shape == (24, 32)
            assert all(
                box == box.clipped((24, 32)) and all(box.shape) for box in label.boxes.values()
            )
    except LabelError as error:
        message = str(error)
    assert name in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (coco({"size": [10**6, 10**6], "counts": [0, 10**12]}), "but its image is"),
        (coco({"size": [24, 32], "counts": [0, 10**12]}), "do not add up"),
        (coco([[0, 0, 1e12, 0, 0, 1e12]]), "far outside"),
        (coco([[0, 0, 70, 55] * 50_000]), "past the limit"),
        ("[" * 100_000, "malformed"),
    ],
    ids=["size", "runs", "far", "outline", "nesting"],
)
def test_small_files_cannot_ask_for_much_memory(project, tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    [problem] = problems(project, tmp_path / "a.json")
    assert cause in problem


def test_a_file_past_the_limit_is_refused_unread(project, tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(MAX_JSON_BYTES + 1)
    assert "limit of 512 MB" in problems(project, tmp_path / "a.json")[0]


def test_nothing_outside_the_named_folder_is_read(project, tmp_path, objects):
    (tmp_path / "in").mkdir()
    write_mask(tmp_path / "outside.png", objects)
    link(tmp_path / "in/a.png", tmp_path / "outside.png")
    assert "link out of" in problems(project, tmp_path / "in")[0]
    assert project.mask("a.jpg") is None


def test_an_xml_file_cannot_name_another_to_be_read(project, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>'
    (tmp_path / "a.xml").write_text(entity + SAMPLES[-3][1].replace(">x<", ">&e;<"))
    assert "undefined entity" in problems(project, tmp_path / "a.xml")[0]
    assert project.mask("a.jpg") is None


def test_ome_zarr_cannot_point_outside_or_unpickle(study, project, tmp_path, objects):
    other = study("a.jpg")
    other.accept("a.jpg", objects)
    export_labels(other, tmp_path / "out", "ome-zarr")
    group = tmp_path / "out/images/a.ome.zarr/labels/objects"
    shutil.move(group / "0", tmp_path / "outside")
    zarr.create_array(group / "0", data=objects, zarr_format=2)
    metadata = json.loads((group / "0/.zarray").read_text())
    for codec, cause in {"pickle": "'pickle'", "lzma": "codec lzma"}.items():
        (group / "0/.zarray").write_text(json.dumps(metadata | {"compressor": {"id": codec}}))
        assert cause in problems(project, tmp_path / "out")[0]
    original = (group / "zarr.json").read_text()
    (group / "zarr.json").write_text(original.replace('"0"', json.dumps(str(tmp_path / "outside"))))
    assert "lie outside it" in problems(project, tmp_path / "out")[0]
    (group / "zarr.json").write_text(original)
    (group / "0/.zarray").write_text(json.dumps(metadata))
    assert not problems(project, tmp_path / "out/images/a.ome.zarr")
    np.testing.assert_array_equal(project.mask("a.jpg"), objects)


@pytest.fixture
def label_array(study, tmp_path, objects):
    """Where an exported OME-Zarr label's pixels go. It is empty."""
    other = study("a.jpg")
    other.accept("a.jpg", objects)
    export_labels(other, tmp_path / "out", "ome-zarr")
    shutil.rmtree(path := tmp_path / "out/images/a.ome.zarr/labels/objects/0")
    return path


@pytest.mark.parametrize(
    "layout",
    [
        *({"zarr_format": 2, "compressors": {"id": name}} for name in ("blosc", "lz4", "zlib")),
        {"compressors": None},
        {"compressors": [GzipCodec(), Crc32cCodec()]},
        {"shards": (16, 16), "compressors": BloscCodec()},
        {"shards": {"shape": (32, 32), "index_location": "start"}},
    ],
)
def test_ome_zarr_reads_the_same_however_it_is_packed(project, label_array, objects, layout):
    zarr.create_array(label_array, data=objects, chunks=(8, 8), **layout)
    assert not problems(project, label_array.parents[3])
    np.testing.assert_array_equal(project.mask("a.jpg"), objects)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on data")
def test_files_that_unpack_to_gigabytes_are_refused_under_a_memory_cap(study, label_array, objects):
    project, folder = study("a.jpg", "b.jpg", "c.jpg"), label_array.parents[3]
    zarr.create_array(label_array, data=objects, chunks=(4096, 4096))
    (label_array / "c/0/0").write_bytes(zstd_encode(bytes(2**26)) * 64)
    for name, side in ("b.png", 100_000), ("c.png", 32):
        header = b"IHDR" + struct.pack(">II5B", side, side * 3 // 4, 8, 0, 0, 0, 0)
        body = b"IDAT" + zlib.compress(bytes(2**26), 1)
        chunks = (
            struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x))
            for x in (header, body, b"IEND")
        )
        (folder / "masks").mkdir(exist_ok=True)
        (folder / "masks" / name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    script = """
import resource, sys, psutil
from napari_c2fnet import Project, import_labels
cap = psutil.Process().memory_info().data + 300 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
print(*import_labels(Project.open(sys.argv[1]), sys.argv[2]).problems, sep="\\n")
"""
    command = [sys.executable, "-c", script, project.path, folder]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(said) == 2
    assert "larger than it should be" in said[1]
    assert "limit of 120 megapixels" in said[0]
