"""Putting an image's objects together from polygons, pixels and boxes."""

from collections import Counter
from typing import Any

import numpy as np

from napari_c2fnet.exchange.import_source import ImportedLabel, Shape
from napari_c2fnet.images.folder_names import is_background
from napari_c2fnet.images.masks import as_ids, object_ids
from napari_c2fnet.images.raster import MAX_OBJECTS
from napari_c2fnet.marks import Box

MAX_BOXES = 1000
MAX_OUTLINE = 10_000_000
"""Pixels along all the polygons of one image."""
MAX_DRAWN = 2_000_000_000
"""Pixels in the boxes of all the objects of one image."""


class Rasteriser:
    """Where objects overlap the smaller lies on top, so that none hides another.

    Coordinates are (x, y) from the image's top left corner. Raises `ValueError`.
    """

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._mask = np.zeros(shape, np.uint16)
        self._areas = np.zeros(MAX_OBJECTS + 1, np.uint32)
        self._classes: dict[int, str | None] = {}
        self._boxes: dict[int, Box] = {}
        self._groups: dict[tuple[str | None, object], int] = {}
        self._skipped: Counter[str] = Counter()
        self._newest = self._outline = self._drawn = 0

    def new_object(self, name: str | None, wanted: Any = None, group: object = None) -> int:
        """Its id: `wanted` if that is free, and 0 for background. A `group` joins parts."""
        if name and is_background(name, drawn=True):
            return 0
        if (name, group) in self._groups:
            return self._groups[name, group]
        if type(wanted) is not int or not 0 < wanted <= MAX_OBJECTS or wanted in self._classes:
            while self._newest + 1 in self._classes:
                self._newest += 1
            wanted = self._newest + 1
        if wanted > MAX_OBJECTS:
            raise ValueError(f"is past the limit of {MAX_OBJECTS} objects in an image")
        self._classes[wanted] = name
        if group is not None:
            self._groups[name, group] = wanted
        return wanted

    def skip(self, what: str) -> None:
        """Notes a shape that is no area, so that the user is told."""
        self._skipped[f"shape of type {what}"] += 1

    def polygon(self, number: int, values: Any, *, erases: bool = False) -> None:
        points, window = self.points(values)
        self.paint(number, _fill(points, window), window, erases=erases)

    def points(self, values: Any) -> tuple[np.ndarray, Box]:
        """Checked (n, 2) coordinates, and a window of the image that holds all they enclose."""
        points = np.asarray(values, float)
        if not points.size or points.size % 2:
            raise ValueError("a shape's coordinates are not pairs of x and y")
        points, size = points.reshape(-1, 2), np.array(self.shape[::-1])
        if not (np.abs(points - size / 2) <= 2 * size).all():
            raise ValueError("a shape's coordinates are missing, or lie far outside its image")
        self._outline += np.abs(np.diff(points, axis=0)).sum() + 10 * len(points) ** 0.5
        if self._outline > MAX_OUTLINE:
            raise ValueError(f"its outlines are past the limit of {MAX_OUTLINE:,} pixels")
        (left, top), (right, bottom) = np.floor(points.min(0)), np.ceil(points.max(0)) + 1
        return points, Box(top, left, bottom, right).clipped(self.shape)

    def paint(self, number: int, pixels: np.ndarray, window: Box, *, erases: bool = False) -> None:
        """`pixels` are bools of the window's shape. Background is drawn only if it `erases`."""
        if not (number or erases):
            return
        self._drawn += pixels.size
        if self._drawn > MAX_DRAWN:
            raise ValueError(f"its objects are past the limit of {MAX_DRAWN:,} pixels")
        self._areas[number] += np.count_nonzero(pixels) if number else 0
        under = self._mask[window.slices]
        under[pixels & ((under == 0) | (self._areas[under] >= self._areas[number]))] = number

    def box(self, number: int, corners: Any) -> None:
        """An object that is yet to be outlined lies in the upright box around these points."""
        if not number:
            return
        points, _ = self.points(corners)
        (left, top), (right, bottom) = np.rint([points.min(0), points.max(0)])
        box = Box(top, left, max(bottom, top + 1), max(right, left + 1)).clipped(self.shape)
        if not all(box.shape):
            raise ValueError("a box lies outside its image")
        if len(self._boxes) == MAX_BOXES:
            raise ValueError(f"is past the limit of {MAX_BOXES} boxes in an image")
        self._boxes[number] = box

    def label(self) -> ImportedLabel:
        present = {*object_ids(self._mask), *self._boxes}
        if self._classes and not present:
            raise ValueError("its objects cover no pixel of the image")
        if hidden := len(self._classes.keys() - present):
            self._skipped["object that is hidden or covers no pixel"] = hidden
        skipped = tuple(f"{count} × {what}" for what, count in self._skipped.items())
        if skipped and not present:  # It does not say that there is nothing here.
            raise ValueError(f"holds no area, only {', '.join(skipped)}")
        classes = {i: name for i, name in self._classes.items() if name and i in present}
        return ImportedLabel(as_ids(self._mask), classes, self._boxes, skipped=skipped)


def corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def turned(points: np.ndarray, degrees: float, centre: Any) -> np.ndarray:
    """Clockwise on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre


def _fill(points: np.ndarray, window: Box) -> np.ndarray:
    """The pixels whose centres lie inside. Drawing libraries add the outline; COCO does not."""
    rows, columns = window.shape
    x, y = (points - (window.left + 0.5, window.top + 0.5)).T
    x2, y2 = np.roll(x, -1), np.roll(y, -1)
    first, last = (
        np.floor(f(y, y2) + 1).clip(0, rows).astype(int) for f in (np.minimum, np.maximum)
    )
    counts = last - first
    edge = np.repeat(np.arange(len(x)), counts)
    row = np.arange(len(edge)) + (first - np.cumsum(counts) + counts)[edge]
    crossing = x[edge] + (row - y[edge]) * (x2 - x)[edge] / (y2 - y)[edge]
    flips = np.zeros((rows, columns + 1), np.uint8)
    np.bitwise_xor.at(flips, (row, np.floor(crossing + 1).clip(0, columns).astype(int)), 1)
    return np.bitwise_xor.accumulate(flips, axis=1)[:, :-1] > 0
