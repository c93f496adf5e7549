"""Sampling from, and scoring under, the distributions that a decision head can have."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from rl_core.shapes import check_same_shape

# Finite, unlike -inf, so that 0 × log 0 and a state with no legal action give no NaN.
_FORBIDDEN = -1e30
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def mask_logits(logits: Tensor, legal: Tensor | None) -> Tensor:
    """Give illegal actions probability 0. A row with no legal action becomes uniform."""
    check_same_shape(logits=logits, legal=legal)
    return logits if legal is None else logits.masked_fill(~legal, _FORBIDDEN)


def sample_categorical(logits: Tensor, generator: torch.Generator, legal: Tensor | None = None) -> Tensor:
    """Draw indices ``[...]`` from softmax(``logits``), ``[..., A]``, by the Gumbel-max trick."""
    return (mask_logits(logits, legal) + gumbel_noise(logits, generator)).argmax(-1)


def gumbel_noise(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Return noise after which the largest of the logits is a draw from their softmax."""
    return torch.empty_like(logits).exponential_(generator=generator).log_().neg_()


def score_categorical(logits: Tensor, actions: Tensor, legal: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return log π(action) and the entropy, both ``[...]``, for logits ``[..., A]``."""
    check_same_shape(logit_rows=logits[..., 0], actions=actions)
    log_probs = mask_logits(logits, legal).log_softmax(-1)
    return log_probs.gather(-1, actions.unsqueeze(-1)).squeeze(-1), -(log_probs.exp() * log_probs).sum(-1)


def sample_bernoulli(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Draw booleans that are true with probability sigmoid(``logits``)."""
    return torch.rand(logits.shape, generator=generator, device=logits.device) < logits.sigmoid()


def score_bernoulli(logits: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    """Return each boolean's log-probability and entropy."""
    check_same_shape(logits=logits, bits=bits)
    log_normaliser = functional.softplus(logits)
    return logits * bits - log_normaliser, log_normaliser - logits * logits.sigmoid()


def sample_gaussian(mean: Tensor, log_std: Tensor, generator: torch.Generator) -> Tensor:
    """Draw from independent normals with means ``[..., D]`` and log deviations ``[D]``."""
    return mean + log_std.exp() * torch.randn(mean.shape, generator=generator, device=mean.device)


def score_gaussian(mean: Tensor, log_std: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log-density and the entropy, both ``[...]``, summed over the D dimensions."""
    check_same_shape(mean=mean, actions=actions)
    log_scale = (log_std + _LOG_SQRT_2PI).sum()
    log_density = -0.5 * ((actions - mean) / log_std.exp()).square().sum(-1) - log_scale
    return log_density, (log_scale + 0.5 * len(log_std)).expand_as(log_density)


def straight_through(soft: Tensor, hard: Tensor) -> Tensor:
    """Return ``hard``, with the gradient of ``soft`` (Bengio et al., 2013; thesis, section 3.3.4)."""
    check_same_shape(soft=soft, hard=hard)
    return hard.detach().to(soft.dtype) + (soft - soft.detach())
