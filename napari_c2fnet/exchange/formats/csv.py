"""A CSV with a row for each object, and one for each image with nothing in it."""

import csv
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from napari_c2fnet.exchange.export_items import ExportItem
from napari_c2fnet.project.records import IMAGE, ObjectClass

IMAGE_COLUMNS = ("image", "group", "split", "image_width", "image_height", "author", "time")
OBJECT_COLUMNS = ("object", "class", "area", "x", "y", "width", "height")
CLIP_COLUMNS = ("clip", "frame", "track", "made_by")
NOTHING: tuple[Any, ...] = ("", "", 0, "", "", "", "")
load = None


def write(folder: Path, items: Iterable[ExportItem], classes: Sequence[ObjectClass]) -> None:
    """`objects.csv`, with no pixels.

    The columns are the image, group, split, size, author, UTC time, id, class, area and box.
    Then come the clip, frame and track, and whether a person or the model made the mask.
    Attributes follow, as `image.NAME` and `object.NAME`.
    """
    # Without the byte-order mark, Excel garbles names that are not ASCII.
    with (folder / "objects.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        for done, item in enumerate(items):
            if not done:
                asked = (f"{each.of}.{each.name}" for each in item.defined)
                table.writerow([*IMAGE_COLUMNS, *OBJECT_COLUMNS, *CLIP_COLUMNS, *asked])
            entry, author = item.entry, item.revision.details.author
            time = datetime.fromtimestamp(item.revision.time, UTC).isoformat(timespec="seconds")
            image = (entry.name, entry.group, item.part, entry.columns, entry.rows, author, time)
            things: list[tuple[Any, ...]] = [
                (t.id, classes[t.kind].name, t.area, *t.xywh) for t in item.objects()
            ]
            for thing in things or [NOTHING]:
                values = item.attributes(IMAGE) | item.attributes(thing[0] or IMAGE)
                answers = (values.get(each.name, "") for each in item.defined)
                place = (item.place.name, item.place.frame, thing[0]) if item.place else ("",) * 3
                cells = (*image, *thing, *place, item.made_by, *answers)
                table.writerow(map(escape_formula, cells))


def escape_formula(cell: object) -> object:
    """A spreadsheet would run such text as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
