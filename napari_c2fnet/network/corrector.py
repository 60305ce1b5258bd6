"""A small head that follows the annotator's marks."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from napari_c2fnet.marks import PROMPTS
from napari_c2fnet.network.blocks import conv, resize
from napari_c2fnet.network.encoder import Features


class Context(NamedTuple):
    """What the corrector computes once per image."""

    tokens: Tensor  # at g
    keys: Tensor  # at g, unit length: regions that look alike point the same way
    middle: Tensor  # at 2g
    detail: Tensor  # at 4g


class MixingBlock(nn.Module):
    """Self-attention over the grid; a depthwise convolution gives it position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.block = Block(width, width // 32, mlp_ratio=2, qkv_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        x = (x + self.position(x)).permute(0, 2, 3, 1)
        return self.block(x.flatten(1, 2)).view(x.shape).permute(0, 3, 1, 2)


class Corrector(nn.Module):
    """Turns the current mask and the annotator's marks into a better mask."""

    def __init__(self, channels: Sequence[int], width: int = 128) -> None:
        """`channels` are those of the encoder's taps, of which it reads the last four."""
        super().__init__()
        self.tokens = nn.Conv2d(sum(channels[-4:]), width, 1)
        self.keys = nn.Conv2d(sum(channels[-4:]), 128, 1)
        self.middle = nn.Sequential(nn.Conv2d(sum(channels[-4:-1]), 4 * 48, 1), nn.PixelShuffle(2))
        self.detail = nn.Sequential(conv(3, 16, stride=2), conv(16, 24, stride=2), conv(24, 24))
        self.down4, self.down2 = conv(len(PROMPTS), 24, stride=2), conv(24, 48, stride=2)
        self.down1 = nn.Sequential(conv(48, 64, stride=2), nn.Conv2d(64, width, 1))
        self.likeness = nn.Conv2d(8, width, 1)
        self.mixers = nn.Sequential(*(MixingBlock(width) for _ in range(4)))
        self.up2 = nn.Sequential(nn.Conv2d(width, 4 * 48, 1), nn.PixelShuffle(2))
        self.refine2 = nn.Sequential(conv(48, 48), conv(48, 48, dilation=2))
        self.up4 = nn.Sequential(nn.Conv2d(48, 4 * 24, 1), nn.PixelShuffle(2))
        self.refine4 = nn.Sequential(conv(24, 24), conv(24, 24))
        self.rough = nn.Conv2d(48, 1, 1)
        self.out = nn.Sequential(nn.Conv2d(24, 8, 3, padding=1), nn.PixelShuffle(2))

    def taps(self, features: Features) -> list[Tensor]:
        """Four maps at g, with values of about unit size."""
        return list(features[1:])

    def prepare(self, features: Features) -> Context:
        pixels, taps = features[0], self.taps(features)
        stacked = torch.cat(taps, 1)
        keys = F.normalize(self.keys(stacked), dim=1)
        middle = self.middle(torch.cat(taps[:3], 1))
        return Context(self.tokens(stacked), keys, middle, self.detail(pixels))

    def forward(self, context: Context, prompts: Tensor) -> Tensor:
        """Logits at 8g from ``prompts``, (B, len(PROMPTS), 8g, 8g) in [0, 1]."""
        regions = F.avg_pool2d(prompts[:, :4], 8).flatten(2)
        keys = context.keys.flatten(2)
        prototypes = F.normalize(regions @ keys.transpose(1, 2), dim=2, eps=1e-4)
        shape = (-1, 4, *context.keys.shape[2:])
        alike, marked = 3 * prototypes @ keys, (regions > 0).to(keys.dtype)
        likeness = torch.cat([alike.reshape(shape), marked.reshape(shape)], 1)

        at4 = self.down4(prompts)
        at2 = self.down2(at4)
        x = self.mixers(context.tokens + self.down1(at2) + self.likeness(likeness))
        x = self.refine2(self.up2(x) + context.middle + at2)
        change, keep = self.out(self.refine4(self.up4(x) + context.detail + at4)).chunk(2, 1)
        current = 2 * prompts[:, :1] - 1
        return resize(self.rough(x), prompts.shape[-1]) + change + F.softplus(keep) * current


class ResNetCorrector(Corrector):
    def taps(self, features: Features) -> list[Tensor]:
        f2, f3, f4, f5 = features[-4:]
        levels = F.avg_pool2d(f2, 4), F.avg_pool2d(f3, 2), f4, resize(f5, f4.shape[-1])
        return [F.normalize(x, dim=1, eps=1e-4) * x.shape[1] ** 0.5 for x in levels]
