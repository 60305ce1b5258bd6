"""Registering the images of a folder. They are referenced, never copied or changed."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import fingerprint, fold_name, stamp
from napari_c2fnet.images.folder_names import group_of
from napari_c2fnet.images.frames import frame_name
from napari_c2fnet.images.raster import reading
from napari_c2fnet.images.reading import image_shapes
from napari_c2fnet.images.scan import FrameChoice, Skipped, find_images, is_video
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.index import Index
from napari_c2fnet.project.records import Entry

COMMIT_SECONDS = 0.25

Identity = tuple[int, str]


@dataclass(frozen=True)
class Added:
    new: int
    known: int
    """Files that were in the project already."""
    problems: list[str]
    """One line for each file that could not be read."""
    masks: list[Path] = field(default_factory=list)
    """The folders and files that were taken for masks, and left out."""

    @property
    def note(self) -> str:
        """A sentence about `masks`, or nothing."""
        if not self.masks:
            return ""
        more = f" and {len(self.masks) - 3} more" * (len(self.masks) > 3)
        names = ", ".join(str(Path(*path.parts[-2:])) for path in self.masks[:3])
        return f"Left out as masks: {names}{more}. If they are images, add them by name."


def relative(folder: Path, project: Path) -> str:
    try:
        return Path(os.path.relpath(folder, project)).as_posix()
    except ValueError:  # On another Windows drive.
        return folder.as_posix()


def locate(index: Index, folder: str) -> Path:
    """An entry's folder: where it lies relative to the project, or else where it last was."""
    beside = (index.path.parent / folder).resolve()
    return beside if beside.is_dir() else Path(index.setting(f"folder {folder}", beside))


def name_prefixes(roots: Sequence[Path]) -> list[str]:
    """What tells apart folders that are added together: `add data/*` is as `add data`."""
    levels = zip(*(root.parts for root in roots), strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, levels)))
    return ["".join(f"{part}/" for part in root.parts[max(shared, 1) :]) for root in roots]


def describe(path: Path, root: Path, folder: str) -> Iterator[Entry]:
    """An entry for each frame of a file."""
    shapes = image_shapes(path)
    file = _file_entry(path, root, folder)
    for frame, shape in shapes.items():
        yield _frame_entry(file, frame, shape)


class Adder:
    """Commits as it goes: the first image can be shown at once, and a cancel loses nothing.

    `known` are the project's files. Without a `choice`, a video that was added before keeps the
    one that it had, and is finished if it was interrupted.
    """

    def __init__(
        self, index: Index, known: set[Path], progress: Progress, choice: FrameChoice | None = None
    ) -> None:
        self._index, self._known, self._progress, self._choice = index, known, progress, choice
        self._batch: list[Entry] = []
        self._bookmarks: dict[str, dict[str, Any]] = {}
        self._new = 0
        self._reported = -COMMIT_SECONDS

    def add(self, source: Path, folder: str, prefix: str = "") -> Added:
        """`folder` is how entries are to name `source`, or its parent if it is a file.

        `prefix` goes before the images' names.
        """
        root = source if source.is_dir() else source.parent
        passed, before, seen = Skipped(), self._new, 0
        try:
            for path in find_images(source, passed):
                try:
                    seen += self._add_file(path, root, folder, prefix)
                except ImageError as error:
                    passed.problems.append(str(error))
                self._report("Adding images", self._new + seen, 0)
        finally:
            self._commit()
        return Added(self._new - before, seen, passed.problems, passed.masks)

    @cached_property
    def _identities(self) -> set[Identity]:
        return set(map(_identity, self._known))

    @cached_property
    def _taken(self) -> set[str]:
        """The names of files, which are their frames' names less the number."""
        rows = self._index.query("SELECT name, frame FROM images")
        return {name if frame is None else name.rpartition("#")[0] for name, frame in rows}

    @cached_property
    def _videos(self) -> dict[Identity, Entry]:
        firsts = "SELECT MIN(position) FROM images WHERE frame IS NOT NULL GROUP BY folder, file"
        return {
            _identity(locate(self._index, entry.folder) / entry.file): replace(
                entry, name=entry.name.rpartition("#")[0]
            )
            for entry in self._index.entries(f"position IN ({firsts})")
        }

    def _add_file(self, path: Path, root: Path, folder: str, prefix: str) -> bool:
        """Returns whether the project had it already."""
        if path in self._known or (identity := _identity(path)) in self._identities:
            if is_video(path) and (file := self._videos.get(_identity(path))):
                self._resume(path, file)
            return True
        self._identities.add(identity)
        if is_video(path):
            file = _file_entry(path, root, folder, self._report)
            self._add_video(path, self._named(file, root, prefix))
        else:
            entries = list(describe(path, root, folder))
            file = self._named(entries[0], root, prefix)
            for entry in entries:
                self._put(_frame_entry(file, entry.frame, entry.shape))
        return False

    def _resume(self, path: Path, file: Entry) -> None:
        bookmark = self._index.setting(f"video {file.name}")
        earlier = FrameChoice(**bookmark["choice"]) if bookmark else None
        carrying_on = self._choice in (None, earlier)
        if carrying_on and (not bookmark or bookmark["done"]):
            return
        with reading(path):
            if stamp(path) != file.stamp and fingerprint(path, self._report) != file.fingerprint:
                raise ImageError("has changed since it was added")
        self._add_video(path, file, bookmark if carrying_on else None)

    def _add_video(self, path: Path, file: Entry, bookmark: dict[str, Any] | None = None) -> None:
        from napari_c2fnet.images import video_reader

        key = f"video {file.name}"
        if bookmark is None:
            bookmark = {
                "choice": asdict(self._choice or FrameChoice()),
                "last": None,
                "done": False,
            }
            self._index.set(key, bookmark)
        # "$" follows "#", so this is a walk along the names' index.
        sql = "SELECT frame FROM images WHERE name > ? AND name < ?"
        had = {frame for (frame,) in self._index.query(sql, f"{file.name}#", f"{file.name}$")}
        choice = FrameChoice(**bookmark["choice"])
        for frame, shape in video_reader.chosen(path, choice, bookmark["last"], self._report):
            if frame not in had:
                self._put(_frame_entry(file, frame, shape))
            bookmark = self._bookmarks[key] = bookmark | {"last": frame}
        self._bookmarks[key] = bookmark | {"done": True}

    def _named(self, file: Entry, root: Path, prefix: str) -> Entry:
        """A name that another folder has brought already is led by this folder's own."""
        file = replace(file, name=prefix + file.file, group=group_of(prefix + file.file))
        parents = list(root.parts[1 : len(root.parts) - prefix.count("/")])
        while file.name in self._taken:
            parent = parents.pop() if parents else "_"
            group = file.group and f"{parent}/{file.group}"
            file = replace(file, name=f"{parent}/{file.name}", group=group)
        return file

    def _put(self, entry: Entry) -> None:
        self._taken.add(entry.name if entry.frame is None else entry.name.rpartition("#")[0])
        self._batch.append(entry)
        self._new += 1

    def _report(self, task: str, done: float, total: float) -> None:
        first = bool(self._batch) and len(self._batch) == self._new
        if first or time.monotonic() - self._reported >= COMMIT_SECONDS:
            self._commit()
            self._reported = time.monotonic()
            self._progress(task, done, total)

    def _commit(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self._index.insert(batch)
        # After the frames: a bookmark that lags behind costs a little decoding, and no frame.
        while self._bookmarks:
            self._index.set(*self._bookmarks.popitem())


def _identity(path: Path) -> Identity:
    """The same for every spelling of a file, also where names ignore case and accents' order."""
    real = os.path.realpath(path)
    try:
        return path.stat().st_ino, fold_name(real)
    except OSError:
        return 0, real


def _file_entry(path: Path, root: Path, folder: str, progress: Progress = no_progress) -> Entry:
    """As yet without a shape."""
    file = path.relative_to(root).as_posix()
    try:
        file.encode()
    except UnicodeError:
        raise ImageError(f"{str(path)!r}: its name is not valid text; rename it") from None
    with reading(path):
        content = fingerprint(path, progress)
        return Entry(file, folder, file, None, 0, 0, content, stamp(path), group_of(file))


def _frame_entry(file: Entry, frame: int | None, shape: tuple[int, int]) -> Entry:
    name, group = frame_name(file.name, frame), file.group if frame is None else file.name
    return replace(file, name=name, frame=frame, rows=shape[0], columns=shape[1], group=group)
