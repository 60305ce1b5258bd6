"""A simulated annotator, for training, the gate and benchmarks.

It follows the usual protocol (Sofiiuk et al., 2022, "RITM"): each click lands on the point
deepest inside the larger error.
"""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from napari_c2fnet.evaluation.metrics import iou
from napari_c2fnet.marks import Box, Click, Mark

MAX_CLICKS = 20
Correct = Callable[[np.ndarray, Sequence[Mark]], np.ndarray]


def next_click(mask: np.ndarray, truth: np.ndarray, earlier: Sequence[Mark] = ()) -> Click | None:
    """None when no pixel is wrong. The same pixel is not clicked twice."""
    box = Box.around(mask ^ truth)
    if not all(box.shape):
        return None
    mask, truth = mask[box.slices], truth[box.slices]
    errors = (np.pad(error, 1).view(np.uint8) for error in (mask & ~truth, truth & ~mask))
    depth = np.stack([cv2.distanceTransform(e, cv2.DIST_L2, 0)[1:-1, 1:-1] for e in errors])
    for click in earlier:
        if isinstance(click, Click) and box.holds(click):
            depth[:, click.row - box.top, click.column - box.left] = 0
    positive, row, column = np.unravel_index(depth.argmax(), depth.shape)
    return Click(int(row + box.top), int(column + box.left), bool(positive))


def corrections(
    correct: Correct, mask: np.ndarray, truth: np.ndarray, marks: Sequence[Mark] = ()
) -> Iterator[np.ndarray]:
    """`mask` itself, then the mask after each further click, up to `MAX_CLICKS` marks."""
    yield mask
    marks = list(marks)
    while len(marks) < MAX_CLICKS and (click := next_click(mask, truth, marks)):
        marks.append(click)
        yield (mask := correct(mask, marks))


def click_until(
    correct: Correct, mask: np.ndarray, truth: np.ndarray, goal: float
) -> tuple[int, np.ndarray]:
    """The clicks that reach an IoU of `goal`, and the mask; failing that, the true one."""
    masks = enumerate(corrections(correct, mask, truth))
    return next((step for step in masks if iou(step[1], truth) >= goal), (MAX_CLICKS, truth))
