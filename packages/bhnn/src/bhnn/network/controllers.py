"""From the actor's state to a step's choice: a learned action, or an estimate for a user's controller."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.budget.rules import FORECAST_STEP
from bhnn.gates import Head
from bhnn.network.uncertainty import Fit, mean_squares
from bhnn.sensing.layout import Layout
from rl_core.envs.actions import Actions
from rl_core.nn.encoders import Standardiser
from rl_core.nn.layers import ActionHead, mlp


class Moment(NamedTuple):
    """A step of B episodes, or T such steps, once any readings are in.

    Attributes:
        context: The free observation x, with the last action.
        before: The actor's state before the step's looks, and ``after`` them.
        looks: Which sensors were read, ``[..., K]``, and ``ages`` how long before that they last were.
        readings: The sensors' flat readings side by side. Those that were not read mean nothing.
        memory: What the controller kept from the last step.
    """

    context: Tensor
    before: Tensor
    after: Tensor
    looks: Tensor
    ages: Tensor
    readings: Tensor
    memory: Tensor


class Controller(Protocol):
    """The last stage of the network. It is a torch module."""

    memory_size: int

    def last_action(self, memory: Tensor, features: Tensor) -> Tensor:
        """Return the last step's action as the network reads it, given the environment's flat observation."""

    def choose(self, moment: Moment, generator: torch.Generator, greedy: bool) -> tuple[Tensor, Tensor]:
        """Return the choices for the environment, and the new memory."""

    def score(self, moment: Moment, choices: Tensor) -> list[Head]:
        """Score a rollout's choices, if they are learned from rewards."""

    def fit(self, moment: Moment, known: Tensor) -> Fit | None:
        """Compare its forecast of y, if it makes one, with the readings that are ``known``, ``[T, B, K]``."""

    def adapt(self, memory: Tensor, ages: Tensor) -> None:
        """Take its memory at N real steps into any running statistics."""


class LearnedController(nn.Module):
    """BHNN's actor: a linear layer chooses an action at every step. Its memory is that action."""

    def __init__(self, actions: Actions, hidden: int, gain: float) -> None:
        super().__init__()
        self.is_discrete = actions.discrete
        self.memory_size = actions.size
        self.actor = mlp(hidden, actions.size, output_gain=gain)
        self.head = ActionHead(actions)

    def last_action(self, memory: Tensor, features: Tensor) -> Tensor:
        return memory

    def choose(self, moment: Moment, generator: torch.Generator, greedy: bool) -> tuple[Tensor, Tensor]:
        choices = self.head.choose(self.actor(moment.after), None, generator, greedy)
        return choices, self._one_hot(choices) if self.is_discrete else choices.clamp(-1, 1)

    def _one_hot(self, choices: Tensor) -> Tensor:
        return (choices[:, None] == torch.arange(self.memory_size, device=choices.device)).float()

    def score(self, moment: Moment, choices: Tensor) -> list[Head]:
        log_probs, entropies = self.head.score(self.actor(moment.after), None, choices)
        return [Head(log_probs, entropies, torch.ones_like(log_probs, dtype=torch.bool))]

    def fit(self, moment: Moment, known: Tensor) -> Fit | None:
        return None

    def adapt(self, memory: Tensor, ages: Tensor) -> None:
        pass


class RepeatingController(LearnedController):
    """FiGAR's actor: it chooses at a look, and repeats that action until the next."""

    def choose(self, moment: Moment, generator: torch.Generator, greedy: bool) -> tuple[Tensor, Tensor]:
        choices = self.head.choose(self.actor(moment.after), None, generator, greedy)
        looks = moment.looks.any(-1)
        if self.is_discrete:
            choices = torch.where(looks, choices, moment.memory.argmax(-1))
            return choices, self._one_hot(choices)
        # Not clamped: an unbounded action must come back from memory as it was.
        choices = torch.where(looks[:, None], choices, moment.memory)
        return choices, choices

    def score(self, moment: Moment, choices: Tensor) -> list[Head]:
        [head] = super().score(moment, choices)
        return [head._replace(decided=moment.looks.any(-1))]


class ForecastingController(nn.Module):
    """Estimates y for a user's controller, by dead reckoning: each blind step adds a forecast of its change.

    The environment takes the estimate for its action (see ``Controlled``), and shows the action that was
    really taken in the last columns of its observation. The memory is the estimate.
    """

    sensor_of_column: Tensor
    is_costly: Tensor

    def __init__(self, actions: Actions, layout: Layout, inputs: int, weight: float) -> None:
        super().__init__()
        self.widths = [channel.width for channel in layout.channels]
        self.action_size = actions.size
        self.weight = weight
        self.memory_size = sum(self.widths)
        self.moments = Standardiser(self.memory_size, any(part.is_double for part in layout.paid_parts))
        self.forecaster = mlp(inputs + self.memory_size, self.memory_size, output_gain=0.01)
        sensor_of_column = torch.repeat_interleave(torch.tensor(self.widths))
        self.register_buffer("sensor_of_column", sensor_of_column, persistent=False)
        self.register_buffer("is_costly", torch.tensor(layout.is_costly), persistent=False)

    def _by_column(self, of_sensors: Tensor) -> Tensor:
        return of_sensors.index_select(-1, self.sensor_of_column)

    def last_action(self, memory: Tensor, features: Tensor) -> Tensor:
        return features[:, -self.action_size :].float()

    def _changes(self, moment: Moment) -> Tensor:
        """Return the forecast of this step's change, in deviations."""
        inputs = torch.cat([moment.before, moment.context, self.moments(moment.memory)], -1)
        return FORECAST_STEP * self.forecaster(inputs)

    def choose(self, moment: Moment, generator: torch.Generator, greedy: bool) -> tuple[Tensor, Tensor]:
        forecast = moment.memory + self.moments.std * self._changes(moment) * self.is_costly
        forecast = torch.where(self._by_column(moment.ages > 0), forecast, self.moments.mean)
        estimate = torch.where(self._by_column(moment.looks), moment.readings.to(forecast.dtype), forecast)
        return estimate, estimate

    def score(self, moment: Moment, choices: Tensor) -> list[Head]:
        return []

    def fit(self, moment: Moment, known: Tensor) -> Fit | None:
        changes = self._changes(moment)
        # An estimate is the one at its last look, or at the rollout's start, plus the changes since.
        steps = torch.arange(len(changes), device=changes.device)[:, None, None]
        first_steps = (steps + 1 - self._by_column(moment.ages).long().clamp(min=1)).clamp(min=0)
        totals = changes.cumsum(0)
        forecast = totals - (totals - changes).gather(0, first_steps)
        actual = (moment.readings - moment.memory.gather(0, first_steps)) / self.moments.std
        errors = (forecast - actual.float()) * self.is_costly * self._by_column(known)
        # Nearly the absolute error: a rare event should not drag every forecast with it.
        losses = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)
        return Fit(self.weight * losses.mean(-1), mean_squares(errors.detach(), self.widths))

    def adapt(self, memory: Tensor, ages: Tensor) -> None:
        self.moments.update(memory[(ages > 0).all(-1)])
