"""Paying for what an agent uses: a price λ, and three ways to set it (thesis, section 4.2.4)."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rl_core.schedules import linear_schedule
from rl_core.shapes import check_same_shape

Values = TypeVar("Values", Tensor, NDArray[Any])


def net_rewards(rewards: Values, costs: Values, price: float | Values) -> Values:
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


def clearing_price(rewards: NDArray[Any], costs: NDArray[Any], share: float) -> float:
    """Return the λ at which the offers that are worth their cost add up to ``share`` of all the costs.

    The offer that would pass that share is the last one to be worth it. Costs must be positive.
    """
    check_same_shape(rewards=rewards, costs=costs)
    if not len(costs):
        return 0.0
    rates = rewards / costs
    order = np.argsort(-rates)
    last = min(int(np.searchsorted(np.cumsum(costs[order]), share * costs.sum())), len(costs) - 1)
    # Rounding must not make that offer a loss.
    return float(rates[order[last]]) - 1e-9
