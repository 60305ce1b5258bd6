"""The questions that a project answers from its index alone."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project.adding import locate
from napari_c2fnet.project.index import Index, placeholders
from napari_c2fnet.project.records import LABELLED, TO_DO, Entry, Revision, State

LAST_LETTER = chr(0x10FFFF)
SHUFFLE = "position * ((position * 1343714438 + 62089911) % 2147483647) % 2147483647"
"""A quadratic hash, so that the order looks random and stays as it is when images are added."""


class Queries:
    """The base of `Project`, which adds pixels and everything that writes."""

    path: Path
    index: Index

    def locate(self, folder: str) -> Path:
        """An entry's folder: where it lies relative to the project, or else where it last was."""
        return locate(self.index, folder)

    def folders(self) -> dict[str, Path]:
        """Where each of the folders that were added lies."""
        rows = self.index.query("SELECT DISTINCT folder FROM images")
        return {folder: self.locate(folder) for (folder,) in rows}

    def files(self) -> set[Path]:
        """Where the images and videos should be."""
        files = self.index.query("SELECT DISTINCT folder, file FROM images")
        roots = self.folders()
        return {roots[folder] / file for folder, file in files}

    def counts(self) -> dict[str, int]:
        """How many images there are, and how many in each state."""
        found = dict(self.index.query("SELECT state, COUNT(*) FROM images GROUP BY state"))
        return {"images": sum(found.values())} | {s.value: found.get(s, 0) for s in State}

    def entries(self, states: Sequence[State] = tuple(State)) -> list[Entry]:
        """The images in these states, in the order of adding. Each has a `name`."""
        return self.index.entries(f"state IN ({placeholders(states)})", *states)

    def states(self) -> dict[str, str]:
        """Each image's `Entry.status` by its name. It is many times faster than `entries`."""
        sql = "SELECT name, IIF(edited, 'edited', state) FROM images ORDER BY position"
        return dict(self.index.query(sql))

    def entry(self, name: str) -> Entry:
        if found := self.index.entries("name = ?", name):
            return found[0]
        raise ProjectError(f"{self.path}: has no image named {name}")

    def following(
        self, name: str | None, count: int, states: Sequence[State] = TO_DO, *, back: bool = False
    ) -> list[str]:
        """Up to `count` names after `name` (or before it, nearest first), or from the start."""
        here = "COALESCE((SELECT position FROM images WHERE name = ?), 0)"
        side = f"< {here} ORDER BY position DESC" if back else f"> {here} ORDER BY position"
        # One query a state: each is a short walk along the index, however large the project.
        sql = f"SELECT position, name FROM images WHERE state = ? AND position {side} LIMIT ?"
        rows = [row for state in states for row in self.index.query(sql, state, name, count)]
        return [name for _, name in sorted(rows, reverse=back)[:count]]

    def named_like(self, start: str, entry: Entry) -> list[Entry]:
        """The images whose names begin so. Of still images, only those of `entry`'s size."""
        where = 'name BETWEEN ? AND ? AND (frame IS NOT NULL OR ("rows", columns) = (?, ?))'
        return self.index.entries(where, start, start + LAST_LETTER, *entry.shape)

    def has_masks(self, start: str) -> bool:
        """Whether any image whose name begins so has one."""
        sql = "SELECT 1 FROM revisions WHERE name BETWEEN ? AND ? LIMIT 1"
        return bool(self.index.query(sql, start, start + LAST_LETTER))

    def masks_in_brief(
        self, start: str, *, whole: bool = False
    ) -> Iterator[tuple[str, bool, str, list[int]]]:
        """Of the images whose names begin so, or with `whole` are so: the label, or else the
        newest draft. Each is given as its image's name, whether it is a draft, its origin and ids.
        """
        sql = """
            SELECT name, state = 'draft', json_extract(details, '$.origin'),
                json_extract(details, '$.classes'), MAX(position + (state != 'draft') * 1e12)
            FROM revisions WHERE name BETWEEN ? AND ? GROUP BY name
        """
        ids = cache(lambda classes: [*map(int, json.loads(classes))])
        rows = self.index.query(sql, start, start + LAST_LETTER * (not whole))
        return ((name, draft, origin, ids(classes)) for name, draft, origin, classes, _ in rows)

    def revisions_of_stretch(self, key: str) -> list[Revision]:
        return self.index.revisions("key BETWEEN ? AND ?", key, key + LAST_LETTER)

    def model_labels(self) -> list[Revision]:
        """The newest mask of each model-labelled image."""
        names = "SELECT name FROM images WHERE state = ?"
        newest = f"SELECT MAX(position) FROM revisions WHERE name IN ({names}) GROUP BY name"
        return self.index.revisions(f"position IN ({newest})", State.MODEL_LABELLED)

    def shuffled(self, count: int) -> list[str]:
        """The first images to do, in an order that looks random and is always the same."""
        # The inner query reads nothing but the index of states.
        inner = f"SELECT position FROM images WHERE state IN (?, ?) ORDER BY {SHUFFLE} LIMIT ?"
        sql = f"SELECT name FROM images WHERE position IN ({inner}) ORDER BY {SHUFFLE}"
        return [name for (name,) in self.index.query(sql, *TO_DO, count)]

    def share_in_labelled_groups(self) -> float:
        """Of the images to do, how many are in a group that has a label."""
        labelled = 'SELECT "group" FROM images WHERE state IN (?, ?)'
        sql = f'SELECT AVG("group" IN ({labelled})) FROM images WHERE state IN (?, ?)'
        return self.index.query(sql, *LABELLED, *TO_DO)[0][0] or 0

    def revisions(self, name: str) -> list[Revision]:
        """Every saved mask of an image, oldest first."""
        return self.stored(self.entry(name).name)

    def stored(self, name: str) -> list[Revision]:
        """As `revisions`; none for a frame that the project has left out."""
        return self.index.revisions("name = ?", name)

    def label(self, name: str) -> Revision | None:
        """The revision that is exported and trained on."""
        return self._last(name, "state != 'draft'")

    def newest(self, name: str) -> Revision | None:
        """The image's last saved mask, label or draft."""
        return self._last(name, "1")

    def _last(self, name: str, where: str) -> Revision | None:
        last = f"SELECT position FROM revisions WHERE name = ? AND {where} ORDER BY 1 DESC LIMIT 1"
        return next(iter(self.index.revisions(f"position = ({last})", self.entry(name).name)), None)

    def labels(self, after: Revision | None = None) -> list[Revision]:
        """Each labelled image's label, oldest first; or only those saved `after` a revision."""
        start = "COALESCE((SELECT position FROM revisions WHERE key = ?), -1e18)"
        # The plus keeps SQLite from walking every revision in the order of their names.
        later = f"FROM revisions WHERE state != 'draft' AND position > {start} GROUP BY +name"
        where = f"position IN (SELECT MAX(position) {later})"
        return self.index.revisions(where, after and after.key)

    def every_label(self) -> list[Revision]:
        """Also those that later ones have replaced."""
        return self.index.revisions("state != 'draft'")

    def corrected_since(self, time: float) -> int:
        """How many images have got a label that is not simply the model's proposal."""
        sql = """
            SELECT COUNT(DISTINCT name) FROM revisions
            WHERE time > ? AND state != 'draft' AND NOT json_extract(details, '$.unchanged')
        """
        return self.index.query(sql, time)[0][0]

    def clicks_by_model(self) -> dict[int, float]:
        """The mean number of clicks in the labels that began from each model version."""
        sql = """
            SELECT json_extract(details, '$.model') AS model, AVG(json_extract(details, '$.clicks'))
            FROM (SELECT details, MAX(position) FROM revisions WHERE state != 'draft' GROUP BY name)
            WHERE model IS NOT NULL GROUP BY model
        """
        return dict(self.index.query(sql))

    def setting(self, key: str, default: Any = None) -> Any:
        return self.index.setting(key, default)
