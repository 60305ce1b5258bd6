"""A CSV with a row for each object, and one for each image with nothing in it."""

import csv
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from napari_c2fnet.exchange.items import Item
from napari_c2fnet.project.classes import ObjectClass

IMAGE_COLUMNS = ("image", "group", "split", "image_width", "image_height", "author", "time")
OBJECT_COLUMNS = ("object", "class", "area", "x", "y", "width", "height")
NOTHING = ("", "", 0, "", "", "", "")


def write(folder: Path, items: Iterable[Item], classes: Sequence[ObjectClass]) -> None:
    # Without the byte-order mark, Excel garbles names that are not ASCII.
    with (folder / "objects.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(IMAGE_COLUMNS + OBJECT_COLUMNS)
        for item in items:
            entry, author = item.entry, item.revision.details.author
            time = datetime.fromtimestamp(item.revision.time, UTC).isoformat(timespec="seconds")
            image = (entry.name, entry.group, item.part, entry.columns, entry.rows, author, time)
            things = [(t.id, classes[t.kind].name, t.area, *t.xywh) for t in item.objects()]
            table.writerows(map(inert, image + thing) for thing in things or [NOTHING])


def inert(cell: object) -> object:
    """A spreadsheet would run such text as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
