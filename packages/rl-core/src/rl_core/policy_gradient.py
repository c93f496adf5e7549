"""Policy-gradient losses.

A step may hold several decisions (whether to look, which option, which action). Their
log-probabilities come as ``[..., K]``, one for each head, and ``decided`` marks the heads that
really chose. ``valid`` marks the steps that count.
"""

import torch
from torch import Tensor

from rl_core.shapes import check_same_shape


def masked_mean(values: Tensor, valid: Tensor | None = None) -> Tensor:
    """Return the mean over the valid entries, or 0 if there are none."""
    if valid is None:
        return values.mean()
    check_same_shape(values=values, valid=valid)
    return torch.where(valid, values, 0.0).sum() / valid.sum().clamp(min=1)


def sum_heads(per_head: Tensor, decided: Tensor | None = None) -> Tensor:
    """Sum log-probabilities or entropies ``[..., K]`` over the heads that decided (thesis, eq. 4.2)."""
    check_same_shape(per_head=per_head, decided=decided)
    return (per_head if decided is None else torch.where(decided, per_head, 0.0)).sum(-1)


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor, valid: Tensor | None = None) -> Tensor:
    """Return the mean of −log π·(R − b), the REINFORCE loss (Williams, 1992; thesis, eq. 2.12).

    Args:
        log_probs: Of each step's decisions together, ``[T, B]``.
        advantages: Held constant under differentiation, ``[T, B]``.
    """
    check_same_shape(log_probs=log_probs, advantages=advantages)
    return -masked_mean(log_probs * advantages.detach(), valid)


def clipped_surrogate_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, clip: float, valid: Tensor | None = None
) -> Tensor:
    """Return PPO's loss, −min(ρA, clip(ρ, 1 ± ε)·A) with ρ = π / π_old (Schulman et al., 2017)."""
    check_same_shape(log_probs=log_probs, old_log_probs=old_log_probs, advantages=advantages)
    ratios = (log_probs - old_log_probs.detach()).exp()
    advantages = advantages.detach()
    clipped = ratios.clamp(1 - clip, 1 + clip)
    return -masked_mean(torch.minimum(ratios * advantages, clipped * advantages), valid)
