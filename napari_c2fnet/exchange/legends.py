"""What the values and colours of mask files mean: the files that say so, and the user's word."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_c2fnet.errors import LabelError
from napari_c2fnet.exchange.import_source import class_name
from napari_c2fnet.images.folder_names import is_background
from napari_c2fnet.images.masks import Value

LEGENDS = ("labelmap.txt", "_classes.csv", "classes.txt", "class_names.txt", "label_names.txt")
LABELMAP_LINE = re.compile(r"(.+):\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*:[^:]*:[^:]*")
NUMBER = re.compile(r"\d+(\.0*)?")
HINT = "name the values with --value, such as --value 1=polyp"

Meanings = dict[Value, str | None]
"""A class's name, or None for background."""


@dataclass(frozen=True)
class Legend:
    meanings: Meanings = field(default_factory=dict)
    fault: str = ""
    """Why its file cannot be read."""

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(filter(None, dict.fromkeys(self.meanings.values())))


def parse_legend(text: str, table: bool) -> Meanings:
    """One name a line, CVAT's `name:r,g,b::`, or as a `table` Roboflow's `value, name`."""
    meanings = _parse([line.strip() for line in text.splitlines() if line.strip()], table)
    if not meanings:
        raise ValueError(f"is empty; delete it, or {HINT}")
    # Otherwise a background with another name, such as `fond`, would become an object.
    if any(meanings.get(black) for black in (0, "#000000")) and None not in (
        name for value, name in meanings.items() if value != 0 or table
    ):
        raise ValueError(f"names no 'background', which black probably is; rename it, or {HINT}")
    return meanings


def _parse(lines: list[str], table: bool) -> Meanings:
    if table:
        cells = csv.reader(
            lines, delimiter=max(",;\t", key="".join(lines).count), skipinitialspace=True
        )
        rows = [[*filter(None, map(str.strip, row))] for row in cells]
        named = [row for row in rows if row and NUMBER.fullmatch(row[0])]
        named = named or [row[::-1] for row in rows if row and NUMBER.fullmatch(row[-1])]
        numbers = [int(float(row[0])) for row in named]
        if not named or any(len(row) != 2 for row in named) or len(set(numbers)) < len(named):
            raise ValueError(f"is not a table of pixel values and classes; {HINT}")
        return {number: _meaning(row[1]) for number, row in zip(numbers, named, strict=True)}
    while lines and lines[0].startswith("#"):
        del lines[0]
    if any(mapped := [LABELMAP_LINE.fullmatch(line) for line in lines if line[0] != "#"]):
        if not all(mapped):
            raise ValueError("has a line that is not like name:255,0,0::")
        pairs = [("#" + bytes(map(int, m.groups()[1:])).hex(), _meaning(m[1])) for m in mapped if m]
        names = [name for _, name in pairs]
        # As numbers, CVAT gives background 0 wherever it stands.
        return {0: None, **dict(enumerate(filter(None, names), 1)), **dict(pairs)}
    names = [*map(_meaning, lines)]
    if len(names) > 1 and None not in names:
        raise ValueError(f"its first line names the value 0, and must be 'background'; or {HINT}")
    return dict(enumerate(names, None not in names))


def parse_values(values: Mapping[Value, str]) -> Meanings:
    """From the user's `{"255": "polyp", "#000080": "background"}`."""
    meanings: Meanings = {}
    for value, name in values.items():
        text = str(value).strip().lower()
        if not re.fullmatch(r"\d+|#[0-9a-f]{6}", text) or not name.strip():
            raise LabelError(f"{value}={name}: write a number or #rrggbb, =, and a class's name")
        ignored = name.strip().lower() == "ignore"
        meanings[int(text) if text.isdigit() else text] = None if ignored else _meaning(name)
    return meanings


def _meaning(name: str) -> str | None:
    return None if is_background(name) or name == "__ignore__" else class_name(name)
