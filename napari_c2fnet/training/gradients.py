"""A batch's loss, and the gradients that it leaves in the network."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from napari_c2fnet.inference.engines.cuda_engine import record
from napari_c2fnet.network.loss import structure_loss
from napari_c2fnet.network.model import Network
from napari_c2fnet.training.batches import Batch
from napari_c2fnet.training.click_simulation import click_loss
from napari_c2fnet.training.distributed import rank_and_size
from napari_c2fnet.training.hardware import half_precision, memory_format
from napari_c2fnet.training.recipes import Recipe


class Objective(nn.Module):
    """One module, so that processes can share its gradients."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, batch: Batch, rounds: int) -> Tensor:
        network, recipe = self.network, self.recipe
        images = batch.image.permute(0, 3, 1, 2) / 255
        features = network.encoder(images.contiguous(memory_format=memory_format(images.device)))
        coarse, final = network.proposer(features)
        truth, reach = batch.truth / 255, 31 if recipe.full_size_loss else 19
        losses = structure_loss(coarse, truth, reach)  # The paper's equation 4.
        if network.proposer.refines:
            losses = losses + structure_loss(final, truth, reach)
        if network.presence:
            present = (truth.amax((1, 2, 3)) > 0.5).float()
            logits = network.presence(features, final)
            doubt = F.binary_cross_entropy_with_logits(logits, present, reduction="none")
            losses = losses * present + recipe.presence_weight * doubt
        loss = (losses * ~batch.clicks_only).mean()
        if not rounds:
            return loss
        if recipe.detached:
            features = [x.detach() for x in features]
        correcting = click_loss(network.corrector, features, final, batch, rounds)
        return loss + recipe.corrector_weight * correcting


class Gradients:
    """Called with a batch, it sets the weights' gradients and returns the loss."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.device = self.weights[0].device
        self._half = recipe.mixed_precision and half_precision(self.device)
        self._objective: nn.Module = Objective(network, recipe)
        if recipe.compiled:
            network.encoder.compile_blocks()
        if rank_and_size()[1] > 1:
            idle = not all(rounds for _, rounds in recipe.shapes)
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=idle)

    def prepare(self, batch: Batch, rounds: int) -> None:
        """Does any work that is needed once for batches of this shape."""

    def __call__(self, batch: Batch, rounds: int) -> Tensor:
        return self._backward(self._moved(batch), rounds)

    def _moved(self, batch: Batch) -> Batch:
        return Batch(*(x.to(self.device) for x in batch))

    def _backward(self, batch: Batch, rounds: int) -> Tensor:
        for weight in self.weights:
            weight.grad = None
        with torch.autocast(self.device.type, torch.bfloat16) if self._half else nullcontext():
            loss = self._objective(batch, rounds)
        loss.backward()
        return loss.detach()


class GraphedGradients(Gradients):
    """On one CUDA card. A step is thousands of small kernels, which a graph starts in one call."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self._graphs: dict[tuple[int, int], tuple[Batch, Callable[[], None], Any]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def prepare(self, batch: Batch, rounds: int) -> None:
        if (shape := (batch.image.shape[1], rounds)) not in self._graphs:
            slots = self._moved(batch)

            def work() -> list[Tensor | None]:
                return [self._backward(slots, rounds), *(x.grad for x in self.weights)]

            self._graphs[shape] = slots, *record(work, self._pool)

    def __call__(self, batch: Batch, rounds: int) -> Tensor:
        slots, replay, (loss, *gradients) = self._graphs[batch.image.shape[1], rounds]
        for slot, x in zip(slots, batch, strict=True):
            slot.copy_(x, non_blocking=True)
        replay()
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient
        return loss
