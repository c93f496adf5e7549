"""The on-policy update: what a policy learns from one rollout."""

from collections.abc import Iterator
from typing import Generic, NamedTuple

import torch
from torch import Tensor

from rl_core.baselines import moving_average, value_loss
from rl_core.nn.optimizer import Optimizer
from rl_core.policy.interface import Policy, Record, Scores, map_record
from rl_core.policy.rollout import Rollout
from rl_core.policy_gradient import clipped_surrogate_loss, masked_mean, policy_gradient_loss, sum_heads
from rl_core.returns import discounted_returns, generalized_advantages
from rl_core.settings import OnPolicySettings


class Targets(NamedTuple):
    """What a rollout's steps are trained towards, ``[T, B]``. ``values`` are standardised."""

    advantages: Tensor
    values: Tensor
    old_log_probs: Tensor
    valid: Tensor


class Learner(Generic[Record]):
    """Improves a policy on its own rollouts.

    Args:
        generator: Shuffles PPO's minibatches.
        master: The policy that ``optimizer`` steps, if ``policy`` is a copy of it, as an A3C worker's is.
    """

    def __init__(
        self,
        policy: Policy[Record],
        optimizer: Optimizer,
        settings: OnPolicySettings,
        generator: torch.Generator,
        master: Policy[Record] | None = None,
    ) -> None:
        self.policy = policy
        self.master = policy if master is None else master
        self.optimizer = optimizer
        self.settings = settings
        self.generator = generator
        self.average_return: float | None = None

    def learn(self, rollout: Rollout[Record], learning_rate: float) -> float:
        """Learn from a rollout, and return the last loss."""
        if not rollout.valid.any():
            return 0.0
        is_ppo = self.settings.algorithm == "ppo"
        # PPO scores each minibatch again; the others take one step, from these scores.
        with torch.set_grad_enabled(not is_ppo):
            scores = self.policy.score(rollout.record, rollout.state, rollout.starting)
        targets = self.targets(rollout, scores)
        batches = self.minibatches(rollout, targets) if is_ppo else [(scores, targets)]
        for batch_scores, batch_targets in batches:
            loss = self.loss(batch_scores, batch_targets)
            self.descend(loss, batch_targets, learning_rate)
        self.master.adapt(map_record(lambda steps: self.real_steps(steps, rollout.valid), rollout.record))
        return loss.item()

    @torch.no_grad()
    def targets(self, rollout: Rollout[Record], scores: Scores) -> Targets:
        returns, advantages = self._returns_and_advantages(rollout, scores)
        self.master.value_moments.update(self.real_steps(returns, rollout.valid))
        spread = self.real_steps(advantages, rollout.valid).square().mean().sqrt()
        return Targets(
            advantages=advantages / (spread + 1e-8),
            values=self.master.value_moments.standardise(returns),
            old_log_probs=sum_heads(scores.log_probs, scores.decided),
            valid=rollout.valid,
        )

    def _returns_and_advantages(self, rollout: Rollout[Record], scores: Scores) -> tuple[Tensor, Tensor]:
        settings = self.settings
        rewards = self.policy.net_rewards(rollout.rewards, rollout.costs, rollout.record)
        if settings.baseline != "learned":
            returns = discounted_returns(rewards, rollout.terminated, rollout.truncated, settings.discount)
            advantages = returns - (self.average_return or 0.0)
            if settings.baseline == "moving_average":
                self.average_return = moving_average(
                    self.average_return, self.real_steps(returns, rollout.valid)
                )
            return returns, advantages
        next_values = torch.where(rollout.truncated, rollout.cut_values, scores.values.roll(-1, 0))
        next_values[-1] = rollout.cut_values[-1]
        values = self.policy.value_moments.restore(scores.values)
        advantages = generalized_advantages(
            rewards,
            rollout.terminated,
            rollout.truncated,
            settings.discount,
            values,
            self.policy.value_moments.restore(next_values),
            settings.trace_decay,
        )
        return advantages + values, advantages - self.real_steps(advantages, rollout.valid).mean()

    def loss(self, scores: Scores, targets: Targets) -> Tensor:
        settings = self.settings
        valid = targets.valid
        log_probs = sum_heads(scores.log_probs, scores.decided)
        if settings.algorithm == "ppo":
            loss = clipped_surrogate_loss(
                log_probs, targets.old_log_probs, targets.advantages, settings.clip, valid
            )
        else:
            loss = policy_gradient_loss(log_probs, targets.advantages, valid)
        if settings.entropy_weight:
            entropy = masked_mean(sum_heads(scores.entropies, scores.decided), valid)
            loss = loss - settings.entropy_weight * entropy
        if settings.baseline == "learned":
            loss = loss + value_loss(scores.values, targets.values, valid)
        if scores.side_losses is not None:
            loss = loss + masked_mean(scores.side_losses, valid)
        return loss

    def minibatches(self, rollout: Rollout[Record], targets: Targets) -> Iterator[tuple[Scores, Targets]]:
        """Yield PPO's passes over a rollout, each batch scored with the weights as they then are."""
        record = rollout.record
        state = rollout.state
        starting = rollout.starting
        if not self.policy.is_recurrent:
            # Without memory each step is a sequence of its own; with it, only whole columns are shuffled.
            record = map_record(lambda steps: steps[rollout.valid][None], record)
            targets = map_record(lambda steps: steps[rollout.valid][None], targets)
            starting = starting[rollout.valid][None]
            state = state.new_zeros(starting.shape[1], 0)
        count = self.count_minibatches(len(state))
        for _ in range(self.settings.epochs):
            order = torch.randperm(len(state), generator=self.generator, device=state.device)
            for columns in order.tensor_split(count):
                scores = self.policy.score(_columns_of(record, columns), state[columns], starting[:, columns])
                yield scores, _columns_of(targets, columns)

    def count_minibatches(self, sequences: int) -> int:
        return min(self.settings.minibatches, sequences)

    def real_steps(self, steps: Tensor, valid: Tensor) -> Tensor:
        """Return the ``[N, ...]`` steps that statistics are taken over."""
        return steps[valid]

    def descend(self, loss: Tensor, targets: Targets, learning_rate: float) -> None:
        """Take one step down the loss of these targets."""
        self.optimizer.minimise(loss, self.policy, learning_rate)


def _columns_of(record: Record, columns: Tensor) -> Record:
    return map_record(lambda steps: steps.index_select(1, columns), record)
