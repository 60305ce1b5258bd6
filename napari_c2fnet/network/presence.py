"""A head that says whether an image holds an object at all.

A proposer that is trained on empty masks grows timid, and misses real objects. With this head it
learns only where the object is, from images that hold one.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from napari_c2fnet.network.blocks import resize
from napari_c2fnet.network.encoder import Features


class Presence(nn.Module):
    def __init__(self, channels: Sequence[int], width: int = 64) -> None:
        """`channels` are those of the encoder's taps, of which it reads the last two."""
        super().__init__()
        self.score = nn.Sequential(
            nn.Conv2d(sum(channels[-2:]) + 1, width, 1),
            nn.GELU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(width, 1, 1),
        )

    def forward(self, features: Features, proposal: Tensor) -> Tensor:
        """(B,) logits. It reads the `proposal`'s logits, and teaches the proposer nothing."""
        side = features[-2].shape[-1]
        outline = resize((proposal.detach() / 4).tanh(), side)
        cells = self.score(torch.cat([features[-2], resize(features[-1], side), outline], 1))
        # A soft maximum: one small polyp is enough, on a grid of any size.
        return cells.float().flatten(1).logsumexp(1) - math.log(side**2)
