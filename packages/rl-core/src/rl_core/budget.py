"""Paying for what an agent uses: a price λ, and two ways to set it (thesis, section 4.2.4)."""

import math

from torch import Tensor

from rl_core.schedules import linear_schedule
from rl_core.shapes import check_same_shape


def net_rewards(rewards: Tensor, costs: Tensor, price: float | Tensor) -> Tensor:
    """Return r − λ·cost."""
    check_same_shape(rewards=rewards, costs=costs)
    return rewards - price * costs


def ramped_price(price: float, progress: float, until: float = 0.5, after: float = 0.0) -> float:
    """Raise λ from 0: an agent charged in full from the start never learns what paying is for."""
    return linear_schedule(progress, 0.0, price, until, after)


def steered_price(
    price: float, rate: float, target: float, bounds: tuple[float, float], gain: float = 0.1
) -> float:
    """Return the next λ of a controller that brings the mean cost of a step to ``target``.

    λ is multiplied by (rate / target)^gain, so the controller does not depend on the rewards' scale.
    Against windup, one step's ratio is kept within [1/e, e] and λ within its positive ``bounds``.
    """
    ratio = min(max(rate / target, 1 / math.e), math.e)
    return min(max(price * ratio**gain, bounds[0]), bounds[1])
