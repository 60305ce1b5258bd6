"""What a simulation records, and its plot."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

ARMS = {"off": "no fine-tuning", "random": "random order", "queue": "doubtful first"}


@dataclass(frozen=True)
class SimulationRun:
    arm: str
    seed: int
    test_from: int
    """The count of labels at which the test images' turn comes."""
    clicks: dict[str, int] = field(default_factory=dict)
    """By image, in the order of labelling."""
    dice: list[tuple[int, float]] = field(default_factory=list)
    """Each count of labels at which the model changed, and its Dice on the test images."""
    attempts: list[tuple[int, str]] = field(default_factory=list)
    """Each count of labels at which a fine-tune ran, and what it said."""

    def dice_at(self, labels: int) -> float:
        return [dice for count, dice in self.dice if count <= labels][-1]


def plot(runs: Sequence[SimulationRun], path: Path) -> None:
    """Clicks and Dice against labels: each arm's mean over its seeds, and their range."""
    figure = Figure((10, 3.8), dpi=110, layout="constrained")
    clicks, scores = figure.subplots(1, 2)
    for arm, title in ARMS.items():
        if own := [run for run in runs if run.arm == arm]:
            spent = np.array([np.cumsum([0, *run.clicks.values()]) for run in own])
            counts = range(min(spent.shape[1], own[0].test_from + 1))
            dice = np.array([[run.dice_at(count) for count in counts] for run in own])
            for axes, curves in ((clicks, spent), (scores, dice)):
                at = np.arange(curves.shape[1])
                [line] = axes.plot(at, curves.mean(0), label=title)
                axes.fill_between(
                    at, curves.min(0), curves.max(0), color=line.get_color(), alpha=0.15, lw=0
                )
    clicks.set(xlabel="labels", ylabel="clicks so far", title="A simulated annotator's effort")
    scores.set(xlabel="labels", ylabel="Dice", title="Proposals on images not yet labelled")
    clicks.legend()
    figure.savefig(path)
