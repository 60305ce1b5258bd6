"""Images to proposals: the one path that the viewer, the command and Python all take."""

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
SPECK = 2e-4
"""A part that covers less of the image is dropped, as is one whose logits stay below `PEAK`."""


@dataclass(frozen=True)
class Proposal:
    embedding: Embedding
    logits: np.ndarray
    """A square that is stretched over the image, before it is `without_specks`."""
    summary: np.ndarray
    confidence: float


def propose(engine: Engine, images: Sequence[np.ndarray], careful: bool) -> list[Proposal]:
    """One pass, or if `careful` up to four: the image and a crop around the find, each mirrored."""
    pixels = engine.squash(images)
    features, logits, summaries = _pass(engine, pixels)
    confidences = [_confidence(x) for x in logits]
    if careful:
        logits = (logits + _mirrored(engine, pixels)) / 2
    maps = _closer(engine, images, logits) if careful else logits
    return [
        Proposal(
            Embedding(engine, Box(0, 0, *image.shape[:2]), [x[i : i + 1] for x in features]),
            maps[i],
            summaries[i],
            confidences[i],
        )
        for i, image in enumerate(images)
    ]


def _pass(engine: Engine, pixels: Any) -> tuple[Tensors, np.ndarray, np.ndarray]:
    features = engine.run("encode", pixels)
    logits, presence, summaries = map(engine.fetch, engine.run("propose", *features))
    doubted = presence[:, None, None] < PRESENT
    return features, np.where(doubted, -np.abs(logits[:, 0]), logits[:, 0]), summaries


def _mirrored(engine: Engine, pixels: Any) -> np.ndarray:
    return _pass(engine, engine.mirror(pixels))[1][..., ::-1]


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
    close = (_pass(engine, pixels)[1] + _mirrored(engine, pixels)) / 2
    for (i, window), sharp in zip(windows.items(), close, strict=True):
        part = maps[i][window.slices]
        part += (enlarge(sharp, window.shape) - part) / 2
    return maps


def _confidence(logits: np.ndarray) -> float:
    """The area that is surely object, as a share of the area that possibly is."""
    if possible := np.count_nonzero(logits > -SURE):
        return float(np.count_nonzero(logits > SURE) / possible)
    return float(np.tanh(-(logits.max() + SURE) / 8))


def without_specks(logits: np.ndarray) -> np.ndarray:
    """Turns specks and faint guesses to the other side of the threshold."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    keep = stats[:, cv2.CC_STAT_AREA] >= SPECK * logits.size
    keep &= np.bincount(parts[logits > PEAK], minlength=len(keep)) > 0
    return np.where(keep[parts], logits, -np.abs(logits))
