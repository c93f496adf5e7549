"""Q-learning with one table row for each state."""

import math
from contextlib import closing
from typing import Any

import torch
from torch import Tensor

from rl_core import ranks
from rl_core.agents.base import Agent
from rl_core.agents.dqn import QFunction
from rl_core.envs.environments import Environments
from rl_core.envs.task import Task
from rl_core.policy.rollout import Runner, stack_steps
from rl_core.q_learning import q_targets, tabular_update
from rl_core.runtime.errors import InputError
from rl_core.settings import TabularSettings
from rl_core.trainer.monitor import Monitor, Update

MAX_TABLE_SIZE = 10**8


class QTable(QFunction):
    table: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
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
        states = torch.zeros(len(features), dtype=torch.int64)
        for size, one_hot in zip(self.sizes, features.split(self.sizes, -1), strict=True):
            states = states * size + one_hot.argmax(-1)
        return states

    def forward(self, features: Tensor) -> Tensor:
        return self.table[self.states(features)]


class TabularQ(Agent[QTable]):
    """Takes the fields of ``TabularSettings`` as keywords. The values are in ``network.table``."""

    kind = "tabular"
    settings: TabularSettings

    def _make_settings(self, **changes: Any) -> TabularSettings:
        return TabularSettings(**changes)

    def _make_network(self) -> QTable:
        return QTable(self.task)

    def _train(self, seed: int, monitor: Monitor) -> None:
        ranks.refuse(self.kind)
        settings, network, going_on = self.settings, self.network, True
        with closing(Environments(self.task, settings.copies, seed)) as environments:
            runner = Runner(network, environments, torch.Generator().manual_seed(seed))
            while going_on:
                network.epsilon = settings.epsilon_at(monitor.fraction)
                decision, step = runner.step()
                rewards, terminated, valid = (
                    row[0] for row in stack_steps([step], "rewards", "terminated", "valid")
                )
                q_t = network(step.outcome.features)
                targets = q_targets(rewards, q_t, terminated, settings.discount, step.outcome.legal)[valid]
                states, actions = network.states(decision.record["features"])[valid], decision.choices[valid]
                loss = (targets - network.table[states, actions]).abs().sum() / max(len(targets), 1)
                rate = settings.learning_rate_at(monitor.fraction)
                network.table[states, actions] = tabular_update(network.table, states, actions, targets, rate)
                going_on = monitor.report(Update(*environments.take_counts(), loss.item()))
