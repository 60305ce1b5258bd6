"""The one training loop. Full training and fine-tuning are recipes for it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from napari_c2fnet.network.encoder import Features
from napari_c2fnet.network.loss import structure_loss
from napari_c2fnet.network.model import Network
from napari_c2fnet.training.adax import AdaX
from napari_c2fnet.training.augmentation import Example
from napari_c2fnet.training.batches import Batch, batches
from napari_c2fnet.training.click_simulation import ClickSequence, click_loss
from napari_c2fnet.training.distributed import all_gather, rank_and_size
from napari_c2fnet.training.hardware import half_precision, memory_format
from napari_c2fnet.training.recipes import Recipe

WEIGHT_DECAY = 0.05


@dataclass
class TrainingState:
    """Where a run stands. With the weights, it is all that resuming needs."""

    optimiser: torch.optim.Optimizer
    step: int = 0
    seconds: float = 0.0

    @classmethod
    def start(cls, network: Network, recipe: Recipe) -> "TrainingState":
        """Also freezes what the recipe leaves alone."""
        if recipe.economical:
            device = next(network.parameters()).device
            network.encoder.freeze_early_layers(device.type == "cpu" and half_precision(device))
        groups = []
        for part, rate in _rates(network, recipe):
            if not rate:
                part.requires_grad_(False)
            groups.append({"params": [p for p in part.parameters() if p.requires_grad]})
        if recipe.optimiser == "adax":
            return cls(AdaX(groups, weight_decay=WEIGHT_DECAY))
        return cls(torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True))


def _rates(network: Network, recipe: Recipe) -> list[tuple[nn.Module, float]]:
    return [
        (network.encoder, recipe.encoder_rate * network.encoder.rate_factor),
        (network.proposer, recipe.proposer_rate),
        (network.corrector, recipe.corrector_rate),
        *([(network.presence, recipe.presence_rate)] if network.presence else []),
    ]


def train(
    network: Network,
    examples: Sequence[Example],
    recipe: Recipe,
    odds: Sequence[float] | None = None,
    state: TrainingState | None = None,
    layouts: Sequence[Example] = (),
) -> Iterator[tuple[float, float]]:
    """Trains `network` in place, on its device. Yields the share done and the loss of each step.

    `odds` say how often to draw each example, relative to the others. Threads read `examples`.
    Training goes on from `state`, and keeps it up to date. `layouts` are as in `batches`.
    """
    state = state or TrainingState.start(network, recipe)
    began, device = time.monotonic() - state.seconds, next(network.parameters()).device
    rates = _rates(network, recipe)
    half = recipe.mixed_precision and half_precision(device)
    objective: nn.Module = Objective(network, recipe)
    if rank_and_size()[1] > 1:
        idle = not all(rounds for _, rounds in recipe.shapes)
        objective = DistributedDataParallel(objective, find_unused_parameters=idle)
    with closing(batches(examples, recipe, odds, state.step, layouts)) as coming:
        while True:
            # Processes must agree on the time, or one would stop while the others wait for it.
            seconds = max(all_gather(time.monotonic() - began, device))
            epoch = state.step * recipe.batch / len(examples)
            done = max(state.step / recipe.steps, seconds / recipe.seconds, epoch / recipe.epochs)
            if done >= 1:
                break
            for group, (part, rate) in zip(state.optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * recipe.pace(done, epoch)
                part.train(rate > 0 and not recipe.fixed_norms)
            with torch.autocast(device.type, torch.bfloat16) if half else nullcontext():
                loss = objective(next(coming))
            state.optimiser.zero_grad()
            loss.backward()
            if recipe.optimiser == "adax":
                nn.utils.clip_grad_value_(network.parameters(), 0.5)
            else:
                nn.utils.clip_grad_norm_(network.parameters(), 2)
            state.optimiser.step()
            losses = all_gather(loss.item(), device)
            state.step, state.seconds = state.step + 1, time.monotonic() - began
            yield done, sum(losses) / len(losses)
    state.seconds = seconds
    network.eval()


class Objective(nn.Module):
    """A batch's loss, as one module so that processes can share its gradients."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.propose = self._propose
        if recipe.compiled:
            self.propose = torch.compile(self._propose, dynamic=False)

    def forward(self, batch: Batch) -> Tensor:
        recipe, samples, rng = self.recipe, batch.samples, batch.rng
        device = next(self.network.parameters()).device
        images = torch.stack([s.image for s in samples])
        images = images.to(device, memory_format=memory_format(device))
        truth = torch.stack([s.full_truth if recipe.full_size_loss else s.truth for s in samples])
        whole = torch.tensor([not s.close_up for s in samples], device=device)
        features, final, losses = self.propose(images, truth.to(device))
        loss = (losses * whole).mean()
        if not batch.rounds:
            return loss
        targets = [s.truth[0].numpy() > 0.5 for s in samples]
        proposals = (final[:, 0] > 0).cpu().numpy()
        sequences = [
            ClickSequence.of(target, proposal, rng)
            if other is None
            else ClickSequence.with_other(target, other, proposal, rng)
            for target, other, proposal in zip(targets, batch.others, proposals, strict=True)
        ]
        if recipe.detached:
            features = [x.detach() for x in features]
        correcting = click_loss(self.network.corrector, features, sequences, batch.rounds, rng)
        return loss + recipe.corrector_weight * correcting

    def _propose(self, images: Tensor, truth: Tensor) -> tuple[Features, Tensor, Tensor]:
        """The features, the final logits, and each image's loss (the paper's equation 4)."""
        features = self.network.encoder(images)
        coarse, final = self.network.proposer(features)
        reach = 31 if self.recipe.full_size_loss else 19
        losses = structure_loss(coarse, truth, reach)
        if self.network.proposer.refines:
            losses = losses + structure_loss(final, truth, reach)
        if self.network.presence:
            present = (truth.amax((1, 2, 3)) > 0.5).float()
            logits = self.network.presence(features, final)
            doubt = F.binary_cross_entropy_with_logits(logits, present, reduction="none")
            losses = losses * present + self.recipe.presence_weight * doubt
        return features, final, losses
