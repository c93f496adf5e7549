"""The on-policy update on several processes: in step across ranks, or without waiting as in A3C."""

import copy
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import torch
from torch import Tensor

from rl_core import ranks
from rl_core.envs.task import Task
from rl_core.nn.optimizer import Optimizer
from rl_core.policy.interface import Policy, Record
from rl_core.policy.rollout import Rollout, running
from rl_core.settings import OnPolicySettings
from rl_core.trainer.learner import Learner, Targets
from rl_core.trainer.monitor import Monitor, Update
from rl_core.trainer.rounds import Rounds
from rl_core.workers import run_workers


class RankLearner(Learner[Record]):
    """Learns from the rollouts of all ranks as one learner would from all of them side by side."""

    def learn(self, rollout: Rollout[Record], learning_rate: float) -> float:
        # Every rank must take as many steps as the others.
        if not all(ranks.gathered(bool(rollout.valid.any()))):
            return 0.0
        return super().learn(rollout, learning_rate)

    def count_minibatches(self, sequences: int) -> int:
        return super().count_minibatches(min(ranks.gathered(sequences)))

    def real_steps(self, steps: Tensor, valid: Tensor) -> Tensor:
        return ranks.all_rows(steps[valid])

    def descend(self, loss: Tensor, targets: Targets, learning_rate: float) -> None:
        # The optimiser sums the ranks' gradients, and each rank's loss is a mean over its own steps.
        own_steps = targets.valid.sum()
        share = own_steps / ranks.summed(own_steps.clone()).clamp(min=1)
        super().descend(share * loss, targets, learning_rate)


def train_with_workers(
    policy: Policy[Any],
    optimizer: Optimizer,
    task: Task,
    settings: OnPolicySettings,
    seed: int,
    monitor: Monitor,
) -> None:
    """Run A3C (thesis, algorithm 2): workers write to shared weights without waiting for one another."""
    policy.share_memory()
    optimizer.share_memory()
    fraction = torch.tensor(monitor.fraction).share_memory_()
    jobs = [
        (policy, optimizer, task, settings, seed + number, fraction) for number in range(settings.workers)
    ]
    with closing(run_workers(_work, jobs)) as updates:
        for update in updates:
            if not monitor.report(update):
                break
            fraction.fill_(monitor.fraction)


def _work(
    shared: Policy[Any],
    optimizer: Optimizer,
    task: Task,
    settings: OnPolicySettings,
    seed: int,
    fraction: Tensor,
) -> Iterator[Update]:
    local = copy.deepcopy(shared)
    pairs = list(zip(local.state_dict().values(), shared.state_dict().values(), strict=True))
    with running(local, task, settings.copies, seed) as runner:
        rounds = Rounds(Learner(local, optimizer, settings, runner.generator, master=shared), runner, seed)
        while True:
            for own, latest in pairs:
                own.copy_(latest)
            yield rounds.play(fraction.item())
