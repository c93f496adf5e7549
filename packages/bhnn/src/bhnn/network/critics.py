"""What only training uses: the value of a step, and a loss that teaches the actor's state to know y."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bhnn.budget.bucket import Funds
from bhnn.network.controllers import Moment
from bhnn.network.steps import put_steps
from bhnn.network.uncertainty import Fit, mean_squares
from rl_core.nn.layers import mlp

_CRITIC_WIDTH = 64


class Encodings(NamedTuple):
    """Each sensor's encoded readings over a rollout.

    Attributes:
        places: Its N looks, numbered along the rows of ``[T, B]``, and ``paid`` its readings there.
        seen: Its readings at every step, ``[T, B, size]``, if training sees those.
    """

    places: list[Tensor]
    paid: list[Tensor]
    seen: list[Tensor]


class Critic(nn.Module):
    """Knows only what the agent has paid for.

    Args:
        sizes: Of each sensor's encoded readings.
        is_costly: For each of those features. The free ones are known, so their errors say nothing.
        prediction: The weight of predicting them, which teaches dead reckoning sooner than rewards do.
    """

    sees_state = False
    is_costly: Tensor

    def __init__(
        self, hidden: int, sizes: Sequence[int], is_costly: Sequence[bool], prediction: float
    ) -> None:
        super().__init__()
        self.sizes = list(sizes)
        self.prediction = prediction
        self.register_buffer("is_costly", torch.tensor(is_costly), persistent=False)
        # An age and a timer for each sensor, and the bucket's fill and pace.
        inputs = hidden + 2 * len(sizes) + (sum(sizes) if self.sees_state else 0) + 2
        self.layers = mlp(inputs, _CRITIC_WIDTH, 1, activation=nn.ReLU, output_gain=0.1)
        self.predictor = mlp(hidden, sum(sizes), output_gain=0.1) if prediction else None

    def forward(
        self, hidden: Tensor, ages: Tensor, timers: Tensor, funds: Funds, seen: list[Tensor]
    ) -> Tensor:
        bucket = torch.stack([funds.fill, funds.pace], -1)
        return self.layers(torch.cat([hidden, ages.log1p(), timers.log1p(), *seen, bucket], -1)).squeeze(-1)

    def fit(self, moment: Moment, encodings: Encodings, known: Tensor) -> Fit | None:
        """Compare what the actor's state expected before each step's looks with the ``known`` readings."""
        if self.predictor is None:
            return None
        errors = self.predictor(moment.before) - self._readings(moment, encodings).detach()
        squares = mean_squares(errors * self.is_costly, self.sizes) * known
        return Fit(self.prediction * self._loss(squares, moment, encodings), squares.detach())

    def _readings(self, moment: Moment, encodings: Encodings) -> Tensor:
        zeros = [moment.before.new_zeros((*moment.looks.shape[:2], size)) for size in self.sizes]
        return torch.cat(list(map(put_steps, zeros, encodings.places, encodings.paid)), -1)

    def _loss(self, squares: Tensor, moment: Moment, encodings: Encodings) -> Tensor:
        return squares.mean(-1)


class StateCritic(Critic):
    """Also sees every reading that was not paid for, as a simulator allows. The trained agent never does."""

    sees_state = True

    def _readings(self, moment: Moment, encodings: Encodings) -> Tensor:
        return torch.cat(encodings.seen, -1)

    def _loss(self, squares: Tensor, moment: Moment, encodings: Encodings) -> Tensor:
        # The state after any looks, so that options too must hold the reading.
        assert self.predictor is not None
        return (self.predictor(moment.after) - self._readings(moment, encodings).detach()).square().mean(-1)
