"""The one optimiser: AdamW with gradient clipping, on any device and across ranks."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from rl_core import ranks
from rl_core.runtime.errors import Diverged


class _Group:
    """Parameters that share a step size and are clipped together, with Adam's state for them."""

    def __init__(self, parameters: list[nn.Parameter], indices: list[int], speed: float) -> None:
        self.indices = indices
        self.speed = speed
        self.parameters: list[Tensor] = [parameters[index] for index in indices]
        self.first_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.second_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [parameter.new_zeros(()) for parameter in self.parameters]

    def state(self) -> list[Tensor]:
        return [*self.first_moments, *self.second_moments, *self.steps]


class Optimizer:
    """Steps a module along gradients that may come from a copy of it, as A3C's do.

    It calls ``torch.optim``'s fused kernel directly. The class ``torch.optim.AdamW`` imports torch's
    compiler, which adds over a second to every run, and its bookkeeping slows a small network by a seventh.

    Args:
        speeds: Factors on the step size, for the module's children of these names.
        max_norm: The longest that a gradient may be. With ``None`` it is not measured at all, which spares a
            large network a copy, and the caller must check that its loss is finite.
    """

    def __init__(
        self,
        module: nn.Module,
        speeds: Mapping[str, float] | None = None,
        max_norm: float | None = 1.0,
        weight_decay: float = 0.0,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
    ) -> None:
        self.max_norm = max_norm
        self.weight_decay = weight_decay
        self.beta2 = beta2
        self.epsilon = epsilon
        indices_by_speed: dict[float, list[int]] = {}
        for index, (name, _) in enumerate(module.named_parameters()):
            child = name.partition(".")[0]
            indices_by_speed.setdefault((speeds or {}).get(child, 1.0), []).append(index)
        parameters = list(module.parameters())
        self._groups = [_Group(parameters, indices, speed) for speed, indices in indices_by_speed.items()]

    def tensors(self) -> dict[str, Tensor]:
        """Return Adam's state, which it changes in place."""
        state = [tensor for group in self._groups for tensor in group.state()]
        return {f"optimizer/{index}": tensor for index, tensor in enumerate(state)}

    def move_to(self, device: torch.device) -> None:
        """Follow the module to another device. Earlier results of ``tensors`` stay valid."""
        for tensor in self.tensors().values():
            tensor.data = tensor.to(device)

    def share_memory(self) -> None:
        for tensor in self.tensors().values():
            tensor.share_memory_()

    def minimise(self, loss: Tensor, module: nn.Module, learning_rate: float) -> None:
        """Take one step down ``loss``, which was computed by ``module``: the optimised one or a copy."""
        gradients = torch.autograd.grad(loss, list(module.parameters()), materialize_grads=True)
        self.step(gradients, learning_rate)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        """Take one step, given each parameter's gradient. Ranks' gradients are summed."""
        grouped = [[gradients[index] for index in group.indices] for group in self._groups]
        if self.max_norm is None:
            for group, own in zip(self._groups, grouped, strict=True):
                self._apply(group, [ranks.summed(gradient.contiguous()) for gradient in own], learning_rate)
            return
        # One flat copy gives the norm, and the contiguous memory that the kernel reads and overwrites.
        flats = [ranks.summed(torch.cat([gradient.reshape(-1) for gradient in own])) for own in grouped]
        norms = [flat.norm() for flat in flats]
        if not math.isfinite(sum(norm.item() for norm in norms)):
            raise Diverged("the gradient is not finite: check the data or rewards, or lower learning_rate")
        for group, flat, norm in zip(self._groups, flats, norms, strict=True):
            pieces = flat.split([parameter.numel() for parameter in group.parameters])
            own = [piece.view_as(weight) for piece, weight in zip(pieces, group.parameters, strict=True)]
            self._apply(group, own, learning_rate, divisor=(norm / self.max_norm).clamp(min=1.0))

    def _apply(
        self, group: _Group, gradients: list[Tensor], learning_rate: float, divisor: Tensor | None = None
    ) -> None:
        adamw(
            group.parameters,
            gradients,
            group.first_moments,
            group.second_moments,
            [],
            group.steps,
            fused=True,
            grad_scale=divisor,
            amsgrad=False,
            beta1=0.9,
            beta2=self.beta2,
            lr=group.speed * learning_rate,
            weight_decay=self.weight_decay,
            eps=self.epsilon,
            maximize=False,
        )
