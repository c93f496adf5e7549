"""Deep Q-learning with replay, a target network, double Q, n-step targets and action masks."""

import copy
from contextlib import closing
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from rl_core import ranks
from rl_core.agents.base import Agent
from rl_core.envs.environments import Environments, Observation, legal_or_all
from rl_core.envs.task import Task
from rl_core.nn.devices import call_on
from rl_core.nn.layers import ObservationEncoder, RunningMoments, mlp
from rl_core.policy import Actor, Decision
from rl_core.policy.rollout import Runner, stack_steps
from rl_core.q_learning import epsilon_greedy, greedy_actions, q_loss, q_targets
from rl_core.replay import Replay
from rl_core.returns import n_step_windows
from rl_core.runtime.errors import InputError
from rl_core.settings import DQNSettings
from rl_core.trainer.monitor import Monitor, Update


class QFunction(Actor):
    """Action values ``[B, A]`` from flat observations, acted on ε-greedily."""

    epsilon = 0.0

    def __init__(self, task: Task) -> None:
        super().__init__()
        if not task.actions.discrete:
            raise InputError("Q-learning needs a Discrete action space, not a Box; use PPO")

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision:
        q, legal = self(observation.features), observation.legal
        choices = greedy_actions(q, legal) if greedy else epsilon_greedy(q, self.epsilon, generator, legal)
        return Decision(choices, state, {"features": observation.features})


class QNetwork(QFunction):
    """A duelling network (Wang et al., 2016): one output for the state, and one for each action's edge."""

    def __init__(self, task: Task, hidden: int) -> None:
        super().__init__(task)
        self.encoder = ObservationEncoder(task.parts)
        outputs = 1 + task.actions.size
        self.layers = mlp(self.encoder.size, hidden, hidden, outputs, activation=nn.ReLU, output_gain=0.1)
        self.value_moments = RunningMoments()

    def forward(self, features: Tensor) -> Tensor:
        return self.value_moments.restore(self.standard_values(features))

    def standard_values(self, features: Tensor) -> Tensor:
        """Return values in units of the targets' spread, so that one step size suits any reward."""
        outputs = self.layers(self.encoder(features))
        return outputs[..., 1:] + (outputs[..., :1] - outputs[..., 1:].mean(-1, keepdim=True))


class DQN(Agent[QNetwork]):
    """Takes the fields of ``DQNSettings`` as keywords."""

    kind = "dqn"
    settings: DQNSettings

    def _make_settings(self, **changes: Any) -> DQNSettings:
        return DQNSettings(**changes)

    def _make_network(self) -> QNetwork:
        return QNetwork(self.task, self.settings.hidden)

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.settings.replay_size)

    def _train(self, seed: int, monitor: Monitor) -> None:
        ranks.refuse(self.kind)
        settings, network, target = self.settings, self.network, copy.deepcopy(self.network)
        generator, going_on = torch.Generator().manual_seed(seed), True
        with closing(Environments(self.task, settings.copies, seed)) as environments:
            runner = Runner(network, environments, generator)
            while going_on:
                network.epsilon = settings.epsilon_at(monitor.fraction)
                self._explore(runner)
                if monitor.updates % settings.target_period == 0:
                    target.load_state_dict(network.state_dict())
                # One large batch for the round's targets costs far less than many small ones.
                rows = self._replay.sample(settings.gradient_steps * settings.batch_size, generator)
                columns = rows["features"], rows["actions"], self._targets(rows, target)
                for features, actions, targets in zip(
                    *(c.split(settings.batch_size) for c in columns), strict=True
                ):
                    # Huber's loss would play down the rare failures, which say the most.
                    loss = q_loss(
                        call_on(self._device, network, network.standard_values, features),
                        actions,
                        targets,
                        "squared",
                    )
                    self._optimizer.minimise(loss, network, settings.learning_rate_at(monitor.fraction))
                going_on = monitor.report(Update(*environments.take_counts(), loss.item()))

    @torch.no_grad()
    def _explore(self, runner: Runner) -> None:
        settings, n_actions = self.settings, self.task.actions.size
        decisions, transitions = zip(*(runner.step() for _ in range(settings.rollout_steps)), strict=True)
        *steps, valid = stack_steps(list(transitions), "rewards", "terminated", "truncated", "valid")
        rewards, terminated, truncated = steps
        sums, weights, last = n_step_windows(
            rewards, terminated, truncated, settings.discount, settings.n_steps
        )
        ends = last[valid], valid.nonzero()[:, 1]
        features = torch.stack([decision.record["features"] for decision in decisions])[valid]
        self.network.encoder.adapt(features)
        self._replay.add(
            features=features,
            actions=torch.stack([decision.choices for decision in decisions])[valid],
            rewards=sums[valid],
            discounts=weights[valid],
            terminated=terminated[ends],
            next_features=torch.stack([step.outcome.features for step in transitions])[ends],
            next_legal=torch.stack([legal_or_all(step.outcome, n_actions) for step in transitions])[ends],
        )

    @torch.no_grad()
    def _targets(self, rows: dict[str, Tensor], target: QNetwork) -> Tensor:
        """Return the rows' targets in the network's standard units."""
        following, moments = rows["next_features"], self.network.value_moments
        selector = self.network(following) if self.settings.double_q else None
        targets = q_targets(
            rows["rewards"],
            target(following),
            rows["terminated"],
            rows["discounts"],
            rows["next_legal"],
            selector,
        )
        moments.update(targets)
        return moments.standardise(targets)
