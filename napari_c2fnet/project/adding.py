"""Registering the images of a folder. They are referenced, never copied or changed."""

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import ImageError
from napari_c2fnet.files import fingerprint, fold_name, stamp
from napari_c2fnet.images.frames import frame_name
from napari_c2fnet.images.grouping import first_guess
from napari_c2fnet.images.raster import reading
from napari_c2fnet.images.reading import image_shapes
from napari_c2fnet.images.scan import (
    FrameChoice,
    LeftOut,
    Skipped,
    find_images,
    is_video,
    left_out_lines,
)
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
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def masks(self) -> list[Path]:
        """The folders and files that were taken for masks or previews, and left out."""
        return [each.path for each in self.left_out]

    @property
    def note(self) -> str:
        """A few sentences about `left_out`, or nothing."""
        text = " ".join(left_out_lines(self.left_out))
        return text and f"{text} If they are images, add them by name."


def relative(folder: Path, project: Path) -> str:
    try:
        return Path(os.path.relpath(folder, project)).as_posix()
    except ValueError:  # On another Windows drive.
        return folder.as_posix()


def locate(index: Index, folder: str) -> Path:
    """An entry's folder: where it lies relative to the project, or else where it last was."""
    beside = (index.path.parent / folder).resolve()
    return beside if beside.is_dir() else Path(index.setting(f"folder {folder}", beside))


def outermost(roots: Collection[Path]) -> dict[Path, Path]:
    """For each added folder, the highest added one that holds it; or else itself."""
    added = set(roots)
    return {root: [root, *filter(added.__contains__, root.parents)][-1] for root in roots}


def name_prefixes(roots: Sequence[Path]) -> list[str]:
    """What tells apart folders that are added together: `add data/*` is as `add data`.

    Only their own names are used. Those of the folders above may be patients' names.
    """
    tops, prefixes = outermost(roots), dict[Path, str]()
    for top in dict.fromkeys(tops.values()):
        prefixes[top] = next(p for p in _prefixes(top) if p not in prefixes.values())
    if len(prefixes) == 1:
        prefixes = dict.fromkeys(prefixes, "")
    below = {root: root.relative_to(top).parts for root, top in tops.items()}
    return [prefixes[tops[root]] + "".join(f"{part}/" for part in below[root]) for root in roots]


def _prefixes(root: Path) -> Iterator[str]:
    """`visit/`, `visit-2/`, `visit-3/` and so on."""
    return (f"{root.name or '_'}{f'-{n}' * (n > 1)}/" for n in count(1))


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
        self.new = 0
        self._reported = -COMMIT_SECONDS

    def add(
        self, source: Path, folder: str, prefix: str, folders: Mapping[str, str] | None
    ) -> Added:
        """`folder` is how entries are to name `source`, or its parent if it is a file.

        `prefix` goes before the images' names.
        """
        root = source if source.is_dir() else source.parent
        passed, before, seen = Skipped(), self.new, 0
        try:
            for path in find_images(source, passed, folders):
                try:
                    seen += self._add_file(path, root, folder, prefix)
                except ImageError as error:
                    passed.problems.append(str(error))
                self._report("Adding images", self.new + seen, 0)
        finally:
            self._commit()
        return Added(self.new - before, seen, passed.problems, passed.left_out)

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
            self._add_video(path, self._named(file, root, prefix, True))
        else:
            entries = list(describe(path, root, folder))
            file = self._named(entries[0], root, prefix, entries[0].frame is not None)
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

    def _named(self, file: Entry, root: Path, prefix: str, video: bool) -> Entry:
        """A name that another folder has brought already is led by this folder's own."""
        names = (start + file.file for start in chain([prefix], _prefixes(root)))
        name = next(name for name in names if name not in self._taken)
        return replace(file, name=name, group=first_guess(name, video))

    def _put(self, entry: Entry) -> None:
        self._taken.add(entry.name if entry.frame is None else entry.name.rpartition("#")[0])
        self._batch.append(entry)
        self.new += 1

    def _report(self, task: str, done: float, total: float) -> None:
        first = bool(self._batch) and len(self._batch) == self.new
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
        return Entry(file, folder, file, None, 0, 0, content, stamp(path), "")


def _frame_entry(file: Entry, frame: int | None, shape: tuple[int, int]) -> Entry:
    name = frame_name(file.name, frame)
    return replace(file, name=name, frame=frame, rows=shape[0], columns=shape[1])
