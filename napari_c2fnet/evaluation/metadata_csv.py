"""A user's CSV of facts about the images: one row an image, and a header that names the facts."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from napari_c2fnet.errors import LabelError
from napari_c2fnet.images.pairing import PICTURES, pair
from napari_c2fnet.images.scan import VIDEO_SUFFIXES
from napari_c2fnet.images.stems import FRAME

MAX_MEGABYTES = 50
MOST_VALUES = 12
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null"}
# `1,250` is left out: it is 1250 or 1.25, depending on the country.
NUMBER = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+([.,]\d+)?")

Rows = list[list[str]]


@dataclass(frozen=True)
class Metadata:
    values: dict[str, dict[str, str]] = field(default_factory=dict)
    """By column, then by image name."""
    groups: dict[str, str] = field(default_factory=dict)
    """By image name."""


def read_metadata(
    path: Path, names: Sequence[str], by: Sequence[str] = (), group_by: str | None = None
) -> Metadata:
    """`by` chooses among the columns (by default all); `group_by` names the one with the groups."""
    values = _read(path, names)

    def column(wanted: str) -> dict[str, str]:
        for title, cells in values.items():
            if title.casefold() == wanted.casefold():
                return cells
        raise LabelError(f"{path}: has no column {wanted!r}, only {', '.join(values)}")

    chosen = {title: column(title) for title in by} or values
    return Metadata(chosen, column(group_by) if group_by else {})


def read_groups(path: Path, names: Sequence[str], column: str | None = None) -> dict[str, str]:
    """The group of each image in a table. A row that names a video is for all of its frames."""
    files = {name: found[1] if (found := FRAME.fullmatch(name)) else name for name in names}
    values = _read(path, list(dict.fromkeys([*names, *files.values()])))
    titles = [t for t in values if t.casefold() == column.casefold()] if column else list(values)
    if len(titles) != 1:
        raise LabelError(f"{path}: name the column of groups with --column: {', '.join(values)}")
    cells = {n: cell for n, cell in values[titles[0]].items() if cell.casefold() not in MISSING}
    return {name: group for name in names if (group := cells.get(name) or cells.get(files[name]))}


def _read(path: Path, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """The column that names the images is found by its content, and so is the separator."""
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise LabelError(f"{path}: is larger than {MAX_MEGABYTES} MB")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    tables = [_rows(str(text or ""), separator) for separator in ",;\t|"]
    candidates = [
        (rows, index, _images(cells, names))
        for rows in tables
        if any(len(row) > 1 for row in rows)
        for index, cells in enumerate(zip_longest(*rows, fillvalue=""))
    ]
    candidates.sort(key=lambda found: _fit(*found), reverse=True)
    if not candidates or not candidates[0][2]:
        raise LabelError(f"{path}: is not a CSV with a column of image names such as {names[0]}")
    rows, key, images = candidates[0]
    for rival in candidates[1:2]:
        if _fit(*rival) == _fit(rows, key, images) and rival[2] != images:
            raise LabelError(
                f"{path}: columns {key + 1} and {rival[1] + 1} could both name the images; "
                f"write names in full, as {names[0]}"
            )
    header = _header(rows[: min(images)], key)
    if not header:
        raise LabelError(f"{path}: needs a row of column names above {rows[min(images)][key]}")
    titles = {i: title for i, title in enumerate(header) if title and i != key}
    values: dict[str, dict[str, str]] = {title: {} for title in titles.values()}
    if len(values) < len(titles):
        raise LabelError(f"{path}: two columns have the same name")
    for number, name in images.items():
        row = rows[number]
        if any(row[len(header) :]):
            raise LabelError(f"{path}: the row of {name} has more cells than the header")
        for i, title in titles.items():
            cell = row[i] if i < len(row) else ""
            if (earlier := values[title].setdefault(name, cell)) != cell:
                raise LabelError(f"{path}: {name} has {title} {earlier!r} and also {cell!r}")
    return {title: _one_spelling(cells) for title, cells in values.items()}


def categories(cells: Sequence[str]) -> list[str]:
    """The cells as they are; or, for a measurement with many values, the quarter of each."""
    given = ["" if cell.casefold() in MISSING else cell for cell in cells]
    distinct = set(given) - {""}
    if len(distinct) <= MOST_VALUES or not all(map(NUMBER.fullmatch, distinct)):
        return list(cells)
    numbers = np.array([float(cell.replace(",", ".") or "nan") for cell in given])
    quarters = np.searchsorted(np.nanquantile(numbers, [0.25, 0.5, 0.75]), numbers)
    quarters[np.isnan(numbers)] = -1
    ranges = {
        q: f"{numbers[quarters == q].min():g} to {numbers[quarters == q].max():g}"
        for q in set(quarters) - {-1}
    }
    return [ranges.get(q, "") for q in quarters]


def _one_spelling(cells: dict[str, str]) -> dict[str, str]:
    """`Flat`, `FLAT` and `flat.` are one value, written as it most often is."""

    def plain(cell: str) -> str:
        return unicodedata.normalize("NFKC", cell).casefold().rstrip(".")

    usual = {plain(cell): cell for cell, _ in reversed(Counter(cells.values()).most_common())}
    return {name: usual[plain(cell)] for name, cell in cells.items()}


def _rows(text: str, separator: str) -> Rows:
    lines = io.StringIO(unicodedata.normalize("NFC", text.replace("\0", "")), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [[" ".join(cell.split()) for cell in row] for row in reader]
    except csv.Error:
        return []


def _images(cells: Sequence[str], names: Sequence[str]) -> dict[int, str]:
    """The image that each row's cell names, by row."""
    files = [cell.replace("\\", "/") for cell in cells]
    # Without a suffix of its own, `scan.v2` would be taken for `scan`.
    files = [f if not f or _is_file(f) else f"{f}.png" for f in files]
    pairing = pair(names, list(dict.fromkeys(filter(None, files))), same_suffix=True)
    named = {file: name for name, file in pairing.pairs.items()}
    named |= {file: name for name, several in pairing.contested.items() for file in several}
    return {number: named[file] for number, file in enumerate(files) if file in named}


def _is_file(cell: str) -> bool:
    suffix = "." + cell.rpartition(".")[2].lower()
    return suffix in PICTURES | VIDEO_SUFFIXES or "#" in suffix


def _fit(rows: Rows, key: int, images: dict[int, str]) -> tuple[int, int, int]:
    """Best is the column that names most images, in a table that its separator really splits."""
    split = {name for number, name in images.items() if len(rows[number]) > 1}
    return len(split), len(images), sum(_is_file(rows[number][key]) for number in images)


def _header(above: Rows, key: int) -> list[str]:
    """The fullest row that is neither a title nor the row of an image outside this set."""
    rows = [row for row in above if len(row) > max(key, 1) and not _is_file(row[key])]
    wordy = [row for row in reversed(rows) if not any(map(str.isdigit, row[key]))] or rows
    return max(wordy, key=lambda row: sum(map(bool, row)), default=[])
