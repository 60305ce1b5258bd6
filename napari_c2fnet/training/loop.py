"""The one training loop. Full training and fine-tuning are recipes for it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import nn

from napari_c2fnet.network.model import Network
from napari_c2fnet.training.adax import AdaX
from napari_c2fnet.training.batches import TrainingData, batches
from napari_c2fnet.training.distributed import all_gather, rank_and_size
from napari_c2fnet.training.gradients import Gradients, GraphedGradients
from napari_c2fnet.training.hardware import half_precision
from napari_c2fnet.training.recipes import Recipe

WEIGHT_DECAY = 0.05


@dataclass
class TrainingState:
    """Where a run stands. With the weights, it is all that resuming needs."""

    optimiser: torch.optim.Optimizer
    step: int = 0
    seconds: float = 0.0

    @classmethod
    def start(cls, network: Network, recipe: Recipe) -> TrainingState:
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
    network: Network, data: TrainingData, recipe: Recipe, state: TrainingState | None = None
) -> Iterator[tuple[float, float]]:
    """Trains `network` in place, on its device. Yields the share done and the loss of each step.

    Training goes on from `state`, and keeps it up to date.
    """
    state = state or TrainingState.start(network, recipe)
    began, device = time.monotonic() - state.seconds, next(network.parameters()).device
    graphed = recipe.compiled and device.type == "cuda" and rank_and_size()[1] == 1
    gradients = (GraphedGradients if graphed else Gradients)(network, recipe)
    rates = _rates(network, recipe)
    for batch, rounds in batches(data, recipe, state.step):
        # Processes must agree on the time, or one would stop while the others wait for it.
        seconds = max(all_gather(time.monotonic() - began, device))
        epoch = state.step * recipe.batch / len(data.examples)
        done = max(state.step / recipe.steps, seconds / recipe.seconds, epoch / recipe.epochs)
        if done >= 1:
            break
        for group, (part, rate) in zip(state.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * recipe.pace(done, epoch)
            if part.training != (learns_norms := rate > 0 and not recipe.fixed_norms):
                part.train(learns_norms)
        paused = time.monotonic()
        gradients.prepare(batch, rounds)
        began += time.monotonic() - paused  # Or compiling would use up the warm-up.
        loss = gradients(batch, rounds)
        if recipe.optimiser == "adax":
            nn.utils.clip_grad_value_(gradients.weights, 0.5)
        else:
            nn.utils.clip_grad_norm_(gradients.weights, 2)
        state.optimiser.step()
        losses = all_gather(loss.item(), device)
        state.step, state.seconds = state.step + 1, time.monotonic() - began
        yield done, sum(losses) / len(losses)
    state.seconds = seconds
    network.eval()
