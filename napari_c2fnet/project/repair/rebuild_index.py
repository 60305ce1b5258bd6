"""Making the index again: labels from `labels.zarr` alone, and the rest from the journal."""

import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import DamageError
from napari_c2fnet.files import remove_if_possible, rename, sync, temporary_beside
from napari_c2fnet.progress import Progress
from napari_c2fnet.project.facts import FACTS
from napari_c2fnet.project.index import INDEX, Index, writing
from napari_c2fnet.project.journal import events
from napari_c2fnet.project.records import LABELLED, Entry, Revision
from napari_c2fnet.project.reviews import Reviews
from napari_c2fnet.project.store import MaskStore


def set_aside(project: Path, path: Path, how: Callable[[Path, Path], Path] = rename) -> None:
    """Moves something damaged into `damaged/`, if it is there. Nothing in it is ever replaced."""
    if path.exists():
        (project / "damaged").mkdir(exist_ok=True)
        # The time alone could repeat: Windows' clock ticks 64 times a second.
        how(path, project / "damaged" / f"{time.time_ns():x}-{uuid.uuid4().hex[:4]}-{path.name}")
        sync(project / "damaged")


def rebuild_index(project: Path, progress: Progress) -> None:
    """The old index stays as it is until the new one is whole."""
    store, partial = MaskStore(project), temporary_beside(project / INDEX)
    try:
        with closing(Index(partial)) as index:
            with index.transaction():
                skipped = _replay(project, index)
                for key, value in store.description().items():
                    if key in FACTS and value:
                        index.set(key, value)
                adopt(index, store, progress)
                Reviews(index, store).catch_up()
                for name, newest in skipped.items():
                    if index.newest(name) == newest:
                        index.skip(name)
            set_aside(project, project / INDEX, shutil.copyfile)
            index.copy_over(project / INDEX, lambda: progress("Writing the index", 0, 0))
    finally:
        remove_if_possible(partial)


def adopt(index: Index, store: MaskStore, progress: Progress) -> tuple[list[Revision], list[str]]:
    """Gives rows to the arrays that have none. Returns their revisions, and unreadable keys."""
    known = {key for (key,) in index.query("SELECT key FROM revisions")}
    keys = [key for key in store.keys() if key not in known]  # noqa: SIM118
    found: list[tuple[int, Revision, Entry]] = []
    unreadable = []
    for done, key in enumerate(keys):
        progress("Reading labels.zarr", done, len(keys))
        try:
            attributes = store.attributes(key)
        except DamageError:
            unreadable.append(key)
            continue
        revision, entry = described(attributes)
        if revision.key == key:  # Any other is a copy that someone made by hand.
            found.append((attributes["position"], revision, entry))
    adopted = []
    with index.transaction():
        newest = dict(index.query("SELECT name, MAX(position) FROM revisions GROUP BY name"))
        for position, revision, entry in sorted(found, key=lambda f: (f[0], f[1].time)):
            # Another process may have been in the middle of saving or dropping it.
            if index.revisions("key = ?", revision.key) or not (store.path / revision.key).exists():
                continue
            index.insert([entry])
            # It is the image's newest if nothing was saved after it. Positions from another
            # computer's copy of the index cannot tell, so it also is if it follows the newest.
            follows = (
                revision.state in LABELLED
                and index.newest(revision.name) in revision.details.follows
            )
            behind = position <= max(newest.get(revision.name, 0), 0) and not (
                follows and position > 0
            )
            free = index.free_position(behind=behind)
            index.record(revision, free if behind else max(free, position))
            adopted.append(revision)
    return adopted, unreadable


def drop_void(index: Index, store: MaskStore) -> None:
    """Removes stretches that have been undone, or whose saving was stopped."""
    if not store.void():
        return
    with index.transaction():  # Whoever was still writing one has ended by now.
        void = store.void()
        for start in void:
            for revision in index.revisions("key GLOB ?", f"{start}-*"):
                index.forget(revision.name, revision.key)
                if revision.details.left_out and not index.newest(revision.name):
                    index.skip(revision.name)
    with index.transaction(), writing(store.path):
        for start in void:
            for array in store.path.glob(f"{start}-*"):
                store.discard(array.name)
            if not any(store.path.glob(f"{start}-*")):
                store.lift_void(start)


def described(attributes: dict[str, Any]) -> tuple[Revision, Entry]:
    return Revision.parse(**attributes["revision"]), Entry(**attributes["image"])


def _replay(project: Path, index: Index) -> dict[str, str | None]:
    """Returns the skipped images, each with the key of what was then its newest revision."""
    skipped = {}
    for event in events(project):
        with suppress(TypeError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            match event:
                case ["image", *fields]:
                    index.update([Entry(*fields)])
                case ["groups", dict(groups)]:
                    index.regroup(groups)
                case ["removed", name]:
                    index.remove(name)
                case ["setting", key, value]:
                    index.set(key, value)
                case ["skipped", name, newest]:
                    skipped[name] = newest
    return skipped
