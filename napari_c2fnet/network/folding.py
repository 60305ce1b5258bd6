"""Folding batch norms into the convolutions before them, for inference."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from napari_c2fnet.marks import PROMPTS
from napari_c2fnet.network.model import Network

GRID = 4


def fold_norms(network: Network) -> Network:
    """In place, for a network on the CPU. It gives the same answers with fewer operations."""
    for conv, norm in _pairs(network):
        fused = fuse_conv_bn_eval(network.get_submodule(conv), network.get_submodule(norm))  # type: ignore[type-var,arg-type]
        network.set_submodule(conv, fused)
        network.set_submodule(norm, nn.Identity())
    return network


@torch.no_grad()
def _pairs(network: Network) -> set[tuple[str, str]]:
    """The names of each convolution and of the norm that reads its output.

    They are found by running a tiny image, because Res2Net does not keep them side by side.
    """
    names = {module: name for name, module in network.named_modules()}
    makers: dict[Tensor, str] = {}
    pairs = set()

    def watch(module: nn.Module, inputs: Sequence[Tensor], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            makers[output] = names[module]
        elif inputs[0] in makers:
            pairs.add((makers[inputs[0]], names[module]))

    watched = (module for module in names if isinstance(module, nn.Conv2d | nn.BatchNorm2d))
    hooks = [module.register_forward_hook(watch) for module in watched]
    features = network.encoder(torch.zeros(1, 3, 16 * GRID, 16 * GRID))
    network.proposer(features)
    prompts = torch.zeros(1, len(PROMPTS), 8 * GRID, 8 * GRID)
    network.corrector(network.corrector.prepare(features), prompts)
    for hook in hooks:
        hook.remove()
    return pairs
