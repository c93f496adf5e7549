"""Greedy, beam and sampled decoding of many sequences at once, for actor and speaker alike."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core.distributions import sample_categorical
from rl_core.nn.devices import CPU
from speaker_actor.nn.noise import default_generator

# A sequence this many nats below the best of its problem is dropped.
MARGIN = 6.0

# Nested tuples of tensors and arrays, whose second axis has a row for each unfinished sequence.
State = TypeVar("State")


class Hypothesis(NamedTuple):
    """A finished sequence, without its end, and its log-probability."""

    symbols: list[int]
    score: float


class Rivalry(NamedTuple):
    """Problems that compete, as the ways to go on with one paragraph do. Each array has a row a problem.

    A sequence is dropped once it is ``MARGIN`` behind a rival that has finished, so a problem may end with
    none.

    Attributes:
        contests: A number from 0, which is the same for rivals.
        head_starts: What is added to a problem's scores when rivals are compared.
        margins: How far a sequence may be behind the best of its own problem.
    """

    contests: NDArray[np.int64]
    head_starts: NDArray[np.float64]
    margins: NDArray[np.float64]

    @classmethod
    def none(cls, n_problems: int) -> "Rivalry":
        return cls(np.arange(n_problems), np.zeros(n_problems), np.full(n_problems, MARGIN))

    def among(self, rows: list[int]) -> "Rivalry":
        return Rivalry(self.contests[rows], self.head_starts[rows], self.margins[rows])


def search(
    step: Callable[[State, Tensor], tuple[Tensor, State]],
    state: State,
    n_problems: int,
    *,
    end: int,
    width: int,
    longest: int,
    sample: bool = False,
    device: torch.device = CPU,
    rivalry: Rivalry | None = None,
) -> list[list[Hypothesis]]:
    """Return up to ``width`` sequences for each problem, best first.

    Args:
        step: Maps a state and each row's last symbol to the next one's log-probabilities and a new state.
        state: It starts with a row for each problem.
        end: The symbol that ends a sequence, and stands before the first. It is forced after ``longest``.
        sample: Draw one sequence for each problem, from torch's stream.
        device: Where the state is.
    """
    beams = _Beams(rivalry or Rivalry.none(n_problems), end, width)
    last_symbols = torch.full((n_problems,), end, device=device)
    while len(last_symbols) > 0:
        log_probs, state = step(state, last_symbols)
        if beams.length == longest:
            candidates = torch.full((len(log_probs), 1), end, device=device)
        elif sample:
            candidates = sample_categorical(log_probs, default_generator(device))[:, None]
        else:
            candidates = log_probs.topk(min(width, log_probs.shape[1])).indices
        rows, symbols = beams.extend(candidates.cpu().numpy(), log_probs.gather(1, candidates).cpu().numpy())
        last_symbols = torch.from_numpy(symbols).to(device)
        state = _select_rows(state, rows, torch.from_numpy(rows).to(device))
    return beams.results()


class _Beams:
    """Every problem's finished sequences, and a row for each unfinished one."""

    def __init__(self, rivalry: Rivalry, end: int, width: int) -> None:
        n_problems = len(rivalry.contests)
        self._rivalry = rivalry
        self._end = end
        self._width = width
        self._finished: list[list[Hypothesis]] = [[] for _ in range(n_problems)]
        self._best_finished = np.full(n_problems, -np.inf)
        self._best_of_contest = np.full(rivalry.contests.max(initial=0) + 1, -np.inf)
        # These hold each row's problem, its log-probability and its symbols.
        self._problems: NDArray[np.int64] = np.arange(n_problems)
        self._scores: NDArray[np.float64] = np.zeros(n_problems)
        self._prefixes: NDArray[np.int64] = np.zeros((n_problems, 0), np.int64)

    @property
    def length(self) -> int:
        """How many symbols each unfinished sequence has."""
        return self._prefixes.shape[1]

    def extend(
        self, candidates: NDArray[np.int64], log_probs: NDArray[np.float32]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Keep the best of the next symbols, ``[rows, K]``. Return each new row's parent and symbol."""
        scores = (self._scores[:, None] + log_probs).ravel()
        parents = np.repeat(np.arange(len(candidates)), candidates.shape[1])
        kept = self._best_of_each(self._problems[parents], scores)
        parents = parents[kept]
        scores = scores[kept]
        symbols = candidates.ravel()[kept]

        ends = symbols == self._end
        for row, score in zip(parents[ends].tolist(), scores[ends].tolist(), strict=True):
            self._finished[self._problems[row]].append(Hypothesis(self._prefixes[row].tolist(), score))
        np.maximum.at(self._best_finished, self._problems[parents[ends]], scores[ends])
        contests, head_starts, _ = self._rivalry
        np.maximum.at(self._best_of_contest, contests, head_starts + self._best_finished)

        parents = parents[~ends]
        symbols = symbols[~ends]
        self._scores = scores[~ends]
        self._problems = self._problems[parents]
        self._prefixes = np.column_stack([self._prefixes[parents], symbols])
        return parents, symbols

    def _best_of_each(self, problems: NDArray[np.int64], scores: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the indices of each problem's ``width`` best scores, without those that are far behind."""
        order = np.lexsort((-scores, problems))
        problems = problems[order]
        scores = scores[order]
        leaders = np.searchsorted(problems, problems)
        ranks = np.arange(len(order)) - leaders
        contests, head_starts, margins = self._rivalry
        is_close = scores >= np.maximum(scores[leaders], self._best_finished[problems]) - margins[problems]
        has_a_chance = scores >= (self._best_of_contest[contests] - head_starts - MARGIN)[problems]
        return order[(ranks < self._width) & is_close & has_a_chance]

    def results(self) -> list[list[Hypothesis]]:
        return [
            sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)[: self._width]
            for hypotheses in self._finished
        ]


def _select_rows(state: State, rows: NDArray[np.int64], on_device: Tensor) -> State:
    """Return a state of the same structure, with these rows of each tensor."""
    if isinstance(state, Tensor):
        return cast(State, state.index_select(1, on_device))
    if isinstance(state, np.ndarray):
        return cast(State, state[:, rows])
    if not isinstance(state, tuple):
        return state
    parts = [_select_rows(part, rows, on_device) for part in state]
    is_named = type(state) is not tuple
    return cast(State, type(state)(*parts) if is_named else tuple(parts))
