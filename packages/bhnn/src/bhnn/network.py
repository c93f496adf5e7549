"""The Budgeted Hierarchical Neural Network (thesis, algorithm 4), as a policy for rl-core's trainer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.gates import Head, Record, make_gate
from bhnn.options import make_options
from bhnn.sensing.layout import free_view
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core.envs.environments import Observation
from rl_core.nn.encoders import ObservationEncoder
from rl_core.nn.layers import ActionHead, mlp
from rl_core.policy import Decision, Policy, Scores
from rl_core.recurrence import unroll_gru


class Memory(NamedTuple):
    """What an episode carries from step to step. It is all zeros at the start.

    Attributes:
        hidden: The actor's state, h.
        option: What the option model keeps between looks.
        age: Steps since the last look; 0 before the first.
        urge: The gate's own number.
    """

    hidden: Tensor
    action: Tensor
    option: Tensor
    age: Tensor
    urge: Tensor


class Forecast(NamedTuple):
    """A step before anything is bought: its ``context`` x, the memory advanced on that alone, and σ."""

    context: Tensor
    memory: Memory
    looks: Tensor


class Network(Policy[Record]):
    """A gate, an option model, an actor and a critic."""

    def __init__(self, task: SensingTask, settings: Settings) -> None:
        super().__init__()
        hidden, self.actions = settings.hidden or 0, task.actions
        self.sees_state, self.has_sensor = settings.critic == "state", bool(task.sensor_parts)
        self.holds_actions, self.is_discrete = settings.agent == "figar", settings.agent == "discrete"
        self.has_images = task.has_images
        self.free_parts, self.free_columns = free_view(task.parts, settings.free or [])
        self.encoder = ObservationEncoder(task.paid_parts)
        self.free_encoder = ObservationEncoder(self.free_parts) if self.free_parts else None
        context = task.actions.size + (self.free_encoder.size if self.free_encoder else 0)
        self.options = make_options(settings, context + self.encoder.size, hidden)
        self.cell = nn.GRUCell(context, hidden)
        if self.is_discrete or self.has_images:
            # Starting with a GRU that holds its state lets an option last until the next look.
            self.cell.bias_hh.data[hidden : 2 * hidden] += 3
        self.gate = make_gate(settings, hidden)
        # Discrete options must act differently from the start, or the choice among them learns nothing.
        self.actor = mlp(hidden, task.actions.size, output_gain=2.5 if self.is_discrete else 0.01)
        self.head = ActionHead(task.actions)
        self.critic = mlp(
            hidden + 2 + self.sees_state * self.encoder.size, 64, 1, activation=nn.ReLU, output_gain=0.1
        )
        self.prediction_weight = settings.prediction or 0.0
        self.predictor = mlp(hidden, self.encoder.size, output_gain=0.1) if self.prediction_weight else None
        self.state_widths = [hidden, task.actions.size, self.options.memory_size, 1, 1]
        self.state_size = sum(self.state_widths)

    def unpack(self, state: Tensor) -> Memory:
        hidden, action, option, age, urge = state.split_with_sizes(self.state_widths, -1)
        return Memory(hidden, action, option, age[:, 0], urge[:, 0])

    def _context(self, action: Tensor, free: Tensor) -> Tensor:
        return action if self.free_encoder is None else torch.cat([action, self.free_encoder(free)], -1)

    def _values(self, hidden: Tensor, age: Tensor, urge: Tensor, seen: Tensor | None) -> Tensor:
        clocks = torch.stack([age, urge], -1).log1p()
        return self.critic(torch.cat([hidden, clocks] + ([] if seen is None else [seen]), -1)).squeeze(-1)

    def _read(self, observation: Observation, wanted: Tensor | None, after_the_end: bool = False) -> Tensor:
        """Return y in the wanted rows, or in all of them."""
        if not self.has_sensor:
            return observation.features if wanted is None else observation.features[wanted]
        if wanted is None:
            wanted = torch.ones(len(observation.features), dtype=torch.bool)
        assert observation.sensor is not None
        return observation.sensor(wanted, after_the_end)

    def forecast(self, free: Tensor, memory: Memory, generator: torch.Generator, greedy: bool) -> Forecast:
        """Advance on the free observation alone, and decide whether to look."""
        context = self._context(memory.action, free)
        hidden = self.cell(context, memory.hidden)
        wants, urge = self.gate.decide(hidden, memory.age, memory.urge, generator, greedy)
        return Forecast(context, memory._replace(hidden=hidden, urge=urge), wants | (memory.age == 0))

    def conclude(
        self, forecast: Forecast, paid: Tensor | None, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Memory]:
        """Return the actions and the new memory, given y in the rows that look."""
        context, (hidden, last_action, option, age, urge), looks = forecast
        if paid is not None and len(paid):
            rows = looks.nonzero()[:, 0]
            inputs = torch.cat([context.index_select(0, rows), self.encoder(paid)], -1)
            chosen = self.options.choose(inputs, option.index_select(0, rows), generator, greedy)
            hidden, option = (
                hidden.index_copy(0, rows, chosen.options),
                option.index_copy(0, rows, chosen.memory),
            )
            urge = self.gate.after_look(hidden, looks, urge, generator, greedy)
        choices = self.head.choose(self.actor(hidden), None, generator, greedy)
        if self.actions.discrete:
            choices = torch.where(looks, choices, last_action.argmax(-1)) if self.holds_actions else choices
            action = torch.zeros_like(last_action).scatter_(1, choices[:, None], 1.0)
        else:
            choices = torch.where(looks[:, None], choices, last_action) if self.holds_actions else choices
            # A held action is replayed from here, and an unbounded one must come back as it was.
            action = choices if self.holds_actions else choices.clamp(-1, 1)
        return choices, Memory(hidden, action, option, age.masked_fill(looks, 0.0) + 1, urge)

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Record]:
        free, before = observation.features[:, self.free_columns], self.unpack(state)
        forecast = self.forecast(free, before, generator, greedy)
        looks = forecast.looks
        if self.sees_state and not greedy:
            seen = self._read(observation, None)
            paid = seen[looks]
        else:
            paid = self._read(observation, looks)
            seen = paid.new_zeros(len(looks), paid.shape[1]).index_put_((looks,), paid)
        choices, after = self.conclude(forecast, paid, generator, greedy)
        record = {
            "seen": seen,
            "free": free,
            "last_action": before.action,
            "age": before.age,
            "urge": before.urge,
            "next_urge": after.urge,
            "looks": looks,
            "choices": choices,
        }
        if self.is_discrete:
            record["option"] = after.option[:, 0]
        return Decision(choices, torch.column_stack(after), record, looks.float())

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        memory = self.unpack(state)
        hidden = self.cell(
            self._context(memory.action, observation.features[:, self.free_columns]), memory.hidden
        )
        seen = self.encoder(self._read(observation, None, after_the_end=True)) if self.sees_state else None
        return self._values(hidden, memory.age, memory.urge, seen)

    def score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        looks, first = record["looks"], self.unpack(state)
        context, places = (
            self._context(record["last_action"], record["free"]),
            looks.flatten().nonzero()[:, 0],
        )
        seen = self.encoder(record["seen"]) if self.sees_state else None
        paid = self.encoder(_pick(record["seen"], places)) if seen is None else _pick(seen, places)
        options, heads = self.options.replay(
            torch.cat([_pick(context, places), paid], -1), first.option, record
        )
        before = self._unroll(context, first.hidden, options, places, looks, starting)
        after = _put(before, places, options)
        acts = looks if self.holds_actions else torch.ones_like(looks)
        heads += self.gate.score(before, after, record)
        heads.append(Head(*self.head.score(self.actor(after), None, record["choices"]), acts))
        log_probs, entropies, decided = (torch.stack(columns, -1) for columns in zip(*heads, strict=True))
        values = self._values(before, record["age"], record["urge"], seen)
        if self.predictor is None:
            return Scores(log_probs, entropies, values, decided)
        if seen is None:
            errors = (
                _put(torch.zeros_like(values), places, self._errors(_pick(before, places), paid)) * ~starting
            )
        else:
            errors = self._errors(after, seen)
        return Scores(log_probs, entropies, values, decided, self.prediction_weight * errors)

    def _unroll(
        self,
        context: Tensor,
        hidden: Tensor,
        options: Tensor,
        places: Tensor,
        looks: Tensor,
        starting: Tensor,
    ) -> Tensor:
        """Return the actor's state before each step's look. An option enters at the step after its own."""
        steps, batch = looks.shape
        goes_on = functional.pad(~starting, (0, 0, 0, 1)).flatten()
        rows = torch.cat([torch.arange(batch), places + batch])
        entering = hidden.new_zeros(len(goes_on), hidden.shape[1])
        entering.index_copy_(0, rows, torch.cat([hidden, options]) * goes_on[rows, None])
        entering = entering.view(steps + 1, batch, -1)[:-1]
        return unroll_gru(self.cell, context, ~(starting | looks.roll(1, 0)), entering)

    def _errors(self, hidden: Tensor, seen: Tensor) -> Tensor:
        """Return how far the state is from knowing y: this teaches dead reckoning sooner than rewards do."""
        assert self.predictor is not None
        return (self.predictor(hidden) - seen.detach()).square().mean(-1)

    def adapt(self, record: Record) -> None:
        self.encoder.adapt(record["seen"][record["looks"]])
        if self.free_encoder is not None:
            self.free_encoder.adapt(record["free"])


def _pick(steps: Tensor, places: Tensor) -> Tensor:
    """Return some of ``[T, B, ...]`` steps, numbered along the rows."""
    return steps.flatten(0, 1).index_select(0, places)


def _put(steps: Tensor, places: Tensor, values: Tensor) -> Tensor:
    return steps.flatten(0, 1).index_copy(0, places, values).view_as(steps)
