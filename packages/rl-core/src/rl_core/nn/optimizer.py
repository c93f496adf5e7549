"""Adam with gradient clipping, whose state can be shared between processes."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from rl_core import ranks
from rl_core.runtime.errors import Diverged


def step_adamw(
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    counts: list[Tensor],
    *,
    rate: float,
    decay: float,
    beta2: float = 0.999,
    eps: float = 1e-6,
    divisor: Tensor | None = None,
) -> None:
    """Take one step in place, along the gradients over ``divisor``.

    This is torch's fused kernel alone: on small networks ``torch.optim.AdamW``'s bookkeeping costs
    more than the arithmetic, and its first use imports the compiler.
    """
    constants: Any = {"beta1": 0.9, "beta2": beta2, "eps": eps, "amsgrad": False, "maximize": False}
    adamw(
        parameters,
        gradients,
        means,
        squares,
        [],
        counts,
        fused=True,
        grad_scale=divisor,
        lr=rate,
        weight_decay=decay,
        **constants,
    )


class _Group:
    """Parameters that share a step size and are clipped together."""

    def __init__(self, parameters: list[Tensor], indices: list[int], speed: float) -> None:
        self.indices, self.speed = indices, speed
        self.parameters = [parameters[index].detach() for index in indices]
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.counts = [parameter.new_zeros(()) for parameter in self.parameters]


class Optimizer:
    """Steps a module along gradients that may come from a copy of it, as A3C's do.

    Args:
        speeds: Factors on the step size, for the module's children of these names.
    """

    def __init__(
        self,
        module: nn.Module,
        speeds: Mapping[str, float] | None = None,
        max_norm: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        self.max_norm, self.weight_decay = max_norm, weight_decay
        factors = [(speeds or {}).get(name.split(".")[0], 1.0) for name, _ in module.named_parameters()]
        self.groups = [
            _Group(list(module.parameters()), [i for i, own in enumerate(factors) if own == speed], speed)
            for speed in dict.fromkeys(factors)
        ]

    def tensors(self) -> dict[str, Tensor]:
        """Return Adam's state, which it changes in place."""
        state = (tensor for group in self.groups for tensor in (*group.means, *group.squares, *group.counts))
        return {f"optimizer/{index}": tensor for index, tensor in enumerate(state)}

    def share_memory(self) -> None:
        for tensor in (*self.tensors().values(), *(own for group in self.groups for own in group.parameters)):
            tensor.share_memory_()

    def minimise(self, loss: Tensor, module: nn.Module, learning_rate: float) -> None:
        """Take one step down ``loss``, which was computed by ``module``: the optimised one or a copy.

        With several ranks, the step is down the sum of their losses.
        """
        gradients = torch.autograd.grad(loss, list(module.parameters()), materialize_grads=True)
        # One flat copy gives the norm, and the contiguous memory that the kernel reads and overwrites.
        flats = [
            ranks.summed(torch.cat([gradients[index].reshape(-1) for index in group.indices]))
            for group in self.groups
        ]
        norms = [flat.norm() for flat in flats]
        if not math.isfinite(sum(norm.item() for norm in norms)):
            raise Diverged("the gradient is not finite: check the data or rewards, or lower learning_rate")
        for group, flat, norm in zip(self.groups, flats, norms, strict=True):
            pieces = flat.split([parameter.numel() for parameter in group.parameters])
            step_adamw(
                group.parameters,
                [piece.view_as(parameter) for piece, parameter in zip(pieces, group.parameters, strict=True)],
                group.means,
                group.squares,
                group.counts,
                rate=group.speed * learning_rate,
                decay=self.weight_decay,
                divisor=(norm / self.max_norm).clamp(min=1.0),
            )
