"""How a run is going: its validation score, and its history as a table and a picture."""

import csv
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

from napari_c2fnet.evaluation.metrics import dice
from napari_c2fnet.files import atomic_write
from napari_c2fnet.inference.proposing import PRESENT
from napari_c2fnet.network.model import Network
from napari_c2fnet.progress import Progress, no_progress
from napari_c2fnet.resizing import squash
from napari_c2fnet.training.augmentation import Example

GRID = 24
"""For a model that has no grid of its own."""
BATCH = 8


class HistoryRow(NamedTuple):
    step: int
    images: int
    seconds: float
    loss: float
    """The mean since the point before."""
    dice: float | None
    """This and the rest are the `ValidationResult`, if any images are held out."""
    outline_dice: float | None
    false_alarms: float | None


class ValidationResult(NamedTuple):
    dice: float | None = None
    """The mean over all images. An empty one scores 1 if nothing is proposed, and else 0."""
    outline_dice: float | None = None
    """The mean over images with an object, whether the presence head doubts it or not."""
    false_alarms: float | None = None
    """The share of the empty images in which something is proposed."""


@torch.no_grad()
def validate(
    network: Network, examples: Sequence[Example], progress: Progress = no_progress
) -> ValidationResult:
    """One plain pass, at the network's own resolution."""
    network.eval()
    grid, device = network.header.architecture.grid or GRID, next(network.parameters()).device
    scores: list[float] = []
    outlines: list[float] = []
    alarms: list[float] = []
    for start in range(0, len(examples), BATCH):
        progress("Validating", start, len(examples))
        some = [examples[i] for i in range(start, min(start + BATCH, len(examples)))]
        images = torch.from_numpy(np.stack([squash(x.image, 16 * grid) for x in some])).to(device)
        with torch.compiler.set_stance("force_eager"):  # Not worth a compilation of its own.
            logits, presence = network.propose(network.encoder(images.permute(0, 3, 1, 2) / 255))
        found = zip(some, (logits[:, 0] > 0).cpu().numpy(), presence.tolist(), strict=True)
        for example, outline, chance in found:
            proposal, truth = outline & (chance >= PRESENT), squash(example.mask, 8 * grid) > 127
            scores.append(dice(proposal, truth))
            if truth.any():
                outlines.append(dice(outline, truth))
            else:
                alarms.append(float(proposal.any()))
    return ValidationResult(*(fmean(x) if x else None for x in (scores, outlines, alarms)))


def write_curves(history: Sequence[HistoryRow], folder: Path) -> None:
    with atomic_write(folder / "history.csv") as partial, partial.open("w", newline="") as file:
        csv.writer(file).writerows([HistoryRow._fields, *history])
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    curves = {"Training loss": [p.loss for p in history]}
    if history[-1].dice is not None:
        curves["Validation Dice"] = [p.dice or 0.0 for p in history]
    for position, (title, values) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(1, len(curves), position, title=title, xlabel="step")
        axes.plot([p.step for p in history], values, marker=".")
        axes.grid(alpha=0.3)
    with atomic_write(folder / "curves.png") as partial:
        figure.savefig(partial)
