"""When to look: the learned gate, and the baselines' rules. Each sensor has a gate."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.budget.bucket import Funds
from bhnn.budget.rules import FIRST_RATE, FIRST_TILT, TERM_SPEED
from bhnn.settings import Settings
from rl_core.distributions import sample_bernoulli, sample_categorical, score_bernoulli, score_categorical
from rl_core.nn.layers import mlp


class Head(NamedTuple):
    """One kind of decision over a rollout, ``[T, B]``. ``decided`` marks where it was really made."""

    log_probs: Tensor
    entropies: Tensor
    decided: Tensor


class GateInputs(NamedTuple):
    """What a gate knows.

    Attributes:
        hidden: The actor's state.
        age: Steps since this sensor's last look; 0 before the episode's first.
        uncertainty: How much worse than usual the forecast of the reading is expected to be, as a log.
    """

    hidden: Tensor
    age: Tensor
    uncertainty: Tensor
    funds: Funds


class GateRecord(NamedTuple):
    """What a gate did. A look is not ``chosen`` if it is the episode's first, or could not be afforded."""

    looks: Tensor
    chosen: Tensor
    next_timer: Tensor


class Gate(nn.Module):
    """Looks at every step, as R-PG does. Other gates keep one number for each episode, their ``timer``.

    Attributes:
        threshold: Stretches the time between looks in use.
        dither: Varies it at random, by about this share either way.
    """

    threshold: Tensor
    dither = 0.0

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("threshold", torch.ones(()))

    def _thresholds(self, timer: Tensor, generator: torch.Generator, greedy: bool) -> Tensor:
        if not (greedy and self.dither):
            return self.threshold
        draws = torch.rand(timer.shape, generator=generator, device=timer.device)
        return self.threshold * (self.dither * (2 * draws - 1)).exp()

    def decide(
        self, inputs: GateInputs, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        """Return who wants to look, and the timer advanced by this step."""
        return torch.ones_like(timer, dtype=torch.bool), timer

    def settle(
        self, inputs: GateInputs, looks: Tensor, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        """Return the timer for the next step. ``inputs.hidden`` now holds the new options."""
        return timer

    def score(self, before: GateInputs, after: GateInputs, record: GateRecord) -> list[Head]:
        """Score the recorded decisions, from the actor's states before and after any look."""
        return []


class LearnedGate(Gate):
    """BHNN's acquisition model, σ ~ Bernoulli(sigmoid(f(h))). It also sees how full the bucket is.

    Drawing σ is the same as looking once the hazard summed since the last look passes an Exp(1) draw.
    In use that draw is replaced by ``threshold``: looks lose their jitter, and a gate that never says
    more than 50% still looks. The timer is that sum.

    Args:
        has_clock: Adds a term in the log of the age, which runs faster on a larger budget.
        has_caution: Adds a term in the uncertainty.
    """

    def __init__(self, hidden: int, has_clock: bool, has_caution: bool) -> None:
        super().__init__()
        self.layer = mlp(hidden + 1, 1, output_gain=0.01)[0]
        self.clock = nn.Parameter(torch.tensor(1 / TERM_SPEED)) if has_clock else None
        self.caution = nn.Parameter(torch.tensor(1 / TERM_SPEED)) if has_caution else None

    def _logits(self, inputs: GateInputs) -> Tensor:
        hidden, age, uncertainty, funds = inputs
        logits = self.layer(torch.cat([hidden, funds.fill[..., None]], -1)).squeeze(-1) + funds.logit_bias
        if self.clock is not None:
            logits = logits + TERM_SPEED * self.clock * (age.clamp(min=1).log() + funds.pace)
        if self.caution is not None:
            logits = logits + TERM_SPEED * self.caution * uncertainty
        return logits

    def decide(
        self, inputs: GateInputs, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        logits = self._logits(inputs)
        if not greedy:
            return sample_bernoulli(logits, generator), timer
        hazard = timer + functional.softplus(logits)
        return hazard >= self._thresholds(timer, generator, greedy), hazard

    def settle(
        self, inputs: GateInputs, looks: Tensor, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        return timer.masked_fill(looks, 0.0)

    def score(self, before: GateInputs, after: GateInputs, record: GateRecord) -> list[Head]:
        return [Head(*score_bernoulli(self._logits(before), record.looks), record.chosen)]


class PeriodicGate(Gate):
    """Looks at even intervals, which need not be whole numbers. The timer counts up to 1."""

    def decide(
        self, inputs: GateInputs, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        rate = (
            FIRST_RATE * inputs.funds.logit_bias.exp() / self._thresholds(timer, generator, greedy)
        ).clamp(max=1)
        timer = torch.where(inputs.age > 0, timer + rate, timer)
        return timer >= 1, timer

    def settle(
        self, inputs: GateInputs, looks: Tensor, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        # Time spent waiting for a token is not made up for afterwards.
        return torch.where(looks & (inputs.age > 0), timer - 1, timer.clamp(max=1))


class RepeatGate(Gate):
    """FiGAR (Sharma et al., 2017): a look chooses how long its action is held. The timer counts down."""

    log_repeats: Tensor

    def __init__(self, hidden: int, max_repeats: int) -> None:
        super().__init__()
        self.layer = mlp(hidden, max_repeats, output_gain=0.01)[0]
        self.register_buffer("log_repeats", torch.arange(1, max_repeats + 1).log(), persistent=False)

    def _logits(self, inputs: GateInputs, thresholds: Tensor) -> Tensor:
        tilt = FIRST_TILT + inputs.funds.logit_bias - thresholds.log()
        return self.layer(inputs.hidden) - tilt[..., None] * self.log_repeats

    def decide(
        self, inputs: GateInputs, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        return timer <= 0, (timer - 1).clamp(min=0)

    def settle(
        self, inputs: GateInputs, looks: Tensor, timer: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        logits = self._logits(inputs, self._thresholds(timer, generator, greedy))
        if greedy:
            # The median: the likeliest count of a broad distribution can lie at either end.
            waits = (logits.softmax(-1).cumsum(-1) < 0.5).sum(-1)
        else:
            waits = sample_categorical(logits, generator)
        return torch.where(looks, waits.float(), timer)

    def score(self, before: GateInputs, after: GateInputs, record: GateRecord) -> list[Head]:
        return [
            Head(
                *score_categorical(self._logits(after, self.threshold), record.next_timer.long()),
                record.looks,
            )
        ]


def make_gate(settings: Settings, hidden: int) -> Gate:
    gate = _gate_of_kind(settings, hidden)
    gate.dither = settings.dither
    return gate


def _gate_of_kind(settings: Settings, hidden: int) -> Gate:
    if settings.agent == "rpg":
        return Gate()
    if settings.agent == "periodic":
        return PeriodicGate()
    if settings.agent == "figar":
        return RepeatGate(hidden, settings.max_repeats)
    return LearnedGate(hidden, has_clock=settings.preset != "paper", has_caution=bool(settings.uncertainty))
