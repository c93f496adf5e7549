"""The Budgeted Hierarchical Neural Network (thesis, algorithm 4), as a policy for rl-core's trainer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.free import free_view
from bhnn.settings import Settings
from rl_core.distributions import sample_bernoulli, score_bernoulli
from rl_core.environments import Observation
from rl_core.networks import ActionHead, ObservationEncoder, mlp
from rl_core.policy import Decision, Policy, Record, Scores
from rl_core.task import Task


class Forecast(NamedTuple):
    """A step before any observation is bought.

    Attributes:
        context: The last action and the free observation, x.
        hidden: The actor's state if it does not look.
        urge: The gate's hazard, summed since the last look.
        first: Where the episode has only just begun.
        looks: The gate's decision, σ.
    """

    context: Tensor
    hidden: Tensor
    urge: Tensor
    first: Tensor
    looks: Tensor


class Network(Policy):
    """A gate, an option model and an actor. The memory is (h, last action, urge, begun).

    In training the gate draws σ at random, which is the same as looking once the hazard summed since
    the last look passes an Exp(1) draw. In use that draw is replaced by the constant ``patience``:
    looks lose their jitter, and a gate that never says more than 50% still looks.
    """

    patience: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        hidden, self.actions = settings.hidden, task.actions
        self.sees_state = settings.critic == "state"
        self.free_parts, self.free_columns = free_view(task.parts, settings.free or [])
        self.state_widths = [hidden, task.actions.size, 1, 1]
        self.state_size = sum(self.state_widths)
        self.encoder = ObservationEncoder(task.parts)
        self.free_encoder = ObservationEncoder(self.free_parts) if self.free_parts else None
        context = task.actions.size + (self.free_encoder.size if self.free_encoder else 0)
        self.option = nn.Sequential(*mlp(context + self.encoder.size, 2 * hidden, hidden), nn.Tanh())
        self.memory = nn.GRUCell(context, hidden)
        self.gate = mlp(hidden, 1, output_gain=0.01)
        self.actor = mlp(hidden, task.actions.size, output_gain=0.01)
        self.critic = mlp(hidden + self.sees_state * self.encoder.size, 2 * hidden, 1, output_gain=0.1)
        self.head = ActionHead(task.actions)
        self.register_buffer("patience", torch.ones(()))

    def _context(self, last_action: Tensor, free: Tensor) -> Tensor:
        return (
            last_action
            if self.free_encoder is None
            else torch.cat([last_action, self.free_encoder(free)], -1)
        )

    def _with_options(self, hidden: Tensor, looks: Tensor, context: Tensor, paid: Tensor) -> Tensor:
        """Put a new option in ``hidden`` where ``looks``; ``paid`` holds those places' observations."""
        return hidden.index_put((looks,), self.option(torch.cat([context[looks], self.encoder(paid)], -1)))

    def _values(self, hidden: Tensor, features: Tensor) -> Tensor:
        inputs = torch.cat([hidden, self.encoder(features)], -1) if self.sees_state else hidden
        return self.critic(inputs).squeeze(-1)

    def forecast(self, free: Tensor, state: Tensor, generator: torch.Generator, greedy: bool) -> Forecast:
        """Advance on the free observation alone, and decide whether to look."""
        hidden, last_action, urge, begun = state.split(self.state_widths, -1)
        context = self._context(last_action, free)
        hidden = self.memory(context, hidden)
        logits, first = self.gate(hidden), begun[:, 0] == 0
        urge = urge + functional.softplus(logits)
        wants = urge >= self.patience if greedy else sample_bernoulli(logits, generator)
        return Forecast(context, hidden, urge, first, wants[:, 0] | first)

    def conclude(
        self, forecast: Forecast, paid: Tensor | None, generator: torch.Generator, greedy: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the actions and the new memory, given the observations of the rows that look."""
        context, hidden, urge, _, looks = forecast
        if paid is not None:
            hidden = self._with_options(hidden, looks, context, paid)
        choices = self.head.choose(self.actor(hidden), None, generator, greedy)
        action = (
            functional.one_hot(choices, self.actions.size) if self.actions.discrete else choices.clamp(-1, 1)
        )
        return choices, torch.cat(
            [hidden, action, urge.masked_fill(looks[:, None], 0.0), torch.ones_like(urge)], -1
        )

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision:
        features = observation.features
        free = features[:, self.free_columns]
        forecast = self.forecast(free, state, generator, greedy)
        looks = forecast.looks
        choices, next_state = self.conclude(forecast, features[looks], generator, greedy)
        record = {
            "features": features if self.sees_state else features.masked_fill(~looks[:, None], 0),
            "free": free,
            "last_action": forecast.context[:, : self.actions.size],
            "looks": looks,
            "choices": choices,
        }
        return Decision(choices, next_state, record, looks.float())

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        hidden, last_action, _, _ = state.split(self.state_widths, -1)
        context = self._context(last_action, observation.features[:, self.free_columns])
        return self._values(self.memory(context, hidden), observation.features)

    def score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        looks, hidden = record["looks"], state[:, : self.state_widths[0]]
        context = self._context(record["last_action"], record["free"])
        blank = hidden.new_zeros((*looks.shape, hidden.shape[1]))
        options = self._with_options(blank, looks, context, record["features"][looks])
        forecasts = []
        for x, option, looked, first in zip(
            context, options, looks[..., None], starting[..., None], strict=True
        ):
            forecasts.append(self.memory(x, hidden.masked_fill(first, 0.0)))
            hidden = torch.where(looked, option, forecasts[-1])
        before = torch.stack(forecasts)
        gate = score_bernoulli(self.gate(before).squeeze(-1), looks)
        action = self.head.score(
            self.actor(torch.where(looks[..., None], options, before)), None, record["choices"]
        )
        log_probs, entropies = (torch.stack(heads, -1) for heads in zip(gate, action, strict=True))
        # An episode's first look is not a choice.
        decided = torch.stack([~starting, torch.ones_like(starting)], -1)
        return Scores(log_probs, entropies, self._values(before, record["features"]), decided)

    def adapt(self, record: Record) -> None:
        self.encoder.adapt(record["features"][record["looks"]])
        if self.free_encoder is not None:
            self.free_encoder.adapt(record["free"])
