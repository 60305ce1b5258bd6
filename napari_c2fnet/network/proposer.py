"""C²F-Net's decoder: features to a mask, with no marks."""

import torch
from torch import Tensor, nn

from napari_c2fnet.network.blocks import ACFM, DGCM, MRB, RFB, conv, resize
from napari_c2fnet.network.encoder import Features


class Proposer(nn.Module):
    """A ViT has one resolution, so the paper's levels f1 to f5 are made from its taps."""

    def __init__(self, channels: int, width: int = 64, low: int = 16) -> None:
        super().__init__()
        self.f1 = nn.Sequential(conv(3, 16, stride=2), conv(16, 32, stride=2))
        self.f2 = nn.Sequential(nn.Conv2d(channels, 16 * 16, 1), nn.PixelShuffle(4), conv(16, 32))
        self.f3 = nn.Sequential(nn.Conv2d(2 * channels, 4 * 64, 1), nn.PixelShuffle(2), nn.ReLU())
        self.f4 = conv(2 * channels, 128, 1)
        self.f5 = nn.Sequential(nn.AvgPool2d(2), conv(channels, 128, 1))
        self.high = nn.ModuleList(RFB(c, width) for c in (64, 128, 128))
        self.fusions = nn.ModuleList(ACFM(width) for _ in range(2))
        self.contexts = nn.ModuleList(DGCM(width) for _ in range(2))
        self.coarse = nn.Conv2d(width, 1, 1)
        self.low = nn.ModuleList(RFB(c, low) for c in (32, 32, 64 + width))
        self.merge12, self.merge123 = conv(2 * low, low), conv(2 * low, low)
        self.cim = nn.Sequential(
            conv(low, low, 1),
            MRB(low),
            conv(low, low, 1),
            MRB(low),
            nn.Conv2d(low, 4, 1),
            nn.PixelShuffle(2),
        )

    def forward(self, features: Features) -> tuple[Tensor, Tensor]:
        """Coarse logits at 2g and final logits at 8g."""
        pixels, t3, t6, t9, t12 = features
        f1, f2 = self.f1(pixels), self.f2(t3)
        f3, f4, f5 = self.f3(torch.cat([t6, t9], 1)), self.f4(torch.cat([t9, t12], 1)), self.f5(t12)
        r3, r4, r5 = (rfb(f) for rfb, f in zip(self.high, (f3, f4, f5), strict=True))
        fused = self.contexts[0](self.fusions[0](r4, r5))
        fused = self.contexts[1](self.fusions[1](r3, fused))
        coarse = self.coarse(fused)

        side = f1.shape[-1]
        l1, l2, l3 = (
            rfb(f * (1 + resize(coarse, f.shape[-1]).sigmoid()))
            for rfb, f in zip(self.low, (f1, f2, torch.cat([f3, fused], 1)), strict=True)
        )
        merged = self.merge12(torch.cat([l1, l2], 1))
        merged = self.merge123(torch.cat([merged, resize(l3, side)], 1))
        return coarse, self.cim(merged) + resize(coarse, 2 * side)
