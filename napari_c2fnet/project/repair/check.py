"""Finding and repairing damage. What is damaged is set aside in `damaged/`, and never deleted."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from napari_c2fnet.errors import DamageError, ProjectError
from napari_c2fnet.files import PARTIAL, atomic_write, remove, remove_if_possible
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.project.facts import facts
from napari_c2fnet.project.history import conflicting_labels, restore
from napari_c2fnet.project.index import INDEX, writing
from napari_c2fnet.project.journal import JOURNAL
from napari_c2fnet.project.models import Models, Version
from napari_c2fnet.project.project import Project, attributes_of, conflicted_copies
from napari_c2fnet.project.records import FORMAT, Revision
from napari_c2fnet.project.repair.rebuild_index import (
    adopt,
    described,
    drop_void,
    rebuild_index,
    set_aside,
)
from napari_c2fnet.project.repair.relink_images import relink_images
from napari_c2fnet.project.store import REVIEWS, SNAPSHOTS


@dataclass(frozen=True)
class Checked:
    repaired: list[str]
    """What was put right with nothing lost."""
    problems: list[str]
    """What was lost, with what is used in its place, and what is still wrong."""
    summary: str


def check_project(
    path: str | Path,
    images: Sequence[str | Path] = (),
    *,
    forget_missing: bool = False,
    accept_changed: bool = False,
    progress: Progress = no_progress,
) -> Checked:
    """Reads every mask and model, and looks for every image, also in the folders `images`.

    `forget_missing` takes images out of the project that are missing and have no mask.
    `accept_changed` says that changed files with masks still show the same pictures.
    """
    path, folders = Path(path).resolve(), [Path(folder).resolve() for folder in images]
    if absent := [folder for folder in folders if not folder.is_dir()]:
        raise ProjectError(f"{absent[0]}: no such folder")
    repaired: list[str] = []
    problems: list[str] = []
    with writing(path):
        if not _index_is_sound(path):
            rebuild_index(path, progress)
            repaired.append(f"{INDEX} was damaged or missing, and has been rebuilt.")
            if not (path / JOURNAL).exists():
                repaired.append(f"{JOURNAL} is missing too: add the images without masks again.")
        with Project.open(path) as project:
            repairer = _Repairer(project, repaired, problems)
            repairer.masks(progress)
            repairer.records()
            repairer.classes()
            repairer.models()
            repairer.caches()
            relinked, missing = relink_images(
                project, folders, forget_missing, accept_changed, progress
            )
            counts = project.counts()
    repaired, problems = repaired + relinked, problems + missing
    verdict = "" if problems else " All is well now." if repaired else " All is well."
    labels = counts["accepted"] + counts["empty"]
    last = f"Images: {counts['images']:,}. Labels that read back whole: {labels:,}.{verdict}"
    return Checked(repaired, problems, "\n".join([*repaired, last]))


def _index_is_sound(path: Path) -> bool:
    try:
        with Project.open(path) as project:
            index = project.index
            if index.query("PRAGMA integrity_check") != [("ok",)]:
                return False
            for (key,) in index.query("SELECT key FROM settings"):
                index.setting(key)
            index.entries(), index.revisions(), project.classes.all()
            project.attributes.all(), project.reviews.all()
            return not index.query("PRAGMA foreign_key_check")
    except DamageError:
        return False


class _Repairer:
    def __init__(self, project: Project, repaired: list[str], problems: list[str]) -> None:
        self.project, self.repaired, self.problems = project, repaired, problems
        self.index, self.store = project.index, project.store

    def masks(self, progress: Progress) -> None:
        with self.index.transaction():
            self.store.sweep()
            for leftover in self.store.path.glob(PARTIAL):
                remove_if_possible(leftover)
        drop_void(self.index, self.store)
        adopted, unreadable = adopt(self.index, self.store, progress)
        self.repaired += [
            f"{revision.name}: a mask that the index lacked is now among its revisions."
            for revision in adopted
        ]
        for copy in conflicted_copies(self.project.path):
            set_aside(self.project.path, copy)
            self.repaired.append(f"{copy.name} is set aside. Its labels are in the project.")
        for key in unreadable:
            if (array := self.store.path / key).exists():
                set_aside(self.project.path, array)
                self.problems.append(
                    f"{array}: damaged, and set aside; its image is unknown, and may have gone "
                    "back to an earlier label or to none"
                )
        revisions = self.index.stored_revisions()
        for done, revision in enumerate(revisions):
            progress("Checking masks", done, len(revisions))
            if not self._is_whole(revision):
                with self.index.transaction():  # A draft may just have been replaced.
                    if self.index.revisions("key = ?", revision.key):
                        self._repair(revision)

    def _is_whole(self, revision: Revision) -> bool:
        try:
            self.store.verify(revision.key)
            stored, image = described(self.store.attributes(revision.key))
        except DamageError as error:
            if isinstance(error.__cause__, PermissionError):
                raise ProjectError(f"{self.store.path / revision.key}: may not be read") from error
            return False
        entry = self.project.entry(revision.name)
        same_image = (image.fingerprint, image.shape) == (entry.fingerprint, entry.shape)
        return same_image and asdict(stored) == asdict(revision)

    def _repair(self, revision: Revision) -> None:
        """The row and the array's metadata repeat each other, so either can be made again."""
        key, name, entry = revision.key, revision.name, self.project.entry(revision.name)
        [(position,)] = self.index.query("SELECT position FROM revisions WHERE key = ?", key)
        work = picture = None
        with suppress(DamageError):
            attributes = self.store.attributes(key)
            (revision, image), work = described(attributes), attributes["work"]
            picture = attributes.get("picture")
            if (image.fingerprint, image.shape) != (entry.fingerprint, entry.shape):
                self.index.update([entry := image])
        try:
            mask = self.store.salvage(key, entry.shape)
        except DamageError:
            return self._give_up(revision)
        self.index.forget(name, key)
        self.index.record(revision, position)
        if not self._is_whole(revision):
            array, attributes = (
                self.store.path / key,
                attributes_of(entry, revision, position, work, picture),
            )
            self.store.write(key, mask, attributes, lambda: set_aside(self.project.path, array))
        return self.repaired.append(f"{name}: the record of a mask was damaged, and is restored.")

    def _give_up(self, revision: Revision) -> None:
        name = revision.name
        was_label = (label := self.project.label(name)) and label.key == revision.key
        set_aside(self.project.path, self.store.path / revision.key)
        self.index.forget(name, revision.key)
        # A colleague's label may follow on from the one that has come to the top.
        if (latest := conflicting_labels(self.project, name)) and self.project.label(
            name
        ) not in latest:
            with suppress(DamageError):
                restore(self.project, latest[0])
        what, outcome = f"the mask by {revision.author_and_time}", "its label is as it was"
        if (label := self.project.label(name)) is None:
            outcome = "it has no label now"
        elif was_label:
            outcome = f"its label is now the last good one, by {label.author_and_time}"
        self.problems.append(f"{name}: {what} was damaged or missing, and is set aside; {outcome}")

    def records(self) -> None:
        """A review can be made again from its row, and its row from it. A snapshot has no copy."""
        self.project.reviews.catch_up()
        with self.index.transaction():
            rows = {review.key: review for review in self.project.reviews.all()}
            for kind in (REVIEWS, SNAPSHOTS):
                for key in {*self.store.record_keys(kind), *(rows if kind == REVIEWS else ())}:
                    try:
                        self.store.record(kind, key)
                    except DamageError:
                        set_aside(self.project.path, path := self.store.path / kind / key)
                        if key in rows:
                            self.store.write_record(kind, key, asdict(rows[key]))
                            self.repaired.append("A review was damaged, and is restored.")
                        else:
                            self.problems.append(f"{path}: damaged, and set aside")

    def classes(self) -> None:
        with self.index.transaction():
            self.project.classes.include_stored()
            if self.store.description() != {"format": FORMAT} | facts(self.index):
                self.store.describe(facts(self.index))
                self.repaired.append("The list of classes in labels.zarr has been written again.")

    def models(self) -> None:
        models = self.project.models
        if not models.folder.is_dir():
            return
        with models.locked():
            usable = [number for number in models.numbers() if self._is_usable(models, number)]
            try:
                current: int | None = models.current()
            except DamageError:
                current = None
            if current in usable:
                return
            choice = max(number for number in usable if models.version(number).passed)
            # A record that is lost itself has no time, and no parent.
            if current and current in models.numbers() and models.version(current).time:
                choice = models.ancestor(current)
            with atomic_write(models.folder / "current") as partial:
                partial.write_text(str(choice), "ascii")
        name = f"version {choice}" if choice else "the shipped model"
        self.problems.append(f"{models.folder}: the model in use is lost; {name} is used instead")

    def _is_usable(self, models: Models, number: int) -> bool:
        """Without its record a model is of no use: nobody can tell what it has learned from."""
        version, damaged = Version(number), models.record_path(number)
        try:
            version, damaged = models.version(number), models.weights_path(number)
            return not version.lost and bool(models.file(number))
        except DamageError:
            set_aside(self.project.path, damaged)
            set_aside(self.project.path, models.weights_path(number))
            summary = "It was found damaged, and set aside."
            models.write_record(replace(version, summary=summary, passed=False, lost=True))
            self.problems.append(f"{damaged}: damaged or missing; version {number} is set aside")
            return False

    def caches(self) -> None:
        for path in (self.project.path / "cache").glob("[!.]*.sqlite"):
            try:
                with closing(sqlite3.connect(path, timeout=30)) as db:
                    sound = db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            except sqlite3.DatabaseError as error:
                sound = isinstance(error, sqlite3.OperationalError)  # It is only in use.
            if not sound:
                remove(path)
                self.repaired.append(f"cache/{path.name} was damaged, and will be made again.")
