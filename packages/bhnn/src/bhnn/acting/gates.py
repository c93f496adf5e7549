"""The bucket and the gates, on plain numbers. A gate keeps its timer in the episode."""

import math
from typing import NamedTuple

import numpy as np

from bhnn.acting.episode import Episode
from bhnn.acting.layers import Linear, Row, scalar
from bhnn.budget.rules import FIRST_RATE, FIRST_TILT, TERM_SPEED, USUAL_FILL
from bhnn.settings import Settings
from rl_core.runtime.files.model_file import ModelFile

# torch draws a float32 as a whole number below this, from the generator that numpy calls RandomState.
_DRAW_RANGE = 2**24


class Funds(NamedTuple):
    fill: float
    pace: float
    logit_bias: float


class NoLimit:
    first_tokens = 1.0
    _funds = Funds(0.0, 0.0, 0.0)

    def funds(self, tokens: float) -> Funds:
        return self._funds

    def refilled(self, tokens: float) -> float:
        return 1.0


class Bucket:
    def __init__(self, file: ModelFile, budget: float, burst: float) -> None:
        self.budget = budget
        self.burst = burst
        self.first_tokens = min(scalar(file, "wallet.first_tokens"), burst)
        self.feedback = scalar(file, "wallet.feedback")
        self.pace = math.log(budget / scalar(file, "wallet.reference_rate"))
        self.logit_bias = scalar(file, "wallet.logit_bias")

    def funds(self, tokens: float) -> Funds:
        fill = tokens / self.burst - USUAL_FILL
        return Funds(fill, self.pace, self.logit_bias + self.pace + self.feedback * fill)

    def refilled(self, tokens: float) -> float:
        return min(tokens + self.budget, self.burst)


class Gate:
    """The gate of the sensor with this ``number``."""

    def __init__(self, file: ModelFile, number: int, settings: Settings, hidden: int) -> None:
        self.number = number
        self.name = f"gates.{number}"
        self.dither = settings.dither
        self.threshold = scalar(file, f"{self.name}.threshold")
        if self.threshold <= 0:
            raise ValueError("a gate's threshold is not positive")

    def _threshold(self, episode: Episode) -> float:
        if episode.random is None:
            return self.threshold
        draw = episode.random.randint(_DRAW_RANGE) / _DRAW_RANGE
        return self.threshold * math.exp(self.dither * (2 * draw - 1))

    def wants(self, episode: Episode, hidden: Row, uncertainty: float, funds: Funds) -> bool:
        """Advance the timer, and return whether to look."""
        return True

    def settle(self, episode: Episode, funds: Funds, looks: bool) -> None:
        """Set the timer for the next step."""


class LearnedGate(Gate):
    def __init__(self, file: ModelFile, number: int, settings: Settings, hidden: int) -> None:
        super().__init__(file, number, settings, hidden)
        layer = Linear(file, f"{self.name}.layer", hidden + 1, 1)
        self.of_hidden = layer.weight[0, :-1].copy()
        self.of_fill = float(layer.weight[0, -1])
        self.bias = float(layer.bias[0])
        self.clock = 0.0 if settings.preset == "paper" else TERM_SPEED * scalar(file, f"{self.name}.clock")
        self.caution = TERM_SPEED * scalar(file, f"{self.name}.caution") if settings.uncertainty else 0.0

    def wants(self, episode: Episode, hidden: Row, uncertainty: float, funds: Funds) -> bool:
        logit = float(self.of_hidden.dot(hidden)) + self.of_fill * funds.fill + self.bias + funds.logit_bias
        logit += self.clock * (math.log(episode.ages[self.number] or 1) + funds.pace)
        logit += self.caution * uncertainty
        # Past 30, softplus is its argument to the last bit, and exp might overflow.
        episode.timers[self.number] += logit if logit > 30 else math.log1p(math.exp(logit))
        return episode.timers[self.number] >= self._threshold(episode)

    def settle(self, episode: Episode, funds: Funds, looks: bool) -> None:
        if looks:
            episode.timers[self.number] = 0.0


class PeriodicGate(Gate):
    def wants(self, episode: Episode, hidden: Row, uncertainty: float, funds: Funds) -> bool:
        log_rate = math.log(FIRST_RATE / self._threshold(episode)) + funds.logit_bias
        if episode.ages[self.number] > 0:
            episode.timers[self.number] += math.exp(min(log_rate, 0.0))
        return episode.timers[self.number] >= 1

    def settle(self, episode: Episode, funds: Funds, looks: bool) -> None:
        timer = episode.timers[self.number]
        episode.timers[self.number] = (
            timer - 1 if looks and episode.ages[self.number] > 0 else min(timer, 1.0)
        )


class RepeatGate(Gate):
    def __init__(self, file: ModelFile, number: int, settings: Settings, hidden: int) -> None:
        super().__init__(file, number, settings, hidden)
        self.layer = Linear(file, f"{self.name}.layer", hidden, settings.max_repeats)
        self.log_repeats = np.log(np.arange(1, settings.max_repeats + 1))

    def wants(self, episode: Episode, hidden: Row, uncertainty: float, funds: Funds) -> bool:
        timer = episode.timers[self.number]
        episode.timers[self.number] = max(timer - 1, 0.0)
        return timer <= 0

    def settle(self, episode: Episode, funds: Funds, looks: bool) -> None:
        if looks:
            tilt = FIRST_TILT + funds.logit_bias - math.log(self._threshold(episode))
            logits = self.layer(episode.hidden) - tilt * self.log_repeats
            cumulative = np.exp(logits - logits.max()).cumsum()
            episode.timers[self.number] = float((cumulative < cumulative[-1] / 2).sum())


def make_gate(file: ModelFile, number: int, settings: Settings, hidden: int) -> Gate:
    baselines = {"rpg": Gate, "periodic": PeriodicGate, "figar": RepeatGate}
    return baselines.get(settings.agent, LearnedGate)(file, number, settings, hidden)
