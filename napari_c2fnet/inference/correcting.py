"""Marks to masks: the corrector's answer, held to what the newest mark is about.

A click or a scribble moves one connected region, which touches it, to its own side. So no
mark disturbs another part of the mask, and repeated clicks can only converge. Inside a box, it
changes nothing outside the box.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.marks import Box, Click, Mark, Scribble, pixels_of, trace
from napari_c2fnet.resizing import enlarge

LEAN = 1.0
"""Added to the logits on a mark's side: where the model wavers, the annotator is right."""
PULL_CELLS = 1.5
"""How far around a mark the logits are pulled to its side, whatever the model thinks."""
CLOSEST = 0.3
"""A close-up spans at least this share of the image, unless the viewer is zoomed in further."""
MIN_SIDE = 64
CLOSER = 0.7
"""A close-up is worth its time if it shows less than this share of the overview."""


def answers(
    overview: Embedding,
    image: np.ndarray,
    mask: np.ndarray,
    marks: Sequence[Mark],
    visible: Box | None,
) -> Iterator[np.ndarray]:
    """The mask after the newest mark: from the `overview`, then from a close-up if that helps."""
    newest = marks[-1]
    if isinstance(newest, Box):
        yield from _boxed(overview, image, mask, newest)
        return
    marks = [mark for mark in marks if not isinstance(mark, Box) or mark.holds(newest)]
    yield (rough := _settled(mask, _redrawn(overview, mask, marks), marks))
    window = _close_up(mask, rough, newest, visible)
    if window.area < CLOSER * overview.window.area:
        close_up = Embedding.at(overview.engine, image, window)
        yield _settled(mask, _redrawn(close_up, rough, marks), marks)


def is_unmet(mask: np.ndarray, mark: Mark, later: Sequence[Mark]) -> bool:
    """Whether the mask shows no trace of a mark that no later one has overruled."""
    if isinstance(mark, Box):
        return not mask[mark.clipped(mask.shape).slices].any()
    if any(other.holds(mark) for other in later if isinstance(other, Box)):
        return False
    if (mask[pixels_of(mark, mask.shape)] == mark.positive).any():
        return False
    overruled = {p for m in later if not isinstance(m, Box) for p in _pixels(m, mask)}
    return not overruled.issuperset(_pixels(mark, mask))


def _pixels(mark: Click | Scribble, mask: np.ndarray) -> list[tuple[int, ...]]:
    return list(zip(*pixels_of(mark, mask.shape), strict=True))


def _redrawn(embedding: Embedding, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
    window, wanted = embedding.window, mask.copy()
    wanted[window.slices] = enlarge(_pulled(embedding, mask, marks), window.shape) > 0
    return wanted


def _pulled(embedding: Embedding, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
    logits = embedding.correct(mask, marks)
    for mark in marks:
        if isinstance(mark, Box):
            continue
        sign, line = (
            (1 if mark.positive else -1),
            trace(mark.points, embedding.window, logits.shape),
        )
        if mark is marks[-1]:
            logits = logits + sign * LEAN
        if line.any() and (lack := 2 - (sign * logits[line]).min()) > 0:
            distance = cv2.distanceTransform((~line).view(np.uint8), cv2.DIST_L2, 3)
            logits = logits + sign * lack * np.exp(-((distance / PULL_CELLS) ** 2) / 2)
    return logits


def _settled(mask: np.ndarray, wanted: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
    *earlier, newest = (mark for mark in marks if not isinstance(mark, Box))
    boxes = [mark.clipped(mask.shape) for mark in marks if isinstance(mark, Box)]
    inside, movable = boxes[-1].slices if boxes else ..., np.zeros(mask.shape, np.uint8)
    movable[inside] = (wanted > mask if newest.positive else wanted < mask)[inside]
    for mark in earlier:
        if mark.positive != newest.positive:
            movable[pixels_of(mark, mask.shape)] = 0
    at = pixels_of(newest, mask.shape)
    movable[at] = 1
    for row, column in zip(*at, strict=True):
        if movable[row, column] == 1:
            cv2.floodFill(movable, None, (int(column), int(row)), 2, flags=8)
    moved = movable == 2
    return mask | moved if newest.positive else mask > moved


def _close_up(mask: np.ndarray, rough: np.ndarray, mark: Mark, visible: Box | None) -> Box:
    changed = mask ^ rough
    changed[pixels_of(mark, mask.shape)] = True  # type: ignore[arg-type]
    seen = max(visible.shape if visible else mask.shape)
    least = max(min(CLOSEST * max(mask.shape), seen), MIN_SIDE)
    return Box.around(changed).grown(0.2, least, mask.shape, square=True)


def _boxed(
    overview: Embedding, image: np.ndarray, mask: np.ndarray, box: Box
) -> Iterator[np.ndarray]:
    """Parts that lie mostly in the box are drawn afresh; the others stay."""
    box = box.clipped(mask.shape)
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    inside = np.bincount(parts[box.slices].ravel(), minlength=count)
    kept = mask & (2 * inside < np.bincount(parts.ravel()))[parts]
    nothing = np.zeros_like(mask)

    def answer(embedding: Embedding) -> np.ndarray:
        found, result = nothing.copy(), kept.copy()
        found[embedding.window.slices] = (
            enlarge(embedding.correct(nothing, [box]), embedding.window.shape) > 0
        )
        result[box.slices] |= found[box.slices]
        return result

    yield answer(overview)
    window = box.grown(0.25, MIN_SIDE, mask.shape)
    if window.area < CLOSER * overview.window.area:
        yield answer(Embedding.at(overview.engine, image, window))
