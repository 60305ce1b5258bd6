"""The one training loop. Full training and fine-tuning are recipes for it."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from napari_c2fnet.learning.drills import Drill, drill_loss
from napari_c2fnet.learning.examples import Augmentation, Example, augment
from napari_c2fnet.network.loss import structure_loss
from napari_c2fnet.network.model import Network


@dataclass(frozen=True)
class Recipe:
    seconds: float = math.inf
    steps: float = math.inf
    """Training ends at whichever of the two comes first."""
    batch: int = 32
    shapes: tuple[tuple[int, int], ...] = ((20, 5), (24, 3), (24, 12), (28, 8), (32, 3), (36, 4))
    """Each step takes one of these pairs: the grid, and how many marks the corrector gets."""
    encoder_rate: float = 4e-4
    proposer_rate: float = 1e-3
    corrector_rate: float = 1.5e-3
    corrector_weight: float = 2.0
    warm_up: float = 0.05
    """The share of the run over which the rates rise. They then fall along a cosine."""
    fixed_norms: bool = False
    """Keeps the batch norms' statistics, which small batches would ruin."""
    augmentation: Augmentation = field(default_factory=Augmentation)
    seed: int = 0


def half_precision(device: torch.device) -> bool:
    """Whether bfloat16 is faster here. Where it is emulated, it is far slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def train(
    network: Network,
    examples: Sequence[Example],
    recipe: Recipe,
    odds: Sequence[float] | None = None,
) -> Iterator[tuple[float, float]]:
    """Trains `network` in place, on its device. Yields the share done and the loss of each step.

    `odds` say how often to draw each example, relative to the others.
    """
    rng, began = np.random.default_rng(recipe.seed), time.monotonic()
    device = next(network.parameters()).device
    parts = network.encoder, network.proposer, network.corrector
    rates = recipe.encoder_rate, recipe.proposer_rate, recipe.corrector_rate
    groups = [{"params": [p for p in m.parameters() if p.requires_grad]} for m in parts]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    draws = _draws(np.ones(len(examples)) if odds is None else np.asarray(odds), rng)
    network.train(not recipe.fixed_norms)
    step = 0
    while (done := max(step / recipe.steps, (time.monotonic() - began) / recipe.seconds)) < 1:
        pace = min(1, 0.1 + done / recipe.warm_up) * (0.51 + 0.49 * math.cos(math.pi * done))
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * pace
        batch = [examples[next(draws)] for _ in range(recipe.batch)]
        with torch.autocast(device.type, torch.bfloat16, enabled=half_precision(device)):
            loss = _loss(network, batch, recipe, rng)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2, foreach=True)
        optimiser.step()
        step += 1
        yield done, loss.item()
    network.eval()


def _draws(odds: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Shuffled rounds with each index in proportion: a short run sees everything, evenly."""
    edges = np.cumsum(odds) / odds.sum() * len(odds)
    while True:
        yield from rng.permutation(np.searchsorted(edges, np.arange(len(odds)) + rng.random()))


def _loss(
    network: Network, batch: list[Example], recipe: Recipe, rng: np.random.Generator
) -> Tensor:
    grid, rounds = recipe.shapes[rng.integers(len(recipe.shapes))]
    samples = [augment(example, grid, recipe.augmentation, rng) for example in batch]
    device = next(network.parameters()).device
    images = torch.stack([s.image for s in samples]).to(device, memory_format=torch.channels_last)
    truth = torch.stack([s.truth for s in samples]).to(device)
    whole = torch.tensor([not s.close_up for s in samples], device=device)
    features = network.encoder(images)
    coarse, final = network.proposer(features)
    loss = ((structure_loss(coarse, truth) + structure_loss(final, truth)) * whole).mean()
    if not rounds:
        return loss
    targets, proposals = (truth[:, 0] > 0.5).cpu().numpy(), (final[:, 0] > 0).cpu().numpy()
    drills = [Drill.of(*pair, rng) for pair in zip(targets, proposals, strict=True)]
    correcting = drill_loss(network.corrector, features, drills, rounds, rng)
    return loss + recipe.corrector_weight * correcting
