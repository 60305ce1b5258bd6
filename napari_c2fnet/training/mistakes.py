"""Where the corrector's examples begin: a wrong mask, the mask that is wanted, and some marks.

Proposals are nearly right on the images that are trained on, so most mistakes have to be made.
"""

from typing import NamedTuple

import cv2
import numpy as np

from napari_c2fnet.evaluation.simulated_annotator import next_click
from napari_c2fnet.marks import Box, Click, Mark, Point, Scribble
from napari_c2fnet.training.augmentation import Augmented, log_uniform
from napari_c2fnet.training.unlabelled_regions import other_region


class Mistake(NamedTuple):
    """Bool masks at 8g."""

    target: np.ndarray
    mask: np.ndarray | None
    """None stands for the model's own proposal."""
    marks: list[Mark]
    marked: bool = False
    """Whether the first answer is to these marks as they are, and not to a further click."""


def mistake(sample: Augmented, other_objects: float, rng: np.random.Generator) -> Mistake:
    truth, kind = sample.truth > 127, rng.random()
    if rng.random() < other_objects and (other := other_region(sample, rng)) is not None:
        target, mask = _other_wish(truth, other, rng)
    elif kind < 0.2 and not sample.clicks_only:
        return Mistake(truth, None, [])
    elif kind < 0.06 or kind > 0.97:  # As when a mask is carried to the next frame.
        moved = np.roll(_rough(truth, rng), rng.integers(-4, 5, 2).tolist(), (0, 1))
        return Mistake(truth, moved, [], True)
    else:
        target, mask = truth, _spoiled(truth, sample, rng)
    if not mask.any() and target.any() and rng.random() < 0.4:
        return Mistake(target, mask, [_loose_box(target, rng)], True)
    marks: list[Mark] = [_loose_box(target, rng)] if target.any() and rng.random() < 0.08 else []
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.35)):  # Earlier clicks, which worked.
        if click := next_click(mask, target):
            mask = _mended(mask, target, click, rng)
            marks.append(click)
    if rng.random() < 0.15 and (click := next_click(mask, target)):
        return Mistake(target, mask, [*marks, _stroke(click, mask ^ target, rng)], True)
    return Mistake(target, mask, marks)


def _other_wish(
    truth: np.ndarray, other: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The annotator wants an `other` region instead, as well, or cut out, or another outline."""
    kind, usual = rng.random(), _rough(truth, rng) if rng.random() < 0.5 else truth
    if kind < 0.35:
        return other, [np.zeros_like(other), _rough(other, rng), usual][rng.choice([0, 0, 1, 2])]
    if kind < 0.85:
        return (truth | other if kind < 0.65 else truth & ~other), usual
    return _rough(truth, rng), truth


def _spoiled(truth: np.ndarray, sample: Augmented, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.17:
        return np.zeros_like(truth)
    mask = truth
    if rng.random() < 0.25 and (other := other_region(sample, rng)) is not None:
        mask = mask & ~other if (other & truth).sum() > other.sum() / 2 else mask | other
    if rng.random() < 0.12:
        mask = mask | (_noise(5, len(mask), rng) > 1.3)
    if rng.random() < 0.2:
        mask = mask & (_noise(4, len(mask), rng) > -0.5)
    return _rough(mask, rng)


def _noise(cells: int, side: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _rough(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if seen from afar: thin parts are lost or fat, gaps are filled, and the edge wanders."""
    side = len(mask)
    grey = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), side * log_uniform(0.004, 0.04, rng))
    wobble = (_noise(6, side, rng) + _noise(15, side, rng) / 2) * rng.uniform(0.03, 0.25)
    return grey > np.clip(rng.uniform(0.35, 0.62) + wobble, 0.04, 0.98)


def _mended(
    mask: np.ndarray, target: np.ndarray, click: Click, rng: np.random.Generator
) -> np.ndarray:
    near = np.zeros(mask.shape, np.uint8)
    cv2.circle(near, (click.column, click.row), int(len(mask) * rng.uniform(0.03, 0.25)), (1,), -1)
    return np.where(near, target, mask)


def _loose_box(target: np.ndarray, rng: np.random.Generator) -> Box:
    box = Box.around(target)
    edges = np.array([box.top, box.left, box.bottom, box.right])
    slack = 0.15 * rng.uniform(-0.25, 0.75, 4) * (box.shape * 2) * (-1, -1, 1, 1)
    return Box(*np.rint(slack + edges)).clipped(target.shape)


def _stroke(click: Click, error: np.ndarray, rng: np.random.Generator) -> Scribble:
    """From the click, both ways along the middle of the `error`, as one follows a leg."""
    depth = cv2.distanceTransform(np.pad(error, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    ends: list[list[Point]] = []
    heading, spread = rng.uniform(0, 2 * np.pi), np.pi
    for _ in range(2):
        points, angle = [click.points[0]], heading
        for step in range(rng.integers(2, 16)):
            angles = angle + np.array([0, -1, 1, -2, 2, -3, 3]) * (0.25 if step else spread / 3.5)
            ahead = points[-1] + 4 * np.column_stack([np.sin(angles), np.cos(angles)])
            ahead = np.rint(ahead).astype(int).clip(0, len(error) - 1)
            room = np.minimum(depth[tuple(ahead.T)], 5)
            if not room.any():
                break
            angle = angles[room.argmax()]
            points.append(tuple(ahead[room.argmax()]))
            if not step and not ends:
                heading = angle + np.pi
        ends.append(points)
        spread = 1
    return Scribble((*ends[0][::-1], *ends[1][1:]), click.positive)
