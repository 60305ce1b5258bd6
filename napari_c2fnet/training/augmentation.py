"""Labelled images as training sees them: squashed, cropped, turned and recoloured at random."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from napari_c2fnet.marks import Box
from napari_c2fnet.resizing import shrink, squash

SIDE = 512


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    """(512, 512, 3) uint8."""
    mask: np.ndarray
    """(512, 512) uint8, 255 where the object is."""

    @classmethod
    def of(cls, image: np.ndarray, mask: np.ndarray) -> "Example":
        return cls(squash(image, SIDE), np.rint(255 * shrink(mask != 0, SIDE)).astype(np.uint8))


@dataclass(frozen=True)
class Augmentation:
    """The three chances are of other framings than the whole image."""

    around_object: float = 0.2
    close_up: float = 0.2
    """Of an edge, as the corrector sees it after a click. It shows too little to propose from."""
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


UNCHANGED = Augmentation(0, 0, 0, warp=0, quarter_turns=0, colour=0, mirror=False)


@dataclass(frozen=True)
class Augmented:
    image: Tensor
    """(3, 16g, 16g) RGB in [0, 1]."""
    truth: Tensor
    """(1, 8g, 8g) in [0, 1]."""
    close_up: bool
    full_truth: Tensor
    """(1, 16g, 16g) in [0, 1]."""


def augment(example: Example, grid: int, how: Augmentation, rng: np.random.Generator) -> Augmented:
    centre, reach, close_up = _framing(example.mask > 127, how, rng)
    angle = how.warp * rng.uniform(-0.25, 0.25) * (rng.random() < 0.6)
    angle += math.pi / 2 * rng.integers(4) * (rng.random() < how.quarter_turns)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    stretch = np.exp(how.warp * rng.uniform(-0.175, 0.175, 2))
    stretch[0] *= rng.choice([-1, 1]) if how.mirror else 1
    side = 16 * grid
    linear = turn * stretch * 2 * reach / side
    matrix = np.column_stack([linear, centre[::-1] - linear.sum(1) * (side - 1) / 2])

    def warp(x: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(x, matrix, (side, side), flags=flags) / np.float32(255)

    filmed = how.video and rng.random() < how.video
    image = _recoloured(
        warp(_filmed(example.image, rng) if filmed else example.image), how.colour, rng
    )
    full = warp(example.mask)
    half = cv2.resize(full, (side // 2,) * 2, interpolation=cv2.INTER_AREA)
    truth, full_truth = (torch.from_numpy(x)[None] for x in (half, full))
    return Augmented(torch.from_numpy(image).permute(2, 0, 1), truth, close_up, full_truth)


def _framing(
    mask: np.ndarray, how: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, float, bool]:
    """A square's centre as (row, column), half its side, and whether it is a close-up."""
    half, box = SIDE / 2, Box.around(mask)
    around = float(np.clip(max(box.shape) * rng.uniform(0.65, 1.35), 0.2 * half, half))
    kind = np.searchsorted(np.cumsum([how.stray, how.around_object, how.close_up]), rng.random())
    if kind == 0:
        reach = half * rng.uniform(0.3, 0.55)
        return rng.uniform(reach, SIDE - reach, 2), reach, False
    if kind == 1 and mask.any():
        return np.mean(box.points, 0) + around * rng.uniform(-0.175, 0.175, 2), around, False
    if kind == 2 and len(edge := np.argwhere(mask[1:] != mask[:-1])):
        reach = max(around * rng.uniform(0.25, 0.65), 0.14 * half)
        return rng.choice(edge) + reach * rng.uniform(-0.3, 0.3, 2), reach, True
    centre = half - 0.5 + half * how.warp * rng.uniform(-0.175, 0.175, 2)
    return centre, half * math.exp(how.warp * rng.uniform(-0.35, 0.45)), False


def _filmed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    small = cv2.resize(image, (side := int(rng.integers(224, SIDE + 1)), side))
    row, column = rng.integers(-5, 6, 2).tolist()
    motion = cv2.line(np.zeros((11, 11)), (5 - column, 5 - row), (5 + column, 5 + row), 1)
    small = cv2.filter2D(small, -1, motion / motion.sum()) if rng.random() < 0.5 else small
    light = cv2.resize(
        rng.lognormal(-0.1, 0.3, (3, 3)), (side, side), interpolation=cv2.INTER_CUBIC
    )
    small = (small * light[..., None].astype(np.float32)).clip(0, 255).astype(np.uint8)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
    return cv2.resize(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), (SIDE, SIDE))


def _recoloured(image: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    if not strength or rng.random() < 0.2:
        return image

    def jitter(reach: float, *shape: int) -> np.ndarray:
        return strength * rng.uniform(-reach, reach, shape)

    grey = np.full((3, 3), 1 / 3)
    saturation_and_hue = (np.eye(3) * (1 + jitter(0.5)) + jitter(0.15, 3, 3)) @ (np.eye(3) - grey)
    image = cv2.transform(image, grey + saturation_and_hue).clip(0, 1)
    image = cv2.pow(image, math.exp(jitter(0.35)))
    image = cv2.transform(image, np.diag((1 + jitter(0.25)) * (1 + jitter(0.1, 3))))
    if rng.random() < 0.15 * strength:
        image = cv2.blur(image, (5, 5))
    if rng.random() < 0.2 * strength:
        image += 0.02 * rng.standard_normal(image.shape, np.float32)
    return image.clip(0, 1)
