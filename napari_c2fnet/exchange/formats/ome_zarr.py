"""OME-Zarr: an image a folder, with its objects as a label image. 0.5 out; 0.4 and 0.5 in."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from PIL import ImageColor
from zarr.abc.buffer import Buffer

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import ImportedLabel, LabelFile, Shape, Source, class_name
from napari_c2fnet.exchange.zarr_reader import read_plane
from napari_c2fnet.images.masks import as_ids, object_ids
from napari_c2fnet.images.reading import read_raster
from napari_c2fnet.project.records import ObjectClass

CHANNELS_FIRST = True
CHUNK = 2048
AXES = [
    {"name": "c", "type": "channel"},
    {"name": "y", "type": "space"},
    {"name": "x", "type": "space"},
]
LABEL_GROUP = re.compile(r"((?:.*/)?[^/]+?)(?:\.ome)?\.zarr/labels/[^/]+/(?:zarr\.json|\.zattrs)")


def find(source: Source) -> list[LabelFile]:
    """Label images of one plane, in version 0.4 or 0.5. The property `class` gives the class."""
    found = []
    for name in source.names:
        if match := LABEL_GROUP.fullmatch(f"{source.folder.name}/{name}"):
            image = match[1].partition("/")[2] or match[1]
            where = str((source.folder / name).parent)
            found.append(LabelFile(f"{image}.zarr", where, partial(_read, source, name)))
    return found


def _read(source: Source, name: str, shape: Shape) -> ImportedLabel:
    document = source.json(name)
    ome = document["attributes"]["ome"] if name.endswith(".json") else document
    group = (source.folder / name).parent
    level = group / ome["multiscales"][0]["datasets"][0]["path"]
    if not level.resolve().is_relative_to(group.resolve()):
        raise ValueError("its pixels lie outside it")
    for file in level.rglob("*"):
        if file.is_symlink() or not file.is_dir():
            source.path(str(file))
    mask = as_ids(read_plane(level, shape))
    properties = ome.get("image-label", {}).get("properties", ())
    names = {row["label-value"]: class_name(row["class"]) for row in properties if "class" in row}
    return ImportedLabel(mask, {i: names[i] for i in object_ids(mask) if i in names})


def load(path: Path, frame: int | None) -> np.ndarray:
    """(channels, rows, columns), grey or RGB, at the file's own depth."""
    raster = read_raster(path, frame)
    indexed = raster.palette is not None or raster.samples.dtype == bool
    samples = np.atleast_3d(raster.rgb() if indexed else raster.samples)
    return samples.transpose(2, 0, 1)[: 3 if samples.shape[2] >= 3 else 1]


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/<stem>.ome.zarr` in version 0.5, with `labels/objects`. Nothing is lost."""
    for item in items:
        pixels = np.asarray(item.picture)
        path = item.file(folder / item.part / "images", ".ome.zarr")
        _image(path, pixels, {"omero": _display(pixels)})
        _group(path / "labels", {"labels": ["objects"]})
        kinds = {i: classes[item.kinds.get(i, 0)] for i in object_ids(item.mask)}
        colours = [
            {"label-value": i, "rgba": ImageColor.getcolor(kind.colour, "RGBA")}
            for i, kind in kinds.items()
        ]
        names = [{"label-value": i, "class": kind.name} for i, kind in kinds.items()]
        described = {"colors": colours, "properties": names} if kinds else {}
        label = {"image-label": described | {"source": {"image": "../../"}}}
        _image(path / "labels" / "objects", item.mask[None], label)


def _group(path: Path, fields: dict[str, Any]) -> None:
    with _zarr_folder(path) as folder:
        zarr.create_group(folder, attributes={"ome": {"version": "0.5"} | fields})


def _image(path: Path, data: np.ndarray, fields: dict[str, Any]) -> None:
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1.0] * 3}]}
    name = path.name.removesuffix(".ome.zarr")
    _group(path, {"multiscales": [{"name": name, "axes": AXES, "datasets": [level]}]} | fields)
    chunks = tuple(min(side, CHUNK) for side in data.shape)
    with _zarr_folder(path / "0") as folder:
        zarr.create_array(folder, data=data, chunks=chunks, dimension_names=("c", "y", "x"))


def _display(pixels: np.ndarray) -> dict[str, Any]:
    finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    top = 255 if pixels.dtype == np.uint8 else float(finite.max(initial=1))
    bottom = float(finite.min(initial=0))
    window = {"min": bottom, "start": bottom, "end": top, "max": top}
    colours = ("FF0000", "00FF00", "0000FF") if len(pixels) == 3 else ("FFFFFF",)
    return {"channels": [{"color": c, "window": window, "active": True} for c in colours]}


@contextmanager
def _zarr_folder(path: Path) -> Iterator[dict[str, Buffer]]:
    """Yields a store in memory, whose files are then written into the new folder `path`.

    zarr's own writing renames each file, and gives up at once if an antivirus has it open.
    """
    files: dict[str, Buffer] = {}
    yield files
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.to_bytes())
