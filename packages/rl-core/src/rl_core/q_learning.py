"""Q-learning with action masks (Watkins, 1989; the backtracking slides)."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from rl_core.shapes import check_same_shape


def greedy_actions(q: Tensor, legal: Tensor | None = None) -> Tensor:
    """Return the best legal action, ``[...]``, for values and a boolean mask ``[..., A]``."""
    if legal is None:
        return q.argmax(-1)
    check_same_shape(q=q, legal=legal)
    return q.masked_fill(~legal, -torch.inf).argmax(-1)


def epsilon_greedy(
    q: Tensor, epsilon: float, generator: torch.Generator, legal: Tensor | None = None
) -> Tensor:
    """With probability ``epsilon`` draw a legal action uniformly; otherwise take the best one."""
    explore = torch.rand((*q.shape[:-1], 1), generator=generator, device=q.device) < epsilon
    noise = torch.rand(q.shape, generator=generator, device=q.device)
    return greedy_actions(torch.where(explore, noise, q), legal)


def q_targets(
    r_t: Tensor,
    q_t: Tensor,
    terminated: Tensor,
    discount: float | Tensor,
    legal_t: Tensor | None = None,
    selector_t: Tensor | None = None,
) -> Tensor:
    """Return r + γ·max Q over the next state's legal actions, held constant under differentiation.

    Args:
        r_t: Rewards, ``[...]``.
        q_t: The next state's action values, ``[..., A]``.
        terminated: Where nothing follows, ``[...]``. A time limit is not a termination.
        discount: γ, or one factor for each transition, ``[...]``.
        legal_t: The next state's legal actions. A state with none is worth 0.
        selector_t: Values that choose the action which ``q_t`` then scores: double Q-learning
            (van Hasselt et al., 2016).
    """
    best = greedy_actions(q_t if selector_t is None else selector_t, legal_t)
    check_same_shape(r_t=r_t, terminated=terminated, q_t_rows=best)
    ended = terminated if legal_t is None else terminated | ~legal_t.any(-1)
    value_t = q_t.gather(-1, best.unsqueeze(-1)).squeeze(-1).masked_fill(ended, 0.0)
    return (r_t + discount * value_t).detach()


def q_loss(
    q_tm1: Tensor,
    a_tm1: Tensor,
    targets: Tensor,
    kind: Literal["huber", "l1", "squared"] = "huber",
    weights: Tensor | None = None,
) -> Tensor:
    """Return the mean loss between the taken actions' values and their targets.

    Args:
        q_tm1: Action values, ``[..., A]``.
        a_tm1: The actions taken, ``[...]``.
        targets: From ``q_targets``, ``[...]``.
        weights: A factor on each transition's loss, ``[...]``.
    """
    taken = q_tm1.gather(-1, a_tm1.unsqueeze(-1)).squeeze(-1)
    check_same_shape(a_tm1=a_tm1, targets=targets, weights=weights)
    if kind == "huber":
        losses = functional.huber_loss(taken, targets, reduction="none")
    else:
        losses = (taken - targets).abs() if kind == "l1" else 0.5 * (taken - targets).square()
    return (losses if weights is None else losses * weights).mean()


def tabular_update(table: Tensor, s_tm1: Tensor, a_tm1: Tensor, targets: Tensor, rate: float) -> Tensor:
    """Return Q + α·(target − Q) for N entries of a table ``[S, A]``.

    An entry that occurs several times moves once, towards the mean of its targets.
    """
    check_same_shape(s_tm1=s_tm1, a_tm1=a_tm1, targets=targets)
    _, groups, counts = (s_tm1 * table.shape[1] + a_tm1).unique(return_inverse=True, return_counts=True)
    means = targets.new_zeros(len(counts)).index_add_(0, groups, targets) / counts
    return table[s_tm1, a_tm1].lerp(means[groups], rate)
