"""REINFORCE, A2C, A3C and PPO: one network, on the one trainer."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from rl_core.agents import held_noise
from rl_core.agents.base import Agent, Run
from rl_core.envs.environments import Observation, legal_or_all
from rl_core.envs.task import Task
from rl_core.nn.encoders import ObservationEncoder
from rl_core.nn.layers import ActionHead, mlp
from rl_core.nn.optimizer import Optimizer
from rl_core.policy.interface import Decision, Policy, Scores
from rl_core.recurrence import first_step_only, unroll_gru
from rl_core.settings import Algorithm, OnPolicySettings
from rl_core.settings.common import layer_widths
from rl_core.trainer import train

_ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


class Step(NamedTuple):
    """What ``ActorCritic`` records. Box actions have no mask, ``legal``."""

    features: Tensor
    choices: Tensor
    legal: Tensor | None


class ActorCritic(Policy[Step]):
    """Two small towers, for actions and for the value, on the observation and an optional GRU.

    Its state is the GRU's, and then that of any ``held_noise``.
    """

    def __init__(self, task: Task, settings: OnPolicySettings) -> None:
        super().__init__()
        hidden = layer_widths(settings.hidden)
        self.actions = task.actions
        self.held_share = settings.held_noise
        self.memory_size = hidden[0] if settings.recurrent else 0
        self.state_size = self.memory_size + (
            held_noise.state_size(task.actions.size) if self.held_share else 0
        )
        self.encoder = ObservationEncoder(task.parts)
        self.memory = nn.GRUCell(self.encoder.size, self.memory_size) if settings.recurrent else None
        inputs = self.encoder.size + self.memory_size
        activation = _ACTIVATIONS[settings.activation]
        self.actor = mlp(inputs, *hidden, task.actions.size, activation=activation, output_gain=0.01)
        self.critic = mlp(inputs, *hidden, 1, activation=activation, output_gain=0.1)
        self.head = ActionHead(task.actions, settings.initial_log_std)

    @property
    def is_recurrent(self) -> bool:
        return self.memory is not None

    def _read(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the towers' inputs, and the new memory."""
        inputs = self.encoder(features)
        memory = state[:, : self.memory_size]
        if self.memory is None:
            return inputs, memory
        memory = self.memory(inputs, memory)
        return torch.cat([inputs, memory], -1), memory

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Step]:
        inputs, memory = self._read(observation.features, state)
        outputs = self.actor(inputs)
        noise_state = state[:, self.memory_size :]
        if self.held_share and not greedy:
            fresh = self.head.draw_noise(outputs, generator)
            noise, noise_state = held_noise.next_noise(noise_state, fresh, generator)
            choices = self.head.choose_with(outputs, observation.legal, noise)
        else:
            choices = self.head.choose(outputs, observation.legal, generator, greedy)
        legal = legal_or_all(observation, self.actions.size) if self.actions.discrete else None
        state = torch.cat([memory, noise_state], -1) if self.is_recurrent else noise_state
        return Decision(choices, state, Step(observation.features, choices, legal))

    def restart(self, state: Tensor, starting: Tensor) -> Tensor:
        if not self.is_recurrent:
            return state
        memory = super().restart(state[:, : self.memory_size], starting)
        return torch.cat([memory, state[:, self.memory_size :]], -1)

    def between_rollouts(
        self, state: Tensor, terminated: Tensor, truncated: Tensor, fraction: float
    ) -> Tensor:
        if not self.held_share:
            return state
        noise_state = held_noise.planned(
            state[:, self.memory_size :], terminated, truncated, self.held_share, fraction
        )
        return torch.cat([state[:, : self.memory_size], noise_state], -1)

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        inputs, _ = self._read(observation.features, state)
        return self.critic(inputs).squeeze(-1)

    def score(self, record: Step, state: Tensor, starting: Tensor) -> Scores:
        inputs = self.encoder(record.features)
        if self.memory is not None:
            memory = state[:, : self.memory_size]
            states = unroll_gru(self.memory, inputs, ~starting, first_step_only(memory, starting))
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
        return ActorCritic(self.task, self.settings)

    @cached_property
    def optimizer(self) -> Optimizer:
        speeds = {"critic": self.settings.critic_speed, "head": self.settings.log_std_speed}
        return Optimizer(self.network, speeds)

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
