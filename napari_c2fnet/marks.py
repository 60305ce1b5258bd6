"""What the annotator points at, and how the corrector is shown it.

Coordinates are (row, column) in the image's pixels. Training, simulation and the viewer all
draw marks through `draw_prompts`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.resizing import shrink

PROMPTS = ("mask", "positive", "negative", "newest", "box")
"""The corrector's input channels."""

PEN_REACH = 5
"""The square of the radius of the pen that marks are drawn with. Weights are trained for it."""
PEN = (np.add.outer(np.arange(-2, 3) ** 2, np.arange(-2, 3) ** 2) <= PEN_REACH).astype(np.uint8)

Point = tuple[int, int]


@dataclass(frozen=True)
class Click:
    """This pixel belongs to the object, or with `positive=False` does not."""

    row: int
    column: int
    positive: bool = True

    @property
    def points(self) -> tuple[Point, ...]:
        return ((int(self.row), int(self.column)),)


@dataclass(frozen=True)
class Scribble:
    """A click that was dragged through `points`."""

    points: tuple[Point, ...]
    positive: bool = True


@dataclass(frozen=True)
class Box:
    """An object lies within these rows and columns. As in a slice, the ends are left out."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, mask: np.ndarray) -> Box:
        """The tightest box around a bool mask; empty if the mask is."""
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(top, left, top + height, left + width)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def points(self) -> tuple[Point, ...]:
        return (self.top, self.left), (self.bottom - 1, self.right - 1)

    def holds(self, mark: Mark) -> bool:
        return all(
            self.top <= y < self.bottom and self.left <= x < self.right for y, x in mark.points
        )

    def holding(self, mark: Mark) -> Box:
        """Made just large enough for `mark` too."""
        points = [*self.points, *mark.points]
        return Box(*np.min(points, 0).tolist(), *(np.max(points, 0) + 1).tolist())

    @property
    def area(self) -> int:
        return max(self.shape[0], 0) * max(self.shape[1], 0)

    def grown(
        self, margin: float, least: float, shape: Sequence[int], *, square: bool = False
    ) -> Box:
        """With a `margin` of its longer side all round, sides of at `least`, and within `shape`."""
        sides = np.full(2, max(self.shape)) if square else np.array(self.shape)
        sides = np.clip(sides + 2 * margin * max(self.shape), least, shape).astype(int)
        middle = np.array([self.top + self.bottom, self.left + self.right]) / 2
        corner = np.clip(middle - sides / 2, 0, shape - sides).astype(int)
        return Box(*corner.tolist(), *(corner + sides).tolist())

    def through(self, window: Box, shape: Sequence[int]) -> Box:
        """The same place in an array of `shape` that is stretched over `window`; never empty."""
        corners = np.subtract([(self.top, self.left), (self.bottom, self.right)], window.points[0])
        start, end = np.rint(corners * shape / window.shape).astype(int)
        start = np.minimum(start, np.subtract(shape, 1))
        return Box(*start, *np.maximum(end, start + 1)).clipped(shape)

    def within(self, other: Box) -> Box:
        """What of it lies in `other`; all of `other` if nothing does."""
        (top, left), (bottom, right) = np.array(self.points).clip(*np.array(other.points)).tolist()
        return Box(top, left, bottom + 1, right + 1) if top < bottom and left < right else other

    def clipped(self, shape: Sequence[int]) -> Box:
        top, bottom = (int(min(max(y, 0), shape[0])) for y in (self.top, self.bottom))
        left, right = (int(min(max(x, 0), shape[1])) for x in (self.left, self.right))
        return Box(top, left, bottom, right)


Mark = Click | Scribble | Box


def trace(points: Sequence[Point], window: Box, shape: Sequence[int], width: int = 1) -> np.ndarray:
    """The line through `points` as a bool array of `shape` that is stretched over `window`."""
    scale = np.divide(shape, window.shape)
    at = np.floor((np.subtract(points, (window.top, window.left)) + 0.5) * scale)
    line = np.concatenate([at[:1], at])[:, ::-1].astype(np.int32)  # A lone point is drawn too.
    canvas = np.zeros(tuple(shape), np.uint8)
    cv2.polylines(canvas, [line], False, (1,), width)
    return canvas.view(bool)


def pixels_of(mark: Click | Scribble, shape: Sequence[int]) -> tuple[np.ndarray, ...]:
    """The rows and the columns of the pixels that a mark lies on, in an image of `shape`."""
    (top, left), (bottom, right) = np.min(mark.points, 0), np.max(mark.points, 0) + 1
    box = Box(top, left, bottom, right).clipped(shape)
    if not all(box.shape):
        return np.nonzero(np.empty((0, 0)))
    rows, columns = np.nonzero(trace(mark.points, box, box.shape))
    return rows + box.top, columns + box.left


def draw_prompts(mask: np.ndarray, marks: Sequence[Mark], window: Box, side: int) -> np.ndarray:
    """(5, side, side) float32 of 0 and 1: the bool `mask` and `marks` as seen through `window`."""
    prompts = np.zeros((len(PROMPTS), side, side), np.float32)
    current, positive, negative, newest, box = prompts
    current[:] = shrink(mask[window.slices], side) > 0.5
    for mark in marks:
        if isinstance(mark, Box):
            box[:] = newest[:] = 0
            box[mark.through(window, (side, side)).slices] = 1
        else:
            line = trace(mark.points, window, (side, side))
            newest[:] = cv2.dilate(line.view(np.uint8), PEN)
            same, other = (positive, negative) if mark.positive else (negative, positive)
            same[newest > 0], other[newest > 0] = 1, 0
    return prompts
