"""Q-learning with one table row for each state."""

import math

import torch
from torch import Tensor

from rl_core.agents.base import Agent, Run
from rl_core.agents.dqn import QFunction
from rl_core.envs.environments import Observation
from rl_core.envs.task import Task
from rl_core.policy.rollout import Runner, running
from rl_core.q_learning import q_targets, tabular_update
from rl_core.runtime.errors import InputError
from rl_core.runtime.training import refuse_ranks
from rl_core.settings import TabularSettings
from rl_core.trainer.monitor import Update

MAX_TABLE_SIZE = 10**8


class QTable(QFunction):
    table: Tensor

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        if any(part.kind != "categories" for part in task.parts):
            raise InputError(
                "tabular Q-learning needs Discrete observations, not a Box or MultiBinary; use DQN"
            )
        self.sizes = [size for part in task.parts for size in part.sizes]
        if math.prod(self.sizes) * task.actions.size > MAX_TABLE_SIZE:
            raise InputError(f"the table would have over {MAX_TABLE_SIZE:,} entries; use DQN")
        self.register_buffer("table", torch.zeros(math.prod(self.sizes), task.actions.size))

    def states(self, features: Tensor) -> Tensor:
        """Return the table rows of one-hot observations."""
        states = features.new_zeros(len(features), dtype=torch.int64)
        for size, one_hot in zip(self.sizes, features.split(self.sizes, -1), strict=True):
            states = states * size + one_hot.argmax(-1)
        return states

    def forward(self, features: Tensor) -> Tensor:
        return self.table[self.states(features)]


class TabularQ(Agent[QTable, TabularSettings]):
    """Takes the fields of ``TabularSettings`` as keywords. The values are in ``network.table``."""

    kind = "tabular"
    settings_type = TabularSettings

    def make_network(self) -> QTable:
        return QTable(self.task, self.settings)

    def train(self, run: Run) -> None:
        refuse_ranks(self.kind)
        settings = self.settings
        monitor = run.monitor
        with running(self.network, self.task, settings.copies, run.seed + monitor.steps) as runner:
            going_on = True
            while going_on:
                self.network.epsilon = settings.epsilon_at(monitor.fraction)
                error = self._step(runner, settings.learning_rate_at(monitor.fraction))
                going_on = monitor.report(Update(*runner.environments.take_counts(), error))

    def _step(self, runner: Runner[Observation], learning_rate: float) -> float:
        """Take a step in each copy, learn from it, and return the mean TD error."""
        table = self.network.table
        as_tensor = runner.environments.as_tensor
        decision, step = runner.step()
        valid = as_tensor(step.valid)
        q_t = self.network(step.outcome.features)
        terminated = as_tensor(step.terminated)
        targets = q_targets(
            as_tensor(step.rewards), q_t, terminated, self.settings.discount, step.outcome.legal
        )
        targets = targets[valid]
        states = self.network.states(decision.record.features)[valid]
        actions = decision.choices[valid]
        errors = targets - table[states, actions]
        table[states, actions] = tabular_update(table, states, actions, targets, learning_rate)
        return errors.abs().sum().item() / max(len(errors), 1)
