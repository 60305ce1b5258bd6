"""The field's measures of one prediction against one true mask.

S-measure: Fan et al., ICCV 2017. E-measure: Fan et al., IJCAI 2018. Weighted F: Margolin et al.,
CVPR 2014. Probabilities are rounded to 256 levels, as in the PNG files behind published tables.
Every measure but weighted F then follows from counts of those levels, in one pass over the pixels.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_c2fnet.marks import Box

LEVELS = np.arange(256) / 255
BETA_SQUARED = 0.3
BLUR_RADIUS = 3
NEIGHBOURS = sorted(
    product(range(-BLUR_RADIUS - 1, BLUR_RADIUS + 2), repeat=2),
    key=lambda step: (step[0] ** 2 + step[1] ** 2, step[1], step[0]),
)
"""Steps in (row, column), the shortest first. Equal ones are in the order that scipy prefers."""


@dataclass(frozen=True)
class Measures:
    values: dict[str, float]
    """By measure. `false_alarm_rate` is NaN unless the true mask is empty."""
    curves: np.ndarray
    """(4, 256): precision, recall, F and E for the thresholds 0/255 to 255/255."""


def dice(a: np.ndarray, b: np.ndarray) -> float:
    """The Dice score of two bool masks, from 0 to 1. It is 1 if both are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(np.logical_and(a, b)) / total) if total else 1.0


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """The intersection over union of two bool masks. It is 1 if both are empty."""
    overlap = dice(a, b)
    return overlap / (2 - overlap)


def s_measure(probability: np.ndarray, truth: np.ndarray) -> float:
    """The S-measure of a (rows, columns) map in 0..1, or a bool mask, against a bool mask."""
    return _structure(_count(to_levels(probability), truth != 0), LEVELS)


def to_levels(probability: np.ndarray) -> np.ndarray:
    """A map in 0..1 as uint8 in 0..255."""
    return np.rint(probability * np.float32(255)).astype(np.uint8)


def score(levels: np.ndarray, truth: np.ndarray, *, stretch: bool = False) -> Measures:
    """Every measure of a (rows, columns) uint8 map in 0..255 against a bool mask.

    `stretch` maps the lowest level to 0 and the highest to 1 first, as published tables do.
    """
    value = LEVELS
    if stretch and (low := LEVELS[levels.min()]) < (high := LEVELS[levels.max()]):
        value = np.clip((LEVELS - low) / (high - low), 0, 1)
    quadrants = _count(levels, truth)
    counts = quadrants.sum(axis=0)
    negatives, positives = counts.sum(axis=1)

    # One column a threshold: the 256 of the curves, then the adaptive one, then 0.5.
    adaptive = min(2 * counts.sum(axis=0) @ value / truth.size, 1)
    binned = [np.bincount((value * 255).astype(np.uint8), row, 256) for row in counts]
    fp, tp = np.column_stack(
        [
            np.cumsum(np.fliplr(binned), axis=1)[:, ::-1],
            counts @ (value >= adaptive),
            counts @ (value >= 0.5),
        ]
    )
    precision, recall = _ratio(tp, tp + fp), _ratio(tp, positives)
    f = _ratio((1 + BETA_SQUARED) * precision * recall, BETA_SQUARED * precision + recall)
    e = _alignment(tp, fp, positives, negatives)

    hits, alarms = tp[-1], fp[-1]
    rightly_empty = not (positives or alarms)
    values = {
        "dice": rightly_empty or 2 * hits / (positives + hits + alarms),
        "iou": rightly_empty or hits / (positives + alarms),
        "s_measure": _structure(quadrants, value),
        "weighted_f": _weighted_f(levels, value, truth) if positives else 0,
        "mae": (counts[0] @ value + counts[1] @ (1 - value)) / truth.size,
        "precision": rightly_empty or precision[-1],
        "recall": rightly_empty or recall[-1],
        "specificity": 1 - _ratio(alarms, negatives),
        "accuracy": (hits + negatives - alarms) / truth.size,
        "adaptive_f": f[-2],
        "mean_f": f[:256].mean(),
        "adaptive_e": e[-2],
        "mean_e": e[:256].mean(),
        "false_alarm_rate": np.nan if positives else alarms > 0,
    }
    curves = np.stack([precision, recall, f, e])[:, :256]
    return Measures({name: float(number) for name, number in values.items()}, curves)


def _ratio(above: ArrayLike, below: ArrayLike) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return np.divide(above, np.where(np.asarray(below) == 0, np.inf, below))


def _count(levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(4, 2, 256) pixels, by quadrant about the truth's centre, by side of the mask, by level."""
    if levels.shape != truth.shape:
        raise ValueError(f"a {levels.shape} prediction cannot be scored on a {truth.shape} mask")
    mask = truth.view(np.uint8)
    moments = cv2.moments(mask)
    row, column = (round(moments[m] / max(moments["m00"], 1)) + 1 for m in ("m01", "m10"))
    quadrants = product((slice(row), slice(row, None)), (slice(column), slice(column, None)))
    counts = [
        cv2.calcHist([mask[at], levels[at]], [0, 1], None, [2, 256], [0, 2, 0, 256])
        if mask[at].size
        else np.zeros((2, 256))
        for at in quadrants
    ]
    return np.array(counts, float)


def _moments(counts: np.ndarray, value: np.ndarray) -> tuple[float, float]:
    """Mean and sample variance. A single value has a variance of exactly 0."""
    mean = counts / counts.sum() @ value
    return mean, counts @ (value - mean) ** 2 / max(counts.sum() - 1, 1)


def _structure(quadrants: np.ndarray, value: np.ndarray) -> float:
    counts = quadrants.sum(axis=0)
    sides = [
        (side.sum() / counts.sum(), *_moments(side, rightness))
        for side, rightness in zip(counts, (1 - value, value), strict=True)
        if side.any()
    ]
    if len(sides) == 1:
        return float(sides[0][1])
    objects = sum(share * 2 * mean / (mean**2 + 1 + var**0.5) for share, mean, var in sides)
    regions = sum(q.sum() * _similarity(q, value) for q in quadrants if q.any()) / counts.sum()
    return float(max(0, (objects + regions) / 2))


def _similarity(counts: np.ndarray, value: np.ndarray) -> float:
    """SSIM, without its constants, of one quadrant's (2, 256) counts."""
    x, x_variance = _moments(counts.sum(axis=0), value)
    y, y_variance = _moments(counts.sum(axis=1), np.arange(2))
    covariance = (np.arange(2) - y) @ counts @ (value - x) / max(counts.sum() - 1, 1)
    spread = (x**2 + y**2) * (x_variance + y_variance)
    return 4 * x * y * covariance / spread if spread else 1.0


def _alignment(tp: np.ndarray, fp: np.ndarray, positives: float, negatives: float) -> np.ndarray:
    """E-measure at each threshold: two binary maps have only four kinds of pixel."""
    size = positives + negatives
    kinds = np.array([[negatives - fp, positives - tp], [fp, tp]])
    if positives and negatives:
        found = np.arange(2)[:, None, None] - (tp + fp) / size
        true = np.arange(2)[:, None] - positives / size
        total = (kinds * (2 * found * true / (found**2 + true**2) + 1) ** 2 / 4).sum(axis=(0, 1))
    else:
        total = kinds[0, 0] + kinds[1, 1]
    # The authors' code divides by one pixel fewer than there are, and so does every table.
    return total / max(size - 1, 1)


def _weighted_f(levels: np.ndarray, value: np.ndarray, truth: np.ndarray) -> float:
    # A miss counts for less among hits. Only the truth's box, and the blur's reach, matter.
    (top, left), (bottom, right) = np.add(Box.around(truth).points, [[-BLUR_RADIUS], [BLUR_RADIUS]])
    box = Box(top, left, bottom + 1, right + 1).clipped(truth.shape).slices
    inside = truth[box]
    error = cv2.LUT(_spread(levels[box], inside), (1 - value).astype(np.float32))
    kernel = (2 * BLUR_RADIUS + 1,) * 2
    blurred = cv2.GaussianBlur(error, kernel, 5, borderType=cv2.BORDER_CONSTANT)
    positives = np.count_nonzero(inside)
    hits = positives - positives * cv2.mean(np.minimum(error, blurred), inside.view(np.uint8))[0]

    # A false alarm counts for up to twice as much far from the truth.
    box = Box.around(truth | (levels > 0)).slices
    levels, outside = levels[box], ~truth[box]
    distance = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    wrong = outside & (levels > 0)
    weight = 2 - np.exp2(-np.minimum(distance[wrong], 200) / 5)
    alarms = (value[levels[wrong]] * weight).sum()
    return float(2 * hits / (positives + hits + alarms))


def _spread(levels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Gives each outside pixel that the blur reaches the level of the nearest inside one.

    scipy's distance transform gives the same, in four times as long. OpenCV's is approximate.
    """
    margin = BLUR_RADIUS + 1
    reached = cv2.dilate(inside.view(np.uint8), None, iterations=BLUR_RADIUS).view(bool)
    levels, band, inside = (np.pad(each, margin) for each in (levels, reached & ~inside, inside))
    steps = NEIGHBOURS @ np.array([levels.shape[1], 1])
    for places in np.array_split(np.flatnonzero(band), band.size // 500_000 + 1):
        nearest = steps[inside.take(places[:, None] + steps).argmax(axis=1)]
        levels.put(places, levels.take(places + nearest))
    return levels[margin:-margin, margin:-margin]
