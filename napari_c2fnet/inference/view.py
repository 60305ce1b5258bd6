"""One image as the model sees it."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from napari_c2fnet.errors import LabelError
from napari_c2fnet.inference import correcting
from napari_c2fnet.inference.proposing import Proposal, without_specks
from napari_c2fnet.marks import Box, Mark, pixels_of
from napari_c2fnet.resizing import enlarge

CALIBRATION = (
    (0.0, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0),
    (0.06, 0.44, 0.72, 0.77, 0.83, 0.91, 0.98, 0.99),
)
"""Confidences, and the mean Dice at each. `benchmarks/calibration.py` fits and checks it."""


class View:
    """Made by `Segmenter.look`. Masks are (rows, columns) bool arrays at the image's size."""

    def __init__(self, image: np.ndarray, proposal: Proposal) -> None:
        self.image, self.embedding = image, proposal.embedding
        self._logits = proposal.logits
        self.summary = proposal.summary
        """A vector of unit length: images that look alike point the same way."""
        self.confidence = proposal.confidence
        """From 0 to 1: how little of the proposal the model wavers over."""

    @cached_property
    def logits(self) -> np.ndarray:
        """Of the proposal: a small square that is stretched over the image."""
        return without_specks(
            self._logits
        )  # On first use, so that a GPU's batches do not wait for it.

    @property
    def quality(self) -> float:
        """The Dice that a proposal of this confidence has on average."""
        return float(np.interp(self.confidence, *CALIBRATION))

    def propose(self) -> np.ndarray:
        """The model's mask, without any marks."""
        return enlarge(self.logits, self.image.shape) > 0

    def probabilities(self) -> np.ndarray:
        """Float32 from 0 to 1, above 0.5 where the proposal is. It is never stretched."""
        return 0.5 + np.tanh(enlarge(self.logits, self.image.shape) / 2) / 2

    def uncertainty(self) -> np.ndarray:
        """A small square over the image: 1 where the model is undecided, 0 where it is sure."""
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
                *_, mask = correcting.answers(
                    self.embedding, self.image, mask, marks[:end], visible
                )
        yield from (
            correcting.answers(self.embedding, self.image, mask, marks, visible)
            if marks
            else [mask]
        )
