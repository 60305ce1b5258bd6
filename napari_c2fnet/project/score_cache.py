"""`cache/scores.sqlite`: what the model makes of each image, in 1 kB. Safe to delete."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.index import INDEX, placeholders
from napari_c2fnet.project.records import State

POOL = 1000
"""The most scores that one question returns, so that answers take no longer in a large project."""
SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS scores (
    name TEXT UNIQUE NOT NULL, model TEXT NOT NULL, confidence REAL NOT NULL,
    area REAL NOT NULL, summary BLOB NOT NULL, label TEXT, agreement REAL
);
CREATE INDEX IF NOT EXISTS by_confidence ON scores (confidence);
"""
NEWEST, LEAST_SURE, SUREST = "scores.rowid DESC", "confidence", "confidence DESC"
MOST_DISPUTED = "agreement NULLS LAST"


@dataclass(frozen=True)
class Score:
    name: str
    model: str
    """The fingerprint of the weights that made it."""
    confidence: float
    area: float
    """The share of the image that the proposal covers."""
    summary: np.ndarray
    label: str | None = None
    """The key of the label that the image had."""
    agreement: float | None = None
    """The proposal's Dice against that label."""


class ScoreCache:
    def __init__(self, project: Path) -> None:
        self.path, self._index = project / "cache" / "scores.sqlite", project / INDEX

    def put(self, scores: Sequence[Score]) -> None:
        rows = [[*vars(replace(s, summary=s.summary.astype("<f2"))).values()] for s in scores]
        with opened(self.path, SCHEMA) as db:
            db.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def done(self, model: str) -> dict[str, str | None]:
        """The names that `model` has scored, each with the label that it then had."""
        return dict(self._query("SELECT name, label FROM scores WHERE model = ?", model))

    def of(self, states: Sequence[State], order: str = NEWEST, limit: int = POOL) -> list[Score]:
        # CROSS JOIN keeps SQLite walking the scores in order, so that it can stop at the limit.
        return self._scores(
            f"CROSS JOIN project.images USING (name) WHERE state IN ({placeholders(states)}) "
            f"ORDER BY {order} LIMIT ?",
            *states,
            limit,
        )

    def named(self, names: Sequence[str]) -> list[Score]:
        return self._scores(f"WHERE name IN ({placeholders(names)})", *names)

    def _scores(self, clauses: str, *values: object) -> list[Score]:
        rows = self._query(f"SELECT scores.* FROM scores {clauses}", *values)
        return [
            Score(name, model, confidence, area, np.frombuffer(summary, "<f2"), label, agreement)
            for name, model, confidence, area, summary, label, agreement in rows
        ]

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            with opened(self.path, SCHEMA) as db:
                db.execute("ATTACH ? AS project", [str(self._index)])
                return db.execute(sql, values).fetchall()
        except ProjectError:  # Work goes on without scores.
            return []


@contextmanager
def opened(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """A database in `cache/`. One that is damaged is deleted, as it can be made again."""
    try:
        path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.executescript(schema)
            yield db
    except (OSError, sqlite3.Error) as error:
        if type(error) is sqlite3.DatabaseError:
            path.unlink(missing_ok=True)
        raise ProjectError(f"{path}: {error}") from error
