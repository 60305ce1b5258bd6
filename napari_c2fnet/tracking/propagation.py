"""A label of one frame, moved onto another frame of the same scene.

Close frames are followed by optical flow, which keeps the person's outline. Further apart, the
encoder's features are matched, and the target's proposal is changed as the source's had to be.
"""

import cv2
import numpy as np

from napari_c2fnet.inference.view import View
from napari_c2fnet.marks import Box
from napari_c2fnet.resizing import cells, enlarge, miniature, squash

SIDE = 192
"""Frames are compared as squares of this size."""
MOST_OBJECTS = 32
ALIGNED = 0.8
"""The least correlation of fine texture around an object, once the flow has moved it."""
SAME_SCENE = 0.78
"""The least mean likeness of best-matching cells. Unrelated endoscopy images reach 0.77."""
TEXTURE, MEANING = 2, 4
"""Which of an embedding's features tell scenes apart, and which match parts of objects."""
TEMPERATURE = 0.03
CORRECTION, LABEL = 0.5, 0.3
"""The weights of what the person changed in the source, and of the label itself."""
FIRM = 0.1
"""A part that never gets this far past the threshold is dropped."""


def propagate(source: View, ids: np.ndarray, target: View) -> np.ndarray | None:
    """The target's object ids, given the source's; None where that is unsure.

    Objects keep their ids, and one that the model newly finds gets the next. An empty label is
    not carried, since that could hide an object which comes into view.
    """
    followed = by_optical_flow(source, ids, target)
    return by_feature_matching(source, ids, target) if followed is None else followed


def by_optical_flow(
    source: View, ids: np.ndarray, target: View, aligned: float = ALIGNED
) -> np.ndarray | None:
    """As `propagate`, for frames so close that each object's texture can be lined up."""
    ids, small, numbers = _objects(source, ids, target)
    if not numbers:
        return None
    before, after = _grey(source), _grey(target)
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(3)
    flow = finder.calc(after, before, None)
    places = flow + np.indices((SIDE, SIDE), np.float32).T
    moved = _sampled(small, places)
    expected, found = _texture(_sampled(before, places, cv2.INTER_LINEAR)), _texture(after)
    for number in numbers:
        x, y = expected[near := _near(moved == number)], found[near]
        if x @ y <= aligned * np.linalg.norm(x) * np.linalg.norm(y):
            return None
    result, square = np.zeros_like(ids), Box(0, 0, SIDE, SIDE)
    box = Box.around(_near(moved > 0)).through(square, ids.shape)
    result[box.slices] = _sampled(ids, _places_in(box, flow, ids.shape))
    # What the model proposed in the source too, and the person took out, stays out.
    known = _near((moved > 0) | (_sampled(_logits(source), places) > 0))
    _, parts = cv2.connectedComponents((_logits(target) > 0).view(np.uint8))
    if (new := ~np.isin(parts, [0, *np.unique(parts[known])])).any():
        where = _stretched(_near(new).view(np.uint8), ids.shape).view(bool)
        result[where & target.propose() & (result == 0)] = numbers[-1] + 1
    return result


def by_feature_matching(source: View, ids: np.ndarray, target: View) -> np.ndarray | None:
    """As `propagate`, for frames that may be seconds apart."""
    ids, small, numbers = _objects(source, ids, target)
    if not numbers:
        return None
    alike = _likeness(source, target, TEXTURE)
    if not alike.max(0).mean() + alike.max(1).mean() >= 2 * SAME_SCENE:
        return None
    alike = _likeness(source, target, MEANING)
    weights = np.exp((alike - alike.max(1, keepdims=True)) / TEMPERATURE)
    weights /= weights.sum(1, keepdims=True)

    def voted(mask: np.ndarray) -> np.ndarray:
        shares = cells(mask, source.embedding.engine.grid)
        votes = (weights @ shares.ravel()).reshape(target.embedding.engine.grid, -1)
        votes = cv2.resize(votes, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        return cv2.GaussianBlur(votes, (0, 0), 4)

    votes = np.stack([voted(small == number) for number in numbers])
    label, proposed = votes.sum(0), voted(_logits(source) > 0)
    own = 0.5 + np.tanh(_logits(target) / 8) / 2
    score = own + CORRECTION * (label - proposed) + LABEL * (label - own) - 0.5
    count, parts = cv2.connectedComponents((score > 0).view(np.uint8))
    firm = np.bincount(parts[score > FIRM], minlength=count) > 0
    known = np.bincount(parts[label > 0.15], minlength=count) > 0
    firm[0] = False
    kept, offered = firm[parts], _logits(target) > 0
    # A true object can match a false one that the person took out, and would then all but vanish.
    erased = (offered > kept).sum() > offered.sum() / 2 and kept.sum() < (small > 0).sum() / 3
    if erased or not (firm & known).any():
        return None
    owners = np.where(known[parts], np.array(numbers)[votes.argmax(0)], numbers[-1] + 1)
    owners = (owners * kept).astype(ids.dtype)
    # The smooth outline runs up to a cell outside the small one.
    owners = np.where(owners, owners, cv2.dilate(owners, None))
    return _stretched(owners, ids.shape) * (enlarge(score, ids.shape) > 0)


def _objects(
    source: View, ids: np.ndarray, target: View
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The ids with room for one more, their miniature, and their numbers if they can be carried."""
    small = miniature(ids, SIDE)
    numbers = [int(number) for number in np.unique(small) if number]
    fits = ids.shape == source.image.shape[:2] == target.image.shape[:2]
    top = int(ids.max())
    if not fits or len(numbers) > MOST_OBJECTS or top not in numbers or top == 65_535:
        numbers = []
    return ids.astype(np.uint8 if top < 255 else np.uint16, copy=False), small, numbers


def _likeness(source: View, target: View, tap: int) -> np.ndarray:
    """(target's cells, source's cells) cosines, less what all cells of a frame have in common."""

    def tokens(view: View) -> np.ndarray:
        features = view.embedding.engine.fetch(view.embedding.features[tap])[0]
        flat = features.reshape(len(features), -1)
        flat = flat - flat.mean(1, keepdims=True)
        return flat / (np.linalg.norm(flat, axis=0) + 1e-6)

    return tokens(target).T @ tokens(source)


def _logits(view: View) -> np.ndarray:
    return cv2.resize(view.logits, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)


def _grey(view: View) -> np.ndarray:
    return cv2.cvtColor(squash(view.image, SIDE), cv2.COLOR_RGB2GRAY)


def _texture(grey: np.ndarray) -> np.ndarray:
    """Clipped, so that a glint or the frame's black border cannot decide alone."""
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), s) for s in (0.8, 3))
    return np.clip(fine - coarse, -3, 3)


def _near(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((13, 13), np.uint8)).view(bool)


def _sampled(array: np.ndarray, places: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
    return cv2.remap(array, places, None, how, borderMode=cv2.BORDER_REPLICATE)


def _stretched(small: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(small, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _places_in(box: Box, flow: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The (x, y) that each pixel of `box` has come from, at the image's size."""
    scale = np.array(shape[::-1], np.float32) / SIDE
    corner = (np.array([box.left, box.top]) + 0.5) / scale - 0.5
    places = cv2.warpAffine(
        flow * scale,
        np.column_stack([np.diag(1 / scale), corner]),
        box.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    places[..., 0] += np.arange(box.left, box.right, dtype=np.float32)
    places[..., 1] += np.arange(box.top, box.bottom, dtype=np.float32)[:, None]
    return places
