"""Labelled images as training sees them: squashed, cropped, turned and recoloured at random."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from napari_c2fnet.marks import Box
from napari_c2fnet.resizing import shrink, squash

SIDE = 512


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    """(512, 512, 3) uint8."""
    mask: np.ndarray
    """(512, 512) uint8, 255 where the object is."""
    aspect: float = 1.0
    """The image's width over its height, before it was squashed."""
    clicks_only: bool = False
    """Its object is not one to propose, so only the corrector learns from it."""

    @classmethod
    def of(cls, image: np.ndarray, mask: np.ndarray) -> Example:
        shares = np.rint(255 * shrink(mask != 0, SIDE)).astype(np.uint8)
        return cls(squash(image, SIDE), shares, mask.shape[1] / mask.shape[0])


@dataclass(frozen=True)
class Augmentation:
    """The three chances are of other framings than the whole image."""

    around_object: float = 0.2
    close_up: float = 0.2
    """Of an edge, as the corrector sees it after a click. It shows too little to propose from.
    The chance doubles for an object with a long outline, which takes more clicks."""
    stray: float = 0.1
    """A crop from anywhere, often empty."""
    warp: float = 1.0
    """How much to zoom, shift, stretch and tilt."""
    quarter_turns: float = 0.5
    colour: float = 1.0
    mirror: bool = True
    layout: float = 0.0
    """The chance that the picture is cropped out of its recorder's layout, or put in another."""
    video: float = 0.0
    """The chance of a video's faults: motion blur, uneven light, low resolution, compression."""
    paste: float = 0.0
    """The chance that a part of another image is pasted in."""
    limbs: float = 0.0
    """The chance that thin limbs are drawn on the object, for the corrector to follow."""


UNCHANGED = Augmentation(0, 0, 0, warp=0, quarter_turns=0, colour=0, mirror=False)


@dataclass(frozen=True)
class Augmented:
    image: np.ndarray
    """(16g, 16g, 3) uint8."""
    full_truth: np.ndarray
    """(16g, 16g) uint8, 255 where the object is."""
    clicks_only: bool

    @property
    def truth(self) -> np.ndarray:
        """At 8g, the size of the network's masks."""
        return squash(self.full_truth, len(self.image) // 2)


def augment(example: Example, grid: int, how: Augmentation, rng: np.random.Generator) -> Augmented:
    centre, reach, close_up = _framing(example, how, rng)
    angle = how.warp * rng.uniform(-0.25, 0.25) * (rng.random() < 0.6)
    angle += math.pi / 2 * rng.integers(4) * (rng.random() < how.quarter_turns)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    stretch = np.exp(how.warp * rng.uniform(-0.175, 0.175, 2))
    stretch[0] *= rng.choice([-1, 1]) if how.mirror else 1
    side = 16 * grid
    linear = reach[::-1, None] * turn * stretch * 2 / side
    matrix = np.column_stack([linear, centre[::-1] - linear.sum(1) * (side - 1) / 2])

    def warp(x: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(
            x, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )

    filmed = not close_up and rng.random() < how.video
    image = warp(_filmed(example.image, rng) if filmed else example.image)
    clicks_only = close_up or example.clicks_only
    return Augmented(_recoloured(image, how.colour, rng), warp(example.mask), clicks_only)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def outline(mask: np.ndarray) -> np.ndarray:
    """(N, 2): the rows and columns along the edges of a bool mask."""
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return np.concatenate([np.empty((0, 1, 2), int), *contours])[:, 0, ::-1]


def _framing(
    example: Example, how: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A window's centre and half its sides, in rows and columns, and whether it is a close-up."""
    half, mask = SIDE / 2, example.mask > 127
    box, edge = Box.around(mask), outline(mask)
    square = example.aspect ** np.array([0.5, -0.5])  # What was square before the squashing.
    length = len(edge) / math.sqrt(np.count_nonzero(mask) + 1)  # 3.2 for a disc.
    chances = [how.stray, how.around_object, how.close_up * np.clip(length / 5, 0.5, 2)]
    kind = np.searchsorted(np.cumsum(chances), rng.random())
    if kind == 0:
        centre, reach = rng.uniform(0, SIDE, 2), square * half * rng.uniform(0.3, 0.6)
    elif kind == 1 and box.area:
        sides = np.array(box.shape) if rng.random() < 0.5 else square * max(box.shape / square)
        reach = np.maximum(sides / 2 + max(box.shape) * log_uniform(0.08, 0.7, rng), 0.12 * half)
        centre = np.mean(box.points, 0) + reach * rng.uniform(-0.15, 0.15, 2)
    elif kind == 2 and box.area:
        reach = square * max(max(box.shape) / 2 * log_uniform(0.18, 1, rng), 0.08 * half)
        centre = rng.choice(edge) + reach * rng.uniform(-0.3, 0.3, 2)
    else:
        centre = half - 0.5 + half * how.warp * rng.uniform(-0.175, 0.175, 2)
        return centre, np.full(2, half * math.exp(how.warp * rng.uniform(-0.35, 0.35))), False
    reach = np.minimum(reach, half)
    return np.clip(centre, reach, SIDE - reach), reach, bool(kind == 2)


def _filmed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    small = cv2.resize(image, (side := int(rng.integers(224, SIDE + 1)), side))
    row, column = rng.integers(-5, 6, 2).tolist()
    motion = cv2.line(np.zeros((11, 11)), (5 - column, 5 - row), (5 + column, 5 + row), 1)
    small = cv2.filter2D(small, -1, motion / motion.sum()) if rng.random() < 0.5 else small
    light = rng.lognormal(-0.1, 0.3, (3, 3, 1)).repeat(3, 2).astype(np.float32)
    light = cv2.resize(light, (side, side), interpolation=cv2.INTER_CUBIC)
    small = cv2.multiply(small, light, dtype=cv2.CV_8U)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
    return cv2.resize(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), (SIDE, SIDE))


def _recoloured(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    if not strength or rng.random() < 0.2:
        return image

    def jitter(reach: float, *shape: int) -> np.ndarray:
        return strength * rng.uniform(-reach, reach, shape)

    grey = np.full((3, 3), 1 / 3)
    saturation_and_hue = np.eye(3) * (1 + jitter(0.5)) + jitter(0.15, 3, 3)
    if rng.random() < 0.1 * (strength - 0.5):  # Other kinds of light, such as narrow-band.
        saturation_and_hue = rng.permutation(np.eye(3)) * rng.random()
    image = cv2.transform(image, grey + saturation_and_hue @ (np.eye(3) - grey))
    curve = np.linspace(0, 1, 256)[:, None, None] ** math.exp(jitter(0.35))
    curve = curve * (1 + jitter(0.25)) * (1 + jitter(0.1, 3))
    image = cv2.LUT(image, np.rint(255 * curve.clip(0, 1)).astype(np.uint8))
    if rng.random() < 0.15 * strength:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.2 * strength:
        image = cv2.add(image, rng.integers(-8, 9, image.shape, np.int8), dtype=cv2.CV_8U)
    return image
