"""Meeting a budget: by the price of a look during training, and by the gate's patience after it."""

import math
from collections.abc import Callable

from bhnn.network import Network
from bhnn.settings import Settings
from rl_core import Progress
from rl_core.budget import ramped_price, steered_price
from rl_core.schedules import linear_schedule

# An untrained gate looks on half of the steps.
_FIRST_RATE = 0.5
_RAMP_END = 0.5
# Limits on λ, in deviations of the return.
_PRICE_RANGE = (1e-3, 1.0)
_PATIENCE_RANGE = (1e-3, 1e3)


class Pricing:
    """Sets the network's λ after each update. ``ramp`` eases a new agent in from free observations."""

    def __init__(self, network: Network, settings: Settings, ramp: bool) -> None:
        self.network, self.settings, self.ramp_end = network, settings, _RAMP_END if ramp else 0.0
        self.integral, self.last_fraction = network.price.item(), 0.0

    def __call__(self, progress: Progress) -> None:
        budget, fraction = self.settings.budget, progress.fraction
        if budget is None:
            self.network.price.fill_(ramped_price(self.settings.cost or 0.0, fraction, self.ramp_end))
            return
        first = max(_FIRST_RATE, budget)
        target = math.exp(linear_schedule(fraction, math.log(first), math.log(budget), self.ramp_end))
        scale = self.network.value_moments.std.item()
        bounds = (_PRICE_RANGE[0] * scale, _PRICE_RANGE[1] * scale)
        # The integral term moves by the share of the run, however many updates that has.
        gain, self.last_fraction = min(30 * (fraction - self.last_fraction), 0.5), fraction
        self.integral = steered_price(self.integral, progress.cost_rate, target, bounds, gain)
        # The gate follows λ with a lag; a proportional term damps the swing that this would cause.
        self.network.price.fill_(steered_price(self.integral, progress.cost_rate, target, bounds, gain=2.0))


def calibrate(network: Network, budget: float, measure_rate: Callable[[], float]) -> float:
    """Bisect the gate's patience until the measured rate is just within budget, and return that rate."""
    low, high = _PATIENCE_RANGE
    tried: list[tuple[float, float]] = []
    for _ in range(12):
        patience = math.sqrt(low * high)
        network.patience.fill_(patience)
        rate = measure_rate()
        tried.append((rate, patience))
        if 0.96 * budget <= rate <= 0.99 * budget:
            break
        low, high = (patience, high) if rate > 0.99 * budget else (low, patience)
    # The 1% margin is for episodes other than those measured.
    rate, patience = max((trial for trial in tried if trial[0] <= 0.99 * budget), default=min(tried))
    network.patience.fill_(patience)
    return rate
