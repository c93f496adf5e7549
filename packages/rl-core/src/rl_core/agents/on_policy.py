"""REINFORCE, A2C, A3C and PPO: one network, on the one trainer."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from rl_core.agents.base import Agent
from rl_core.envs.environments import Observation, legal_or_all
from rl_core.envs.task import Task
from rl_core.nn.layers import ActionHead, ObservationEncoder, mlp
from rl_core.nn.optimizer import Optimizer
from rl_core.policy import Decision, Policy, Record, Scores
from rl_core.recurrence import first_step_only, unroll_gru
from rl_core.settings import Algorithm, OnPolicySettings
from rl_core.trainer import train
from rl_core.trainer.monitor import Monitor


class ActorCritic(Policy):
    """Two small towers, for actions and for the value, on the observation and an optional GRU."""

    def __init__(self, task: Task, hidden: int, recurrent: bool) -> None:
        super().__init__()
        self.actions, self.state_size = task.actions, hidden if recurrent else 0
        self.encoder = ObservationEncoder(task.parts)
        self.memory = nn.GRUCell(self.encoder.size, hidden) if recurrent else None
        inputs = self.encoder.size + self.state_size
        self.actor = mlp(inputs, hidden, hidden, task.actions.size, output_gain=0.01)
        self.critic = mlp(inputs, hidden, hidden, 1, output_gain=0.1)
        self.head = ActionHead(task.actions)

    def _read(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.encoder(features)
        if self.memory is None:
            return inputs, state
        state = self.memory(inputs, state)
        return torch.cat([inputs, state], -1), state

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision:
        inputs, state = self._read(observation.features, state)
        choices = self.head.choose(self.actor(inputs), observation.legal, generator, greedy)
        record = {"features": observation.features, "choices": choices}
        if self.actions.discrete:
            record["legal"] = legal_or_all(observation, self.actions.size)
        return Decision(choices, state, record)

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        return self.critic(self._read(observation.features, state)[0]).squeeze(-1)

    def score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        inputs = self.encoder(record["features"])
        if self.memory is not None:
            states = unroll_gru(self.memory, inputs, ~starting, first_step_only(state, starting))
            inputs = torch.cat([inputs, states], -1)
        log_probs, entropies = self.head.score(self.actor(inputs), record.get("legal"), record["choices"])
        return Scores(log_probs.unsqueeze(-1), entropies.unsqueeze(-1), self.critic(inputs).squeeze(-1))

    def adapt(self, record: Record) -> None:
        self.encoder.adapt(record["features"])


class OnPolicyAgent(Agent[ActorCritic]):
    """Takes the fields of ``OnPolicySettings`` as keywords."""

    kind: ClassVar[Algorithm]
    settings: OnPolicySettings

    def _make_settings(self, **changes: Any) -> OnPolicySettings:
        return OnPolicySettings.of(self.kind, **changes)

    def _make_network(self) -> ActorCritic:
        return ActorCritic(self.task, self.settings.hidden, self.settings.recurrent)

    @cached_property
    def _optimizer(self) -> Optimizer:
        return Optimizer(self.network, {"critic": self.settings.critic_speed})

    def _train(self, seed: int, monitor: Monitor) -> None:
        train(self.network, self._optimizer, self.task, self.settings, seed, monitor, self._device)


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
