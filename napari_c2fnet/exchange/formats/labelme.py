"""The JSON of LabelMe and X-AnyLabeling, one file an image."""

import base64
import io
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngImageFile

from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser, corners
from napari_c2fnet.marks import Box

IGNORED = "__ignore__"
POLYGONS = ("polygon", "rotation", "oriented_rectangle", "quadrilateral")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def find_in(source: Source, name: str, document: dict[str, Any]) -> list[LabelFile]:
    """Polygons, circles and masks, and rectangles as boxes. `label` gives the class.

    A `group_id` joins parts into one object, and `_background_` erases.
    """
    # The file is read again later, because it usually holds a copy of its image.
    return [LabelFile(name, str(source.folder / name), partial(_read, source, name))]


def _read(source: Source, name: str, shape: Shape) -> ImportedLabel:
    document = source.json(name)
    check_size(document.get("imageHeight"), document.get("imageWidth"), shape)
    if not isinstance(document["shapes"], list):
        raise ValueError("its 'shapes' is not a list")
    rasteriser = Rasteriser(shape)
    for drawn in document["shapes"]:
        label = class_name(drawn["label"])
        kind = (drawn.get("shape_type") or "polygon").strip().lower()
        if label == IGNORED or kind not in (*POLYGONS, "rectangle", "mask", "circle"):
            rasteriser.skip(label if label == IGNORED else kind)
            continue
        group = drawn.get("group_id")
        alone = group in (None, "") or kind == "rectangle"
        number = rasteriser.new_object(label, group=None if alone else str(group))
        points, window = rasteriser.points(drawn["points"])
        if kind == "rectangle" and number:
            rasteriser.box(number, points)
            continue
        if kind == "mask":
            pixels, window = _patch(drawn["mask"], points[0], shape)
        elif kind == "circle":
            radius = np.linalg.norm(points[1] - points[0])
            points, window = rasteriser.points([points[0] - radius, points[0] + radius])
            pixels = _drawn("ellipse", points, window)
        else:
            points = points if kind in POLYGONS else corners(*points.min(0), *points.max(0))
            pixels = _drawn("polygon", points, window)
        rasteriser.paint(number, pixels, window, erases=True)
    return rasteriser.label()


def _drawn(figure: str, points: np.ndarray, window: Box) -> np.ndarray:
    """With Pillow and with its outline, as LabelMe draws it."""
    image = Image.new("L", window.shape[::-1])
    draw = getattr(ImageDraw.Draw(image), figure)
    draw((points - (window.left, window.top)).ravel().tolist(), fill=1, outline=1)
    return np.asarray(image) > 0


def _patch(encoded: str, corner: np.ndarray, shape: Shape) -> tuple[np.ndarray, Box]:
    left, top = map(int, corner)
    with PngImageFile(io.BytesIO(base64.b64decode(encoded))) as image:
        if image.height > shape[0] + 1 or image.width > shape[1] + 1:
            raise ValueError("a shape's mask is larger than its image")
        window = Box(top, left, top + image.height, left + image.width).clipped(shape)
        inside = (window.left - left, window.top - top, window.right - left, window.bottom - top)
        return np.asarray(image.convert("L").crop(inside)) > 0, window
