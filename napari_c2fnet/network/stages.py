"""The network cut into the steps that inference runs apart, each from tensors to tensors."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from napari_c2fnet.marks import PROMPTS
from napari_c2fnet.network.corrector import Context
from napari_c2fnet.network.encoder import Features, summary
from napari_c2fnet.network.model import Network


class Stage(nn.Module):
    def __init__(self, part: nn.Module, step: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.part, self.step = part, step

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.step(*inputs))


def stages(network: Network, grid: int) -> dict[str, Stage]:
    """Freezes `network` at `grid` and cuts it up.

    | stage   | from                             | to                                         |
    | encode  | (B, 16g, 16g, 3) uint8           | features                                   |
    | propose | features                         | (B, 1, 8g, 8g) logits, presence, a summary |
    | prepare | features                         | a context                                  |
    | correct | (B, 5, 8g, 8g) prompts, context  | (B, 1, 8g, 8g) logits                      |
    """
    encoder, corrector = network.encoder, network.corrector
    encoder.freeze(grid)

    def encode(image: Tensor) -> Features:
        return encoder(image.permute(0, 3, 1, 2).to(encoder.mean.dtype) / 255)

    return {
        "encode": Stage(encoder, encode),
        "propose": Stage(network, lambda *x: (*network.propose(x), summary(x))),
        "prepare": Stage(corrector, lambda *x: corrector.prepare(x)),
        "correct": Stage(corrector, lambda prompts, *x: (corrector(Context(*x), prompts),)),
    }


def with_examples(network: Network, grid: int) -> Iterator[tuple[str, Stage, tuple[Tensor, ...]]]:
    """Each stage with inputs of the right shapes, for tracing."""
    cut = stages(network, grid)
    image = torch.zeros(1, 16 * grid, 16 * grid, 3, dtype=torch.uint8)
    prompts = torch.zeros(1, len(PROMPTS), 8 * grid, 8 * grid)
    with torch.no_grad():
        features = cut["encode"](image)
        context = cut["prepare"](*features)
    inputs = ((image,), features, features, (prompts, *context))
    for (name, stage), example in zip(cut.items(), inputs, strict=True):
        yield name, stage.eval(), example
