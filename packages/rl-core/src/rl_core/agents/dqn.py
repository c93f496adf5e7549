"""Deep Q-learning with replay, a target network, double Q, n-step targets and action masks."""

import copy
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rl_core.agents.base import Agent, Run
from rl_core.envs.environments import Observation, legal_or_all
from rl_core.envs.task import Task
from rl_core.nn.devices import device_of
from rl_core.nn.encoders import ObservationEncoder
from rl_core.nn.layers import RunningMoments, mlp
from rl_core.policy.interface import Actor, Decision
from rl_core.policy.rollout import Runner, Steps, running
from rl_core.q_learning import epsilon_greedy, greedy_actions, q_loss, q_targets
from rl_core.replay import Replay
from rl_core.returns import n_step_windows
from rl_core.runtime.errors import InputError
from rl_core.runtime.training import refuse_ranks
from rl_core.settings import DQNSettings
from rl_core.settings.common import layer_widths
from rl_core.settings.q_learning import QSettings
from rl_core.trainer.monitor import Update


class QFunction(Actor[Observation]):
    """Action values ``[B, A]`` from flat observations, acted on ε-greedily. It records what it observed."""

    def __init__(self, task: Task, settings: QSettings) -> None:
        super().__init__()
        self.epsilon = settings.final_epsilon
        if not task.actions.discrete or task.actions.groups:
            raise InputError("Q-learning needs a Discrete action space; use PPO")

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Observation]:
        q = self(observation.features)
        if greedy:
            choices = greedy_actions(q, observation.legal)
        else:
            choices = epsilon_greedy(q, self.epsilon, generator, observation.legal)
        return Decision(choices, state, observation)


class QNetwork(QFunction):
    """A duelling network (Wang et al., 2016): the state's value, and each action's advantage."""

    def __init__(self, task: Task, settings: DQNSettings) -> None:
        super().__init__(task, settings)
        hidden = layer_widths(settings.hidden)
        self.encoder = ObservationEncoder(task.parts)
        outputs = 1 + task.actions.size
        self.layers = mlp(self.encoder.size, *hidden, outputs, activation=nn.ReLU, output_gain=0.1)
        self.value_moments = RunningMoments()

    def forward(self, features: Tensor) -> Tensor:
        return self.value_moments.restore(self.standard_values(features))

    def standard_values(self, features: Tensor) -> Tensor:
        """Return values in units of the targets' spread, so that one step size suits any reward."""
        outputs = self.layers(self.encoder(features))
        value = outputs[..., :1]
        advantages = outputs[..., 1:]
        return advantages + (value - advantages.mean(-1, keepdim=True))


class Experience(NamedTuple):
    """N windows of up to ``n_steps`` steps, each field ``[N, ...]``.

    Attributes:
        rewards: The window's discounted sum.
        discounts: The weight of the value that follows it.
    """

    features: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    terminated: Tensor
    next_features: Tensor
    next_legal: Tensor


class DQN(Agent[QNetwork, DQNSettings]):
    """Takes the fields of ``DQNSettings`` as keywords."""

    kind = "dqn"
    settings_type = DQNSettings

    def make_network(self) -> QNetwork:
        return QNetwork(self.task, self.settings)

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.settings.replay_size)

    def train(self, run: Run) -> None:
        refuse_ranks(self.kind)
        settings = self.settings
        monitor = run.monitor
        target = copy.deepcopy(self.network)
        self.replay.move_to(device_of(self.network))
        with running(self.network, self.task, settings.copies, run.seed + monitor.steps) as runner:
            going_on = True
            while going_on:
                self.network.epsilon = settings.epsilon_at(monitor.fraction)
                self._explore(runner)
                if monitor.updates % settings.target_period == 0:
                    target.load_state_dict(self.network.state_dict())
                loss = self._learn_from_replay(target, runner.generator, monitor.fraction)
                going_on = monitor.report(Update(*runner.environments.take_counts(), loss))

    @torch.no_grad()
    def _explore(self, runner: Runner[Observation]) -> None:
        """Play a few steps, and keep them in the replay."""
        settings = self.settings
        decisions, transitions = zip(*(runner.step() for _ in range(settings.rollout_steps)), strict=True)
        rewards, terminated, truncated, valid = Steps.of(transitions, runner.environments.device)
        sums, weights, last = n_step_windows(
            rewards, terminated, truncated, settings.discount, settings.n_steps
        )
        # The step and the copy at which each real step's window ends.
        ends = last[valid], valid.nonzero()[:, 1]
        outcomes = [transition.outcome for transition in transitions]
        experience = Experience(
            features=torch.stack([decision.record.features for decision in decisions])[valid],
            actions=torch.stack([decision.choices for decision in decisions])[valid],
            rewards=sums[valid],
            discounts=weights[valid],
            terminated=terminated[ends],
            next_features=torch.stack([outcome.features for outcome in outcomes])[ends],
            next_legal=torch.stack([legal_or_all(outcome, self.task.actions.size) for outcome in outcomes])[
                ends
            ],
        )
        self.network.encoder.adapt(experience.features)
        self.replay.add(**experience._asdict())

    def _learn_from_replay(self, target: QNetwork, generator: torch.Generator, fraction: float) -> float:
        """Take a round's gradient steps, and return the last loss."""
        settings = self.settings
        # One large batch for the round's targets costs far less than many small ones.
        rows = Experience(**self.replay.sample(settings.gradient_steps * settings.batch_size, generator))
        columns = rows.features, rows.actions, self._targets(rows, target)
        batches = zip(*(column.split(settings.batch_size) for column in columns), strict=True)
        for features, actions, targets in batches:
            # Huber's loss would play down the rare failures, which say the most.
            loss = q_loss(self.network.standard_values(features), actions, targets, "squared")
            self.optimizer.minimise(loss, self.network, settings.learning_rate_at(fraction))
        return loss.item()

    @torch.no_grad()
    def _targets(self, rows: Experience, target: QNetwork) -> Tensor:
        """Return the rows' targets in the network's standard units."""
        selector = self.network(rows.next_features) if self.settings.double_q else None
        q_t = target(rows.next_features)
        targets = q_targets(rows.rewards, q_t, rows.terminated, rows.discounts, rows.next_legal, selector)
        self.network.value_moments.update(targets)
        return self.network.value_moments.standardise(targets)
