"""`index.sqlite`: which images there are, their states, and which revisions are theirs."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import DamageError, ProjectError
from napari_c2fnet.project.records import LABELLED, Entry, Revision, State

FORMAT = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS images (
    position INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, folder TEXT NOT NULL,
    file TEXT NOT NULL, frame INTEGER, "rows" INTEGER NOT NULL, columns INTEGER NOT NULL,
    fingerprint TEXT NOT NULL, stamp TEXT NOT NULL, "group" TEXT NOT NULL,
    state TEXT NOT NULL, edited INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS images_by_state ON images (state, position);
CREATE TABLE IF NOT EXISTS revisions (
    position INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL,
    name TEXT NOT NULL REFERENCES images (name), state TEXT NOT NULL, time REAL NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS revisions_by_image ON revisions (name, position);
CREATE TABLE IF NOT EXISTS settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
FIELDS = [field.name for field in fields(Entry)]
ENTRY = ", ".join(f'"{name}"' for name in FIELDS)
REVISION = "key, name, state, time, details"


class Index:
    """Safe to share between threads, and to open from several processes.

    It keeps SQLite's default journal, because write-ahead logging fails on network shares.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        try:
            [(version,)] = self.query("PRAGMA user_version")
            if version > FORMAT:
                raise ProjectError(
                    f"{path.parent}: written by a newer napari-c2fnet (format {version}); "
                    "please upgrade"
                )
            if version == 0:
                with self._explained():
                    self._db.executescript(SCHEMA)
        except ProjectError:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def entries(self, where: str = "1", *values: object, order: str = "position") -> list[Entry]:
        rows = self.query(f"SELECT {ENTRY} FROM images WHERE {where} ORDER BY {order}", *values)
        return [Entry(*row[:-2], state=State(row[-2]), edited=bool(row[-1])) for row in rows]  # type: ignore[misc]

    def insert(self, entries: Iterable[Entry]) -> None:
        """Names that are taken are passed over: another process has added them."""
        sql = f"INSERT OR IGNORE INTO images ({ENTRY}) VALUES ({slots(FIELDS)})"
        with self.transaction():
            self._db.executemany(sql, (tuple(vars(entry).values()) for entry in entries))

    def revisions(self, where: str = "1", *values: object) -> list[Revision]:
        """Oldest first, in the order of saving: clocks can be wrong."""
        sql = f"SELECT {REVISION} FROM revisions WHERE {where} ORDER BY position"
        return [
            Revision.parse(key, name, state, time, json.loads(details))
            for key, name, state, time, details in self.query(sql, *values)
        ]

    def record(self, revision: Revision, dropping: str | None = None) -> None:
        """Makes `revision` its image's newest, and forgets the one with the key `dropping`."""
        details = json.dumps(asdict(revision.details))
        row = (revision.key, revision.name, revision.state, revision.time, details)
        with self.transaction():
            self.query(f"INSERT INTO revisions ({REVISION}) VALUES ({slots(row)})", *row)
            self.query("DELETE FROM revisions WHERE key = ?", dropping)
            self.settle(revision.name)

    def forget(self, name: str, key: str) -> None:
        with self.transaction():
            self.query("DELETE FROM revisions WHERE key = ?", key)
            self.settle(name)

    def settle(self, name: str) -> None:
        """Derives an image's state from its revisions."""
        states = [revision.state for revision in self.revisions("name = ?", name)]
        labels = [state for state in states if state in LABELLED]
        state = (labels or states or [State.UNSEEN])[-1]
        edited = bool(labels) and states[-1] is State.DRAFT
        self.query("UPDATE images SET state = ?, edited = ? WHERE name = ?", state, edited, name)

    def setting(self, key: str, default: Any = None) -> Any:
        rows = self.query("SELECT value FROM settings WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def set(self, key: str, value: object) -> None:
        self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise ProjectError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # Its subclasses are our own mistakes.
                raise
            raise DamageError(f"{self.path}: damaged ({error}); run `c2fnet check`") from error


def slots(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
