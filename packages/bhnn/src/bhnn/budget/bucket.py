"""The token bucket that holds a budget: each step adds the budget, and each look takes its cost."""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from bhnn.budget.rules import FIRST_RATE, ROUNDING, USUAL_FILL


class Funds(NamedTuple):
    """What B episodes may spend at this step, each ``[B]``.

    Attributes:
        tokens: What is in the bucket. A look at all sensors takes one.
        fill: The same, as a share of the bucket's size, less the share that is usually kept.
        rate: What each step adds.
        pace: The log of that rate over the one at which the gate's clock runs in plain steps.
        logit_bias: How far all this moves a gate towards looking.
    """

    tokens: Tensor
    fill: Tensor
    rate: Tensor
    pace: Tensor
    logit_bias: Tensor


class Wallet(Protocol):
    """What limits an agent's looks. ``savings`` ``[B]`` start at 0, and outlast episodes."""

    def funds(self, savings: Tensor, greedy: bool) -> Funds: ...

    def savings_after(self, funds: Funds, spent: Tensor) -> Tensor: ...


def can_afford(tokens: Tensor, cost: float) -> Tensor:
    return tokens >= cost - ROUNDING


class NoLimit(nn.Module):
    """For an agent that pays a price for each look, or looks always."""

    def funds(self, savings: Tensor, greedy: bool) -> Funds:
        zeros = torch.zeros_like(savings)
        return Funds(tokens=zeros + 1, fill=zeros, rate=zeros + 1, pace=zeros, logit_bias=zeros)

    def savings_after(self, funds: Funds, spent: Tensor) -> Tensor:
        return torch.zeros_like(spent)


class Bucket(nn.Module):
    """Over any n steps, it lets an agent spend at most ``burst + budget × n``.

    A fuller bucket makes the gates keener, so an agent settles at its budget with something in hand.

    Args:
        spread: In training, half of the copies have other budgets, from this many times less to as much more.
        feedback: What a full bucket adds to a gate's logit, over an empty one.

    Attributes:
        training_rate: The budget in training, which starts generous.
        logit_bias: Training lowers it while the agent keeps too little in hand.
        mean_fill: The mean of ``Funds.fill`` in the last rollout.
    """

    training_rate: Tensor
    reference_rate: Tensor
    first_tokens: Tensor
    feedback: Tensor
    logit_bias: Tensor
    mean_fill: Tensor

    def __init__(self, budget: float, burst: float, spread: float, feedback: float) -> None:
        super().__init__()
        self.budget: float | Tensor = budget
        self.burst = burst
        self.spread = spread
        self.register_buffer("training_rate", torch.tensor(max(FIRST_RATE, budget)))
        self.register_buffer("reference_rate", torch.tensor(FIRST_RATE))
        # Enough for a first look, and no more: a short run then owes nothing to the burst.
        self.register_buffer("first_tokens", torch.ones(()))
        self.register_buffer("feedback", torch.tensor(feedback))
        self.register_buffer("logit_bias", torch.zeros(()))
        self.register_buffer("mean_fill", torch.zeros(()))

    def funds(self, savings: Tensor, greedy: bool) -> Funds:
        tokens = self.first_tokens + savings
        fill = tokens / self.burst - USUAL_FILL
        rate = torch.zeros_like(savings) + self.budget if greedy else self._training_rates(len(savings))
        pace = (rate / self.reference_rate).log()
        return Funds(tokens, fill, rate, pace, self.logit_bias + pace + self.feedback * fill)

    def savings_after(self, funds: Funds, spent: Tensor) -> Tensor:
        return (funds.tokens - spent + funds.rate).clamp(max=self.burst) - self.first_tokens

    def _training_rates(self, copies: int) -> Tensor:
        # From −2 to 2 across the copies; the middle half of them then come to 0, and the ends to ±1.
        places = (torch.arange(copies, device=self.training_rate.device) + 0.5) * (4 / copies) - 2
        exponents = nn.functional.softshrink(places, 1.0)
        return (self.training_rate * (exponents * math.log(self.spread)).exp()).clamp(max=1)
