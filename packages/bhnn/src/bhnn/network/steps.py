"""What the network carries, decides and records at a step."""

from typing import NamedTuple

import torch
from torch import Tensor

from bhnn.budget.bucket import Funds


class Memory(NamedTuple):
    """What B episodes carry from step to step, for K sensors. All but ``savings`` is zero at a start.

    Attributes:
        hidden: The actor's state, h. It has a part for each sensor.
        control: What the controller keeps, and ``options`` what each option model does between looks.
        ages: Steps since each sensor's last look, ``[B, K]``; 0 before its first.
        timers: Each gate's own number, ``[B, K]``.
        savings: The wallet's, ``[B]``.
    """

    hidden: Tensor
    control: Tensor
    options: list[Tensor]
    ages: Tensor
    timers: Tensor
    savings: Tensor

    def packed(self) -> Tensor:
        fields = self.hidden, self.control, *self.options, self.ages, self.timers, self.savings[:, None]
        return torch.cat(fields, -1)


class Plan(NamedTuple):
    """A step before anything is bought.

    Attributes:
        context: The free observation x, with the last action.
        memory: Advanced on that alone.
        looks: σ, ``[B, K]``. ``chosen`` marks where the gate had a choice.
    """

    context: Tensor
    memory: Memory
    uncertainty: Tensor
    funds: Funds
    looks: Tensor
    chosen: Tensor


class Step(NamedTuple):
    """What the network records of a step. ``readings`` are zeros where training may not see them.

    ``funds`` holds the fields of ``Funds`` in its last dimension.
    """

    readings: Tensor
    free: Tensor
    last_action: Tensor
    control: Tensor
    ages: Tensor
    timers: Tensor
    next_timers: Tensor
    looks: Tensor
    chosen: Tensor
    option_numbers: Tensor
    uncertainty: Tensor
    funds: Tensor
    choices: Tensor


def pick_steps(steps: Tensor, places: Tensor) -> Tensor:
    """Return some of ``[T, B, ...]`` steps, numbered along the rows."""
    return steps.flatten(0, 1).index_select(0, places)


def put_steps(steps: Tensor, places: Tensor, values: Tensor) -> Tensor:
    """Return ``steps`` with ``values`` in those places."""
    return steps.flatten(0, 1).index_copy(0, places, values).view_as(steps)
