"""Pascal VOC. Its XML files of boxes are read here, and its masks like any others."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from PIL import Image

from napari_c2fnet.errors import LabelError, one_line
from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser
from napari_c2fnet.images.masks import IGNORE, object_ids
from napari_c2fnet.project.records import ObjectClass

SIDES = ("xmin", "ymin", "xmax", "ymax")

# The bits of an index are dealt out to red, green and blue, from their highest bit down.
PALETTE = np.array(
    [[sum((i >> 3 * k + c & 1) << 7 - k for k in range(3)) for c in range(3)] for i in range(256)],
    np.uint8,
)


def find(source: Source) -> list[LabelFile]:
    """Boxes in XML, with their names as classes. VOC's masks are read like other masks."""
    found = []
    for name in source.ending(".xml"):
        with suppress(LabelError, OSError):  # It is reported when it is read.
            if source.is_xml_of(name, "annotations"):  # CVAT's.
                continue
        found.append(LabelFile(name, str(source.folder / name), partial(_read, source, name)))
    return found


def _read(source: Source, name: str, shape: Shape) -> ImportedLabel:
    root = ElementTree.fromstring(source.bytes(name))
    if root.tag.rpartition("}")[2] != "annotation":
        raise ValueError("is not a VOC annotation")
    check_size(root.findtext("{*}size/{*}height"), root.findtext("{*}size/{*}width"), shape)
    rasteriser = Rasteriser(shape)
    for thing in root.iterfind("{*}object"):
        corners = [thing.findtext(f"{{*}}bndbox/{{*}}{side}") for side in SIDES]
        if not all(corners):
            raise ValueError("an object has no complete <bndbox>")
        left, top, right, bottom = (float(str(corner)) for corner in corners)
        number = rasteriser.new_object(class_name(thing.findtext("{*}name")))
        rasteriser.box(number, (left - 1, top - 1, right, bottom))  # VOC counts pixels from 1.
    return rasteriser.label()


def check(item: ExportItem) -> None:
    """Its masks have 8 bits, and 255 means "ignore"."""
    if len(object_ids(item.mask)) >= IGNORE or max(item.kinds.values(), default=0) + 1 >= IGNORE:
        raise LabelError(f"{item.entry.name}: VOC holds {IGNORE - 1} objects and classes at most")


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """VOC's usual folders, and `labelmap.txt`. Images become JPEG.

    Ids above 254 are renumbered, and an image with more objects than that is refused.
    """
    names = [one_line(kind.name) for kind in classes]
    sets = defaultdict(list)
    for item in items:
        sets[item.part or "train"].append(item.stem)
        image = item.save_image(folder / "JPEGImages", jpeg=True)
        ids = item.mask
        if ids.max() >= IGNORE:
            ids = np.searchsorted([0, *object_ids(ids)], ids)
        _save(item.file(folder / "SegmentationObject", ".png"), ids)
        _save(item.file(folder / "SegmentationClass", ".png"), item.class_map())
        _annotation(item, image.name, names).write(
            item.file(folder / "Annotations", ".xml"), "utf-8"
        )
    for task in ("Segmentation", "Main"):
        (folder / "ImageSets" / task).mkdir(parents=True)
        for part, stems in sets.items():
            (folder / "ImageSets" / task / f"{part}.txt").write_text(
                "\n".join([*stems, ""]), "utf-8", newline="\n"
            )
    rows = zip(["background", *names], PALETTE[:IGNORE], strict=False)
    lines = [f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in rows]
    header = "# label:color_rgb:parts:actions\n"
    (folder / "labelmap.txt").write_text(header + "".join(lines), "utf-8", newline="\n")


def _save(path: Path, values: np.ndarray) -> None:
    image = Image.fromarray(values.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    image.save(path, compress_level=3)


def _annotation(item: ExportItem, file: str, names: Sequence[str]) -> ElementTree.ElementTree:
    root = _with(Element("annotation"), folder="JPEGImages", filename=file, segmented=1)
    _with(SubElement(root, "size"), width=item.entry.columns, height=item.entry.rows, depth=3)
    for thing in item.objects():
        node = SubElement(root, "object")
        _with(node, name=names[thing.kind], pose="Unspecified", truncated=0, difficult=0)
        corners = (thing.box.left + 1, thing.box.top + 1, thing.box.right, thing.box.bottom)
        _with(SubElement(node, "bndbox"), **dict(zip(SIDES, corners, strict=True)))
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)


def _with(parent: Element, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
    return parent
