"""Images to proposals: the one path that the viewer, the command and Python all take.

Two questions are kept apart: where the object would be, and whether there is one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.inference.engines.base import Engine, Tensors
from napari_c2fnet.marks import Box
from napari_c2fnet.resizing import enlarge

CANVAS = 640
"""The side at which the looks at a whole image and at a crop of it are put together."""
SURE = 1.4
"""The logit of a probability of 0.8."""
PRESENT = 0.5
"""An outline is proposed only if the chance of an object is at least this."""
PEAK = 3.0
"""A part of an outline is proposed only if its logits reach this."""
SPECK = 2e-4
"""A part that covers less of the image is not even a hint."""


@dataclass(frozen=True)
class Proposal:
    embedding: Embedding
    outline: np.ndarray
    """Logits of where the object is, if there is one: a square that is stretched over the image."""
    chance: float
    """That there is one."""
    summary: np.ndarray
    confidence: float
    found: np.ndarray | None = None
    """What a search in tiles has made of `logits`."""

    def logits(self) -> np.ndarray:
        """Above 0 in the parts of the outline that are proposed."""
        if self.found is not None:
            return self.found
        if self.chance < PRESENT:
            return np.minimum(self.outline, math.log(max(self.chance, 1e-9) / PRESENT))
        return _keeping(self.outline, PEAK)

    def hint_logits(self) -> np.ndarray:
        """Above 0 in the other parts."""
        return np.where(self.logits() > 0, -np.abs(self.outline), _keeping(self.outline, 0))


def propose(engine: Engine, images: Sequence[np.ndarray], careful: bool) -> list[Proposal]:
    """One pass, or if `careful` up to four: the image and a crop around the find, each mirrored."""
    pixels = engine.squash(images)
    features, logits, chances, summaries = _pass(engine, pixels)
    confidences = list(map(_confidence, logits, chances, strict=True))
    if careful:
        logits, chances = _with_mirror(engine, pixels, logits, chances)
    maps = _closer(engine, images, logits) if careful else logits
    return [
        Proposal(
            Embedding(engine, Box(0, 0, *image.shape[:2]), [x[i : i + 1] for x in features]),
            maps[i],
            float(chances[i]),
            summaries[i],
            confidences[i],
        )
        for i, image in enumerate(images)
    ]


def _pass(engine: Engine, pixels: Any) -> tuple[Tensors, np.ndarray, np.ndarray, np.ndarray]:
    features = engine.run("encode", pixels)
    logits, chances, summaries = map(engine.fetch, engine.run("propose", *features))
    return features, logits[:, 0], chances, summaries


def _with_mirror(
    engine: Engine, pixels: Any, logits: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    _, mirrored, others, _ = _pass(engine, engine.mirror(pixels))
    return (logits + mirrored[..., ::-1]) / 2, (chances + others) / 2


def _closer(engine: Engine, images: Sequence[np.ndarray], logits: np.ndarray) -> list[np.ndarray]:
    maps = [enlarge(x, (CANVAS, CANVAS)) for x in logits]
    found = {i: Box.around(x > 0) for i, x in enumerate(maps)}
    windows = {i: box.grown(0.25, CANVAS // 4, maps[i].shape) for i, box in found.items()}
    windows = {i: w for i, w in windows.items() if found[i].area and w.area < 0.75 * CANVAS**2}
    if not windows:
        return maps
    canvas = Box(0, 0, CANVAS, CANVAS)
    crops = {
        i: images[i][w.through(canvas, images[i].shape[:2]).slices] for i, w in windows.items()
    }
    pixels = engine.squash(list(crops.values()))
    close, _ = _with_mirror(engine, pixels, *_pass(engine, pixels)[1:3])
    for (i, window), sharp in zip(windows.items(), close, strict=True):
        part = maps[i][window.slices]
        part += (enlarge(sharp, window.shape) - part) / 2
    return maps


def _confidence(logits: np.ndarray, chance: float) -> float:
    """The area that is surely object, as a share of the area that possibly is.

    Where nothing is proposed, it says how far the model is from proposing something.
    """
    if chance < PRESENT:
        return float(1 - chance / PRESENT)
    if possible := np.count_nonzero(logits > -SURE):
        return float(chance * np.count_nonzero(logits > SURE) / possible)
    return float(np.tanh(-(logits.max() + SURE) / 8))


def _keeping(logits: np.ndarray, peak: float) -> np.ndarray:
    """Turns specks, and parts that stay below `peak`, to the other side of the threshold."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= SPECK * logits.size
    keep &= np.bincount(parts[logits > peak], minlength=len(keep)) > 0
    return np.where(keep[parts], logits, -np.abs(logits))
