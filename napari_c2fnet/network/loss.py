"""The paper's loss (section III-E), after F³Net (Wei et al., 2020)."""

import torch.nn.functional as F
from torch import Tensor

from napari_c2fnet.network.blocks import resize


def blur(x: Tensor, side: int) -> Tensor:
    """The mean over a square of odd `side`."""
    x = F.avg_pool2d(x, (1, side), 1, (0, side // 2))
    return F.avg_pool2d(x, (side, 1), 1, (side // 2, 0))


def structure_loss(logits: Tensor, target: Tensor, reach: int = 19) -> Tensor:
    """(B,): cross-entropy plus IoU loss, with pixels near the boundary weighing up to six times.

    `target` is (B, 1, S, S) in [0, 1]; `logits` are resized to it.
    """
    logits = resize(logits.float(), target.shape[-1])
    weight = 1 + 5 * (blur(target, reach) - target).abs()
    entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")

    def total(x: Tensor) -> Tensor:
        return (x * weight).sum((1, 2, 3))

    probability = logits.sigmoid()
    both, either = total(probability * target), total(probability + target - probability * target)
    return total(entropy) / weight.sum((1, 2, 3)) + 1 - (both + 1) / (either + 1)
