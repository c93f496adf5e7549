"""Beam search, the classical answer to greedy errors. It takes the place of BACK."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding import Batch, Result, new_result, write_analysis
from backtrack_parser.decoding.policy import (
    Integers,
    Policy,
    Workspace,
    forget,
    label_arc,
    new_workspace,
    probability,
    score_actions,
)
from backtrack_parser.kernel import integer, kernel
from backtrack_parser.transitions import DONE, LEFT, RIGHT, WINDOW, Rules, State, apply, new_state, start
from rl_core.runtime.errors import InputError

# A hypothesis that branches is copied whole, so time grows with the square of a sentence's length.
MAX_BEAM_WORDS = 1_000
_CANDIDATE = np.dtype([("total", "f8"), ("certainty", "f8"), ("slot", "i4"), ("action", "i4")], align=True)
# An action this unlikely is not followed, even where the beam has room for it.
_LEAST_CERTAINTY = 1e-3


class _Beam(NamedTuple):
    """Hypotheses side by side in ``states``: their log-probabilities, and the best ways to extend them."""

    states: State
    totals: NDArray[np.float64]
    extensions: Integers
    candidates: NDArray[Any]


def search(batch: Batch, rules: Rules, policy: Policy, width: int) -> Result:
    """Keep the ``width`` most probable sequences of actions at each step, and return the best."""
    longest = int(np.diff(batch.bounds).max())
    if longest > MAX_BEAM_WORDS:
        raise InputError(f"a sentence has {longest:,} words; with a beam the limit is {MAX_BEAM_WORDS:,}")
    beam = _Beam(
        new_state(longest, width), np.zeros(width), np.zeros(width, np.int32), np.zeros(width, _CANDIDATE)
    )
    result = new_result(batch)
    # With every decision trusted, BACK is never offered.
    _search(batch, rules._replace(trust=-1.0), policy, new_workspace(policy), beam, result)
    return result


@kernel
def _search(batch: Batch, rules: Rules, policy: Policy, work: Workspace, beam: _Beam, result: Result) -> None:
    for sentence in range(len(batch.bounds) - 1):
        begin, end = batch.bounds[sentence], batch.bounds[sentence + 1]
        for slot in range(len(beam.totals)):
            beam.totals[slot] = -np.inf if slot else 0
        best = _hypothesis(beam, integer(0))
        start(best, rules, batch.tokens[begin:end], batch.tags[begin:end])
        forget(policy, work)
        # A sequence only loses probability, so once the best one is complete no other can overtake it.
        while best.now[0].phase != DONE:
            _rank(beam, rules, policy, work)
            result.actions[sentence] += _extend(beam, rules, policy, work)
            best = _hypothesis(beam, integer(beam.candidates[0].slot))
        write_analysis(best, result.analysis[begin:end])


@kernel
def _hypothesis(beam: _Beam, slot: int) -> State:
    now, words, log, undone = beam.states
    n_words, n_steps = len(words) // len(now), len(log) // len(now)
    return State(
        now[slot : slot + 1], words[slot * n_words :][:n_words], log[slot * n_steps :][:n_steps], undone
    )


@kernel
def _rank(beam: _Beam, rules: Rules, policy: Policy, work: Workspace) -> None:
    """Fill ``candidates`` with the best extensions, best first. A complete hypothesis extends to itself."""
    for slot in range(len(beam.totals)):
        beam.candidates[slot].total = -np.inf
    for slot in range(len(beam.totals)):
        state, total = _hypothesis(beam, slot), beam.totals[slot]
        if total <= beam.candidates[-1].total:
            continue
        if state.now[0].phase == DONE:
            _offer(beam.candidates, total, 1.0, slot, integer(0))
            continue
        first, last, best = score_actions(state, rules, policy, work)
        highest = probability(work.scores, first, last, best)
        for action in range(first, last):
            certainty = highest * math.exp(work.scores[action] - work.scores[best])
            if certainty > _LEAST_CERTAINTY or action == best:
                _offer(beam.candidates, total + math.log(certainty), certainty, slot, action)


@kernel
def _offer(candidates: NDArray[Any], total: float, certainty: float, slot: int, action: int) -> None:
    place = len(candidates)
    while place and candidates[place - 1].total < total:
        place -= 1
        if place + 1 < len(candidates):
            candidates[place + 1] = candidates[place]
    if place < len(candidates):
        new = candidates[place]
        new.total, new.certainty, new.slot, new.action = total, certainty, slot, action


@kernel
def _extend(beam: _Beam, rules: Rules, policy: Policy, work: Workspace) -> int:
    """Apply the candidates and return how many actions that took. A hypothesis's last one reuses its slot."""
    for slot in range(len(beam.totals)):
        beam.extensions[slot], beam.totals[slot] = 0, -np.inf
    for candidate in beam.candidates:
        beam.extensions[candidate.slot] += candidate.total > -np.inf
    taken = free = integer(0)
    for candidate in beam.candidates:
        if candidate.total == -np.inf:
            break
        slot = integer(candidate.slot)
        if beam.extensions[slot] > 1:
            beam.extensions[slot] -= 1
            while beam.extensions[free]:
                free += 1
            _copy(_hypothesis(beam, slot), _hypothesis(beam, free))
            beam.extensions[free], candidate.slot, slot = 1, free, free
        state, beam.totals[slot] = _hypothesis(beam, slot), candidate.total
        if state.now[0].phase != DONE:
            if LEFT <= candidate.action <= RIGHT:
                score_actions(state, rules, policy, work)  # The label needs this decision's hidden layer.
            label, lift, label_certainty = label_arc(policy, work, integer(candidate.action))
            apply(state, rules, integer(candidate.action), label, lift, candidate.certainty, label_certainty)
            taken += 1
    return taken


@kernel
def _copy(source: State, target: State) -> None:
    target.now[0] = source.now[0]
    for index in range(source.now[0].length + WINDOW + 2):
        target.words[index] = source.words[index]
    for index in range(source.now[0].steps):
        target.log[index] = source.log[index]
