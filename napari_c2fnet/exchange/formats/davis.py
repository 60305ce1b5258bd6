"""DAVIS's folders: a palette PNG of track ids for each frame. `meta.json` is YouTube-VOS's."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from posixpath import dirname, join
from typing import Any

import numpy as np
from PIL import Image

from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_shape,
    class_name,
)
from napari_c2fnet.images.masks import IGNORE, object_ids, read_regions
from napari_c2fnet.project.records import ObjectClass

_BITS = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
PALETTE = (_BITS << np.array([7, 6, 5])[:, None]).sum(1).astype(np.uint8)
"""Pascal VOC's, which DAVIS uses too."""


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("videos"), dict)


def find_in(source: Source, name: str, document: dict[str, Any]) -> list[LabelFile]:
    """`Annotations/CLIP/00012.png`, with classes from `meta.json` if there is one."""
    found, files = [], source.ending(".png")
    for clip, about in document["videos"].items():
        classes = {int(i): class_name(x["category"]) for i, x in about["objects"].items()}
        folder = join(dirname(name), "Annotations", clip)
        for file in (file for file in files if dirname(file) == folder):
            read = partial(_read, source, file, classes)
            found.append(LabelFile(file, str(source.folder / file), read, (*classes.values(),)))
    return found


def _read(source: Source, name: str, classes: dict[int, str], shape: Shape) -> ImportedLabel:
    ids, _ = read_regions(source.path(name), ids_below=IGNORE)
    check_shape(ids.shape[:2], shape)
    return ImportedLabel(ids, {i: classes[i] for i in object_ids(ids) if i in classes})


def check(item: ExportItem) -> None:
    if max(item.kinds, default=0) >= IGNORE:
        raise LabelError(f"{item.entry.name}: DAVIS holds no id above {IGNORE - 1}")


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`JPEGImages/CLIP/`, `Annotations/CLIP/` with track ids, and `meta.json` with classes."""
    for part, members in groupby(items, lambda item: item.part):
        videos: dict[str, Any] = {}
        for item in members:
            assert item.place
            clip, numbered = item.place.clip, item.entry.frame is None
            frame = item if numbered else replace(item, stem=f"{item.place.frame:05}")
            frame.save_image(folder / part / "JPEGImages" / clip, jpeg=True)
            picture = Image.fromarray(item.mask.astype(np.uint8))
            picture.putpalette(PALETTE.tobytes())
            picture.save(frame.file(folder / part / "Annotations" / clip, ".png"), compress_level=1)
            objects = videos.setdefault(clip, {"objects": {}})["objects"]
            for number, kind in item.kinds.items():
                about = objects.setdefault(number, {"category": classes[kind].name, "frames": []})
                about["frames"].append(frame.stem)
        (folder / part / "meta.json").write_text(json.dumps({"videos": videos}), "ascii")
