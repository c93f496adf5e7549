"""Exploring with noise that is held for several steps.

Noise that is drawn afresh at each step cancels itself out, so it never finds a reward that takes a sustained
push. Some copies of the environment therefore keep each draw for a while. Each step's action still has the
policy's distribution, but the gradient is biased, and held noise would topple an agent that must keep its
balance. So a copy holds it only while its episodes run into the time limit, and less as training goes on.
"""

import torch
from torch import Tensor

# The copies that hold their noise do so for between these numbers of steps, on average.
_SHORTEST_HOLD = 3.0
_LONGEST_HOLD = 32.0
# No noise is held after this share of a run.
_LAST_FRACTION = 0.7
# A copy's state has these two columns, and then its noise.
_KEEP_PROBABILITY = 0
_HAS_TERMINATED = 1
_NOISE = slice(2, None)


def state_size(n_outputs: int) -> int:
    return _NOISE.start + n_outputs


def next_noise(state: Tensor, fresh: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return each copy's noise ``[B, A]``, either its last or ``fresh``, and the new state."""
    draws = torch.rand(len(state), 1, generator=generator, device=state.device)
    noise = torch.where(draws < state[:, _KEEP_PROBABILITY, None], state[:, _NOISE], fresh)
    return noise, torch.cat([state[:, : _NOISE.start], noise], -1)


def planned(state: Tensor, terminated: Tensor, truncated: Tensor, share: float, fraction: float) -> Tensor:
    """Return the state for the next rollout, from how episodes ended in the last, ``[T, B]``.

    Args:
        share: That of the copies which may hold their noise.
        fraction: How much of the run is done.
    """
    state = state.clone()
    state[terminated.any(0), _HAS_TERMINATED] = 1
    state[(truncated & ~terminated).any(0), _HAS_TERMINATED] = 0
    n_holding = round(share * len(state))
    along = torch.linspace(0, 1, n_holding, device=state.device)
    holds = _LONGEST_HOLD * (_SHORTEST_HOLD / _LONGEST_HOLD) ** along
    holds = holds ** max(0.0, 1 - fraction / _LAST_FRACTION)
    state[:n_holding, _KEEP_PROBABILITY] = (1 - 1 / holds) * (1 - state[:n_holding, _HAS_TERMINATED])
    return state
