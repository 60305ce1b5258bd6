"""What a mask and its image say about how hard they are, after SUN-SEG's attributes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from napari_c2fnet.evaluation.dataset import Sample
from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.images.stems import plain_stem
from napari_c2fnet.marks import Box

SMALL, LARGE = 0.05, 0.15
LOW_CONTRAST = 0.25
FAST_PIXELS = 20
VARIED_SCALE = 0.5
SPECK = 0.01
"""A part smaller than this share of the largest is no object."""
WORKING_SIDE = 256
SURROUNDINGS = 15
DARK = 24

ATTRIBUTES = (
    "small object",
    "large object",
    "several objects",
    "out of view",
    "low contrast",
    "fast motion",
    "scale variation",
    "empty",
)


@dataclass(frozen=True, slots=True)
class Traits:
    shape: tuple[int, ...]
    objects: int = 0
    share: float = 0.0
    """Of the image's pixels."""
    centre: tuple[float, float] = (0.0, 0.0)
    box_area: int = 0
    clipped: bool = False
    contrast: float | None = None
    """From 0, the colours of the surroundings, to 1, none of them. None without an image."""


def measure(ids: np.ndarray, image: np.ndarray | None) -> Traits:
    mask = ids > 0
    if not (box := Box.around(mask)).area:
        return Traits(ids.shape)
    inside = mask[box.slices].view(np.uint8)
    moments = cv2.moments(inside)
    row, column = (moments[m] / moments["m00"] for m in ("m01", "m10"))
    if (objects := len(object_ids(ids[box.slices]))) == 1:
        count, parts = cv2.connectedComponents(inside)
        areas = np.bincount(parts.ravel())[1:] if count > 2 else np.ones(1)
        objects = int(np.sum(areas >= SPECK * areas.max()))
    small = shrink(mask * np.uint8(255), WORKING_SIDE) > 0
    picture = None if image is None else shrink(image, WORKING_SIDE)
    return Traits(
        ids.shape,
        objects=objects,
        share=moments["m00"] / mask.size,
        centre=(box.top + row, box.left + column),
        box_area=box.area,
        clipped=_clipped(small, picture),
        contrast=None if picture is None else _contrast(small, picture),
    )


def shrink(pixels: np.ndarray, side: int) -> np.ndarray:
    """So that the longer side is at most `side`."""
    scale = min(side / max(pixels.shape[:2]), 1)
    width, height = (max(round(n * scale), 1) for n in pixels.shape[1::-1])
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def by_attribute(samples: Sequence[Sample], traits: Sequence[Traits]) -> dict[str, list[int]]:
    """The positions of the images that have each attribute; one that none has is left out."""
    found: dict[str, list[int]] = {name: [] for name in ATTRIBUTES}
    for i, t in enumerate(traits):
        has = {
            "small object": 0 < t.share < SMALL,
            "large object": t.share > LARGE,
            "several objects": t.objects > 1,
            "out of view": t.clipped,
            "low contrast": t.contrast is not None and t.contrast < LOW_CONTRAST,
            "empty": not t.objects,
        }
        for name in filter(has.__getitem__, has):
            found[name].append(i)
    for frames in by_value([sample.group for sample in samples]).values():
        clip = [traits[i] for i in frames]
        numbered = all(plain_stem(samples[i].name)[-1:].isdigit() for i in frames)
        if numbered and len({t.shape for t in clip}) == 1:
            for name, holds in _movement(clip).items():
                found[name] += frames * holds
    return {name: members for name, members in found.items() if members}


def by_value(values: Sequence[str]) -> Mapping[str, list[int]]:
    """The positions of each value but the empty one."""
    members = defaultdict(list)
    for i, value in enumerate(values):
        if value:
            members[value].append(i)
    return members


def super_class(name: str) -> str:
    """`Aquatic` for `COD10K-CAM-1-Aquatic-1-BatFish-1.jpg`; empty for other names."""
    match = re.search(r"COD10K-(?:Non)?CAM-\d+-([A-Za-z]+)-", name)
    return match[1] if match else ""


def _clipped(mask: np.ndarray, image: np.ndarray | None) -> bool:
    """Whether the mask reaches the edge of the view, which in an endoscope is a black frame."""
    view = np.ones(mask.shape, np.uint8)
    if image is not None and (lit := ~cv2.inRange(image, (0,) * 3, (DARK,) * 3)).any():
        outlines, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        view = cv2.fillConvexPoly(view * 0, cv2.convexHull(np.concatenate(outlines)), 1)
    inner = cv2.erode(view, None, iterations=2, borderValue=0)
    return bool((mask & (inner == 0)).any())


def _contrast(mask: np.ndarray, image: np.ndarray) -> float | None:
    """The χ² distance between the colour histograms of the objects and of a band around them."""
    inside = mask.view(np.uint8)
    band = cv2.dilate(inside, None, iterations=SURROUNDINGS) - inside
    if not (inside.any() and band.any()):
        return None
    counts = (cv2.calcHist([image], [0, 1, 2], m, [8] * 3, [0, 256] * 3) for m in (inside, band))
    a, b = (count / count.sum() for count in counts)
    return float(((a - b) ** 2 / np.maximum(a + b, 1e-12)).sum() / 2)


def _movement(clip: Sequence[Traits]) -> dict[str, bool]:
    moves = [np.subtract(a.centre, b.centre) for a, b in pairwise(clip) if a.objects and b.objects]
    if not moves:
        return {}
    areas = np.sort([t.box_area for t in clip if t.objects])
    # Over every pair, the smaller area by the larger: a running sum, as the areas are in order.
    ratios = (np.cumsum(areas)[:-1] / areas[1:]).sum() / (areas.size * (areas.size - 1) / 2)
    return {
        "fast motion": bool(np.linalg.norm(moves, axis=1).mean() > FAST_PIXELS),
        "scale variation": bool(ratios < VARIED_SCALE),
    }
