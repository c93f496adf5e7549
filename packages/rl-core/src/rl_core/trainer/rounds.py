"""A round of training: one rollout is collected, and learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rl_core.policy.rollout import Runner, collect
from rl_core.policy_gradient import masked_mean
from rl_core.trainer.learner import Learner
from rl_core.trainer.monitor import Update

# The environments are seeded again after this many steps and episodes of each copy, or at the limit.
_LEAST_STEPS = 4096
_LEAST_EPISODES = 10
_MOST_STEPS = 100_000


@dataclass
class RoundNotes:
    """Where a run was, beside its weights. Gymnasium cannot save an environment, so its actions are kept.

    Attributes:
        history: The choices made since the environments were last seeded, with ``history_seed``.
        memory: The policy's.
    """

    history: NDArray[Any] | None = None
    history_seed: int = 0
    memory: NDArray[np.float32] | None = None
    generator: NDArray[np.uint8] | None = None
    average_return: float | None = None


class Rounds:
    """Plays and learns round after round, and can say where it is, so that a run can be resumed exactly."""

    def __init__(self, learner: Learner[Any], runner: Runner[Any], seed: int) -> None:
        self.learner = learner
        self.runner = runner
        self.environments = runner.environments
        self._history: list[NDArray[Any]] = []
        self._history_seed = seed
        self._episodes = 0
        self.environments.history = self._history

    def play(self, fraction: float) -> Update:
        """Collect one rollout and learn from it, ``fraction`` of the way through training."""
        settings = self.learner.settings
        whole_episodes = settings.algorithm == "reinforce"
        if whole_episodes or self._history_is_long():
            generator = self.runner.generator
            self._start_again(int(torch.randint(2**31, (), generator=generator, device=generator.device)))
        rollout = collect(self.learner.policy, self.runner, settings.rollout_steps, whole_episodes)
        loss = self.learner.learn(rollout, settings.learning_rate_at(fraction))
        self.runner.state = self.learner.policy.between_rollouts(
            self.runner.state, rollout.terminated, rollout.truncated, fraction
        )
        steps, returns = self.environments.take_counts()
        self._episodes += len(returns)
        return Update(steps, returns, loss, cost_rate=masked_mean(rollout.costs, rollout.valid).item())

    def _history_is_long(self) -> bool:
        steps = len(self._history)
        episodes = self._episodes / self.environments.copies
        return steps >= _MOST_STEPS or (steps >= _LEAST_STEPS and episodes >= _LEAST_EPISODES)

    def _start_again(self, seed: int) -> None:
        """Cut every episode short, and start a new one."""
        self._history.clear()
        self._history_seed = seed
        self._episodes = 0
        self.environments.reset(seed)

    def notes(self) -> RoundNotes:
        return RoundNotes(
            history=np.array(self._history) if self._history else None,
            history_seed=self._history_seed,
            memory=self.runner.state.cpu().numpy(),
            generator=self.runner.generator.get_state().numpy(),
            average_return=self.learner.average_return,
        )

    def resume(self, notes: RoundNotes) -> None:
        """Rebuild the episodes that were in progress, by taking their actions again."""
        self.learner.average_return = notes.average_return
        if notes.history is None:
            return
        self._start_again(notes.history_seed)
        for choices in torch.tensor(notes.history):
            self.environments.step(choices)
        _, returns = self.environments.take_counts()
        self._episodes = len(returns)
        self.runner.state = torch.tensor(notes.memory, device=self.environments.device)
        # A generator's state is of no use on another kind of device.
        saved = torch.tensor(notes.generator)
        if saved.shape == self.runner.generator.get_state().shape:
            self.runner.generator.set_state(saved)
