"""Beam search, the classical answer to greedy errors. It takes the place of BACK."""

import math
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Doubles, Integers, Records
from backtrack_parser.decoding.batch import Batch, Result, new_result, write_analysis
from backtrack_parser.decoding.policy import (
    Policy,
    Workspace,
    label_arc,
    new_workspace,
    reset_sums,
    score_actions,
    softmax_at,
)
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.transitions import DONE, LEFT, RIGHT, WINDOW, Rules, State, apply, new_state, start
from rl_core.runtime.errors import InputError

# A hypothesis that branches is copied whole, so time grows with the square of a sentence's length.
MAX_BEAM_WORDS = 1_000
# An action this unlikely is not followed, even where the beam has room for it.
_LEAST_PROBABILITY = 1e-3
_CANDIDATE = np.dtype(
    [
        ("score", "f8"),  # The log-probability of the hypothesis together with the action.
        ("probability", "f8"),  # The probability of the action alone.
        ("slot", "i4"),
        ("action", "i4"),
    ],
    align=True,
)


class _Beam(NamedTuple):
    """Hypotheses side by side, each in its slot.

    Attributes:
        scores: Each one's log-probability, or minus infinity for an empty slot.
        n_extensions: How many candidates extend each one.
        candidates: The best ways to extend a hypothesis by one action, best first.
    """

    states: State
    scores: Doubles
    n_extensions: Integers
    candidates: Records


def search(batch: Batch, rules: Rules, policy: Policy, width: int) -> Result:
    """Keep the ``width`` most probable sequences of actions at each step, and return the best."""
    longest = batch.longest()
    if longest > MAX_BEAM_WORDS:
        raise InputError(f"a sentence has {longest:,} words; with a beam the limit is {MAX_BEAM_WORDS:,}")
    beam = _Beam(
        states=new_state(longest, width),
        scores=np.zeros(width),
        n_extensions=np.zeros(width, np.int32),
        candidates=np.zeros(width, _CANDIDATE),
    )
    result = new_result(batch)
    # With every decision trusted, BACK is never offered.
    _search(batch, rules._replace(trust=-1.0), policy, new_workspace(policy), beam, result)
    return result


@kernel
def _search(batch: Batch, rules: Rules, policy: Policy, work: Workspace, beam: _Beam, result: Result) -> None:
    for sentence in range(len(batch.bounds) - 1):
        begin = batch.bounds[sentence]
        end = batch.bounds[sentence + 1]
        beam.scores[0] = 0
        for slot in range(1, len(beam.scores)):
            beam.scores[slot] = -np.inf
        best = _hypothesis(beam, int64(0))
        start(best, rules, batch.tokens[begin:end], batch.tags[begin:end])
        reset_sums(policy, work)
        # A sequence only loses probability, so once the best one is complete no other can overtake it.
        while best.registers[0].phase != DONE:
            _find_candidates(beam, rules, policy, work)
            result.actions[sentence] += _extend(beam, rules, policy, work)
            best = _hypothesis(beam, int64(beam.candidates[0].slot))
        write_analysis(best, result.analysis[begin:end])


@subroutine
def _hypothesis(beam: _Beam, slot: int) -> State:
    """Return a view of the configuration in one slot."""
    registers, words, history, undone = beam.states
    n_words = len(words) // len(registers)
    n_steps = len(history) // len(registers)
    return State(
        registers[slot : slot + 1],
        words[slot * n_words : (slot + 1) * n_words],
        history[slot * n_steps : (slot + 1) * n_steps],
        undone,
    )


@subroutine
def _find_candidates(beam: _Beam, rules: Rules, policy: Policy, work: Workspace) -> None:
    """Fill ``candidates`` with the best extensions. A complete hypothesis extends to itself."""
    for slot in range(len(beam.scores)):
        beam.candidates[slot].score = -np.inf
    for slot in range(len(beam.scores)):
        state = _hypothesis(beam, slot)
        score = beam.scores[slot]
        if score <= beam.candidates[-1].score:
            continue
        if state.registers[0].phase == DONE:
            _insert(beam.candidates, score, 1.0, slot, int64(0))
            continue
        first, stop, best = score_actions(state, rules, policy, work)
        best_probability = softmax_at(work.scores, first, stop, best)
        for action in range(first, stop):
            probability = best_probability * math.exp(work.scores[action] - work.scores[best])
            if probability > _LEAST_PROBABILITY or action == best:
                _insert(beam.candidates, score + math.log(probability), probability, slot, action)


@subroutine
def _insert(candidates: Records, score: float, probability: float, slot: int, action: int) -> None:
    """Put a candidate at its rank, which drops the worst one."""
    rank = len(candidates)
    while rank and candidates[rank - 1].score < score:
        rank -= 1
        if rank + 1 < len(candidates):
            candidates[rank + 1] = candidates[rank]
    if rank < len(candidates):
        candidate = candidates[rank]
        candidate.score = score
        candidate.probability = probability
        candidate.slot = slot
        candidate.action = action


@subroutine
def _extend(beam: _Beam, rules: Rules, policy: Policy, work: Workspace) -> int:
    """Apply the candidates, and return how many actions that took."""
    for slot in range(len(beam.scores)):
        beam.n_extensions[slot] = 0
        beam.scores[slot] = -np.inf
    n_candidates = 0
    while n_candidates < len(beam.candidates) and beam.candidates[n_candidates].score > -np.inf:
        beam.n_extensions[beam.candidates[n_candidates].slot] += 1
        n_candidates += 1

    n_actions = free_slot = int64(0)
    for rank in range(n_candidates):
        candidate = beam.candidates[rank]
        slot = int64(candidate.slot)
        # The last extension of a hypothesis takes over its slot, and each earlier one works on a copy.
        if beam.n_extensions[slot] > 1:
            beam.n_extensions[slot] -= 1
            while beam.n_extensions[free_slot]:
                free_slot += 1
            _copy(_hypothesis(beam, slot), _hypothesis(beam, free_slot))
            beam.n_extensions[free_slot] = 1
            candidate.slot = slot = free_slot
        beam.scores[slot] = candidate.score
        state = _hypothesis(beam, slot)
        if state.registers[0].phase != DONE:
            action = int64(candidate.action)
            if LEFT <= action <= RIGHT:
                score_actions(state, rules, policy, work)  # The label needs this decision's hidden layer.
            label, lift, label_probability = label_arc(policy, work, action)
            apply(state, rules, action, label, lift, candidate.probability, label_probability)
            n_actions += 1
    return n_actions


@subroutine
def _copy(source: State, target: State) -> None:
    now = source.registers[0]
    target.registers[0] = now
    for index in range(now.length + WINDOW + 2):
        target.words[index] = source.words[index]
    for index in range(now.steps):
        target.history[index] = source.history[index]
