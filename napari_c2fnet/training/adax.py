"""The paper's optimiser (Li et al., 2020, "AdaX"), with decoupled weight decay."""

import math
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, ParamsT

BETA1, BETA2, EPSILON = 0.9, 1e-4, 1e-12


class AdaX(Optimizer):
    """Like Adam, but its second moment remembers early gradients for good.

    The method keeps `v = (1 + β2)·v + β2·g²` and divides it by `(1 + β2)^t − 1`. Both grow
    without bound, so their quotient, a weighted mean of g², is kept here in their place.
    """

    def __init__(self, params: ParamsT, lr: float = 1e-4, weight_decay: float = 0.0) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if not (weights := [p for p in group["params"] if p.grad is not None]):
                continue
            for p in weights:
                if not self.state[p]:
                    moments = {key: torch.zeros_like(p) for key in ("mean", "square")}
                    self.state[p] = {"step": torch.zeros(()), **moments}
            steps, means, squares = (
                [self.state[p][key] for p in weights] for key in ("step", "mean", "square")
            )
            gradients = [p.grad for p in weights]
            torch._foreach_add_(steps, 1)
            shares = [BETA2 / math.expm1(float(t) * math.log1p(BETA2)) for t in steps]
            torch._foreach_lerp_(means, gradients, 1 - BETA1)
            torch._foreach_mul_(squares, [max(1 - share, 0.0) for share in shares])
            torch._foreach_addcmul_(squares, gradients, gradients, shares)
            spreads = torch._foreach_sqrt(squares)
            torch._foreach_add_(spreads, EPSILON)
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_addcdiv_(weights, means, spreads, -group["lr"])
