"""Folders of masks: binary, class maps and id maps, with the files that name their classes."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from math import ceil
from pathlib import Path

import cv2
import numpy as np

from napari_c2fnet.errors import LabelError, UnnamedValuesError, parsing
from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import (
    MAX_LEGEND_BYTES,
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_shape,
)
from napari_c2fnet.exchange.legends import (
    HINT,
    LEGENDS,
    Legend,
    parse_legend,
    parse_values,
)
from napari_c2fnet.images.folder_names import IMAGES, MASKS, OBJECTS, folder_role
from napari_c2fnet.images.layout import DRAWN, Role, roles
from napari_c2fnet.images.masks import (
    IGNORE,
    Value,
    as_ids,
    read_regions,
    require_background,
    write_mask,
)
from napari_c2fnet.images.noisy_masks import NEAR
from napari_c2fnet.images.pairing import pictures
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.project.records import ObjectClass

COLOUR_NAMES = {
    "#ff0000": "red",
    "#00ff00": "green",
    "#0000ff": "blue",
    "#ffff00": "yellow",
    "#ff00ff": "magenta",
    "#00ffff": "cyan",
}


def find(source: Source, images: Collection[Path] | None = None) -> list[LabelFile]:
    """Masks in any image format: see "Mask values". A list or the colours give the classes."""
    # Given the project's `images`, every other picture that no name speaks for is a mask.
    names, folders, top = (
        pictures(source.names),
        source.options.folders,
        folder_role(source.folder.name),
    )
    found = roles(names, folders)
    if images is not None:
        names = [
            n
            for n in names
            if source.folder / n not in images and (top in DRAWN or found[n].kind != IMAGES)
        ]
        found |= roles(names, folders, top if top in DRAWN else MASKS)
    elif (
        top in DRAWN
        and not any(role.kind == IMAGES for role in found.values())
        and any(r.kind in DRAWN for r in found.values())
    ):
        found = roles(names, folders, top)
    if suffix := source.options.suffix:
        ending = re.compile(rf"(?i){re.escape(suffix)}(?=(\.\w+)?$)")
        found = {n: Role(MASKS if ending.search(n) else "", n) for n in names}
    elif variant := next((name for name, role in found.items() if role.variant), None):
        raise LabelError(
            f"{source.folder / variant}: is one of several kinds of mask; say how the names of "
            "the right ones end, as in --suffix _color_mask"
        )
    source.pictures.update(found)
    told, read = parse_values(source.options.values), cache(partial(_legend, source))
    legends = {
        name.rpartition("/")[0]: name for each in LEGENDS[::-1] for name in source.named(each)
    }
    labels = []
    for name in (name for name in names if found[name].kind in DRAWN):
        above = ("/".join(name.split("/")[:end]) for end in range(name.count("/"), -1, -1))
        nearest = next((legends[folder] for folder in above if folder in legends), None)
        legend = read(nearest or next(iter(legends.values()), None))
        meanings = told if legend.fault else legend.meanings | told
        work = partial(
            _read, source, name, found[name].kind, Legend(meanings), bool(legend.meanings)
        )
        fault = "" if told else legend.fault
        labels.append(
            LabelFile(
                ending.sub("", name) if suffix else name,
                str(source.folder / name),
                work,
                Legend(meanings).classes,
                fault,
            )
        )
    return labels


def _legend(source: Source, name: str | None) -> Legend:
    if name is None:
        return Legend()
    try:
        with parsing(source.folder / name):
            text = source.text(name, MAX_LEGEND_BYTES)
            return Legend(parse_legend(text, table=name.lower().endswith(".csv")))
    except LabelError as error:
        return Legend(fault=str(error))


def _read(
    source: Source, name: str, role: str, legend: Legend, listed: bool, shape: Shape
) -> ImportedLabel:
    """`listed` says that the legend comes from a file, and so should name every value."""
    if role == OBJECTS:
        ids, _ = read_regions(source.path(name), ids_below=MAX_OBJECTS + 1)
        return ImportedLabel(_fitted(ids, shape, source))
    voc = "segmentationclass" in f"{source.folder.name}/{name}".lower()
    meanings = ({IGNORE: None} if listed or voc else {}) | legend.meanings
    ids, values = read_regions(source.path(name), meanings, IGNORE if voc else 32 * bool(meanings))
    if values == {0: 0, 1: IGNORE} and not {IGNORE, "#ffffff"} & legend.meanings.keys():
        if len(legend.classes) > 1:
            raise UnnamedValuesError(
                f"is black and white, but there are several classes; {HINT}", [IGNORE]
            )
        meanings = meanings | {IGNORE: "".join(legend.classes)}
    colours = COLOUR_NAMES | {kind.colour.lower(): kind.name for kind in source.classes}
    names: dict[int, str | None] = {}
    for number, value in values.items():
        if (key := _nearest(value, meanings)) is not None:
            names[number] = meanings[key]
        elif value == 0:
            names[number] = None
        elif listed:
            raise UnnamedValuesError(
                f"holds the value {value}, which its list of classes lacks; {HINT}", [value]
            )
        elif isinstance(value, str):
            names[number] = colours.get(str(_nearest(value, colours)), value)
        else:
            names[number] = f"class {value}" * voc
    if None not in (names[number] for number in values if number):
        require_background(ids, {n: v for n, v in values.items() if _nearest(v, meanings) is None})
    numbers = np.arange(max(names) + 2)
    for number, meaning in names.items():
        numbers[number] = 0 if meaning is None else number or len(numbers) - 1
    if any(numbers[number] != number for number in names):
        ids = as_ids(numbers)[ids]
    classes = {int(numbers[number]): meaning for number, meaning in names.items() if meaning}
    meant = {values[number]: meaning for number, meaning in names.items()}
    return ImportedLabel(_fitted(ids, shape, source), classes, by_class=bool(classes), values=meant)


def _nearest(value: Value, named: Collection[Value]) -> Value | None:
    """JPEG changes a colour or a grey a little. Small numbers are ids, and must be exact."""
    if value in named:
        return value
    if isinstance(value, int) and not 2 * NEAR <= value <= IGNORE:
        return "#000000" if value == 0 and "#000000" in named else None
    distances = {
        key: np.abs(_rgb(key) - _rgb(value)).max()
        for key in named
        if isinstance(key, str) or 2 * NEAR <= key <= IGNORE
    }
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best is not None and distances[best] <= NEAR // 3 else None


def _rgb(value: Value) -> np.ndarray:
    return np.array([value] * 3 if isinstance(value, int) else list(bytes.fromhex(value[1:])))


def _fitted(ids: np.ndarray, shape: Shape, source: Source) -> np.ndarray:
    close = all(
        abs(has - wants) <= ceil(wants / 100) for has, wants in zip(ids.shape, shape, strict=True)
    )
    if close and source.options.fit:
        return cv2.resize(ids, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    check_shape(ids.shape[:2], shape, "; give --fit to stretch it by this little" * close)
    return ids


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/`, and `masks/` of 0 and 255. Objects and classes are lost."""
    for item in items:
        item.save_image(folder / item.part / "images")
        write_mask(item.file(folder / item.part / "masks", ".png"), item.mask > 0)
