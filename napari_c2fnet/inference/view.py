"""One image as the model sees it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.inference import correcting
from napari_c2fnet.inference.embedding import Embedding
from napari_c2fnet.inference.proposing import CANVAS, Proposal, propose
from napari_c2fnet.inference.tiles import TILE, with_tiles
from napari_c2fnet.marks import Box, Mark, pixels_of
from napari_c2fnet.objects import separate
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.resizing import enlarge

CALIBRATION = (
    (0.0, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0),
    (0.06, 0.44, 0.72, 0.77, 0.83, 0.91, 0.98, 0.99),
)
"""Confidences, and the mean Dice at each. `benchmarks/calibration.py` fits and checks it."""
SURE = 0.8
FARTHEST = 3
"""A mark is answered from a look that is at most so many times as wide as the screen."""


class View:
    """Made by `Segmenter.look`. Masks are (rows, columns) bool arrays at the image's size."""

    def __init__(self, image: np.ndarray, proposal: Proposal) -> None:
        self.image, self.embedding = image, proposal.embedding
        self._proposal, self._zoomed = proposal, proposal.embedding
        self.inner: View | None = None
        """The view of only the area that the model was shown, if that was not all."""
        self.chance = proposal.chance
        """From 0 to 1: the chance that the image holds an object at all."""
        self.summary = proposal.summary
        """A vector of unit length: images that look alike point the same way."""
        self.confidence = proposal.confidence
        """From 0 to 1: how little of the proposal the model wavers over."""

    @cached_property
    def logits(self) -> np.ndarray:
        """Of the proposal: a small array that is stretched over the image."""
        return self._proposal.logits()  # On first use, so that a GPU's batches do not wait for it.

    @property
    def outline(self) -> np.ndarray:
        """As `logits`, with the parts that are not proposed too."""
        return self._proposal.outline

    @property
    def is_sure(self) -> bool:
        """Whether it proposes something, with a high `confidence`."""
        return self.confidence >= SURE and bool((self.logits > 0).any())

    def placed(self, image: np.ndarray, area: Box) -> View:
        """Of a larger `image`, in whose `area` this one lies. Nothing is proposed outside that."""
        shape = tuple(math.ceil(side * CANVAS / max(area.shape)) for side in image.shape[:2])
        place, outline = area.through(Box(0, 0, *image.shape[:2]), shape), np.full(shape, -20, "f")
        outline[place.slices] = enlarge(self.outline, place.shape)
        embedding = Embedding(self.embedding.engine, area, self.embedding.features)
        view = View(image, replace(self._proposal, embedding=embedding, outline=outline))
        view.inner = self
        return view

    @property
    def quality(self) -> float:
        """The Dice that a proposal of this confidence has on average."""
        return float(np.interp(self.confidence, *CALIBRATION))

    def propose(self) -> np.ndarray:
        """The model's mask, without any marks."""
        return enlarge(self.logits, self.image.shape) > 0

    def objects(self) -> np.ndarray:
        """The proposal as ids, with one for each object. Pieces that nearly touch share one."""
        return separate(self.propose())

    def hint(self) -> np.ndarray:
        """What the model has outlined but doubts, and so has left out of the proposal."""
        logits = self._proposal.hint_logits()
        if logits.max() <= 0:
            return np.zeros(self.image.shape[:2], bool)
        return (enlarge(logits, self.image.shape) > 0) > self.propose()

    def search(self, window: Box, progress: Progress = no_progress) -> np.ndarray:
        """What the model proposes when it is shown only `window`; in tiles too if that is large."""
        window, found = window.clipped(self.image.shape), np.zeros(self.image.shape[:2], bool)
        if not window.area:
            raise LabelError(f"{window} is empty, or lies outside the image")
        [proposal] = propose(self.embedding.engine, [crop := self.image[window.slices]], True)
        if max(window.shape) > 2 * TILE:
            proposal = with_tiles(proposal, crop, TILE, progress)
        found[window.slices] = View(crop, proposal).propose()
        return found

    def probabilities(self) -> np.ndarray:
        """Float32 from 0 to 1, above 0.5 where the proposal is. It is never stretched."""
        return 0.5 + np.tanh(enlarge(self.logits, self.image.shape) / 2) / 2

    def uncertainty(self) -> np.ndarray:
        """A small array over the image: 1 where the model is undecided, 0 where it is sure."""
        return 1 - np.abs(np.tanh(self.logits / 2))

    def correct(self, mask: np.ndarray, marks: Sequence[Mark]) -> np.ndarray:
        """A new mask that follows the marks: every one so far, the newest last.

        Only the region that a new mark is about changes, and a marked pixel takes its mark's
        side. Raises `LabelError` for a mask of another shape, or a mark outside the image.
        """
        return deque(self.answers(mask, marks), 1)[0]

    def answers(
        self, mask: np.ndarray, marks: Sequence[Mark], visible: Box | None = None
    ) -> Iterator[np.ndarray]:
        """As `correct`, in steps: a quick answer, and perhaps a sharper one from a close-up.

        `visible` is the part of the image that the annotator has zoomed in on.
        """
        mask, shape = np.asarray(mask) != 0, self.image.shape[:2]
        if mask.shape != shape:
            raise LabelError(f"the mask is {mask.shape} and the image {shape}")
        for mark in marks:
            if not (
                mark.clipped(shape).area
                if isinstance(mark, Box)
                else pixels_of(mark, shape)[0].size
            ):
                raise LabelError(f"{mark} is empty, or lies outside the image, which is {shape}")
        mask = np.ascontiguousarray(mask)
        for end, mark in enumerate(marks[:-1], 1):
            if correcting.is_unmet(mask, mark, marks[end:]):
                *_, mask = self._answers(mask, marks[:end], visible)
        yield from self._answers(mask, marks, visible) if marks else [mask]

    def _answers(
        self, mask: np.ndarray, marks: Sequence[Mark], visible: Box | None
    ) -> Iterator[np.ndarray]:
        window = self.embedding.window
        seen = (
            (visible.within(window) if visible else window).holding(marks[-1]).clipped(mask.shape)
        )
        return correcting.answers(self._overview(seen), self.image, mask, marks, visible)

    def _overview(self, seen: Box) -> Embedding:
        """A look that covers what is `seen`. One at hand is used unless it is from too far away."""
        least = max(*seen.shape, correcting.MIN_SIDE)
        for look in (self._zoomed, self.embedding):
            if look.window.holds(seen) and max(look.window.shape) <= FARTHEST * least:
                return look
        window = seen.grown(0.1, least, self.image.shape[:2])
        self._zoomed = Embedding.at(self.embedding.engine, self.image, window)
        return self._zoomed
