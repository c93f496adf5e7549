"""The one on-policy trainer. REINFORCE, A2C, A3C and PPO differ only in how a rollout is used."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rl_core import ranks
from rl_core.baselines import moving_average, value_loss
from rl_core.budget import net_rewards
from rl_core.envs.environments import Environments
from rl_core.envs.task import Task
from rl_core.nn.devices import CPU, call_on
from rl_core.nn.optimizer import Optimizer
from rl_core.policy import Policy, Record, Scores
from rl_core.policy.rollout import Rollout, Runner, collect
from rl_core.policy_gradient import clipped_surrogate_loss, masked_mean, policy_gradient_loss, sum_heads
from rl_core.returns import discounted_returns, generalized_advantages
from rl_core.settings import OnPolicySettings
from rl_core.trainer.monitor import Monitor, Update
from rl_core.trainer.trail import Trail
from rl_core.workers import run_workers


class Targets(NamedTuple):
    """What a rollout's steps are trained towards, ``[T, B]``. ``values`` are standardised."""

    advantages: Tensor
    values: Tensor
    old_log_probs: Tensor
    valid: Tensor


def train(
    policy: Policy,
    optimizer: Optimizer,
    task: Task,
    settings: OnPolicySettings,
    seed: int,
    monitor: Monitor,
    device: torch.device = CPU,
) -> None:
    """Improve ``policy`` until the monitor says stop. It acts on the CPU, and learns on ``device``."""
    if settings.algorithm != "a3c":
        seed += ranks.number() * settings.copies
        with closing(Environments(task, settings.copies, seed)) as environments:
            learner = Learner(policy, policy, optimizer, environments, settings, seed, device)
            # A checkpoint holds one rank's episodes, so several ranks resume with new ones.
            if ranks.count() == 1:
                learner.resume(monitor.notes)
                monitor.note_takers.append(learner.take_notes)
            while monitor.report(learner.update(monitor.fraction)):
                pass
        return
    ranks.refuse("a3c, which has its own workers,")

    # Algorithm 2 of the thesis: workers write to shared weights without waiting for one another.
    policy.share_memory()
    optimizer.share_memory()
    fraction = torch.zeros(()).share_memory_()
    jobs = [
        (policy, optimizer, task, settings, seed + n * settings.copies, fraction, device)
        for n in range(settings.workers)
    ]
    with closing(run_workers(_work, jobs)) as updates:
        for update in updates:
            if not monitor.report(update):
                break
            fraction.fill_(monitor.fraction)


def _work(
    shared: Policy,
    optimizer: Optimizer,
    task: Task,
    settings: OnPolicySettings,
    seed: int,
    fraction: Tensor,
    device: torch.device,
) -> Iterator[Update]:
    local = copy.deepcopy(shared)
    pairs = list(zip(local.state_dict().values(), shared.state_dict().values(), strict=True))
    with closing(Environments(task, settings.copies, seed)) as environments:
        learner = Learner(local, shared, optimizer, environments, settings, seed, device)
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
        device: torch.device = CPU,
    ) -> None:
        self.policy, self.master, self.optimizer, self.settings = policy, master, optimizer, settings
        self.generator = torch.Generator().manual_seed(seed)
        self.runner = Runner(policy, environments, self.generator)
        self.trail, self.device = Trail(environments, seed), device
        self.average_return: float | None = None

    def take_notes(self) -> dict[str, Any]:
        tensors = {"memory": self.runner.state.numpy(), "generator": self.generator.get_state().numpy()}
        return self.trail.take_notes() | tensors | {"average_return": self.average_return}

    def resume(self, notes: Mapping[str, Any]) -> None:
        """Go on exactly from where ``take_notes`` was called, if it was."""
        if "trail" in notes:
            self.trail.retrace(notes)
            self.runner.state, self.average_return = torch.tensor(notes["memory"]), notes["average_return"]
            self.generator.set_state(torch.tensor(notes["generator"]))

    def update(self, fraction: float) -> Update:
        """Collect one rollout and learn from it, ``fraction`` of the way through training."""
        whole_episodes = self.settings.algorithm == "reinforce"
        if whole_episodes or self.trail.is_long:
            self.trail.begin(int(torch.randint(2**31, (), generator=self.generator)))
        rollout = collect(self.policy, self.runner, self.settings.rollout_steps, whole_episodes)
        loss = self.learn(rollout, self.settings.learning_rate_at(fraction))
        steps, returns = self.runner.environments.take_counts()
        self.trail.episodes += len(returns)
        return Update(steps, returns, loss, masked_mean(rollout.costs, rollout.valid).item())

    def learn(self, rollout: Rollout, learning_rate: float) -> float:
        """Learn from the rollouts of all ranks as from one, and return this rank's last loss."""
        is_ppo = self.settings.algorithm == "ppo"
        if not all(ranks.gathered(bool(rollout.valid.any()))):
            return 0.0
        with torch.set_grad_enabled(not is_ppo):
            scores = self._score(rollout.record, rollout.state, rollout.starting)
        targets = self.targets(rollout, scores)
        for batch in self._minibatches(rollout, targets) if is_ppo else [(scores, targets)]:
            loss, steps = self.loss(*batch), batch[1].valid.sum()
            share = steps / ranks.summed(steps.clone()).clamp(min=1) if ranks.count() > 1 else None
            self.optimizer.minimise(loss if share is None else share * loss, self.policy, learning_rate)
        self.master.adapt(
            {name: ranks.all_rows(steps[rollout.valid]) for name, steps in rollout.record.items()}
        )
        return loss.item()

    def _score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        return call_on(self.device, self.policy, self.policy.score, record, state, starting)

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
            advantages = advantages - ranks.all_rows(advantages[valid]).mean()
        else:
            advantages = returns = discounted_returns(*steps)
            if settings.baseline == "moving_average":
                advantages = returns - (self.average_return or 0.0)
                self.average_return = moving_average(self.average_return, ranks.all_rows(returns[valid]))
        self.master.value_moments.update(ranks.all_rows(returns[valid]))
        return Targets(
            advantages=advantages / (ranks.all_rows(advantages[valid]).square().mean().sqrt() + 1e-8),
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
        minibatches = min(self.settings.minibatches, *ranks.gathered(len(state)))
        for _ in range(self.settings.epochs):
            for columns in torch.randperm(len(state), generator=self.generator).tensor_split(minibatches):
                part = {name: steps.index_select(1, columns) for name, steps in record.items()}
                yield (
                    self._score(part, state[columns], starting[:, columns]),
                    Targets(*(steps.index_select(1, columns) for steps in targets)),
                )
