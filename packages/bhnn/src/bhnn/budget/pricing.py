"""Meeting a budget: by the gate's eagerness and the price of a look in training, and by patience after it."""

import math
from collections.abc import Callable

from bhnn.gates import Gate
from bhnn.network import Network
from bhnn.settings import Settings
from rl_core import Progress
from rl_core.budget import ramped_price, steered_price
from rl_core.schedules import linear_schedule
from rl_core.trainer.monitor import Monitor

# An untrained gate looks on about half of the steps.
_FIRST_RATE = 0.5
# The part of a first run over which looks grow scarce. With images, it waits while the agent learns to see.
_RAMP, _RAMP_WITH_IMAGES = (0.0, 0.5), (0.35, 0.8)
# Limits on λ, in deviations of the return.
_PRICE_RANGE = (1e-3, 1.0)
_PRICE_GAIN, _EAGERNESS_GAIN, _EAGERNESS_LIMIT = 0.5, 0.5, 30.0
# Each episode's first look is forced. Aiming below those alone would shut the gate for good.
_ROOM_OVER_FIRST_LOOKS = 1.2
_PATIENCE_RANGE, _BISECTIONS, _DITHER = (1e-3, 1e3), 9, 0.1
# The shares of the budget between which calibration stops; the margin is for episodes not measured.
_LEAST_USED, _MOST_USED = 0.965, 0.995
_TRAINING_SHARE = 0.98


class Pricing:
    """Sets the price after each update. ``ramp`` eases a new agent in from plentiful observations.

    A policy answers a price only slowly, so a controller with nothing else overshoots, and the agent
    forgets what looks are for. Here the gate's eagerness holds the rate at once, and λ moves with it
    until the policy stops pushing back.
    """

    def __init__(self, network: Network, settings: Settings, ramp: bool, monitor: Monitor) -> None:
        self.network, self.settings = network, settings
        self.ramp_start, self.ramp_end = (
            (_RAMP_WITH_IMAGES if network.has_images else _RAMP) if ramp else (0.0, 0.0)
        )
        self.steps, self.episodes = monitor.steps, monitor.episodes

    def __call__(self, progress: Progress) -> None:
        network, budget = self.network, self.settings.budget
        if self.settings.agent == "rpg":
            return
        if budget is None:
            cost = self.settings.cost or 0.0
            network.price.fill_(ramped_price(cost, progress.fraction, self.ramp_end, self.ramp_start))
            return
        first_looks = (progress.episodes - self.episodes) / max(progress.steps - self.steps, 1)
        self.steps, self.episodes = progress.steps, progress.episodes
        ends = math.log(max(_FIRST_RATE, budget)), math.log(_TRAINING_SHARE * budget if budget < 1 else 1)
        target = math.exp(linear_schedule(progress.fraction, *ends, self.ramp_end, self.ramp_start))
        target = min(max(target, _ROOM_OVER_FIRST_LOOKS * first_looks), 1.0)
        excess = math.log(max(progress.cost_rate / target, 1 / math.e))
        network.gate.eagerness.sub_(_EAGERNESS_GAIN * min(excess, 1)).clamp_(
            -_EAGERNESS_LIMIT, _EAGERNESS_LIMIT
        )
        if self.settings.agent != "periodic":
            low, high = (share * network.value_moments.std.item() for share in _PRICE_RANGE)
            network.price.fill_(
                steered_price(network.price.item(), progress.cost_rate, target, (low, high), _PRICE_GAIN)
            )
            # Charging only for looks over the target keeps a dear λ from paying the agent to end its episode.
            network.allowance.fill_(target)


def calibrate(gate: Gate, budget: float, measure_rate: Callable[[], float]) -> float:
    """Bisect the gate's patience until the measured rate is just within budget, and return that rate.

    Where episodes are much alike, the rate can jump over the budget. A dither then mixes the two sides.
    """
    tried: list[tuple[float, float, float]] = []
    low, high = _PATIENCE_RANGE
    for dither in (0.0, _DITHER):
        gate.dither.fill_(dither)
        for _ in range(_BISECTIONS):
            patience = math.sqrt(low * high)
            gate.patience.fill_(patience)
            rate = measure_rate()
            if _LEAST_USED * budget <= rate <= _MOST_USED * budget:
                return rate
            tried.append((rate, patience, dither))
            low, high = (patience, high) if rate > _MOST_USED * budget else (low, patience)
        if low == _PATIENCE_RANGE[0] or high == _PATIENCE_RANGE[1]:
            break
        low, high = low / math.exp(2 * _DITHER), high * math.exp(2 * _DITHER)
    rate, patience, dither = max((trial for trial in tried if trial[0] <= budget), default=min(tried))
    gate.patience.fill_(patience)
    gate.dither.fill_(dither)
    return rate
