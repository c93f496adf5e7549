"""Returns and advantages over ``[T, B]`` rollouts.

``terminated[t]`` says that nothing follows step t. ``truncated[t]`` says that a time limit cut the
episode there: the sum stops, but ``next_values[t]``, the final observation's value, stands for the
rest. The end of the rollout counts as a truncation.
"""

import torch
from torch import Tensor

from rl_core.shapes import check_same_shape


def _sum_backwards(terms: Tensor, decays: Tensor) -> Tensor:
    sums = [terms[-1]]
    for term, decay in zip(terms.unbind()[-2::-1], decays.unbind()[-2::-1], strict=True):
        sums.append(torch.addcmul(term, decay, sums[-1]))
    return torch.stack(sums[::-1])


def discounted_returns(
    rewards: Tensor, terminated: Tensor, truncated: Tensor, discount: float, next_values: Tensor | None = None
) -> Tensor:
    """Return G_t = r_t + γ·G_{t+1}. Without ``next_values``, what a cut hides counts as 0."""
    check_same_shape(rewards=rewards, terminated=terminated, truncated=truncated, next_values=next_values)
    if next_values is not None:
        cut = truncated.clone()
        cut[-1] = True
        rewards = rewards + discount * torch.where(cut & ~terminated, next_values, 0.0)
    return _sum_backwards(rewards, discount * (~(terminated | truncated)).to(rewards.dtype))


def n_step_windows(
    rewards: Tensor, terminated: Tensor, truncated: Tensor, discount: float, n: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Look k ≤ n steps ahead of each step, stopping at the end of its episode or of the rollout.

    Returns:
        The discounted sum of the k rewards; the weight of the value that follows them (γ^k, or 0
        after a termination); and the time index of the window's last step.
    """
    check_same_shape(rewards=rewards, terminated=terminated, truncated=truncated)
    goes_on = ~(terminated | truncated)
    goes_on[-1] = False
    last = torch.arange(len(rewards), device=rewards.device).unsqueeze(1).expand_as(rewards)
    sums = rewards
    weights = torch.full_like(rewards, discount)
    for _ in range(n - 1):
        grows = goes_on.gather(0, last)
        last = last + grows
        sums = torch.where(grows, sums + weights * rewards.gather(0, last), sums)
        weights = torch.where(grows, weights * discount, weights)
    return sums, weights.masked_fill(terminated.gather(0, last), 0.0), last


def n_step_returns(
    rewards: Tensor, terminated: Tensor, truncated: Tensor, discount: float, next_values: Tensor, n: int
) -> Tensor:
    """Return Σ_{i<k} γ^i·r_{t+i} + γ^k·V(s_{t+k}) with k ≤ n (thesis, eq. 2.15)."""
    check_same_shape(rewards=rewards, next_values=next_values)
    sums, weights, last = n_step_windows(rewards, terminated, truncated, discount, n)
    return sums + weights * next_values.gather(0, last)


def generalized_advantages(
    rewards: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    discount: float,
    values: Tensor,
    next_values: Tensor,
    trace_decay: float,
) -> Tensor:
    """Return GAE(λ) (Schulman et al., 2016). λ = 1 gives the thesis's advantage, eq. 2.15."""
    check_same_shape(rewards=rewards, terminated=terminated, values=values, next_values=next_values)
    td_errors = rewards + discount * next_values.masked_fill(terminated, 0.0) - values
    return discounted_returns(td_errors, terminated, truncated, discount * trace_decay)
