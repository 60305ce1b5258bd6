"""Kvasir-SEG's JSON of boxes."""

from functools import partial
from typing import Any

from napari_c2fnet.exchange.canvas import Canvas
from napari_c2fnet.exchange.sources import Found, Label, Shape, Source, check_size, class_name


def recognises(document: dict[str, Any]) -> bool:
    return any(isinstance(image, dict) and "bbox" in image for image in document.values())


def find(source: Source, name: str, document: dict[str, Any]) -> list[Found]:
    return [
        Found(f"{stem}.jpg", f"{source.folder / name}: {stem}", partial(_read, image))
        for stem, image in document.items()
    ]


def _read(image: dict[str, Any], shape: Shape) -> Label:
    check_size(image.get("height"), image.get("width"), shape)
    if not isinstance(image["bbox"], list):
        raise ValueError("its 'bbox' is not a list of boxes")
    canvas = Canvas(shape)
    for box in image["bbox"]:
        number = canvas.new_object(class_name(box["label"]))
        canvas.box(number, [box[side] for side in ("xmin", "ymin", "xmax", "ymax")])
    return canvas.label()
