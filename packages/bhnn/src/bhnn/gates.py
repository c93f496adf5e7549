"""When to look: the learned gate, and the baselines' rules."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.settings import Settings
from rl_core.distributions import sample_bernoulli, sample_categorical, score_bernoulli, score_categorical
from rl_core.nn.layers import mlp

Record = dict[str, Tensor]
# Adam moves each weight at about one pace, and the clock's one weight has further to go than the others.
_CLOCK_SPEED = 5.0


class Head(NamedTuple):
    """One kind of decision over a rollout, ``[T, B]``. ``decided`` marks where it was really made."""

    log_probs: Tensor
    entropies: Tensor
    decided: Tensor


class Gate(nn.Module):
    """Looks at every step, as R-PG does. Other gates keep one number for each episode, their ``urge``.

    Attributes:
        eagerness: Raises the rate of looks, roughly as its logarithm. Training steers it to the budget.
        patience: Lowers the rate in use, when nothing is drawn at random. It is set after training.
        dither: Spreads the patience at random, where no one value gives the budget's rate.
    """

    eagerness: Tensor
    patience: Tensor
    dither: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("eagerness", torch.zeros(()))
        self.register_buffer("patience", torch.ones(()))
        self.register_buffer("dither", torch.zeros(()))

    def _patience(self, copies: int, generator: torch.Generator) -> Tensor:
        if not self.dither:
            return self.patience.expand(copies)
        return self.patience * (self.dither * (2 * torch.rand(copies, generator=generator) - 1)).exp()

    def decide(
        self, hidden: Tensor, age: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        """Return who wants to look, ``age`` steps after the last look, and the urge for the next step."""
        return torch.ones_like(age, dtype=torch.bool), urge

    def after_look(
        self, hidden: Tensor, looks: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        """Return the urge, now that ``hidden`` holds the options of those who looked."""
        return urge

    def score(self, before: Tensor, after: Tensor, record: Record) -> list[Head]:
        """Score the recorded decisions, from the actor's states before and after any look."""
        return []


class LearnedGate(Gate):
    """BHNN's acquisition model, σ ~ Bernoulli(sigmoid(f(h))), with a clock: a term in the log of the age.

    Drawing σ is the same as looking once the hazard summed since the last look passes an Exp(1) draw.
    In use that draw is replaced by ``patience``: looks lose their jitter, and a gate that never says
    more than 50% still looks.
    """

    def __init__(self, hidden: int, has_clock: bool) -> None:
        super().__init__()
        self.layer = mlp(hidden, 1, output_gain=0.01)[0]
        self.clock = nn.Parameter(torch.tensor(1 / _CLOCK_SPEED)) if has_clock else None

    def _logits(self, hidden: Tensor, age: Tensor) -> Tensor:
        logits = self.layer(hidden).squeeze(-1) + self.eagerness
        return logits if self.clock is None else logits + _CLOCK_SPEED * self.clock * age.clamp(min=1).log()

    def decide(
        self, hidden: Tensor, age: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        logits = self._logits(hidden, age)
        if not greedy:
            return sample_bernoulli(logits, generator), urge
        urge = urge + functional.softplus(logits)
        wants = urge >= self._patience(len(age), generator)
        return wants, urge.masked_fill(wants | (age == 0), 0.0)

    def score(self, before: Tensor, after: Tensor, record: Record) -> list[Head]:
        # An episode's first look is not a choice.
        return [
            Head(*score_bernoulli(self._logits(before, record["age"]), record["looks"]), record["age"] > 0)
        ]


class PeriodicGate(Gate):
    """Looks at even intervals, which need not be whole numbers."""

    def decide(
        self, hidden: Tensor, age: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        rate = self.eagerness.sigmoid() / (self._patience(len(age), generator) if greedy else 1.0)
        urge = urge + rate.clamp(max=1) * (age > 0)
        wants = urge >= 1
        return wants, urge - wants.float()


class RepeatGate(Gate):
    """FiGAR (Sharma et al., 2017): a look chooses how long its action is held. The urge counts down."""

    log_repeats: Tensor

    def __init__(self, hidden: int, max_repeats: int) -> None:
        super().__init__()
        self.layer = mlp(hidden, max_repeats, output_gain=0.01)[0]
        self.register_buffer("log_repeats", torch.arange(1, max_repeats + 1).log(), persistent=False)

    def _logits(self, hidden: Tensor, tilt: Tensor) -> Tensor:
        # Untrained, it looks on about half of the steps.
        return self.layer(hidden) - (tilt + 2) * self.log_repeats

    def decide(
        self, hidden: Tensor, age: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        return urge <= 0, urge - 1

    def after_look(
        self, hidden: Tensor, looks: Tensor, urge: Tensor, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        if greedy:
            tilt = self.eagerness - self._patience(len(urge), generator).log()
            # The median: the likeliest count of a broad distribution can lie at either end.
            waits = (self._logits(hidden, tilt[:, None]).softmax(-1).cumsum(-1) < 0.5).sum(-1)
        else:
            waits = sample_categorical(self._logits(hidden, self.eagerness), generator)
        return torch.where(looks, waits, urge)

    def score(self, before: Tensor, after: Tensor, record: Record) -> list[Head]:
        waits = record["next_urge"].long()
        return [Head(*score_categorical(self._logits(after, self.eagerness), waits), record["looks"])]


def make_gate(settings: Settings, hidden: int) -> Gate:
    if settings.agent == "rpg":
        return Gate()
    if settings.agent == "periodic":
        return PeriodicGate()
    if settings.agent == "figar":
        return RepeatGate(hidden, settings.max_repeats)
    return LearnedGate(hidden, has_clock=settings.preset != "paper")
