"""C²F-Net's decoder: features to a mask, with no marks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from napari_c2fnet.network import blocks
from napari_c2fnet.network.blocks import ACFM, DGCM, MRB, MSCA, RFB, conv, resize
from napari_c2fnet.network.encoder import Features
from napari_c2fnet.weights.header import ABLATIONS

WIDTH, LOW = 64, 16
"""The channels of the high-level path, and of the low-level one."""


class Proposer(nn.Module):
    """The paper's decoder, on levels f1 to f5 with so many `channels`."""

    def __init__(self, channels: Sequence[int], ablation: int = 7, upscale: int = 1) -> None:
        super().__init__()
        has = ABLATIONS[ablation]
        attention: blocks.Attention = MSCA if "MSCA" in has else blocks.plain_attention
        self.high = nn.ModuleList(RFB(c, WIDTH) for c in channels[2:])
        self.fusions = nn.ModuleList(
            ACFM(WIDTH, attention) if "ACFM" in has else blocks.Sum() for _ in range(2)
        )
        self.contexts = nn.ModuleList(
            DGCM(WIDTH, attention) if "DGCM" in has else nn.Identity() for _ in range(2)
        )
        self.coarse = nn.Conv2d(WIDTH, 1, 1)
        self.refines = "CIM" in has
        if self.refines:
            self.low = nn.ModuleList(RFB(c, LOW) for c in self.low_channels(channels))
            self.merge12, self.merge123 = conv(2 * LOW, LOW), conv(2 * LOW, LOW)
            self.cim = nn.Sequential(
                conv(LOW, LOW, 1),
                MRB(LOW),
                conv(LOW, LOW, 1),
                MRB(LOW),
                nn.Conv2d(LOW, upscale**2, 1),
                nn.PixelShuffle(upscale),
            )

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """Coarse logits at 2g and final logits at 8g. Without CIM, the coarse ones enlarged."""
        levels, side = self.levels(features), features[0].shape[-1] // 2
        r3, r4, r5 = (rfb(f) for rfb, f in zip(self.high, levels[2:], strict=True))
        fused = self.contexts[0](self.fusions[0](r4, r5))
        fused = self.contexts[1](self.fusions[1](r3, fused))
        coarse = self.coarse(fused)
        final = self.refine(levels[:3], fused, coarse) if self.refines else coarse
        return coarse, resize(final, side)

    def levels(self, features: Features) -> Sequence[Tensor]:
        return features[1:]

    def low_channels(self, channels: Sequence[int]) -> Sequence[int]:
        return channels[:3]

    def refine(self, low: Sequence[Tensor], fused: Tensor, coarse: Tensor) -> Tensor:
        """The coarse map picks from the low levels (section III-D)."""
        return self.infer([f * resize(coarse, f.shape[-1]).sigmoid() for f in low])

    def infer(self, gated: Sequence[Tensor]) -> Tensor:
        l1, l2, l3 = (rfb(f) for rfb, f in zip(self.low, gated, strict=True))
        merged = self.merge12(torch.cat([l1, l2], 1))
        return self.cim(self.merge123(torch.cat([merged, resize(l3, l1.shape[-1])], 1)))


class VitProposer(Proposer):
    """A ViT has one resolution, so the paper's levels f1 to f5 are made from its taps."""

    def __init__(self, channels: int, ablation: int = 7) -> None:
        super().__init__((32, 32, 64, 128, 128), ablation, upscale=2)
        if self.refines:
            self.f1 = nn.Sequential(conv(3, 16, stride=2), conv(16, 32, stride=2))
            self.f2 = nn.Sequential(nn.Conv2d(channels, 256, 1), nn.PixelShuffle(4), conv(16, 32))
        self.f3 = nn.Sequential(nn.Conv2d(2 * channels, 4 * 64, 1), nn.PixelShuffle(2), nn.ReLU())
        self.f4 = conv(2 * channels, 128, 1)
        self.f5 = nn.Sequential(nn.AvgPool2d(2), conv(channels, 128, 1))

    def levels(self, features: Features) -> Sequence[Tensor]:
        pixels, t3, t6, t9, t12 = features
        low = (self.f1(pixels), self.f2(t3)) if self.refines else (pixels, t3)
        f3, f4 = self.f3(torch.cat([t6, t9], 1)), self.f4(torch.cat([t9, t12], 1))
        return *low, f3, f4, self.f5(t12)

    def low_channels(self, channels: Sequence[int]) -> Sequence[int]:
        return *channels[:2], channels[2] + WIDTH

    def refine(self, low: Sequence[Tensor], fused: Tensor, coarse: Tensor) -> Tensor:
        """These low levels know little by themselves, so they only amend the coarse map."""
        low = *low[:2], torch.cat([low[2], fused], 1)
        change = self.infer([f * (1 + resize(coarse, f.shape[-1]).sigmoid()) for f in low])
        return change + resize(coarse, change.shape[-1])
