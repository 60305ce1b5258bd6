"""DINOv2 (Oquab et al., 2023) with low-rank adapters (Hu et al., 2021), or a ResNet."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from napari_c2fnet.network.blocks import resize

Features = Sequence[Tensor]
"""The normalised image at 16g, then the encoder's taps.

A ViT's are the outputs of blocks 3, 6, 9 and 12, each (B, C, g, g). A ResNet's are the paper's
f1 to f5, at 4g, 4g, 2g, g and g/2.
"""

PATCH = 14


class Adapter(nn.Module):
    """A frozen linear layer plus a trained low-rank update."""

    def __init__(self, base: nn.Linear, rank: int = 16) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        # Adding to the output, not to the weight, spares the gradient of a full-size matrix.
        return self.base(x) + self.up(self.down(x))

    def merged(self) -> nn.Linear:
        self.base.weight.data += self.up.weight.data @ self.down.weight.data
        return self.base


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor
    channels: tuple[int, ...]
    """Of each tap."""
    rate_factor = 1.0
    """Training multiplies the encoder's learning rate by this."""

    def __init__(self) -> None:
        super().__init__()
        for key, values in (("mean", IMAGENET_DEFAULT_MEAN), ("std", IMAGENET_DEFAULT_STD)):
            self.register_buffer(key, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> Features:
        """`image`: (B, 3, 16g, 16g) RGB in [0, 1]."""
        pixels = (image - self.mean) / self.std
        return (pixels, *self.taps(pixels))

    def taps(self, pixels: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def freeze(self, grid: int) -> None:
        """Readies it for inference at one grid."""

    def freeze_early_layers(self, half: bool) -> None:
        """Makes a short fine-tune cheaper."""

    def compile_blocks(self) -> None:
        """Makes training faster with `torch.compile`."""
        self.compile(dynamic=False)

    def use_finetuning_rate(self) -> None:
        """Says that it has been trained, so that any further training is a fine-tune."""


class ResNetEncoder(Encoder):
    """ResNet or Res2Net, trained whole. Without a `backbone` file its weights are random."""

    def __init__(self, name: str, backbone: Path | None) -> None:
        super().__init__()
        self.resnet: Any = timm.create_model(name)
        if backbone:
            self.resnet.load_state_dict(load_file(backbone))
        self.resnet.reset_classifier(0)
        self.channels = tuple(level["num_chs"] for level in self.resnet.feature_info)

    def taps(self, pixels: Tensor) -> Sequence[Tensor]:
        stem, *levels = self.resnet.forward_intermediates(pixels, intermediates_only=True)
        return self.resnet.maxpool(stem), *levels

    def freeze_early_layers(self, half: bool) -> None:
        for part in ("conv1", "bn1", "layer1", "layer2"):
            getattr(self.resnet, part).requires_grad_(False)

    def use_finetuning_rate(self) -> None:
        # A fine-tune's rate suits low-rank adapters, and would wreck full weights.
        self.rate_factor = 0.05


class VitEncoder(Encoder):
    def __init__(self, name: str, backbone: Path) -> None:
        super().__init__()
        with torch.device("meta"):  # Skips a random start that the file would overwrite.
            self.vit: Any = timm.create_model(name, dynamic_img_size=True)
        self.vit.load_state_dict(load_file(backbone), assign=True)
        self.vit.requires_grad_(False)
        self.channels = (self.vit.embed_dim,) * 4
        self._replace_linears(Adapter)

    def taps(self, pixels: Tensor) -> Sequence[Tensor]:
        patches = resize(pixels, pixels.shape[-1] // 16 * PATCH)
        return self.vit.forward_intermediates(
            patches, indices=[2, 5, 8, 11], norm=True, intermediates_only=True
        )

    def freeze(self, grid: int) -> None:
        """Folds the adapters in and fixes the grid: faster, and no longer trainable."""
        self._replace_linears(Adapter.merged)
        self.vit.set_input_size(img_size=(PATCH * grid, PATCH * grid))

    def freeze_early_layers(self, half: bool) -> None:
        """Makes training on a CPU about a third cheaper, at little cost to what is learned."""
        self.vit.blocks[:4].requires_grad_(False)
        if half:
            for block in self.vit.blocks:
                block.attn.fused_attn = False  # The fused kernel is slow in bfloat16 on CPUs.

    def compile_blocks(self) -> None:
        # These share one compilation. The first would need its own: its input has no gradient.
        for block in self.vit.blocks[1:]:
            block.compile(dynamic=False)

    def _replace_linears(self, change: Callable[[Any], nn.Module]) -> None:
        for block in self.vit.blocks:
            for owner, names in ((block.attn, ("qkv", "proj")), (block.mlp, ("fc1", "fc2"))):
                for name in names:
                    setattr(owner, name, change(getattr(owner, name)))


def summary(features: Features) -> Tensor:
    """(B, C) of unit length: images that look alike point the same way."""
    return F.normalize(features[-1].mean((2, 3)), dim=1)
