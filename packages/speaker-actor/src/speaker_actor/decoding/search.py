"""Greedy, beam and sampled decoding of many sequences at once, for actor and speaker alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_core.distributions import sample_categorical

# A sequence this many nats below the best of its problem is dropped.
MARGIN = 6.0

# From a state and each row's last symbol to the next one's log-probabilities, and a new state.
Step = Callable[[Any, Tensor], tuple[Tensor, Any]]


class Found(NamedTuple):
    """A finished sequence, without its end, and its log-probability."""

    symbols: list[int]
    score: float


def search(
    step: Step, state: Any, problems: int, end: int, width: int, longest: int, sample: bool = False
) -> list[list[Found]]:
    """Return up to ``width`` sequences for each problem, best first.

    Args:
        state: Nested tuples of tensors, whose second axis is the problem.
        end: The symbol that ends a sequence, and stands before the first. It is forced after ``longest``.
        sample: Draw one sequence for each problem, from torch's stream.
    """
    owners, totals, last = np.arange(problems), np.zeros(problems), torch.full((problems,), end)
    prefixes, best = np.zeros((problems, 0), np.int64), np.full(problems, -np.inf)
    found: list[list[Found]] = [[] for _ in range(problems)]
    while len(owners):
        log_probs, state = step(state, last)
        if prefixes.shape[1] == longest:
            symbols = torch.full((len(owners), 1), end)
        elif sample:
            symbols = sample_categorical(log_probs, torch.default_generator)[:, None]
        else:
            symbols = log_probs.topk(min(width, log_probs.shape[1])).indices
        scores = (totals[:, None] + log_probs.gather(1, symbols).numpy()).ravel()
        rows = np.repeat(np.arange(len(owners)), symbols.shape[1])
        kept = _best_of_each(owners[rows], scores, width, best)
        rows, scores, chosen = rows[kept], scores[kept], symbols.numpy().ravel()[kept]
        ends = chosen == end
        for row, score in zip(rows[ends].tolist(), scores[ends].tolist(), strict=True):
            found[owners[row]].append(Found(prefixes[row].tolist(), score))
        np.maximum.at(best, owners[rows[ends]], scores[ends])
        rows, totals, chosen = rows[~ends], scores[~ends], chosen[~ends]
        owners, prefixes, last = owners[rows], np.c_[prefixes[rows], chosen], torch.from_numpy(chosen)
        state = _take(state, torch.from_numpy(rows))
    return [sorted(own, key=lambda one: -one.score)[:width] for own in found]


def _best_of_each(owners: Any, scores: Any, width: int, finished: Any) -> Any:
    order = np.lexsort((-scores, owners))
    leaders = np.searchsorted(owners[order], owners[order])
    bar = np.maximum(scores[order][leaders], finished[owners[order]]) - MARGIN
    return order[(np.arange(len(order)) - leaders < width) & (scores[order] >= bar)]


def _take(state: Any, rows: Tensor) -> Any:
    if isinstance(state, tuple):
        return getattr(state, "_make", tuple)(_take(part, rows) for part in state)
    return None if state is None else state.index_select(1, rows)
