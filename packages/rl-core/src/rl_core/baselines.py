"""Baselines: what a return is compared with, to lower the policy gradient's variance."""

from torch import Tensor

from rl_core.policy_gradient import masked_mean
from rl_core.shapes import check_same_shape


def moving_average(average: float | None, returns: Tensor, decay: float = 0.9) -> float:
    """Return the running mean after one more batch. ``None`` starts it at that batch's mean.

    For an unbiased gradient, compare a batch with the average from before it.
    """
    mean = returns.mean().item()
    return mean if average is None else decay * average + (1 - decay) * mean


def leave_one_out(returns: Tensor) -> Tensor:
    """Return, for each of M samples of one problem, ``[M, ...]``, the mean of the other M − 1."""
    if len(returns) < 2:
        raise ValueError("a leave-one-out baseline needs at least two samples")
    return (returns.sum(0) - returns) / (len(returns) - 1)


def value_loss(values: Tensor, returns: Tensor, valid: Tensor | None = None) -> Tensor:
    """Return half the mean squared error that fits a learned baseline to fixed returns."""
    check_same_shape(values=values, returns=returns)
    return 0.5 * masked_mean((values - returns.detach()).square(), valid)
