"""Finding an object in a frame, from a memory of how it looked in others.

Each cell of the encoder's grid takes a vote among the remembered cells that resemble it. That
says where to look. A close-up there is then outlined by the corrector and by the proposer, and
the remembered outlines are moved onto it by optical flow. A weighted sum of these is the mask.
The weights were fitted on clips that the model was not trained on.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_c2fnet.images.masks import object_ids
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.inference.proposing import PEAK
from napari_c2fnet.inference.view import View
from napari_c2fnet.marks import Box, Click, draw_prompts
from napari_c2fnet.resizing import cells, enlarge, shrink, squash

SIDE = 192
"""All maps are squares of this size, stretched over a frame or over a close-up."""
SQUARE = Box(0, 0, SIDE, SIDE)
TEXTURE, MEANING = 2, 4
"""Which of an embedding's features are compared."""
TEMPERATURE = 0.04
SAME_SCENE = 0.78
"""The least mean likeness of best-matching cells. Unrelated endoscopy images reach 0.77."""
CUT = 0.6
"""A frame whose cells match the memory's less well than this is of something else entirely."""
SURE = 0.8
"""The chance above which a find is remembered for the next frame, and is not marked as a doubt."""


class Look:
    """One window of a frame. It holds neither the frame nor all of its features."""

    def __init__(self, image: np.ndarray, embedding: Embedding, logits: np.ndarray) -> None:
        self.window, engine = embedding.window, embedding.engine
        taps = (engine.fetch(embedding.features[tap])[0] for tap in (TEXTURE, MEANING))
        self.tokens = np.hstack([_unit(x.reshape(len(x), -1).T) for x in taps]) / math.sqrt(2)
        """(cells, channels), each of unit length."""
        self.grid, self.logits = engine.grid, _square(logits)
        self.grey = cv2.cvtColor(squash(image[self.window.slices], SIDE), cv2.COLOR_RGB2GRAY)

    def cells(self, shares: np.ndarray) -> np.ndarray:
        return cells(shares, self.grid).ravel()


@dataclass(frozen=True)
class Memory:
    """One object in one frame. Its shares of the maps are all 0 if it was not there."""

    whole: Look
    whole_shares: np.ndarray
    close: Look
    close_shares: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, whole: Look, close: Look) -> Memory:
        return cls(whole, shrink(mask, SIDE), close, shrink(mask[close.window.slices], SIDE))

    @property
    def present(self) -> bool:
        return bool(self.close_shares.any())

    @cached_property
    def left_out(self) -> np.ndarray:
        """The parts of the model's proposal that do not touch the object."""
        _, parts = cv2.connectedComponents((self.whole.logits > 0).view(np.uint8))
        apart = ~np.isin(parts, [0, *np.unique(parts[self.whole_shares > 0])])
        return apart & np.isin(parts, np.unique(parts[self.whole.logits > PEAK]))

    @cached_property
    def known(self) -> float:
        """From 0 to 1: how much of the object the model proposes by itself."""
        return float(np.average(self.whole.logits > 0, weights=self.whole_shares + 1e-9))


@dataclass(frozen=True)
class Find:
    mask: np.ndarray
    chance: float
    """That this is the object."""
    memory: Memory


class Search:
    """Looks for objects in one frame."""

    def __init__(self, view: View) -> None:
        self.view, self._shape = view, view.image.shape[:2]

    @cached_property
    def whole(self) -> Look:
        return Look(self.view.image, self.view.embedding, self.view.outline)

    def remember(self, mask: np.ndarray) -> Memory:
        close = self._close_up(Box.around(mask))[0] if mask.any() else self.whole
        return Memory.of(mask, self.whole, close)

    def find_all(
        self, memories: Mapping[int, tuple[Sequence[Memory], Sequence[Memory]]]
    ) -> tuple[np.ndarray, dict[int, Find]]:
        """The frame's ids, from each id's arguments for `find`. The surest object chooses first."""
        ids = np.zeros(self._shape, np.min_scalar_type(max(memories, default=0)))
        finds = {i: found for i, each in memories.items() if (found := self.find(*each))}
        for number, found in sorted(finds.items(), key=lambda item: -item[1].chance):
            free = found.mask & (ids == 0)
            if found.chance > 0.5 and 2 * np.count_nonzero(free) > np.count_nonzero(found.mask):
                ids[free] = number
        return ids, finds

    def find(self, keyframes: Sequence[Memory], recent: Sequence[Memory]) -> Find | None:
        """`keyframes` are a person's, the nearest first. `recent` has the frame next to this."""
        whole, memories = self.whole, [*keyframes, *recent]
        held = [each for each in memories if each.present]
        alike = np.max([(whole.tokens @ m.whole.tokens.T).max(1) for m in memories], 0)
        if not held or alike.mean() < CUT:
            return None
        [votes] = _votes(whole, [(m.whole, m.whole_shares) for m in memories])
        # What the model proposed in a keyframe too, and the person left out, stays out.
        [left_out] = _votes(whole, [(m.whole, m.left_out) for m in keyframes])
        proposed = _soft((whole.logits - PEAK) / 2) * (1 - left_out)
        if (rough := votes + proposed).max() < 0.25:
            return None
        found = self._find_at(_peaks(rough), keyframes, recent, by_memory=True)
        if self.view.is_sure and proposed.max() > 0.5 and not (found and found.chance > SURE):
            # A keyframe may show too little of the object to know it again by.
            other = self._find_at(_peaks(proposed), keyframes, recent, by_memory=False)
            found = max(filter(None, (found, other)), key=lambda x: x.chance, default=None)
        return found

    def _find_at(
        self,
        place: np.ndarray,
        keyframes: Sequence[Memory],
        recent: Sequence[Memory],
        *,
        by_memory: bool,
    ) -> Find | None:
        """Unless `by_memory`, the outline is the proposer's alone."""
        close, embedding = self._close_up(Box.around(place).through(SQUARE, self._shape))
        within = close.window.through(Box(0, 0, *self._shape), SQUARE.shape)
        from_afar = _square(self.whole.logits[within.slices])
        score, aligned = from_afar + close.logits, np.zeros(SQUARE.shape)
        if by_memory:
            score, aligned = _outline(close, embedding, from_afar, keyframes, recent)
        if not (inside := score > 0).any():
            return None
        mask = np.zeros(self._shape, bool)
        mask[close.window.slices] = enlarge(score, close.window.shape) > 0
        held = [m for m in keyframes if m.present] or recent
        proposed = np.tanh(np.percentile(from_afar[inside], 80) / 8)
        likeness, known = _likeness(close, inside, held), max(m.known for m in held)
        # That the model proposes nothing counts only against an object that it knows.
        support = max(proposed, known * proposed + (1 - known) * (4 * likeness - 2))
        evidence = 4.3 * likeness + 5.1 * support + 6.8 * aligned[inside].mean() - 5.3
        return Find(mask, float(_soft(2 * evidence)), Memory.of(mask, self.whole, close))

    def _close_up(self, place: Box) -> tuple[Look, Embedding]:
        view, window = self.view, place.grown(0.35, max(self._shape) / 5, self._shape)
        if window.area > 0.7 * math.prod(self._shape):
            return self.whole, view.embedding
        engine = view.embedding.engine
        embedding = Embedding.at(engine, view.image, window)
        logits = engine.fetch(engine.run("propose", *embedding.features)[0])[0, 0]
        return Look(view.image, embedding, logits), embedding


def sure_memories(ids: np.ndarray, finds: Mapping[int, Find]) -> dict[int, list[Memory]]:
    """Of what `find_all` has returned: each id's `recent` for the next frame."""
    return {i: [finds[i].memory] for i in object_ids(ids) if finds[i].chance > SURE}


def same_scene(first: View, second: View) -> bool:
    """Whether two pictures could be frames of one shot."""

    def tokens(view: View) -> np.ndarray:
        features = view.embedding.engine.fetch(view.embedding.features[TEXTURE])[0]
        flat = features.reshape(len(features), -1).T
        return _unit(flat - flat.mean(0))

    alike = tokens(first) @ tokens(second).T
    return bool(alike.max(0).mean() + alike.max(1).mean() >= 2 * SAME_SCENE)


def _outline(
    close: Look,
    embedding: Embedding,
    from_afar: np.ndarray,
    keyframes: Sequence[Memory],
    recent: Sequence[Memory],
) -> tuple[np.ndarray, np.ndarray]:
    """A score that is above 0 in the object, and how well the newest memory lines up."""
    [votes] = _votes(close, [(m.close, m.close_shares) for m in (*keyframes, *recent)])
    drawn, offered = _votes(
        close, [(m.close, m.close_shares, m.close.logits > 0) for m in keyframes]
    )
    changed = drawn - offered
    proposed = (_soft(close.logits) + _soft(from_afar)) / 2
    rough = votes + proposed / 2 + changed / 4
    rough = rough > 0.475 * max(rough.max(), 0.2)
    both = np.count_nonzero(rough & (proposed > 0.5))
    agreement = (2 * both / max(rough.sum() + (proposed > 0.5).sum(), 1)) ** 2
    held = [each for each in (*keyframes, *recent) if each.present]
    from_key, key_aligned = _moved(held[0], close)
    from_last, aligned = _moved(held[-1], close) if recent else (from_key, key_aligned)
    score = (
        0.6 * votes
        + 0.8 * changed
        + 3 * agreement * (2 * proposed - 1)
        + 1.5 * (2 * _soft(_corrected(embedding, rough)) - 1)
        + 1.8 * key_aligned * from_key
        + 0.8 * aligned * from_last
        - 0.9
    )
    return score.astype(np.float32), aligned


def _votes(look: Look, memories: Sequence[tuple[Look, *tuple[np.ndarray, ...]]]) -> np.ndarray:
    """For each kind of map that the remembered looks come with, that map as it would be here."""
    alike = np.hstack([look.tokens @ other.tokens.T for other, *_ in memories])
    weights = np.exp((alike - alike.max(1, keepdims=True)) / TEMPERATURE)
    shares = np.hstack([[other.cells(x) for x in maps] for other, *maps in memories])
    votes = (shares @ weights.T / weights.sum(1)).reshape(-1, look.grid, look.grid)
    return np.stack([_square(x, cv2.INTER_CUBIC).clip(0, 1) for x in votes])


def _likeness(look: Look, inside: np.ndarray, memories: Sequence[Memory]) -> float:
    """The mean cosine between each cell `inside` and the most similar one of the object."""
    shares = [m.close.cells(m.close_shares) for m in memories]
    own = [m.close.tokens[x >= x.max() / 2] for m, x in zip(memories, shares, strict=True)]
    return float(np.average((look.tokens @ np.vstack(own).T).max(1), weights=look.cells(inside)))


def _corrected(embedding: Embedding, rough: np.ndarray) -> np.ndarray:
    """The corrector's logits for a rough mask, with a click in its middle."""
    depth = cv2.distanceTransform(np.pad(rough, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    engine, click = embedding.engine, Click(*divmod(int(depth.argmax()), SIDE))
    prompts = draw_prompts(rough, [click] if rough.any() else [], SQUARE, 8 * engine.grid)
    return _square(engine.fetch(engine.run("correct", prompts[None], *embedding.context)[0])[0, 0])


def _moved(memory: Memory, look: Look) -> tuple[np.ndarray, np.ndarray]:
    """The remembered mask, from -1 to 1, and how well fine texture lines up, from 0 to 1."""
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(3)
    places = finder.calc(look.grey, memory.close.grey, None)
    places += np.indices(SQUARE.shape, np.float32).T
    grey, shares = (
        cv2.remap(x, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for x in (memory.close.grey, cv2.GaussianBlur(memory.close_shares, (0, 0), 1.5))
    )
    x, y = _texture(grey), _texture(look.grey)
    xy, xx, yy = (cv2.blur(product, (41, 41)) for product in (x * y, x * x, y * y))
    return 2 * shares - 1, (xy / np.sqrt(np.abs(xx * yy) + 1e-3)).clip(0, 1) ** 2


def _texture(grey: np.ndarray) -> np.ndarray:
    """Clipped, so that a glint or the frame's black border cannot decide alone."""
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), s) for s in (0.8, 3))
    return np.clip(fine - coarse, -3, 3)


def _peaks(heights: np.ndarray) -> np.ndarray:
    """The hills that are about as high as the highest."""
    _, hills = cv2.connectedComponents((heights > 0.35 * heights.max()).view(np.uint8))
    return np.isin(hills, hills[heights > 0.85 * heights.max()])


def _soft(logits: np.ndarray) -> np.ndarray:
    """From 0 to 1, and flatter than a probability: the model is surer than it should be."""
    return 0.5 + np.tanh(logits / 4) / 2


def _square(values: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.resize(values.astype(np.float32, copy=False), SQUARE.shape, interpolation=how)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
