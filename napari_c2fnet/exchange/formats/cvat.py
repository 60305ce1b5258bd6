"""CVAT for images: one XML file with the shapes of every image."""

import re
from collections.abc import Iterator
from functools import partial
from posixpath import dirname, join
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_c2fnet.exchange.import_source import (
    MAX_JSON_BYTES,
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser, corners, turned
from napari_c2fnet.marks import Box

TRACKS = re.compile(rb"<(track|labelled_frames)[\s>]")


def find(source: Source) -> list[LabelFile]:
    """Polygons, masks, ellipses and boxes. `label` gives the class. A `group_id` joins parts."""
    found = []
    for name, root in documents(source, with_tracks=False):
        with source.reporting(name):
            classes = declared_classes(root)
            for image in root.iterfind("image"):
                file = image.attrib["name"].strip().replace("\\", "/")
                # The frames of a video are named without a suffix.
                path = join(dirname(name), file if "." in file[-5:] else f"{file}.png")
                where = f"{source.folder / name}: {file}"
                found.append(LabelFile(path, where, partial(read_shapes, image), classes))
    return found


def documents(source: Source, *, with_tracks: bool) -> Iterator[tuple[str, Element]]:
    for name in source.ending(".xml"):
        root = None
        with source.reporting(name):
            if source.is_xml_of(name, "annotations"):
                content = source.bytes(name, MAX_JSON_BYTES)
                if bool(TRACKS.search(content.replace(b"\0", b""))) == with_tracks:
                    root = ElementTree.fromstring(content)
        if root is not None:
            yield name, root


def declared_classes(root: Element) -> tuple[str, ...]:
    return tuple(class_name(name.text) for name in root.iterfind("meta/*/labels/label/name"))


def read_shapes(image: Element, shape: Shape, *, tracks: bool = False) -> ImportedLabel:
    """With `tracks`, a shape's `group_id` is its id."""
    check_size(image.get("height"), image.get("width"), shape)
    rasteriser = Rasteriser(shape)
    for drawn in sorted(image, key=lambda drawn: float(drawn.get("z_order") or 0)):
        if drawn.tag not in ("polygon", "mask", "ellipse", "box"):
            rasteriser.skip(drawn.tag)
            continue
        group = drawn.tag != "box" and drawn.get("group_id", "0").strip().lstrip("0")
        wanted = int(drawn.attrib["group_id"]) if tracks else None
        number = rasteriser.new_object(class_name(drawn.attrib["label"]), wanted, group or None)
        angle = float(drawn.get("rotation") or 0)
        if drawn.tag == "polygon":
            points = drawn.attrib["points"].strip("; ").replace(";", ",").split(",")
            rasteriser.polygon(number, points, erases=True)
        elif drawn.tag == "mask":
            rasteriser.paint(number, *_mask(drawn, shape), erases=True)
        elif drawn.tag == "ellipse":
            x, y, across, down = _numbers(drawn, "cx cy rx ry")
            turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            ring = np.column_stack([x + across * np.cos(turn), y + down * np.sin(turn)])
            rasteriser.polygon(number, turned(ring, angle, (x, y)), erases=True)
        else:
            box = corners(*_numbers(drawn, "xtl ytl xbr ybr"))
            rasteriser.box(number, turned(box, angle, box.mean(0)))
    return rasteriser.label()


def _numbers(drawn: Element, names: str) -> list[float]:
    return [float(drawn.attrib[name]) for name in names.split()]


def _mask(drawn: Element, shape: Shape) -> tuple[np.ndarray, Box]:
    """Runs along the rows of its own box, background first."""
    left, top, width, height = map(int, _numbers(drawn, "left top width height"))
    runs = np.array(drawn.attrib["rle"].split(","), np.int64)
    if not (0 <= top <= top + height <= shape[0] + 1 and 0 <= left <= left + width <= shape[1] + 1):
        raise ValueError("a mask lies outside its image")
    if runs.min() < 0 or runs.max() > width * height or runs.sum() != width * height:
        raise ValueError("a mask's run lengths do not add up to its size")
    window = Box(top, left, top + height, left + width).clipped(shape)
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return pixels[: window.shape[0], : window.shape[1]], window
