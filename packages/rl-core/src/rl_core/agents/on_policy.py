"""REINFORCE, A2C, A3C and PPO: one network, on the one trainer."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from rl_core.agents.base import Agent, Run
from rl_core.envs.environments import Observation, legal_or_all
from rl_core.envs.task import Task
from rl_core.nn.encoders import ObservationEncoder
from rl_core.nn.layers import ActionHead, mlp
from rl_core.nn.optimizer import Optimizer
from rl_core.policy.interface import Decision, Policy, Scores
from rl_core.recurrence import first_step_only, unroll_gru
from rl_core.settings import Algorithm, OnPolicySettings
from rl_core.trainer import train


class Step(NamedTuple):
    """What ``ActorCritic`` records. Only Discrete actions have a mask, ``legal``."""

    features: Tensor
    choices: Tensor
    legal: Tensor | None


class ActorCritic(Policy[Step]):
    """Two small towers, for actions and for the value, on the observation and an optional GRU."""

    def __init__(self, task: Task, hidden: int, recurrent: bool) -> None:
        super().__init__()
        self.actions = task.actions
        self.state_size = hidden if recurrent else 0
        self.encoder = ObservationEncoder(task.parts)
        self.memory = nn.GRUCell(self.encoder.size, hidden) if recurrent else None
        inputs = self.encoder.size + self.state_size
        self.actor = mlp(inputs, hidden, hidden, task.actions.size, output_gain=0.01)
        self.critic = mlp(inputs, hidden, hidden, 1, output_gain=0.1)
        self.head = ActionHead(task.actions)

    def _read(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the towers' inputs, and the new state."""
        inputs = self.encoder(features)
        if self.memory is None:
            return inputs, state
        state = self.memory(inputs, state)
        return torch.cat([inputs, state], -1), state

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Step]:
        inputs, state = self._read(observation.features, state)
        choices = self.head.choose(self.actor(inputs), observation.legal, generator, greedy)
        legal = legal_or_all(observation, self.actions.size) if self.actions.discrete else None
        return Decision(choices, state, Step(observation.features, choices, legal))

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        inputs, _ = self._read(observation.features, state)
        return self.critic(inputs).squeeze(-1)

    def score(self, record: Step, state: Tensor, starting: Tensor) -> Scores:
        inputs = self.encoder(record.features)
        if self.memory is not None:
            states = unroll_gru(self.memory, inputs, ~starting, first_step_only(state, starting))
            inputs = torch.cat([inputs, states], -1)
        log_probs, entropies = self.head.score(self.actor(inputs), record.legal, record.choices)
        return Scores(log_probs.unsqueeze(-1), entropies.unsqueeze(-1), self.critic(inputs).squeeze(-1))

    def adapt(self, record: Step) -> None:
        self.encoder.adapt(record.features)


class OnPolicyAgent(Agent[ActorCritic, OnPolicySettings]):
    """Takes the fields of ``OnPolicySettings`` as keywords."""

    kind: ClassVar[Algorithm]
    settings_type = OnPolicySettings

    def make_settings(self, changes: Mapping[str, Any]) -> OnPolicySettings:
        return OnPolicySettings.of(self.kind, **changes)

    def make_network(self) -> ActorCritic:
        return ActorCritic(self.task, self.settings.hidden, self.settings.recurrent)

    @cached_property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.network, {"critic": self.settings.critic_speed})

    def train(self, run: Run) -> None:
        train(self.network, self.optimizer, self.task, self.settings, run.seed, run.monitor, run.checkpointer)


class Reinforce(OnPolicyAgent):
    """The Monte Carlo policy gradient (thesis, algorithm 1), with a choice of ``baseline``."""

    kind = "reinforce"


class A2C(OnPolicyAgent):
    """Advantage actor-critic: one gradient step for each short rollout."""

    kind = "a2c"


class A3C(OnPolicyAgent):
    """A2C's update, applied to shared weights by ``workers`` processes (thesis, algorithm 2)."""

    kind = "a3c"


class PPO(OnPolicyAgent):
    """Proximal policy optimisation: several clipped passes over each rollout."""

    kind = "ppo"
