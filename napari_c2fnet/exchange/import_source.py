"""What every importer is given and gives back, and the limits that all of them keep."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from napari_c2fnet.errors import LabelError, one_line, parsing
from napari_c2fnet.exchange.other_formats import Other
from napari_c2fnet.images.layout import Role
from napari_c2fnet.images.masks import Value
from napari_c2fnet.marks import Box
from napari_c2fnet.project.records import ObjectClass

MEGABYTE = 2**20
MAX_JSON_BYTES = 512 * MEGABYTE
MAX_TEXT_BYTES = 16 * MEGABYTE
MAX_LEGEND_BYTES = MEGABYTE // 4
MAX_CLASSES = 2000

Shape = tuple[int, int]


@dataclass(frozen=True)
class ImportedLabel:
    """What a file says about one image."""

    mask: np.ndarray
    """(rows, columns) object ids."""
    classes: dict[int, str] = field(default_factory=dict)
    boxes: dict[int, Box] = field(default_factory=dict)
    """Objects, by id, of which only the box is known."""
    by_class: bool = False
    """Whether an id stands for all the objects of a class."""
    values: dict[Value, str | None] = field(default_factory=dict)
    """Of a mask file: the class that each value became, "" if it has none, None if background."""
    skipped: tuple[str, ...] = ()
    """What the file holds besides, such as "2 lines"."""


@dataclass(frozen=True)
class ImportOptions:
    """The user's word on what the files mean. `import_labels` describes each."""

    folders: Mapping[str, str]
    values: Mapping[Value, str]
    fit: bool
    suffix: str = ""


@dataclass(frozen=True)
class LabelFile:
    """A label that is read only once it has an image."""

    name: str
    """A relative path to pair by. It is never opened."""
    where: str
    """What messages call it."""
    read: Callable[[Shape], ImportedLabel]
    """Given the image's shape, so that no file decides how much memory is taken."""
    classes: tuple[str, ...] = ()
    """All the classes of its data set, in order."""
    fault: str = ""
    """Why the list of those classes cannot be read."""
    frame: tuple[str, int] | None = None
    """A clip's name and a frame's number, to pair by in place of `name`."""


@dataclass(frozen=True)
class Source:
    """The files that the user named. Importers open these and no others."""

    folder: Path
    names: list[str]
    classes: list[ObjectClass]
    """The project's."""
    options: ImportOptions
    problems: list[str] = field(default_factory=list)
    others: defaultdict[Other, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Files in formats that are recognised but not read."""
    pictures: dict[str, Role] = field(default_factory=dict)
    """What each picture among the files was taken for."""

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def named(self, *files: str) -> list[str]:
        """The one nearest the top first."""
        found = [name for name in self.ending(*files) if PurePosixPath(name).name.lower() in files]
        return sorted(found, key=lambda name: name.count("/"))

    def path(self, name: str) -> Path:
        path = self.folder / name
        with parsing(path):
            if not path.resolve(strict=True).is_relative_to(self.folder):
                raise ValueError(f"is a link out of {self.folder}; import a copy")
            if not path.is_file():
                raise ValueError("is not an ordinary file")
        return path

    def bytes(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        path = self.path(name)
        if path.stat().st_size > limit:
            raise ValueError(f"is past the limit of {limit / MEGABYTE:g} MB for such a file")
        return path.read_bytes()

    def text(self, name: str, limit: int = MAX_TEXT_BYTES) -> str:
        text = self.bytes(name, limit).decode("utf-8-sig")
        if "\0" in text:
            raise UnicodeError
        return text

    def is_xml_of(self, name: str, tag: str) -> bool:
        """Whether its outermost element is `tag`, by the file's start."""
        with self.path(name).open("rb") as file:
            start = file.read(2048).replace(b"\0", b"")
        return re.findall(rb"<(\w+)[\s>]", start)[:1] == [tag.encode()]

    def json(self, name: str, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
        return json.loads(self.bytes(name, MAX_JSON_BYTES), object_hook=hook)

    @contextmanager
    def reporting(self, name: str) -> Iterator[None]:
        """A file that cannot be read becomes one of `problems`, and the work goes on."""
        try:
            with parsing(self.folder / name):
                yield
        except LabelError as error:
            self.problems.append(str(error))


def check_shape(stated: Shape, shape: Shape, hint: str = "") -> None:
    if stated == shape[::-1] != shape:
        hint = ": one of them is turned by a quarter, probably by the image's EXIF orientation"
    if stated != shape:
        sizes = f"is {stated[1]}×{stated[0]}, but its image is {shape[1]}×{shape[0]}"
        raise ValueError(sizes + hint)


def check_size(height: Any, width: Any, shape: Shape) -> None:
    """For sizes that a file may leave out, or give as 0."""
    if float(height or 0) and float(width or 0):
        check_shape((round(float(height)), round(float(width))), shape)


def class_name(value: Any) -> str:
    name = unicodedata.normalize("NFC", one_line(str(value))) if type(value) in (str, int) else ""
    if not name:
        raise ValueError("a class has no name")
    if len(name.encode()) > 200:
        raise ValueError(f"the class name {name[:20]}… is past the limit of 200 bytes")
    return name
