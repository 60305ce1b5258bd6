"""Folders of masks: binary, class maps and id maps, with the files that name their classes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import (
    MAX_LEGEND_BYTES,
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_shape,
    class_name,
)
from napari_c2fnet.images.masks import IGNORE, object_ids, read_coloured_mask, write_mask
from napari_c2fnet.images.pairing import roles
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.project.classes import ObjectClass

LEGENDS = ("labelmap.txt", "classes.txt", "class_names.txt")
BACKGROUND = {"background", "bg", "unlabeled", "unlabelled", "none"}
LABELMAP_LINE = re.compile(r"(.+):\s*(\d+),\s*(\d+),\s*(\d+)\s*:[^:]*:[^:]*")
COLOUR_NAMES = {
    "#ff0000": "red",
    "#00ff00": "green",
    "#0000ff": "blue",
    "#ffff00": "yellow",
    "#ff00ff": "magenta",
    "#00ffff": "cyan",
}


@dataclass(frozen=True)
class Legend:
    names: tuple[str, ...] = ()
    """Of the values 1, 2, 3…"""
    colours: dict[str, str] = field(default_factory=dict)
    """Names by `#rrggbb`."""


def find(source: Source) -> list[LabelFile]:
    """Masks in any image format: see "Mask values". `classes.txt` or colours give the classes."""
    found = roles(source.names)
    return read_as_masks(source, {n: k for n, k in found.items() if k in ("mask", "objects")})


def read_as_masks(source: Source, masks: Mapping[str, str]) -> list[LabelFile]:
    """`masks` gives each file's role. A colour that a class of the project has is that class."""
    legend = Legend()
    for name in source.named(*LEGENDS)[:1] if masks else ():
        with source.reporting(name):
            legend = _legend(source.text(name, MAX_LEGEND_BYTES))
    colours = (
        COLOUR_NAMES | {kind.colour.lower(): kind.name for kind in source.classes} | legend.colours
    )
    legend = Legend(legend.names, colours)
    return [
        LabelFile(
            name,
            str(source.folder / name),
            partial(_read, source, name, role, legend),
            legend.names,
        )
        for name, role in masks.items()
    ]


def _legend(text: str) -> Legend:
    """One name a line, or CVAT's `name:r,g,b::`."""
    names, colours = [], {}
    for line in text.strip().splitlines():
        if mapped := LABELMAP_LINE.fullmatch(line.strip()):
            names.append(class_name(mapped[1]))
            colours["#" + bytes(map(int, mapped.groups()[1:])).hex()] = names[-1]
        elif line.strip() and (names or not line.startswith("#")):
            names.append(class_name(line))
    if names and names[0].strip("_").lower() in BACKGROUND:
        return Legend(tuple(names[1:]), colours)
    if len(names) > 1:
        raise ValueError("its first line names the value 0, and must be 'background'")
    return Legend(tuple(names), colours)


def _read(source: Source, name: str, role: str, legend: Legend, shape: Shape) -> ImportedLabel:
    path = source.path(name)
    voc = "segmentationclass" in f"{source.folder.name}/{name}".lower()
    limit = len(legend.names) + 1 if legend.names else IGNORE * voc
    mask, colours = read_coloured_mask(path, MAX_OBJECTS + 1 if role == "objects" else limit)
    check_shape(mask.shape[:2], shape)
    if role == "objects" or not (colours or limit):
        return ImportedLabel(mask)
    if colours:
        return ImportedLabel(
            mask, {i: legend.colours.get(c, c) for i, c in colours.items()}, by_class=True
        )
    if legend.names and mask.max() > len(legend.names):
        raise ValueError(f"holds the value {mask.max()}, but {len(legend.names)} classes are named")
    names = {i: legend.names[i - 1] if legend.names else f"class {i}" for i in object_ids(mask)}
    return ImportedLabel(mask, names, by_class=True)


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/`, and `masks/` of 0 and 255. Objects and classes are lost."""
    for item in items:
        item.save_image(folder / item.part / "images")
        write_mask(item.file(folder / item.part / "masks", ".png"), item.mask > 0)
