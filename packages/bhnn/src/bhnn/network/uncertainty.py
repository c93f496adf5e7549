"""How wrong the forecast of each sensor's reading is expected to be.

Rewards alone teach a gate slowly which free signs mean that the world has changed. The forecast's errors
teach that at every step, and the gate then has only to learn how much they matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bhnn.budget.rules import LOG_AGE_SCALE, UNCERTAINTY_SPEED
from rl_core.nn.layers import mlp

# A squared error below this, in variances, is as good as none.
_NEGLIGIBLE = 0.01
# An error this many times the expected one pulls no harder for being larger still.
_MOST_SURPRISE = 10.0


class Fit(NamedTuple):
    """A forecast of y: its ``loss`` ``[T, B]``, and each sensor's squared error ``[T, B, K]``."""

    loss: Tensor
    errors: Tensor


def mean_squares(errors: Tensor, widths: Sequence[int]) -> Tensor:
    """Return ``[..., K]`` from the errors of K sensors side by side."""
    return torch.stack([own.square().mean(-1) for own in errors.split(list(widths), -1)], -1)


class Uncertainty(nn.Module):
    """Predicts the log of each sensor's expected squared error.

    Attributes:
        usual: Its mean prediction in the last rollout.
    """

    usual: Tensor

    def __init__(self, inputs: int, sensors: int, weight: float) -> None:
        super().__init__()
        self.weight = weight
        self.layer = mlp(inputs + sensors, sensors, output_gain=0.01)[0]
        self.register_buffer("usual", torch.zeros(sensors))

    def forward(self, hidden: Tensor, context: Tensor, ages: Tensor) -> Tensor:
        """Return how far above the usual the prediction is, ``[..., K]``."""
        log_ages = ages.clamp(min=1).log() / LOG_AGE_SCALE
        return UNCERTAINTY_SPEED * self.layer(torch.cat([hidden, context, log_ages], -1)) - self.usual

    def loss(self, predictions: Tensor, errors: Tensor, known: Tensor) -> Tensor:
        """Return a loss ``[T, B]`` that is least where exp(prediction) is the mean error."""
        log_expected = predictions + self.usual
        surprise = (errors + _NEGLIGIBLE) / log_expected.detach().exp() - 1
        # The gamma deviance's slope in the log is −surprise. Written so, the slope can be bounded.
        return -self.weight * (surprise.clamp(max=_MOST_SURPRISE) * log_expected * known).sum(-1)

    def adapt(self, predictions: Tensor) -> None:
        self.usual.add_(predictions.mean(0))
