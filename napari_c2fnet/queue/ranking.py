"""What to label next, what is safe to review in bulk, and which labels to look at again."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from napari_c2fnet.errors import ProjectError
from napari_c2fnet.project import score_cache
from napari_c2fnet.project.project import Project
from napari_c2fnet.project.records import LABELLED, TO_DO, State
from napari_c2fnet.project.score_cache import Score

ORDERS = ("shuffled", "doubtful", "files")
DEFAULT_ORDER = "shuffled"
"""It takes the fewest clicks to label a whole folder: see docs/benchmarks.md."""
TYPICAL = 3
"""A pick that halves so many images' distance from a label is called typical of them."""
NEAR_DUPLICATE = 0.97
"""Summaries at least this alike show the same scene."""
DISPUTED = 0.5
"""A label whose Dice with the proposal is lower may be a mistake."""


@dataclass(frozen=True)
class Pick:
    name: str
    reason: str = ""


class Queue:
    """Chooses what to label next.

    `order` is "shuffled", "doubtful" or "files". By default it is the project's setting.
    """

    def __init__(self, project: Project, order: str | None = None) -> None:
        self.project, self.scores = project, project.scores
        self._order = order and _known(order)

    @property
    def order(self) -> str:
        return self._order or self.project.setting("order", DEFAULT_ORDER)

    def set_order(self, order: str) -> None:
        """For the project, from now on."""
        self.project.set_setting("order", _known(order))
        self._order = None

    def picks(
        self, count: int, after: str | None = None, without: Collection[str] = ()
    ) -> list[Pick]:
        """The next images to do once `after`, which counts as labelled, is done."""
        picks = {p.name: p for p in islice(self._ranked(after, without), count)}
        if len(picks) < count:
            for pick in self._unranked(count + len(without) + 1, after):
                if pick.name != after and pick.name not in without:
                    picks.setdefault(pick.name, pick)
        return list(picks.values())[:count]

    def surest(self, count: int) -> list[str]:
        """Unseen images whose proposals are the most likely to be right."""
        return [score.name for score in self.scores.of([State.UNSEEN], score_cache.SUREST, count)]

    def suspects(self) -> list[str]:
        """The names of labelled images on which the model disagrees, the worst first."""
        return [
            score.name
            for score in self.scores.of(LABELLED, score_cache.MOST_DISPUTED)
            if score.agreement is not None and score.agreement < DISPUTED
            if (label := self.project.label(score.name)) and label.key == score.label
        ]

    def _unranked(self, count: int, after: str | None) -> list[Pick]:
        if self.order == "files":
            names = self.project.following(after, count) + self.project.following(None, count)
            return [Pick(name, "next in file order") for name in names]
        return [Pick(name, "drawn at random") for name in self.project.shuffled(count)]

    def _ranked(self, after: str | None, without: Collection[str]) -> Iterator[Pick]:
        if self.order != "doubtful":
            return
        found = self.scores.of(TO_DO) + self.scores.of(
            TO_DO, score_cache.LEAST_SURE, score_cache.POOL // 4
        )
        pool = {s.name: s for s in found if s.name != after and s.name not in without}
        if pool:
            known = self.scores.of(LABELLED) + self.scores.named([after] if after else [])
            yield from rank(list(pool.values()), known)


def _known(order: str) -> str:
    if order not in ORDERS:
        raise ProjectError(f"unknown order {order!r}: use {', '.join(ORDERS)}")
    return order


def rank(pool: list[Score], known: list[Score]) -> Iterator[Pick]:
    """The pool in the order of labelling. Each pick is taken as known for those that follow.

    A pick is the image that brings the doubtful part of the pool nearest to a label: greedy
    k-medoids. Taking the most doubtful image instead takes each one just when the model is at its
    worst on it, which costs clicks and teaches little about the rest.
    """
    width = len(pool[0].summary)  # Scores of an earlier model with another encoder may linger.
    pool, known = ([s for s in scores if len(s.summary) == width] for scores in (pool, known))
    points, seen = (
        np.array([s.summary for s in scores], np.float32).reshape(-1, width)
        for scores in (pool, known)
    )
    doubt = np.sqrt(1 - np.array([score.confidence for score in pool], np.float32))
    likeness, nearest = points @ points.T, (points @ seen.T).max(1, initial=0)
    left = np.ones(len(pool), bool)
    while left.any():
        fresh, novelty = left & (nearest < NEAR_DUPLICATE), 1 - nearest
        gains = np.maximum(likeness - nearest, 0) @ doubt
        best = int(np.where(fresh if fresh.any() else left, gains, -1).argmax())
        if not fresh.any():
            reason = "only near copies are left"
        elif (size := (1 - likeness[best] < novelty / 2)[left].sum()) >= TYPICAL:
            reason = f"typical of {size} images"
        elif (doubt[left] < doubt[best]).mean() >= (novelty[left] < novelty[best]).mean():
            reason = "the model is unsure"
        else:
            reason = "unlike what is labelled"
        yield Pick(pool[best].name, reason)
        left[best], nearest = False, np.maximum(nearest, likeness[best])
