"""`index.sqlite`: which images there are, their states, and which revisions are theirs."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import DamageError, ProjectError
from napari_c2fnet.files import flushes_drive
from napari_c2fnet.project.journal import note
from napari_c2fnet.project.records import (
    FORMAT,
    MODEL,
    TO_DO,
    Entry,
    ObjectClass,
    Review,
    Revision,
    State,
    parse_classes,
)

INDEX = "index.sqlite"
REVIEWS = """
TABLE IF NOT EXISTS reviews (
    key TEXT PRIMARY KEY, label TEXT NOT NULL, verdict TEXT NOT NULL, time REAL NOT NULL,
    record TEXT NOT NULL
)"""
NEW_IN_FORMAT_2 = (
    f"CREATE {REVIEWS}",
    "CREATE INDEX IF NOT EXISTS reviews_by_label ON reviews (label)",
    "CREATE INDEX IF NOT EXISTS reviews_by_verdict ON reviews (verdict)",
    f"PRAGMA user_version = {FORMAT}",
)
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
{"; ".join(NEW_IN_FORMAT_2)};
COMMIT;
"""
FIELDS = [field.name for field in fields(Entry)]
ENTRY = ", ".join(f'"{name}"' for name in FIELDS)
REVISION = "key, name, state, time, details"
LOCK_TIMEOUT = 30
"""Seconds to wait for another process."""
TURN, PAUSE = 0.1, 0.005
"""SQLite keeps no queue for its lock, so a run of writes pauses after each turn for others."""
NOT_JOURNALLED = ("current", "sides")
"""One changes with every image. The other is large, and is in `labels.zarr` too."""


class Index:
    """Safe to share between threads, and to open from several processes.

    It keeps SQLite's default journal, because write-ahead logging fails on network shares.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._turn_began = self._released = 0.0
        with self._explained():
            self._connect(create=True)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def copy_over(self, path: Path, waiting: Callable[[], object]) -> None:
        """Writes this index into another one's file, however damaged that is.

        Windows could not replace the file while another window has it open.
        """

        def copy() -> None:
            with closing(sqlite3.connect(path, timeout=1)) as target:
                self._db.backup(target, progress=lambda *_: waiting())

        with self._lock, self._explained():
            try:
                copy()
            except sqlite3.DatabaseError:  # Then nobody else can be writing to it either.
                path.write_bytes(b"")
                copy()

    def migrate(self) -> None:
        with self.transaction():
            for statement in ("DROP TABLE IF EXISTS temp.reviews", *NEW_IN_FORMAT_2):
                self.query(statement)

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            self._follow()
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Holds the project's one write lock. An inner transaction is part of the outer one."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            self._follow()
            if not (in_a_run := time.perf_counter() - self._released < PAUSE):
                self._turn_began = time.perf_counter()
            with self._db:
                self._begin()
                yield
            self._released = time.perf_counter()
        if in_a_run and self._released - self._turn_began > TURN:
            time.sleep(PAUSE)

    def entries(self, where: str = "1", *values: object, order: str = "position") -> list[Entry]:
        rows = self.query(f"SELECT {ENTRY} FROM images WHERE {where} ORDER BY {order}", *values)
        with self.parsing():
            return [Entry(*row[:-2], state=State(row[-2]), edited=bool(row[-1])) for row in rows]  # type: ignore[misc]

    def insert(self, entries: Iterable[Entry]) -> None:
        """Names that are taken are passed over: another process has added them."""
        self._put(entries, "NOTHING")

    def update(self, entries: Iterable[Entry]) -> None:
        """Gives images other files. They keep their places and states."""
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in FIELDS[1:-2])
        self._put(entries, f"UPDATE SET {changes}")

    def regroup(self, groups: Mapping[str, str]) -> None:
        """`groups` are by the image's name."""
        sql = 'UPDATE images SET "group" = ?2 WHERE name = ?1'
        with self.transaction() if groups else nullcontext():
            for row in groups.items():
                self._db.execute(sql, row)
            self._note([("groups", groups)] * bool(groups))

    def remove(self, name: str) -> None:
        """Takes an image out of the project, unless it has a mask."""
        with self.transaction():
            if not self.revisions("name = ?", name):
                self.query("DELETE FROM images WHERE name = ?", name)
                self._note([("removed", name)])

    def skip(self, name: str) -> None:
        sql = "UPDATE images SET state = 'skipped' WHERE name = ? AND state IN (?, ?)"
        with self.transaction():
            if self._db.execute(sql, (name, *TO_DO)).rowcount:
                self._note([("skipped", name, self.newest(name))])

    def revisions(
        self, where: str = "1", *values: object, classes: Sequence[ObjectClass] = ()
    ) -> list[Revision]:
        """Oldest first, in the order of saving: clocks can be wrong.

        Objects have the names that their classes have in `classes`, or else now.
        """
        with self.parsing():
            kinds = classes or parse_classes(self.setting("classes", []))
        return self._revisions({key: c.name for c in kinds for key in c.keys}, where, values)

    def stored_revisions(self) -> list[Revision]:
        """All, with the keys of the classes in place of their names."""
        return self._revisions({}, "1", ())

    def _revisions(
        self, names: dict[str, str], where: str, values: Sequence[object]
    ) -> list[Revision]:
        sql = f"SELECT {REVISION} FROM revisions WHERE {where} ORDER BY position"
        with self.parsing():
            return [
                Revision.parse(key, name, state, time, json.loads(details), names)
                for key, name, state, time, details in self.query(sql, *values)
            ]

    def newest(self, name: str) -> str | None:
        """The key of an image's newest revision."""
        sql = "SELECT key FROM revisions WHERE name = ? ORDER BY position DESC LIMIT 1"
        return next((key for (key,) in self.query(sql, name)), None)

    def free_position(self, *, behind: bool = False) -> int:
        """After every revision, or else before every one. Only the latter are negative."""
        end = "MIN" if behind else "MAX"
        [(last,)] = self.query(f"SELECT COALESCE({end}(position), 0) FROM revisions")
        return min(last, 0) - 1 if behind else max(last, 0) + 1

    def record(self, revision: Revision, position: int) -> None:
        details = json.dumps(asdict(revision.details))
        row = (position, revision.key, revision.name, revision.state, revision.time, details)
        with self.transaction():
            self.query(
                f"INSERT INTO revisions (position, {REVISION}) VALUES ({placeholders(row)})", *row
            )
            self.settle(revision.name)

    def record_review(self, review: Review) -> bool:
        """Says whether it was new."""
        row = review.key, review.label, review.verdict, review.time, json.dumps(asdict(review))
        sql = f"INSERT OR IGNORE INTO reviews VALUES ({placeholders(row)}) RETURNING 1"
        return bool(self.query(sql, *row))

    def forget(self, name: str, key: str) -> None:
        with self.transaction():
            self.query("DELETE FROM revisions WHERE key = ?", key)
            self.settle(name)

    def settle(self, name: str) -> None:
        """Derives an image's state from its revisions."""
        by_model = f"state = 'draft' AND json_extract(details, '$.origin') = '{MODEL}'"
        sql = f"SELECT IIF({by_model}, '{State.MODEL_LABELLED}', state) FROM revisions "
        sql += "WHERE name = ? AND {} ORDER BY position DESC LIMIT 1"
        newest, label = (self.query(sql.format(x), name) for x in ("1", "state != 'draft'"))
        [(state,)] = label or newest or [(State.UNSEEN,)]
        edited = bool(label) and label != newest
        self.query("UPDATE images SET state = ?, edited = ? WHERE name = ?", state, edited, name)

    def setting(self, key: str, default: Any = None) -> Any:
        rows = self.query("SELECT value FROM settings WHERE key = ?", key)
        with self.parsing():
            return json.loads(rows[0][0]) if rows else default

    def set(self, key: str, value: object) -> None:
        with self.transaction():
            self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))
            self._note([("setting", key, value)] * (key not in NOT_JOURNALLED))

    def _connect(self, *, create: bool) -> None:
        db = sqlite3.connect(
            self.path, timeout=LOCK_TIMEOUT, isolation_level=None, check_same_thread=False
        )
        with ExitStack() as on_failure:
            on_failure.callback(db.close)
            [(version,)] = db.execute("PRAGMA user_version")
            require_known(self.path.parent, version)
            db.execute("PRAGMA synchronous = EXTRA")  # A commit then outlasts a power cut too.
            if create and version == 0:
                db.executescript(SCHEMA)
            elif version == 1:  # It may be read-only, or a colleague's, and never be migrated.
                db.execute(f"CREATE TEMP {REVIEWS}")
            self._db, self._inode = db, self.path.stat().st_ino
            on_failure.pop_all()

    def _follow(self) -> None:
        """Goes over to the index that `check` has made, if the open one was deleted."""
        if self._db.in_transaction:
            return
        try:
            found = self.path.stat()
        except OSError as error:
            raise DamageError(f"{self.path}: {error.strerror}; run `c2fnet check`") from error
        if found.st_ino != self._inode:
            replaced = self._db
            self._connect(create=False)
            replaced.close()

    def _begin(self) -> None:
        """Asks often enough to meet a pause. SQLite's own waiting slows to ten tries a second."""
        deadline = time.monotonic() + LOCK_TIMEOUT
        self._db.execute(f"PRAGMA fullfsync = {flushes_drive():d}")  # Only macOS heeds it.
        self._db.execute("PRAGMA busy_timeout = 2")
        try:
            while not self._db.in_transaction:
                try:
                    self._db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {1000 * LOCK_TIMEOUT}")

    def _put(self, entries: Iterable[Entry], if_taken: str) -> None:
        sql = f"INSERT INTO images ({ENTRY}) VALUES ({placeholders(FIELDS)}) "
        sql += f"ON CONFLICT (name) DO {if_taken}"
        rows = (tuple(vars(entry).values()) for entry in entries)
        with self.transaction():
            self._note([("image", *r[:-2]) for r in rows if self._db.execute(sql, r).rowcount])

    def _note(self, events: Sequence[Sequence[object]]) -> None:
        if self.path.name == INDEX:  # Any other is being rebuilt, from the journal.
            with writing(self.path.parent):
                note(self.path.parent, events)

    def _damage(self, error: Exception) -> DamageError:
        cause = " ".join(str(error).split())[:80]
        return DamageError(f"{self.path}: damaged ({cause}); run `c2fnet check`")

    @contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise self._damage(error) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            # A table that is missing, or text that is not UTF-8, has no code of its own.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR:
                raise self._damage(error) from error
            raise ProjectError(f"{self.path}: {error}") from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise  # Our own mistakes.
            raise self._damage(error) from error


def require_known(project: Path, version: int) -> None:
    if version > FORMAT:
        raise ProjectError(
            f"{project}: written by a newer napari-c2fnet (format {version}); please upgrade"
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProjectError(f"{path}: cannot be written ({error.strerror})") from error


def placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
