"""Label Studio's JSON: a list of tasks, each with an image and its annotations."""

import re
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser, corners, turned
from napari_c2fnet.marks import Box

IMAGE = re.compile(r"[^?&=]*\.(jpe?g|png|tiff?|bmp|webp|gif)(?=$|[?&])", re.IGNORECASE)

Fields = dict[str, Any]


def recognises(document: Any) -> bool:
    return isinstance(document, list) and any(
        isinstance(task, dict) and {"data", "annotations"} <= task.keys() for task in document
    )


def find_in(source: Source, name: str, document: list[Fields]) -> list[LabelFile]:
    """Polygons, brush masks and rectangles. Skipped tasks and predictions are not read."""
    found = []
    for task in document:
        texts = (unquote(text) for text in task["data"].values() if isinstance(text, str))
        if len(files := {m[0] for m in map(IMAGE.search, texts) if m}) != 1:
            raise ValueError(f"the task {task.get('id')} does not name exactly one image")
        file = files.pop().replace("\\", "/").strip("/ ")
        found += [
            LabelFile(file, f"{source.folder / name}: {file}", partial(_read, each["result"]))
            for each in task["annotations"]
            if not each.get("was_cancelled")
        ]
    return found


def _read(results: list[Fields], shape: Shape) -> ImportedLabel:
    regions: dict[object, Fields] = {}
    for place, result in enumerate(results):  # A region's class may be a result of its own.
        check_size(result.get("original_height"), result.get("original_width"), shape)
        value = result.get("value", {}) | {"type": result["type"]}
        regions[result.get("id", place)] = value | regions.get(result.get("id", place), {})
    rasteriser, percent = Rasteriser(shape), np.array(shape[::-1]) / 100
    for region in regions.values():
        if not ({"points", "rle", "width"} & region.keys()) or "keypoint" in region["type"]:
            rasteriser.skip(region["type"].removesuffix("labels") or "label")
            continue
        names = next((v for key, v in region.items() if key.endswith("labels") and v), [None])
        number = rasteriser.new_object(names[0] and class_name(names[0]))
        if "points" in region:
            rasteriser.polygon(number, np.array(region["points"], float) * percent)
        elif "rle" in region:
            rasteriser.paint(number, _brushed(region["rle"], shape), Box(0, 0, *shape))
        else:
            x, y, width, height = (float(region[key]) for key in ("x", "y", "width", "height"))
            box = corners(x, y, x + width, y + height) * percent
            rasteriser.box(number, turned(box, float(region.get("rotation") or 0), box[0]))
    return rasteriser.label()


def _brushed(code: list[int], shape: Shape) -> np.ndarray:
    """The code is a stream of bits that holds the RGBA bytes of the whole image, in runs.

    It starts with their count, a byte's width and four widths for lengths. Each run then says
    whether one value repeats, which width its length has, that length, and its values.
    """
    bits, at = "".join(f"{byte:08b}" for byte in bytes(code)), 0

    def take(width: int) -> int:
        nonlocal at
        if (at := at + width) > len(bits):
            raise ValueError("a brush mask is cut short")
        return int(bits[at - width : at], 2)

    if (count := take(32)) != 4 * shape[0] * shape[1]:
        raise ValueError("a brush mask does not have the size of its image")
    word, widths = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, done = np.zeros(count, np.uint8), 0
    while done < count:
        repeats = take(1)
        length = take(widths[take(2)]) + 1
        values[done : done + length] = (
            take(word) if repeats else [take(word) for _ in range(length)]
        )
        done += length
    return values[3::4].reshape(shape) > values[3::4].max() // 2
