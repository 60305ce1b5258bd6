"""The corrector's loss, under a simulated annotator who clicks on its answers.

It is all tensors of fixed shapes, so that a GPU never waits for Python.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_c2fnet.marks import PEN_REACH
from napari_c2fnet.network.blocks import resize
from napari_c2fnet.network.corrector import Corrector
from napari_c2fnet.network.encoder import Features
from napari_c2fnet.network.loss import blur, structure_loss
from napari_c2fnet.training.batches import Batch


def click_loss(
    corrector: Corrector, features: Features, proposal: Tensor, batch: Batch, rounds: int
) -> Tensor:
    """The mean loss of the first, middle and last of `rounds` answers, from `proposal`'s logits."""
    context, target, prompts = corrector.prepare(features), batch.target.float(), batch.prompts
    mask = torch.where(batch.from_proposal[:, None, None, None], proposal > 0, prompts[:, :1])
    losses = []
    for turn in range(rounds):
        liking = resize(batch.liking.roll(7 * turn, 2), mask.shape[-1])
        if not turn:
            liking = liking * ~batch.marked[:, None, None, None]
        prompts = clicked(torch.cat([mask, prompts[:, 1:]], 1), batch.target, liking)
        with torch.set_grad_enabled(graded := turn in (0, rounds // 2, rounds - 1)):
            logits = corrector(context, prompts.float()).float()
        if graded:
            # What a click does just around it counts, however small a part of the mask that is.
            near = prompts[:, 1:3].any(1, True) + 0.2 * (blur(prompts[:, 3:4].float(), 17) > 0)
            missed = F.binary_cross_entropy_with_logits(logits, target, near, reduction="sum")
            losses.append(structure_loss(logits, target).mean() + missed / (near.sum() + 1) / 2)
        mask = logits > 0
    return torch.stack(losses).mean()


def clicked(prompts: Tensor, target: Tensor, liking: Tensor) -> Tensor:
    """Bool `prompts` with one more click, about in the middle of the thickest error.

    `liking` weighs the places. Where it is 0 throughout, or nothing is wrong, nothing is added.
    """
    mask, positive, negative, newest, box = prompts.split(1, 1)
    errors = torch.cat([target & ~mask, mask & ~target], 1).float()
    depth = torch.stack([blur(errors, side) ** 4 for side in (3, 5, 9, 17, 33)]).sum(0)
    best, at = (errors * depth * liking).flatten(1).max(1)
    side = mask.shape[-1]
    best, at, line = (
        best[:, None, None, None],
        at[:, None, None, None],
        torch.arange(side, device=at.device),
    )
    distance = (line[:, None] - at // side % side) ** 2 + (line - at % side) ** 2
    dot, adds = (distance <= PEN_REACH) & (best > 0), at < side**2
    positive, negative = torch.where(dot, adds, positive), torch.where(dot, ~adds, negative)
    return torch.cat([mask, positive, negative, torch.where(best > 0, dot, newest), box], 1)
