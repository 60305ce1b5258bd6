"""A second person's verdicts on labels.

A review is about one revision, so a label that is edited afterwards needs a new one.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace

from napari_c2fnet.errors import DamageError, LabelError
from napari_c2fnet.project.index import Index, writing
from napari_c2fnet.project.records import (
    LABELLED,
    Review,
    Revision,
    Verdict,
    current_author,
    new_key,
)
from napari_c2fnet.project.store import REVIEWS, MaskStore

STANDING = """
    SELECT name, record FROM reviews JOIN revisions AS own ON own.key = label
    WHERE {} AND NOT EXISTS (
        SELECT 1 FROM revisions WHERE name = own.name AND position > own.position
        AND state != 'draft'
    ) AND NOT EXISTS (
        SELECT 1 FROM reviews AS later WHERE later.label = reviews.label
        AND (later.time, later.key) > (reviews.time, reviews.key)
    ) ORDER BY reviews.time
"""


class Reviews:
    def __init__(self, index: Index, store: MaskStore) -> None:
        self._index, self._store = index, store

    def approve(self, label: Revision, reviewer: str | None = None) -> Review:
        """Says that a label is right. Give the one that was looked at, from `Project.label`."""
        _require_label(label)
        return self._add(label, Verdict.APPROVED, reviewer)

    def send_back(
        self,
        label: Revision,
        comment: str = "",
        place: tuple[int, int] | None = None,
        reviewer: str | None = None,
    ) -> Review:
        """Asks the label's author to mend it. The comment is pinned to a (row, column)."""
        _require_label(label)
        if place is not None:
            [entry] = self._index.entries("name = ?", label.name)
            place = int(place[0]), int(place[1])
            if not (0 <= place[0] < entry.rows and 0 <= place[1] < entry.columns):
                raise LabelError(f"{label.name}: {place} is outside the image, {entry.shape}")
        return self._add(label, Verdict.SENT_BACK, reviewer, comment.strip(), place)

    def of(self, name: str) -> Review | None:
        """The last review of an image's label, with `verdict`, `reviewer`, `comment`, `place`."""
        return self._standing("name = ?", name).get(name)

    def standing(self, verdict: Verdict | None = None) -> dict[str, Review]:
        """The same for each image that has one, by its name."""
        return self._standing("verdict = ?", verdict) if verdict else self._standing("1")

    def sent_back_to(self, author: str) -> list[str]:
        """The images whose labels wait for that person to mend them, the oldest first."""
        where = "verdict = ? AND json_extract(details, '$.author') = ? COLLATE NOCASE"
        return list(self._standing(where, Verdict.SENT_BACK, author))

    def all(self, where: str = "1", *values: object) -> list[Review]:
        """Those of earlier labels too, the oldest first."""
        rows = self._index.query(f"SELECT record FROM reviews WHERE {where} ORDER BY time", *values)
        with self._index.parsing():
            return [Review.from_json(record) for (record,) in rows]

    def put(self, review: Review) -> bool:
        """Stores it, unless it is there already. Says whether it was new."""
        with self._index.transaction(), writing(self._store.path):
            if new := self._index.record_review(review):
                self._store.write_record(REVIEWS, review.key, asdict(review))
        return new

    def pass_on(self, labels: Iterable[Revision], copy: Revision) -> None:
        """What was said of `labels` also holds for a `copy` that takes their place."""
        for label in labels:
            for review in self.all("label = ?", label.key):
                self.put(replace(review, key=new_key(), label=copy.key))

    def catch_up(self) -> None:
        """Gives rows to the reviews in `labels.zarr` that have none."""
        known = {key for (key,) in self._index.query("SELECT key FROM reviews")}
        if keys := set(self._store.record_keys(REVIEWS)) - known:
            with self._index.transaction():
                for key in keys:
                    with suppress(DamageError):  # `check` reports it.
                        self._index.record_review(Review.parse(self._store.record(REVIEWS, key)))

    def _add(
        self,
        label: Revision,
        verdict: Verdict,
        reviewer: str | None,
        comment: str = "",
        place: tuple[int, int] | None = None,
    ) -> Review:
        with self._index.transaction():
            # The last review stands, and this computer's clock may be behind.
            when = max([time.time(), *(r.time + 0.001 for r in self.all("label = ?", label.key))])
            who = reviewer or current_author()
            self.put(review := Review(new_key(), label.key, verdict, who, when, comment, place))
        return review

    def _standing(self, where: str, *values: object) -> dict[str, Review]:
        rows = self._index.query(STANDING.format(where), *values)
        with self._index.parsing():
            return {name: Review.from_json(record) for name, record in rows}


def _require_label(label: Revision | None) -> None:
    if label is None or label.state not in LABELLED:
        raise LabelError("only an image that has a label can be reviewed")
