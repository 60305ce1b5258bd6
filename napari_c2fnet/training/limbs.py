"""Drawn legs and twigs, from which the corrector learns to follow a thin line from a click.

Real thin animals are few, and a model soon knows them by heart. Drawn ones are always new.
"""

from dataclasses import replace

import cv2
import numpy as np

from napari_c2fnet.marks import Box
from napari_c2fnet.training.augmentation import SIDE, Example, log_uniform, outline


def with_limbs(example: Example, rng: np.random.Generator) -> Example:
    """Limbs in the object's own colours join its mask. Twigs in the scene's colours cut it."""
    inside = example.mask > 127
    if not inside.any() or inside.all():
        return example
    box, edge = Box.around(inside), outline(inside)
    size = min(max(box.shape), SIDE / 2)
    width = max(size * log_uniform(0.012, 0.05, rng), 2)
    limbs, twigs = np.zeros((2, SIDE, SIDE), np.uint8)
    for root in rng.choice(edge, rng.integers(3, 9)):
        outwards = np.arctan2(*(root - np.mean(box.points, 0)))
        _draw(limbs, root, outwards, size * rng.uniform(0.25, 0.9), width, rng)
    for root in rng.choice(edge, rng.integers(4)) + rng.normal(0, size / 2, 2):
        _draw(twigs, root, rng.uniform(0, 2 * np.pi), 1.5 * size, width * rng.uniform(1, 2), rng)
    image = _painted(example.image, np.minimum(limbs, ~example.mask), inside, rng)
    image = _painted(image, twigs, ~inside, rng)
    mask = np.minimum(np.maximum(example.mask, limbs), ~twigs)
    return replace(example, image=image, mask=mask, clicks_only=True)


def _draw(
    canvas: np.ndarray,
    root: np.ndarray,
    angle: float,
    length: float,
    width: float,
    rng: np.random.Generator,
) -> None:
    """A tapering line that curves, and has a joint or two."""
    steps = 12
    turns = rng.normal(0, 0.1) + rng.normal(0, 0.9, steps) * (rng.random(steps) < 0.15)
    angles = angle + rng.normal(0, 0.4) + np.cumsum(turns)
    moves = np.column_stack([np.cos(angles), np.sin(angles)]) * length / steps
    points = np.rint(np.cumsum([root[::-1], *moves], 0)).astype(int).tolist()
    widths = width * rng.uniform(0.7, 1.3) * np.linspace(1, rng.uniform(0.3, 1), steps)
    for start, end, thickness in zip(points, points[1:], widths, strict=False):
        cv2.line(canvas, start, end, (255,), max(round(thickness), 1), cv2.LINE_AA)


def _painted(
    image: np.ndarray, cover: np.ndarray, source: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Where `cover` is 255, a texture from the bool region `source`, lit from one side."""
    depth = cv2.distanceTransform(source[::4, ::4].astype(np.uint8), cv2.DIST_C, 3).clip(0, 12)
    centre = 4 * np.array(np.unravel_index((depth * rng.random(depth.shape)).argmax(), depth.shape))
    reach = max(3 * int(depth[tuple(centre // 4)]), 2)
    patch = image[Box(*(centre - reach), *(centre + reach)).clipped(cover.shape).slices]
    texture = cv2.copyMakeBorder(
        patch, 0, SIDE - patch.shape[0], 0, SIDE - patch.shape[1], cv2.BORDER_REFLECT
    )
    alpha = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.4, 1)) / np.float32(255)
    light = rng.lognormal(0, 0.2) + rng.normal(0, 0.25) * (alpha - np.roll(alpha, 2, (0, 1)))
    texture = cv2.multiply(texture, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    return cv2.blendLinear(texture, image, alpha, 1 - alpha)
