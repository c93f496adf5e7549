"""The one on-policy trainer. REINFORCE, A2C, A3C and PPO differ only in how a rollout is used."""

import copy
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import torch
from torch import Tensor

from rl_core.baselines import moving_average, value_loss
from rl_core.budget import net_rewards
from rl_core.environments import Environments
from rl_core.monitor import Monitor, Update
from rl_core.optimizer import Optimizer
from rl_core.policy import Policy, Record, Scores
from rl_core.policy_gradient import clipped_surrogate_loss, masked_mean, policy_gradient_loss, sum_heads
from rl_core.returns import discounted_returns, generalized_advantages
from rl_core.rollout import Rollout, Runner, collect
from rl_core.settings import OnPolicySettings
from rl_core.task import Task
from rl_core.workers import run_workers


class Targets(NamedTuple):
    """What a rollout's steps are trained towards, ``[T, B]``. ``values`` are standardised."""

    advantages: Tensor
    values: Tensor
    old_log_probs: Tensor
    valid: Tensor


def train(
    policy: Policy, optimizer: Optimizer, task: Task, settings: OnPolicySettings, seed: int, monitor: Monitor
) -> None:
    """Improve ``policy`` until the monitor says stop."""
    if settings.algorithm != "a3c":
        with closing(Environments(task, settings.copies, seed)) as environments:
            learner = Learner(policy, policy, optimizer, environments, settings, seed)
            while monitor.report(learner.update(monitor.fraction)):
                pass
        return

    # Algorithm 2 of the thesis: workers write to shared weights without waiting for one another.
    policy.share_memory()
    optimizer.share_memory()
    fraction = torch.zeros(()).share_memory_()
    jobs = [
        (policy, optimizer, task, settings, seed + n * settings.copies, fraction)
        for n in range(settings.workers)
    ]
    with closing(run_workers(_work, jobs)) as updates:
        for update in updates:
            if not monitor.report(update):
                break
            fraction.fill_(monitor.fraction)


def _work(
    shared: Policy, optimizer: Optimizer, task: Task, settings: OnPolicySettings, seed: int, fraction: Tensor
) -> Iterator[Update]:
    local = copy.deepcopy(shared)
    pairs = list(zip(local.state_dict().values(), shared.state_dict().values(), strict=True))
    with closing(Environments(task, settings.copies, seed)) as environments:
        learner = Learner(local, shared, optimizer, environments, settings, seed)
        while True:
            for own, latest in pairs:
                own.copy_(latest)
            yield learner.update(fraction.item())


class Learner:
    """Collects rollouts with ``policy`` and applies what they teach to ``master``.

    The two are one object, except in an A3C worker.
    """

    def __init__(
        self,
        policy: Policy,
        master: Policy,
        optimizer: Optimizer,
        environments: Environments,
        settings: OnPolicySettings,
        seed: int,
    ) -> None:
        self.policy, self.master, self.optimizer, self.settings = policy, master, optimizer, settings
        self.generator = torch.Generator().manual_seed(seed)
        self.runner = Runner(policy, environments, self.generator)
        self.average_return: float | None = None

    def update(self, fraction: float) -> Update:
        """Collect one rollout and learn from it, ``fraction`` of the way through training."""
        settings, is_ppo = self.settings, self.settings.algorithm == "ppo"
        rollout = collect(self.policy, self.runner, settings.rollout_steps, settings.algorithm == "reinforce")
        learning_rate, loss = settings.learning_rate_at(fraction), torch.zeros(())
        if rollout.valid.any():
            with torch.set_grad_enabled(not is_ppo):
                scores = self.policy.score(rollout.record, rollout.state, rollout.starting)
            targets = self.targets(rollout, scores)
            for batch in self._minibatches(rollout, targets) if is_ppo else [(scores, targets)]:
                loss = self.loss(*batch)
                self.optimizer.minimise(loss, self.policy, learning_rate)
            self.master.adapt({name: steps[rollout.valid] for name, steps in rollout.record.items()})
        cost_rate = masked_mean(rollout.costs, rollout.valid).item()
        return Update(*self.runner.environments.take_counts(), loss.item(), cost_rate)

    @torch.no_grad()
    def targets(self, rollout: Rollout, scores: Scores) -> Targets:
        settings, valid, moments = self.settings, rollout.valid, self.policy.value_moments
        rewards = net_rewards(rollout.rewards, rollout.costs - self.policy.allowance, self.policy.price)
        steps = (rewards, rollout.terminated, rollout.truncated, settings.discount)
        if settings.baseline == "learned":
            next_values = torch.where(rollout.truncated, rollout.cut_values, scores.values.roll(-1, 0))
            next_values[-1] = rollout.cut_values[-1]
            values, next_values = moments.restore(scores.values), moments.restore(next_values)
            advantages = generalized_advantages(*steps, values, next_values, settings.trace_decay)
            returns = advantages + values
            advantages = advantages - masked_mean(advantages, valid)
        else:
            advantages = returns = discounted_returns(*steps)
            if settings.baseline == "moving_average":
                advantages = returns - (self.average_return or 0.0)
                self.average_return = moving_average(self.average_return, returns[valid])
        self.master.value_moments.update(returns[valid])
        return Targets(
            advantages=advantages / (masked_mean(advantages.square(), valid).sqrt() + 1e-8),
            values=self.master.value_moments.standardise(returns),
            old_log_probs=sum_heads(scores.log_probs, scores.decided),
            valid=valid,
        )

    def loss(self, scores: Scores, targets: Targets) -> Tensor:
        settings, valid = self.settings, targets.valid
        log_probs = sum_heads(scores.log_probs, scores.decided)
        if settings.algorithm == "ppo":
            loss = clipped_surrogate_loss(
                log_probs, targets.old_log_probs, targets.advantages, settings.clip, valid
            )
        else:
            loss = policy_gradient_loss(log_probs, targets.advantages, valid)
        if settings.entropy_weight:
            loss = loss - settings.entropy_weight * masked_mean(
                sum_heads(scores.entropies, scores.decided), valid
            )
        if settings.baseline == "learned":
            loss = loss + value_loss(scores.values, targets.values, valid)
        return loss if scores.side_losses is None else loss + masked_mean(scores.side_losses, valid)

    def _minibatches(self, rollout: Rollout, targets: Targets) -> Iterator[tuple[Scores, Targets]]:
        record: Record = rollout.record
        state, starting = rollout.state, rollout.starting
        if not self.policy.state_size:
            # Without memory each step is a sequence of its own; with it, only whole columns are shuffled.
            record = {name: steps[rollout.valid][None] for name, steps in record.items()}
            targets = Targets(*(steps[rollout.valid][None] for steps in targets))
            starting = starting[rollout.valid][None]
            state = state.new_zeros(starting.shape[1], 0)
        for _ in range(self.settings.epochs):
            for columns in torch.randperm(len(state), generator=self.generator).chunk(
                self.settings.minibatches
            ):
                part = {name: steps.index_select(1, columns) for name, steps in record.items()}
                yield (
                    self.policy.score(part, state[columns], starting[:, columns]),
                    Targets(*(steps.index_select(1, columns) for steps in targets)),
                )
