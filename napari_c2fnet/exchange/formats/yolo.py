"""YOLO's text files: a row an object, with a polygon or a box in fractions of the image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import yaml

from napari_c2fnet.errors import LabelError, parsing
from napari_c2fnet.exchange import legends
from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import (
    MAX_LEGEND_BYTES,
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    class_name,
)
from napari_c2fnet.exchange.other_formats import Other, by_text
from napari_c2fnet.exchange.polygons import rings
from napari_c2fnet.exchange.rasterising import Rasteriser
from napari_c2fnet.project.records import ObjectClass

NOTE = "YOLO is lossy: each part is an object, and holes are bridged."
LEGENDS = ("classes.txt", "obj.names", "classes.names")
NOT_LABELS = ("train.txt", "val.txt", "valid.txt", "test.txt", "trainval.txt")
"""Lists of images, unless they lie among the labels."""


def find(source: Source) -> list[LabelFile]:
    """Polygons and boxes. The classes come from `data.yaml`, `classes.txt` or `obj.names`."""
    others = {*source.named(*NOT_LABELS), *(n for n in source.names if "readme" in n.lower())}
    others = {n for n in others if "labels" not in f"{source.folder.name}/{n}".split("/")[-2:]}
    others.update(source.named(*LEGENDS, *legends.LEGENDS, "readme.txt"))
    folders = defaultdict(list)
    for name in source.ending(".txt"):
        if name not in others:
            folders[name.rpartition("/")[0]].append(name)
    files = []
    for listed in folders.values():
        if other := _other_format(source, listed):
            source.others[other] += listed
        else:
            files += listed
    try:
        names, fault = _names(source) if files else {}, ""
    except LabelError as error:
        names, fault = {}, str(error)
    classes, read = tuple(name for _, name in sorted(names.items())), partial(_read, source)
    return [
        LabelFile(n, str(source.folder / n), partial(read, n, names), classes, fault) for n in files
    ]


def _other_format(source: Source, names: Sequence[str]) -> Other | None:
    """By the first few files that are not empty, which must all be in it."""
    try:
        texts = islice(filter(str.strip, (source.text(n, MAX_LEGEND_BYTES) for n in names)), 5)
        found = set(map(by_text, texts))
    except LabelError, OSError, ValueError:  # It is reported when it is read.
        return None
    return found.pop() if len(found) == 1 else None


def _names(source: Source) -> dict[int, str]:
    """Of a data set's YAML only the names are used: its paths and its `download` are not."""
    for name in sorted(source.ending(".yaml", ".yml"), key=lambda name: "data" not in name.lower()):
        with parsing(source.folder / name):
            # This loader builds only text, lists and tables, and leaves a class called `no` alone.
            document = yaml.load(source.text(name, MAX_LEGEND_BYTES), yaml.BaseLoader)
            if isinstance(document, dict) and "names" in document:
                names = document["names"]
                if not isinstance(names, dict | list):
                    raise ValueError("its 'names' is not a list of classes")
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): class_name(name) for number, name in pairs}
    for name in source.named(*LEGENDS):
        with parsing(source.folder / name):
            lines = source.text(name, MAX_LEGEND_BYTES).splitlines()
            return dict(enumerate(map(class_name, filter(str.strip, lines))))
    return {}


def _read(source: Source, name: str, names: dict[int, str], shape: Shape) -> ImportedLabel:
    rasteriser = Rasteriser(shape)
    for number, line in enumerate(source.text(name).splitlines(), 1):
        if line.strip():
            try:
                _add_row(rasteriser, np.array(line.split(), float), names)
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from error
    return rasteriser.label()


def _add_row(rasteriser: Rasteriser, row: np.ndarray, names: dict[int, str]) -> None:
    if len(row) < 5 or not (row[0] >= 0 and row[0].is_integer()):
        raise ValueError("is not a class number followed by a box or a polygon")
    kind, values = int(row[0]), row[1 : len(row) - 1 + len(row) % 2]  # Less a confidence.
    if not (np.abs(values - 0.5) <= 0.6).all():
        raise ValueError("its coordinates are not fractions of the image, from 0 to 1")
    if names and kind not in names:
        raise ValueError(f"has the class {kind}, which the data set does not name")
    number = rasteriser.new_object(names.get(kind, f"class {kind}" if kind else None))
    scaled = values.reshape(-1, 2) * rasteriser.shape[::-1]
    if len(scaled) == 2:
        centre, size = scaled
        rasteriser.box(number, [*(centre - size / 2), *(centre + size / 2)])
        return
    # Cut to whole pixels and filled by OpenCV, as in Ultralytics. The margin is for files that
    # hold a pixel's own coordinate, rounded down to six decimals.
    points, window = rasteriser.points(np.floor(scaled + 0.01))
    if all(window.shape):
        pixels = np.zeros(window.shape, np.uint8)
        cv2.fillPoly(pixels, [points.astype(np.int32)], (1,), offset=(-window.left, -window.top))
        rasteriser.paint(number, pixels.view(bool), window)


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/`, `labels/` and `data.yaml`.

    Each separate part becomes an object. A thin bridge joins each hole to the outline, and it can
    cross another hole.
    """
    parts = {}
    for item in items:
        parts[item.part or "train"] = (Path(item.part) / "images").as_posix()
        item.save_image(folder / item.part / "images")
        path = item.file(folder / item.part / "labels", ".txt")
        with path.open("w", encoding="ascii", newline="\n") as file:
            for thing in item.objects():
                for ring in rings(thing):
                    fractions = ((ring + 0.5) / item.entry.shape[::-1]).ravel().tolist()
                    print(thing.kind, *(f"{value:.6f}" for value in fractions), file=file)
    document = parts | {"names": dict(enumerate(kind.name for kind in classes))}
    text = yaml.safe_dump(document, allow_unicode=True, sort_keys=False)
    (folder / "data.yaml").write_text(text, "utf-8", newline="\n")
