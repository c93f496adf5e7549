"""Setting the price of a look as training goes."""

import math
from typing import Any

from bhnn.budget.bucket import Bucket
from bhnn.budget.rules import FIRST_RATE
from rl_core.budget import ramped_price, steered_price
from rl_core.policy import Policy
from rl_core.schedules import linear_schedule
from rl_core.trainer.monitor import Monitor, Progress

# The part of a run over which looks grow scarce: from and until these shares of it.
Ramp = tuple[float, float]

# Limits on λ, in deviations of the return. At a higher one, the noise of the charges drowns the rewards.
_PRICE_RANGE = (1e-3, 0.03)
_GAIN = 0.5
# A bucket that is a quarter emptier than usual gives the most pressure, 1.
_PRESSURE_OF_FILL = 4.0
_LEAST_BIAS = -30.0
# Aiming below the episodes' first looks alone would shut the gate for good.
_ROOM_OVER_FIRST_LOOKS = 1.2


class FixedPricing:
    """A listener that raises λ from 0 to the user's ``cost``."""

    def __init__(self, policy: Policy[Any], cost: float, ramp: Ramp) -> None:
        self.policy = policy
        self.cost = cost
        self.ramp = ramp

    def __call__(self, progress: Progress) -> None:
        start, end = self.ramp
        self.policy.price.fill_(ramped_price(self.cost, progress.fraction, until=end, after=start))


class BudgetPricing:
    """A listener that lowers the bucket's rate to the budget, and finds the λ at which the agent keeps to it.

    A policy answers a price only slowly, so a controller with nothing else overshoots, and the agent
    forgets what looks are for. Here a bias on the gates holds the bucket's level at once, and λ moves with it
    until the policy stops pushing back.

    Attributes:
        first_look_rate: The share of recent steps that start an episode.
    """

    def __init__(
        self, policy: Policy[Any], bucket: Bucket, budget: float, ramp: Ramp, monitor: Monitor
    ) -> None:
        self.policy = policy
        self.bucket = bucket
        self.budget = budget
        self.ramp = ramp
        self.first_look_rate = 0.0
        self._steps = monitor.steps
        self._episodes = monitor.episodes

    def __call__(self, progress: Progress) -> None:
        lately = (progress.episodes - self._episodes) / max(progress.steps - self._steps, 1)
        # Episodes of one length all end in the same rollout, which alone would make them seem short.
        self.first_look_rate = min(lately, progress.episodes / max(progress.steps, 1))
        self._steps = progress.steps
        self._episodes = progress.episodes
        self.bucket.training_rate.fill_(self._rate_at(progress.fraction))
        pressure = min(max(-_PRESSURE_OF_FILL * self.bucket.mean_fill.item(), -1.0), 1.0)
        # A budget is a ceiling, so the bias only ever holds the gates back.
        self.bucket.logit_bias.sub_(_GAIN * pressure).clamp_(_LEAST_BIAS, 0.0)
        low, high = (share * self.policy.value_moments.std.item() for share in _PRICE_RANGE)
        self.policy.price.fill_(
            steered_price(self.policy.price.item(), math.exp(pressure), 1.0, (low, high), _GAIN)
        )

    def _rate_at(self, fraction: float) -> float:
        start, end = self.ramp
        first = max(FIRST_RATE, self.budget)
        rate = math.exp(
            linear_schedule(fraction, math.log(first), math.log(self.budget), until=end, after=start)
        )
        return min(max(rate, _ROOM_OVER_FIRST_LOOKS * self.first_look_rate), 1.0)
