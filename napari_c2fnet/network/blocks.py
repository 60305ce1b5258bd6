"""The blocks of C²F-Net (Chen et al., 2022, "Camouflaged Object Detection via Context-aware
Cross-level Fusion"). Sections and equations are the paper's."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def resize(x: Tensor, side: int) -> Tensor:
    return F.interpolate(x, (side, side), mode="bilinear").to(x.dtype)


def conv(
    inputs: int,
    outputs: int,
    kernel: int | tuple[int, int] = 3,
    *,
    stride: int = 1,
    dilation: int = 1,
    relu: bool = True,
) -> nn.Sequential:
    height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (height // 2 * dilation, width // 2 * dilation)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True) if relu else nn.Identity(),
    )


class RFB(nn.Module):
    """Receptive field block (section III-A)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([conv(inputs, width, 1, relu=False)])
        for k in (3, 5, 7):
            self.branches.append(
                nn.Sequential(
                    conv(inputs, width, 1, relu=False),
                    conv(width, width, (1, k), relu=False),
                    conv(width, width, (k, 1), relu=False),
                    conv(width, width, 3, dilation=k, relu=False),
                )
            )
        self.fuse = conv(4 * width, width, 1, relu=False)
        self.shortcut = conv(inputs, width, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.fuse(torch.cat([b(x) for b in self.branches], 1)) + self.shortcut(x))


class MSCA(nn.Module):
    """Multi-scale channel attention (section III-B)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = width // 4
        self.local = nn.Sequential(conv(width, inner, 1), conv(inner, width, 1, relu=False))
        # No batch norm after the global pool: it cannot train on a batch of one.
        self.pooled = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, inner, 1),
            nn.ReLU(),
            nn.Conv2d(inner, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.local(x) + self.pooled(x))


Attention = Callable[[int], nn.Module]


def plain_attention(width: int) -> nn.Module:
    """What stands in for MSCA in ablation 6."""
    return nn.Sequential(conv(width, width, relu=False), nn.Sigmoid())


class Sum(nn.Module):
    """What stands in for ACFM in ablations 1, 3 and 4."""

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return fine + resize(coarse, fine.shape[-1])


class ACFM(nn.Module):
    """Attention-induced cross-level fusion (equation 1)."""

    def __init__(self, width: int, attention: Attention = MSCA) -> None:
        super().__init__()
        self.attention = attention(width)
        self.out = conv(width, width)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        coarse = resize(coarse, fine.shape[-1])
        weight = self.attention(fine + coarse)
        return self.out(weight * fine + (1 - weight) * coarse)


class DGCM(nn.Module):
    """Dual-branch global context module (equation 2)."""

    def __init__(self, width: int, attention: Attention = MSCA) -> None:
        super().__init__()
        self.full, self.pooled = conv(width, width), conv(width, width)
        self.full_attention, self.pooled_attention = attention(width), attention(width)
        self.merge, self.out = conv(width, width), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        full, pooled = self.full(x), self.pooled(F.avg_pool2d(x, 2))
        pooled = resize(pooled * self.pooled_attention(pooled), x.shape[-1])
        return self.out(x + self.merge(full * self.full_attention(full) + pooled))


class MRB(nn.Module):
    """Multi-scale residual block (equation 3). Its stride-1 deconvolutions are convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.streams = nn.ModuleList(
            nn.Sequential(conv(width, width, k), conv(width, width, k)) for k in (3, 5)
        )
        self.fuse = conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.fuse(torch.cat([stream(x) for stream in self.streams], 1))
