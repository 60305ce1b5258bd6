"""Kvasir-SEG's JSON of boxes."""

from functools import partial
from typing import Any

from napari_c2fnet.exchange.import_source import (
    ImportedLabel,
    LabelFile,
    Shape,
    Source,
    check_size,
    class_name,
)
from napari_c2fnet.exchange.rasterising import Rasteriser


def recognises(document: Any) -> bool:
    images = document.values() if isinstance(document, dict) else ()
    return any(isinstance(image, dict) and "bbox" in image for image in images)


def find_in(source: Source, name: str, document: dict[str, Any]) -> list[LabelFile]:
    """Boxes. `label` gives the class."""
    return [
        LabelFile(f"{stem}.jpg", f"{source.folder / name}: {stem}", partial(_read, image))
        for stem, image in document.items()
    ]


def _read(image: dict[str, Any], shape: Shape) -> ImportedLabel:
    check_size(image.get("height"), image.get("width"), shape)
    if not isinstance(image["bbox"], list):
        raise ValueError("its 'bbox' is not a list of boxes")
    rasteriser = Rasteriser(shape)
    for box in image["bbox"]:
        number = rasteriser.new_object(class_name(box["label"]))
        rasteriser.box(number, [box[side] for side in ("xmin", "ymin", "xmax", "ymax")])
    return rasteriser.label()
