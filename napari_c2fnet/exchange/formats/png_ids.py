"""PNG maps of object ids, beside maps of class numbers."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.exchange.formats import png_classes
from napari_c2fnet.images.masks import write_mask
from napari_c2fnet.project.records import ObjectClass


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """The same as `png-classes`, and `instances/` of 16-bit object ids. Nothing is lost."""

    def write_ids(item: ExportItem) -> ExportItem:
        write_mask(item.file(folder / item.part / "instances", ".png"), item.mask.astype("uint16"))
        return item

    png_classes.write(folder, map(write_ids, items), classes)
