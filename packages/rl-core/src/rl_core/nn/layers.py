"""The layers that agents are made of."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from rl_core import distributions
from rl_core.envs.actions import Actions
from rl_core.q_learning import greedy_actions
from rl_core.runtime.errors import Diverged


def mlp(*sizes: int, activation: type[nn.Module] = nn.Tanh, output_gain: float = 1.0) -> nn.Sequential:
    """Return orthogonally initialised linear layers, with an activation between them."""
    layers: list[nn.Module] = []
    for number, (inputs, outputs) in enumerate(pairwise(sizes), 1):
        is_last = number == len(sizes) - 1
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, output_gain if is_last else math.sqrt(2))
        nn.init.zeros_(linear.bias)
        layers.append(linear)
        if not is_last:
            layers.append(activation())
    return nn.Sequential(*layers)


class RunningMoments(nn.Module):
    """The mean and deviation of all rows seen so far. The deviation is never below ``least_std``."""

    count: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, *shape: int, dtype: torch.dtype = torch.float32, least_std: float = 1e-6) -> None:
        super().__init__()
        self.least_std = least_std
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=dtype))
        self.register_buffer("std", torch.ones(shape, dtype=dtype))

    def update(self, rows: Tensor) -> None:
        if len(rows) == 0:
            return
        rows = rows.to(self.mean.dtype)
        mean = rows.mean(0)
        variance = (rows - mean).square().mean(0)
        if not variance.isfinite().all():
            raise Diverged("a reward, value or observation is not finite, or is too large")
        # Chan's rule for joining two sets of moments, of which the new rows have this share.
        share = len(rows) / self.count.add_(len(rows)).item()
        shift = mean - self.mean
        variance = (1 - share) * (self.std.square() + share * shift.square()) + share * variance
        self.mean.add_(share * shift)
        self.std.copy_(variance.sqrt().clamp(min=self.least_std))

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean


class ActionHead(nn.Module):
    """Reads a network's outputs as a softmax over each part of an action, or as the means of normal ones."""

    def __init__(self, actions: Actions, log_std: float = -0.5) -> None:
        super().__init__()
        self.log_std = None if actions.discrete else nn.Parameter(torch.full((actions.size,), float(log_std)))
        self.groups = _Groups(actions.groups) if actions.groups else None

    def choose(
        self, outputs: Tensor, legal: Tensor | None, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        if greedy:
            return self._likeliest(outputs, legal)
        return self.choose_with(outputs, legal, self.draw_noise(outputs, generator))

    def draw_noise(self, outputs: Tensor, generator: torch.Generator) -> Tensor:
        """Return noise of the outputs' shape, with which ``choose_with`` samples from the policy."""
        if self.log_std is None:
            return distributions.gumbel_noise(outputs, generator)
        return torch.randn(outputs.shape, generator=generator, device=outputs.device)

    def choose_with(self, outputs: Tensor, legal: Tensor | None, noise: Tensor) -> Tensor:
        return self._likeliest(
            outputs + (noise if self.log_std is None else self.log_std.exp() * noise), legal
        )

    def _likeliest(self, outputs: Tensor, legal: Tensor | None) -> Tensor:
        if self.log_std is not None:
            return outputs
        if self.groups is not None:
            outputs, legal = self.groups(outputs, legal)
        return greedy_actions(outputs, legal)

    def score(self, outputs: Tensor, legal: Tensor | None, choices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the choices' log-probabilities and the entropies."""
        if self.log_std is not None:
            return distributions.score_gaussian(outputs, self.log_std, choices)
        if self.groups is None:
            return distributions.score_categorical(outputs, choices, legal)
        outputs, legal = self.groups(outputs, legal)
        log_probs, entropies = distributions.score_categorical(outputs, choices, legal)
        return log_probs.sum(-1), entropies.sum(-1)


class _Groups(nn.Module):
    """Lays logits ``[..., A]`` out as ``[..., groups, most alternatives]``, for one softmax."""

    places: Tensor
    is_real: Tensor

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        counts = torch.tensor(sizes)[:, None]
        alternatives = torch.arange(max(sizes))
        self.register_buffer("is_real", alternatives < counts, persistent=False)
        self.register_buffer(
            "places", (counts.cumsum(0) - counts + alternatives) * self.is_real, persistent=False
        )

    def forward(self, logits: Tensor, legal: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the logits and their mask, in which a shorter group's padding is illegal."""
        grouped = logits[..., self.places]
        is_real = self.is_real.expand_as(grouped)
        return grouped, is_real if legal is None else is_real & legal[..., self.places]
