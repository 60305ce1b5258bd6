"""The corrector's training: a wrong mask, and a simulated annotator who corrects it."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_c2fnet.evaluation.simulated_annotator import next_click
from napari_c2fnet.marks import Box, Click, Mark, Scribble, draw_prompts
from napari_c2fnet.network.corrector import Corrector
from napari_c2fnet.network.encoder import Features
from napari_c2fnet.network.loss import structure_loss


@dataclass
class ClickSequence:
    """Bool masks at 8g."""

    target: np.ndarray
    mask: np.ndarray
    marks: list[Mark] = field(default_factory=list)

    @classmethod
    def of(
        cls, target: np.ndarray, proposal: np.ndarray, rng: np.random.Generator
    ) -> "ClickSequence":
        """Proposals are nearly right on images that are trained on, so mistakes are made."""
        mask = _roughened(target, rng) if rng.random() < 0.45 else proposal
        if rng.random() < 0.15:
            mask = mask | (_noise(5, len(mask), rng) > 1.3)
        if rng.random() < 0.12:
            mask = mask & (_noise(4, len(mask), rng) > -0.3)
        return cls(target, mask & (rng.random() > 0.3))

    @classmethod
    def with_other(
        cls, truth: np.ndarray, other: np.ndarray, proposal: np.ndarray, rng: np.random.Generator
    ) -> "ClickSequence":
        """The annotator wants an `other` region instead, as well, or cut out."""
        kind = rng.random()
        if kind < 0.58:
            return cls.of(other, other if rng.random() < 0.7 else proposal, rng)
        return cls.of(truth | other if kind < 0.84 else truth & ~other, proposal, rng)

    def prompts(self, rng: np.random.Generator) -> np.ndarray:
        """Adds the annotator's next mark, and draws them all."""
        if not self.marks and not self.mask.any() and self.target.any() and rng.random() < 0.33:
            self.marks.append(_loose_box(self.target, rng))
        elif click := next_click(self.mask, self.target, self.marks):
            self.marks.append(_dragged(click, self.target, rng) if rng.random() < 0.15 else click)
        return draw_prompts(self.mask, self.marks, Box(0, 0, *self.mask.shape), len(self.mask))


def click_loss(
    corrector: Corrector,
    features: Features,
    sequences: list[ClickSequence],
    rounds: int,
    rng: np.random.Generator,
) -> Tensor:
    """The mean loss of the first, middle and last of `rounds` marks."""
    context, device = corrector.prepare(features), features[0].device
    target = torch.from_numpy(np.stack([d.target for d in sequences]))[:, None].to(device).float()
    losses = []
    for turn in range(rounds):
        prompts = torch.from_numpy(np.stack([d.prompts(rng) for d in sequences])).to(device)
        with torch.set_grad_enabled(graded := turn in (0, rounds // 2, rounds - 1)):
            logits = corrector(context, prompts).float()
        if graded:
            marked = prompts[:, 1:3].amax(1, True)
            disobeyed = F.binary_cross_entropy_with_logits(logits, target, marked, reduction="sum")
            losses.append(
                structure_loss(logits, target).mean() + disobeyed / (marked.sum() + 1) / 2
            )
        for sequence, mask in zip(sequences, (logits[:, 0] > 0).cpu().numpy(), strict=True):
            sequence.mask = mask
    return torch.stack(losses).mean()


def _noise(cells: int, side: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _roughened(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side, grey = len(mask), mask.astype(np.float32)
    wobble = (_noise(7, side, rng) + _noise(17, side, rng) / 2) * 0.2 * rng.random()
    return (cv2.GaussianBlur(grey, (0, 0), 5) + wobble > 0.5) & (cv2.blur(grey, (31, 31)) > 1e-4)


def _loose_box(target: np.ndarray, rng: np.random.Generator) -> Box:
    box = Box.around(target)
    edges = np.array([box.top, box.left, box.bottom, box.right])
    slack = 0.15 * rng.uniform(-0.25, 0.75, 4) * (box.shape * 2) * (-1, -1, 1, 1)
    return Box(*np.rint(slack + edges)).clipped(target.shape)


def _dragged(click: Click, target: np.ndarray, rng: np.random.Generator) -> Scribble:
    """A straight stroke from the click, which ends before it would cross the true edge."""
    angle, points = rng.uniform(0, 2 * np.pi), [click.points[0]]
    for distance in range(1, rng.integers(2, len(target) // 3)):
        at = np.rint(points[0] + distance * np.array([np.sin(angle), np.cos(angle)]))
        row, column = at.clip(0, len(target) - 1).astype(int).tolist()
        if target[row, column] != click.positive:
            break
        points[1:] = [(row, column)]
    return Scribble(tuple(points), click.positive)
