"""The part of an agent that needs torch: its network, training and evaluation."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bhnn import migration
from bhnn.budget.bucket import Bucket
from bhnn.budget.pricing import BudgetPricing, FixedPricing, Ramp
from bhnn.budget.rules import feedback_of
from bhnn.defaults import layout_of
from bhnn.network import Network, build_network
from bhnn.network.steps import Step
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core.agents.base import Agent, Run
from rl_core.envs.task import Task
from rl_core.nn.weights import weights_of
from rl_core.policy import run_episodes
from rl_core.runtime.files.model_file import ModelFile
from rl_core.trainer import train

# With images, looks stay plentiful while the agent learns to see.
_RAMP = (0.0, 0.5)
_RAMP_WITH_IMAGES = (0.35, 0.8)
# A copy plays several episodes in a row, since what it saves in one it may spend in the next.
_EPISODES_IN_A_ROW = 4


class Trainer(Agent[Network, Settings]):
    """A BHNN as one of rl-core's agents. Its settings have been resolved."""

    package = migration.PACKAGE
    kind = "bhnn"
    task_type = SensingTask
    settings_type = Settings
    task: SensingTask

    @staticmethod
    def migrate(file: ModelFile) -> None:
        migration.migrate(file)

    def make_network(self) -> Network:
        self.layout = layout_of(self.task, self.settings)
        return build_network(self.task, self.layout, self.settings)

    @property
    def played_task(self) -> Task:
        """The task as the network plays it."""
        return self.task.for_network(self.layout)

    def follow(self, task: SensingTask, settings: Settings, seed: int) -> None:
        """Take on what a user may change in an agent: its environment, its budget and its seed."""
        self.task = task
        self.settings = settings
        self.seed = seed
        if isinstance(self.network.wallet, Bucket) and settings.budget is not None:
            self.network.wallet.budget = settings.budget

    def weights(self) -> ModelFile:
        """Return a copy of the network's weights, as a model file would give them."""
        return ModelFile({}, {name: array.copy() for name, array in weights_of(self.network).items()})

    def figures(self) -> dict[str, float]:
        return {"price": self.network.price.item()}

    def train(self, run: Run) -> None:
        pricing = self._pricing(run)
        run.monitor.listeners.insert(0, pricing)
        settings = self.settings.for_trainer()
        train(
            self.network, self.optimizer, self.played_task, settings, run.seed, run.monitor, run.checkpointer
        )
        if isinstance(pricing, BudgetPricing) and pricing.first_look_rate > pricing.budget:
            warnings.warn(
                f"the episodes are so short that a budget of {pricing.budget:.1%} cannot pay for a look in "
                "each, so some will start blind. Train for longer or raise the budget.",
                stacklevel=5,
            )

    def _pricing(self, run: Run) -> FixedPricing | BudgetPricing:
        is_new = self.steps == run.monitor.steps
        ramp: Ramp = (0.0, 0.0)
        if is_new:
            ramp = _RAMP_WITH_IMAGES if self.task.has_images else _RAMP
        wallet = self.network.wallet
        if not isinstance(wallet, Bucket):
            cost = 0.0 if self.settings.agent == "rpg" else self.settings.cost or 0.0
            return FixedPricing(self.network, cost, ramp)
        assert self.settings.budget is not None
        # Pricing steers by the bucket's feedback, so that must be on, whatever the agent was loaded with.
        wallet.feedback.fill_(feedback_of(self.settings.agent))
        for gate in self.network.gates:
            gate.threshold.fill_(1.0)
        return BudgetPricing(self.network, wallet, self.settings.budget, ramp, run.monitor)

    def play(self, episodes: int, seed: int) -> dict[str, Any]:
        looks = np.zeros(len(self.layout.channels))

        def count_looks(record: Step, counted: NDArray[np.bool_]) -> None:
            np.add(looks, record.looks.cpu().numpy()[counted].sum(0), out=looks)

        in_a_row = _EPISODES_IN_A_ROW if self.settings.has_bucket else None
        played = run_episodes(self.network, self.played_task, episodes, seed, in_a_row, count_looks)
        steps = played.lengths.sum()
        results = played.summary() | {
            "observation_rate": float(played.costs.sum() / steps),
            "observations_per_episode": float(looks.sum() / episodes),
            "terminated": float(played.terminations.mean()),
            "critic": self.settings.critic,
        }
        if len(looks) > 1:
            names = [str(channel.name) for channel in self.layout.channels]
            results["sensor_rates"] = dict(zip(names, (looks / steps).tolist(), strict=True))
        return results
