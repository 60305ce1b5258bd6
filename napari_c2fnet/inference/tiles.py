"""Proposals for objects that are too small to be seen in a look at the whole of a large image."""

import math
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from napari_c2fnet.errors import ModelError
from napari_c2fnet.inference.proposing import Proposal, propose
from napari_c2fnet.marks import Box
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.resizing import enlarge

TILE = 1024
"""The side of a tile where nobody has chosen one."""
LEAST_TILE = 128
OVERLAP = 1 / 3
LIMIT = 6.0
"""Logits are cut to this before tiles are blended, so that one tile cannot shout another down."""


def check_tile(tile: int) -> None:
    if tile < LEAST_TILE:
        raise ModelError(f"a tile must have {LEAST_TILE} pixels a side or more, not {tile}")


def windows(shape: tuple[int, ...], tile: int) -> list[Box]:
    """Overlapping squares that cover an image, evenly spaced."""
    check_tile(tile)
    spans = []
    for length in shape[:2]:
        side = min(tile, length)
        count = math.ceil((length - side) / (tile * (1 - OVERLAP))) + 1
        spans.append([(at, at + side) for at in np.linspace(0, length - side, count, dtype=int)])
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(*spans)]


def with_tiles(
    whole: Proposal, image: np.ndarray, tile: int, progress: Progress = no_progress
) -> Proposal:
    """Adds what the tiles find. Each counts most at its middle, so that no seam shows."""
    engine, frame = whole.embedding.engine, Box(0, 0, *image.shape[:2])
    if len(tiles := windows(image.shape, tile)) == 1:
        return whole
    shape = tuple(math.ceil(side * min(8 * engine.grid / tile, 1)) for side in frame.shape)
    total, weights = np.zeros((2, *shape), np.float32)
    chance = whole.chance
    for start in range(0, len(tiles), engine.batch):
        progress("Searching", start, len(tiles))
        some = tiles[start : start + engine.batch]
        found = propose(engine, [image[window.slices] for window in some], careful=False)
        for window, proposal in zip(some, found, strict=True):
            place = window.through(frame, shape)
            weight = np.outer(*(np.hanning(side + 2)[1:-1] for side in place.shape))
            logits = cv2.resize(proposal.logits().clip(-LIMIT, LIMIT), place.shape[::-1])
            total[place.slices] += weight * logits
            weights[place.slices] += weight
            chance = max(chance, proposal.chance)
    logits = np.maximum(total / weights, enlarge(whole.logits(), shape))
    return replace(whole, outline=enlarge(whole.outline, shape), chance=chance, found=logits)
