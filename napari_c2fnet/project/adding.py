"""Registering the images of a folder. They are referenced, never copied or changed."""

import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import fingerprint
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.images import image_shapes
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import Entry
from napari_c2fnet.project.scan import find_images

COMMIT_SECONDS = 0.25


@dataclass(frozen=True)
class Added:
    new: int
    known: int
    """Files that were in the project already."""
    problems: list[str]
    """One line for each file that could not be read."""


def stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def relative(folder: Path, project: Path) -> str:
    try:
        return Path(os.path.relpath(folder, project)).as_posix()
    except ValueError:  # On another Windows drive.
        return folder.as_posix()


def group_of(file: str) -> str:
    """`case3_0041.jpg` is a frame of `case3`; other files are grouped by their sub-folder."""
    path = PurePosixPath(file)
    if numbered := re.fullmatch(r"(.*\d.*?)[-_ ]+[a-zA-Z]*\d+", path.stem):
        return str(path.with_name(numbered[1]))
    return "/".join(path.parent.parts)


def describe(path: Path, root: Path, folder: str) -> Iterator[Entry]:
    file = path.relative_to(root).as_posix()
    try:
        file.encode()
        shapes, content = image_shapes(path), (fingerprint(path), stamp(path))
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    except UnicodeError:
        raise ImageError(f"{str(path)!r}: its name is not valid text; rename it") from None
    for frame, shape in shapes.items():
        name, group = (file, group_of(file)) if frame is None else (f"{file}#{frame}", file)
        yield Entry(name, folder, file, frame, *shape, *content, group)


def add_images(
    index: Index, source: Path, folder: str, known: set[Path], progress: Progress
) -> Added:
    """Commits as it goes, so that the first image can be shown before the last is found."""
    root = source if source.is_dir() else source.parent
    taken = {name for (name,) in index.query("SELECT name FROM images")}
    batch: list[Entry] = []
    problems: list[str] = []
    new, seen, committed = 0, 0, 0.0
    for path in find_images(source):
        if path in known:
            seen += 1
            continue
        try:
            batch += [_renamed(entry, root, taken) for entry in describe(path, root, folder)]
        except ImageError as error:
            problems.append(str(error))
        if batch and time.monotonic() - committed > COMMIT_SECONDS:
            index.insert(batch)
            new, batch, committed = new + len(batch), [], time.monotonic()
            progress("Adding images", new, 0)
    if batch:
        index.insert(batch)
    return Added(new + len(batch), seen, problems)


def _renamed(entry: Entry, root: Path, taken: set[str]) -> Entry:
    """A name that another folder has brought already is led by this folder's own."""
    parents = list(root.parts[1:])
    while entry.name in taken:
        parent = parents.pop() if parents else "_"
        group = entry.group and f"{parent}/{entry.group}"
        entry = replace(entry, name=f"{parent}/{entry.name}", group=group)
    taken.add(entry.name)
    return entry
