"""The one door to a project's images and labels."""

import hashlib
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_c2fnet.errors import DamageError, LabelError, ProjectError
from napari_c2fnet.files import data_folder, is_writable
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.images.scan import FrameChoice
from napari_c2fnet.marks import Box
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.adding import Added, Adder, name_prefixes
from napari_c2fnet.project.areas import area_of
from napari_c2fnet.project.attributes import Attributes
from napari_c2fnet.project.classes import Classes
from napari_c2fnet.project.file_identity import FileIdentity, register_folder, renamed_to
from napari_c2fnet.project.groups import Groups
from napari_c2fnet.project.index import INDEX, Index, require_known, writing
from napari_c2fnet.project.journal import JOURNAL
from napari_c2fnet.project.models import Models
from napari_c2fnet.project.queries import Queries
from napari_c2fnet.project.records import (
    FORMAT,
    IMAGE,
    Details,
    Entry,
    Revision,
    State,
    Verdict,
    new_key,
)
from napari_c2fnet.project.repair.rebuild_index import adopt, drop_void
from napari_c2fnet.project.reviews import Reviews
from napari_c2fnet.project.score_cache import ScoreCache
from napari_c2fnet.project.store import STORE, MaskStore

SUFFIX = ".c2fnet"
BATCH_SECONDS = 0.2
"""How much work goes into one `Project.batch`: an annotator's save may have to wait for it."""


def is_project(path: Path) -> bool:
    return (path / INDEX).is_file() or (path / STORE).is_dir()


def project_for(folder: Path) -> Path:
    """Where the labels of a folder of images go: beside it, or failing that in the user's data.

    Not inside it, where other programs would take them for images. A folder that was renamed
    finds the project of its old name.
    """
    folder = folder.resolve()
    beside = folder.parent / (folder.name + SUFFIX)
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
    away = data_folder() / "projects" / f"{folder.name}-{digest}{SUFFIX}"
    if is_project(away) or is_project(beside):
        return away if is_project(away) else beside
    for path in filter(is_project, folder.parent.glob(f"*{SUFFIX}") if folder.is_dir() else ()):
        with suppress(ProjectError, OSError), Project.inspect(path) as project:
            if renamed_to(project.index, folder):
                return path
    return beside if is_writable(folder.parent) else away


def conflicted_copies(path: Path) -> list[Path]:
    """What a synced drive leaves of an index that two computers have changed."""
    return [
        copy
        for copy in path.glob("[!.]*.sqlite*")
        if not copy.name.startswith(f"{INDEX}-") and copy.name != INDEX
    ]


class Project(Queries):
    """Images are known by name: their path below the folder that was added.

    A mask is a (rows, columns) array of object ids, 0 for background; bool means one object.
    Safe to share between threads, and to open from several processes at once.
    """

    def __init__(self, path: Path) -> None:
        """Use `Project.open`."""
        self.path = path
        self.index = Index(path / INDEX)
        self.store = MaskStore(path)
        self.classes = Classes(self.index)
        self.attributes = Attributes(self.index)
        self.reviews = Reviews(self.index, self.store)
        self.groups = Groups(self.index)
        self.models = Models(path / "models")
        self.scores = ScoreCache(path)
        self._identity = FileIdentity(self.index)
        self._own_drafts: dict[str, str] = {}

    @classmethod
    def open(cls, path: str | Path, *, create: bool = False) -> Self:
        """Opens a project, or with `create` makes it if needed. Use it in a `with` block."""
        project = cls.inspect(path, create=create)
        try:
            project._migrate()
            if conflicted_copies(project.path):
                project.catch_up()
        except BaseException:
            project.close()
            raise
        return project

    @classmethod
    def inspect(cls, path: str | Path, *, create: bool = False) -> Self:
        """As `open`, for reading. An older format is left as it is, for its owner's release."""
        path = Path(path).resolve()
        index, store = path / INDEX, MaskStore(path)
        require_known(path, store.description().get("format", 0))
        with writing(path):
            if not is_project(path):
                if not create:
                    raise ProjectError(f"{path}: not a project")
                if path.exists() and (path.is_file() or any(path.glob("[!.]*"))):
                    raise ProjectError(f"{path}: is not a project, and is not empty")
                path.mkdir(parents=True, exist_ok=True)
            elif not (index.is_file() and index.stat().st_size) and (
                (path / JOURNAL).exists() or store.keys()
            ):
                raise DamageError(f"{index}: missing or empty; run `c2fnet check`")
            store.create()
        return cls(path)

    def _migrate(self) -> None:
        """Format 2 reads the masks of format 1 as they are, so only its lists are written."""
        [(version,)] = self.index.query("PRAGMA user_version")
        if min(version, self.store.description().get("format", FORMAT)) < FORMAT and is_writable(
            self.path
        ):
            with self.index.transaction():
                self.classes.migrate()
                self.index.migrate()

    def catch_up(self, progress: Progress = no_progress) -> None:
        """Takes in masks that the index lacks: a synced drive may have brought another's."""
        drop_void(self.index, self.store)
        if adopt(self.index, self.store, progress)[0]:
            self.classes.include_stored()
        self.reviews.catch_up()

    def close(self) -> None:
        """Closes every file, so that the project can be moved or deleted, also on Windows."""
        self.index.close()
        if video := sys.modules.get("napari_c2fnet.images.video_reader"):  # It is slow to import.
            video.close_videos()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add(
        self,
        images: str | Path | Sequence[str | Path],
        progress: Progress = no_progress,
        choice: FrameChoice | None = None,
        folders: Mapping[str, str] | None = None,
    ) -> Added:
        """Adds files, and the images and videos below folders. What is there already is kept.

        `folders` says what sub-folders hold, by name: "images", "masks" or "ignore".
        """
        sources = [
            Path(p).resolve() for p in ([images] if isinstance(images, str | Path) else images)
        ]
        roots = [source if source.is_dir() else source.parent for source in sources]
        for root in filter(Path.is_dir, dict.fromkeys(roots)):
            if old := renamed_to(self.index, root):
                folder, moved = (
                    register_folder(self.index, root),
                    self.index.entries("folder = ?", old),
                )
                self.index.update(replace(entry, folder=folder) for entry in moved)
        adder = Adder(self.index, self.files(), progress, choice)
        try:
            parts = [
                adder.add(source, register_folder(self.index, root), prefix, folders)
                for source, root, prefix in zip(sources, roots, name_prefixes(roots), strict=True)
            ]
        finally:
            if adder.new:
                self.groups.refresh()
        return Added(
            sum(part.new for part in parts),
            sum(part.known for part in parts),
            [problem for part in parts for problem in part.problems],
            [mask for part in parts for mask in part.left_out],
        )

    def usable_labels(self) -> list[Revision]:
        """As `labels`, less those that were sent back, and frames that were left out as too
        alike. Only these are learned from.
        """
        sent_back = self.reviews.standing(Verdict.SENT_BACK)
        return [x for x in self.labels() if x.name not in sent_back and not x.details.left_out]

    def area(self, name: str) -> Box:
        """The part of the image that the model is shown: all, unless its clip has an area."""
        entry = self.entry(name)
        return self.picture_area(entry) or Box(0, 0, *entry.shape)

    def picture_area(self, entry: Entry) -> Box | None:
        return area_of(self.index, entry)

    def cropped(self, name: str, pixels: np.ndarray | None = None) -> np.ndarray:
        """The `area` of the image, or of other `pixels` of its size."""
        pixels = self.image(name) if pixels is None else pixels
        return np.ascontiguousarray(pixels[self.area(name).slices])

    def file(self, name: str, *, thorough: bool = False) -> Path:
        """The image's file, once it is known to be the one that was added.

        A still image that was replaced before it had any mask is taken as it is now.
        """
        return self._identity.file(self.entry(name), thorough=thorough)

    def image(self, name: str) -> np.ndarray:
        """The image's pixels, as (rows, columns, 3) uint8 RGB."""
        return self._identity.image(self.entry(name))

    def picture_checksum(self, name: str) -> int | None:
        """What a save notes of the picture. It is kept, so asking ahead makes the save quick."""
        return self._identity.checksum(self.entry(name))

    def read(self, revision: Revision) -> np.ndarray:
        """A revision's mask, as uint8 or uint16 ids. Raises `DamageError` if it is damaged."""
        return self.store.read(revision.key)

    def mask(self, name: str) -> np.ndarray | None:
        """The image's newest mask, label or draft; None until there is one."""
        return self.read(newest) if (newest := self.newest(name)) else None

    def accept(
        self, name: str, mask: np.ndarray, details: Details | None = None, work: object = None
    ) -> Revision:
        """Makes `mask` the image's label; all zeros says that there is nothing in it.

        It is on the disk when this returns, and earlier labels stay as revisions.
        `work` is anything in JSON that an editor needs to carry on from it.
        """
        state = State.ACCEPTED if np.any(mask) else State.EMPTY
        return self._save(name, mask, state, details or Details(), work)

    def draft(
        self, name: str, mask: np.ndarray, details: Details | None = None, work: object = None
    ) -> Revision:
        """Saves unfinished work. A label that the image has stays its label."""
        return self._save(name, mask, State.DRAFT, details or Details(), work)

    def withdraw(self, name: str) -> None:
        """Takes back the draft that was saved through this object, once it has been undone."""
        if key := self._own_drafts.get(name):
            self.index.forget(name, key)
            self._discard(self._own_drafts.pop(name))

    def work(self, revision: Revision) -> Any:
        return self.store.attributes(revision.key).get("work")

    def extras(self, revision: Revision) -> tuple[Any, int | None]:
        """The `work` and `picture` that it was stored with."""
        attributes = self.store.attributes(revision.key)
        return attributes.get("work"), attributes.get("picture")

    def skip(self, name: str) -> None:
        """Sets the image aside. A label is never taken away, and a draft is kept."""
        self.index.skip(self.entry(name).name)

    def set_setting(self, key: str, value: object) -> None:
        """`value` is anything in JSON."""
        self.index.set(key, value)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """The saves inside reach the disk together, at its end, which is much faster.

        Other threads and processes wait meanwhile, so do nothing slow in it.
        """
        with self.index.transaction(), writing(self.path), self.store.batch():
            yield

    def put(
        self,
        revision: Revision,
        mask: np.ndarray,
        work: object = None,
        picture: int | None = None,
        *,
        behind: bool = False,
    ) -> Revision:
        """Stores a revision as its image's newest, or else `behind` all the others.

        Returns it with the class of every object.
        """
        with self.index.transaction(), writing(self.path):
            entry, position = self.entry(revision.name), self.index.free_position(behind=behind)
            ids = _object_ids(mask, entry)
            first, given = self.classes.names()[0], revision.details.classes
            names = {i: given.get(i, first) for i in object_ids(ids)}
            answers = revision.details.attributes.items()
            answers_kept = {i: values for i, values in answers if i == IMAGE or i in names}
            revision = replace(revision, details=replace(revision.details, attributes=answers_kept))
            kinds = self.classes.include(names.values())
            named = revision.with_classes({i: kinds[name].name for i, name in names.items()})
            revision = revision.with_classes({i: kinds[n].keys[0] for i, n in names.items()})
            # The row comes first, to refuse a key that is taken, but counts only from the commit.
            self.index.record(revision, position)
            attributes = attributes_of(entry, revision, position, work, picture)
            # A merge that was killed may have left a copy without a row.
            self.store.write(
                revision.key, ids, attributes, partial(self.store.discard, revision.key)
            )
        return named

    def _save(
        self, name: str, mask: np.ndarray, state: State, details: Details, work: object
    ) -> Revision:
        key, picture = new_key(), self.picture_checksum(name)
        if details.attributes:
            earlier = (revision.details.attributes for revision in self.revisions(name))
            details = replace(
                details, attributes=self.attributes.checked(details.attributes, earlier)
            )
        try:
            with self.index.transaction():
                self._identity.keep_served(self.entry(name), np.shape(mask))
                label = self.label(name)
                superseded = None if state is State.EMPTY else self._superseded(name, details)
                follows = dict.fromkeys((*details.follows, *(label.lineage if label else ())))
                classes = {int(i): kind for i, kind in details.classes.items()}
                details = replace(details, classes=classes, follows=tuple(follows))
                if label and not (details.cuts or details.restored_by):
                    details = replace(details, cuts=label.details.cuts)
                when, last = time.time(), self.newest(name)
                # A merge puts the later draft on top, and this computer's clock may be behind.
                if state is State.DRAFT and last and last.state is State.DRAFT:
                    when = max(when, last.time + 0.001)
                revision = self.put(Revision(key, name, state, when, details), mask, work, picture)
                if superseded:
                    self.index.forget(name, superseded)
        except ProjectError:
            # Saving is tried again and again on a full disk, and must not fill it further.
            if (self.store.path / key).exists():
                self._discard(key)
            raise
        self._own_drafts.pop(name, None)
        if state is State.DRAFT and not details.restored_by:
            self._own_drafts[name] = key
        if superseded:
            self._discard(superseded)
        return revision

    def _discard(self, key: str) -> None:
        """Deletes an array that has no row. Under the lock, as `check` may be giving it one."""
        with suppress(ProjectError), self.index.transaction():
            if not self.index.revisions("key = ?", key):
                self.store.discard(key)

    def _superseded(self, name: str, details: Details) -> str | None:
        """The draft that a save carries on from. Any other is someone's work, and is kept."""
        key = self._own_drafts.get(name)
        # In a batch, the draft's array would be deleted before its row is.
        if self.store.in_batch or details.restored_by or key != self.index.newest(name) or not key:
            return None
        [draft] = self.index.revisions("key = ?", key)
        same = (draft.details.origin, draft.details.author) == (details.origin, details.author)
        return key if same else None


def attributes_of(
    entry: Entry, revision: Revision, position: int, work: object, picture: int | None
) -> dict[str, Any]:
    """An array's attributes repeat its rows, so that the index can be made again from them."""
    image = {k: v for k, v in vars(entry).items() if k not in ("state", "edited")}
    stored = {k: v for k, v in asdict(revision).items() if k != "default_class"}
    return {
        "image": image,
        "revision": stored,
        "position": position,
        "work": work,
        "picture": picture,
    }


def _object_ids(mask: np.ndarray, entry: Entry) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.shape != entry.shape:
        raise LabelError(f"{entry.name}: the mask is {mask.shape} and the image {entry.shape}")
    if mask.dtype.kind not in "bui" or mask.min() < 0 or (top := mask.max()) > MAX_OBJECTS:
        raise LabelError(f"{entry.name}: a mask holds bools, or ids from 0 to {MAX_OBJECTS}")
    return mask.astype(np.uint8 if top < 256 else np.uint16, copy=False)
