"""Which labels a fine-tune learns from, and which it is judged on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components

from napari_c2fnet.queue.ranking import DISPUTED, NEAR_DUPLICATE

TRUSTED_DICE = 0.85
NEIGHBOURS = 3
SHARE = 0.25
MIN_UNITS = 3
"""With fewer groups or scenes than this, holding one out leaves too little on either side."""


@dataclass(frozen=True)
class LabelInfo:
    """A label that the fine-tune may use."""

    key: str
    group: str
    summary: np.ndarray
    agreement: float
    """The Dice of the current model's proposal with it."""
    learned: bool
    """Whether the current model has learned from it, which makes it useless as a judge."""
    sure: bool = False
    """Whether the current model proposed an object, and was sure of it."""
    empty: bool = False


@dataclass(frozen=True)
class Holdout:
    held_out: list[int]
    training: list[int]
    basis: str
    """"groups", "scenes" or "copies": what keeps the two sides apart."""


def split(
    labels: Sequence[LabelInfo], by_group: bool, judged_before: Collection[str] = ()
) -> Holdout:
    """Holds out about a quarter of the labels that are new to the model, in whole units.

    Near copies always stay together. With `by_group`, so do the frames of a video or a patient.
    """
    unit, basis = _units(labels, by_group)
    fresh = np.array([not label.learned for label in labels])
    again = np.array([label.key in judged_before for label in labels])
    error = np.array([1 - label.agreement for label in labels])
    # From the hardest unit to the easiest, so that every fourth makes a fair sample, and the
    # hardest of all, which has the most to teach, is learned from.
    units = sorted(set(unit[fresh]), key=lambda u: -error[fresh & (unit == u)].mean())
    turn = {u: (place - 1) % round(1 / SHARE) for place, u in enumerate(units)}
    units.sort(key=lambda u: (again[fresh & (unit == u)].all(), turn[u]))
    count = int(fresh.sum())
    wanted = max(round(SHARE * count), min(4, count // 2), 1)
    if (again | ~fresh).all() and not fresh.all():  # Nothing new: train on, before the same judges.
        wanted = count
    held = np.zeros(len(labels), bool)
    for u in units:
        more = held | (unit == u)
        too_many = more.all() or (held.any() and (more & fresh).sum() > 2 * wanted)
        if (held & fresh).sum() < wanted and not too_many:
            held = more
    return Holdout(np.flatnonzero(held & fresh).tolist(), np.flatnonzero(~held).tolist(), basis)


def trusted(labels: Sequence[LabelInfo]) -> bool:
    """Whether the labels agree with the model where it is sure. For a new target they do not.

    Mistaken labels must be few. They are left out of the median, which they would lower.
    """
    agreements = [label.agreement for label in labels if label.sure]
    rest = [agreement for agreement in agreements if agreement >= DISPUTED]
    return bool(2 * len(rest) > len(agreements) and np.median(rest) >= TRUSTED_DICE)


def undisputed(labels: Sequence[LabelInfo]) -> list[int]:
    """All but those that contradict a trusted model where it is sure: most are mistakes."""
    trust, excused = trusted(labels), false_alarms(labels)
    disputed = (trust and label.sure and label.agreement < DISPUTED for label in labels)
    return [i for i, is_disputed in enumerate(disputed) if excused[i] or not is_disputed]


def false_alarms(labels: Sequence[LabelInfo]) -> np.ndarray:
    """Which are empty under a sure proposal, like the two most similar. The model is wrong."""
    denied = np.array([label.sure and label.empty for label in labels], bool)
    if denied.sum() < NEIGHBOURS:
        return np.zeros_like(denied)
    summaries = np.array([label.summary for label in labels], np.float32)
    nearest = np.argsort(-summaries @ summaries.T, axis=1)[:, :NEIGHBOURS]
    return denied & denied[nearest].all(1)


def _units(labels: Sequence[LabelInfo], by_group: bool) -> tuple[np.ndarray, str]:
    summaries = np.array([label.summary for label in labels], np.float32)
    groups = np.array([label.group for label in labels])
    copies = summaries @ summaries.T >= NEAR_DUPLICATE
    together = (groups[:, None] == groups) & (groups != "")
    for links, basis in [(copies | together, "groups")] * by_group + [(copies, "scenes")]:
        count, unit = connected_components(links, directed=False)
        if count >= MIN_UNITS:
            return unit, basis
    # All are near copies: the best left is to cut them where they differ most.
    unit = fcluster(linkage(summaries, "ward"), round(1 / SHARE), "maxclust")
    return (unit if len(set(unit)) > 1 else np.arange(len(labels))), "copies"
