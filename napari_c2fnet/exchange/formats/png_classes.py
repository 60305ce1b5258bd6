"""PNG maps whose values are class numbers. They are imported like any other masks."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_c2fnet.errors import one_line
from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.images.masks import IGNORE, as_ids, write_mask
from napari_c2fnet.project.records import ObjectClass


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`images/`, `masks/` of class numbers, and `classes.txt`. Objects of one class are joined."""
    lines = ["background", *(one_line(kind.name) for kind in classes), ""]
    (folder / "classes.txt").write_text("\n".join(lines), "utf-8", newline="\n")
    for item in items:
        part, values = folder / item.part, item.class_map()
        item.save_image(part / "images")
        write_mask(
            item.file(part / "masks", ".png"), as_ids(values) if len(classes) < IGNORE else values
        )
