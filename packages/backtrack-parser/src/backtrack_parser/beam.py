"""Beam search, the classical answer to greedy errors. It takes the place of BACK."""

import math
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Doubles, Integers, Records
from backtrack_parser.decoding.batch import ANALYSIS, Batch, Result, begin_sentence, write_analysis
from backtrack_parser.decoding.constrained import allows_label
from backtrack_parser.decoding.greedy import Choice
from backtrack_parser.decoding.policy import (
    Policy,
    Workspace,
    first_label_row,
    label_arc,
    new_workspace,
    score_actions,
    softmax_at,
)
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.transitions import DONE, WINDOW, Rules, State, apply, new_state
from rl_core.runtime.errors import InputError

# A hypothesis that branches is copied whole, so time grows with the square of a sentence's length.
MAX_BEAM_WORDS = 1_000
# An action this unlikely is not followed, even where the beam has room for it.
_LEAST_PROBABILITY = 1e-3
_LEAST_RANKED_PROBABILITY = 1e-9
_CANDIDATE = np.dtype(
    [
        ("score", "f8"),  # The log-probability of the hypothesis together with the action.
        ("probability", "f8"),  # The probability of the action alone.
        ("label_probability", "f8"),
        ("slot", "i4"),
        ("action", "i4"),
        ("label", "i4"),
        ("lift", "i4"),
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
    least_probability: float


class Ranking(NamedTuple):
    """The best sequences of actions for each sentence. Different ones can give the same analysis.

    Attributes:
        analyses: `ANALYSIS` rows, ``[ranks, words]``.
        scores: Log-probabilities, ``[ranks, sentences]``. Where no more were found, this is minus infinity
            and the analysis repeats the best.
        actions: How many actions each sentence's search took.
    """

    analyses: Records
    scores: Doubles
    actions: Integers

    def result(self, rank: int) -> Result:
        """Return every sentence's analysis of this rank, counting from 0."""
        return Result(self.analyses[rank], self.actions, backs=np.zeros_like(self.actions))


def search(batch: Batch, rules: Rules, policy: Policy, width: int, n_ranks: int = 1) -> Ranking:
    """Keep the ``width`` most probable sequences of actions at each step, and return the best ``n_ranks``."""
    longest = batch.longest()
    if longest > MAX_BEAM_WORDS:
        raise InputError(f"a sentence has {longest:,} words; with a beam the limit is {MAX_BEAM_WORDS:,}")
    beam = _Beam(
        states=new_state(longest, width),
        scores=np.zeros(width),
        n_extensions=np.zeros(width, np.int32),
        candidates=np.zeros(width, _CANDIDATE),
        least_probability=_LEAST_PROBABILITY if n_ranks == 1 else _LEAST_RANKED_PROBABILITY,
    )
    n_sentences = len(batch.bounds) - 1
    ranking = Ranking(
        analyses=np.zeros((n_ranks, len(batch.tokens)), ANALYSIS),
        scores=np.full((n_ranks, n_sentences), -np.inf),
        actions=np.zeros(n_sentences, np.int32),
    )
    work = new_workspace(policy, batch.n_given())
    # With every decision trusted, BACK is never offered.
    _search(batch, rules._replace(trust=-1.0), policy, work, beam, ranking)
    return ranking


@kernel
def _search(
    batch: Batch, rules: Rules, policy: Policy, work: Workspace, beam: _Beam, ranking: Ranking
) -> None:
    n_ranks = len(ranking.scores)
    for sentence in range(len(batch.bounds) - 1):
        for slot in range(len(beam.scores)):
            beam.scores[slot] = beam.candidates[slot].score = 0 if slot == 0 else -np.inf
        beam.candidates[0].slot = 0
        begin_sentence(batch, sentence, _hypothesis(beam, int64(0)), rules, policy, work)
        # A sequence only loses probability, so once the best ones are complete no other can overtake them.
        while not _are_complete(beam, n_ranks):
            _find_candidates(beam, rules, policy, work)
            ranking.actions[sentence] += _extend(beam, rules)
        for rank in range(n_ranks):
            score = ranking.scores[rank, sentence] = beam.candidates[rank].score
            slot = int64(beam.candidates[rank if score > -np.inf else 0].slot)
            analysis = ranking.analyses[rank, batch.bounds[sentence] : batch.bounds[sentence + 1]]
            write_analysis(_hypothesis(beam, slot), analysis)


@subroutine
def _are_complete(beam: _Beam, n_ranks: int) -> bool:
    for candidate in beam.candidates[:n_ranks]:
        if candidate.score > -np.inf and beam.states.registers[candidate.slot].phase != DONE:
            return False
    return True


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
            _insert(beam.candidates, score, slot, Choice(int64(0), int64(0), int64(0), 1.0, 1.0, False))
            continue
        first, stop, best = score_actions(state, rules, policy, work)
        best_probability = softmax_at(work.scores, first, stop, best)
        for action in range(first, stop):
            probability = best_probability * math.exp(work.scores[action] - work.scores[best])
            if probability > beam.least_probability or action == best:
                _insert_action(beam, policy, work, slot, action, probability)


@subroutine
def _insert_action(
    beam: _Beam, policy: Policy, work: Workspace, slot: int, action: int, probability: float
) -> None:
    """Offer an action as a candidate: once for each likely label, if it makes an arc."""
    score = beam.scores[slot] + math.log(probability)
    if score <= beam.candidates[-1].score:
        return
    state = _hypothesis(beam, slot)
    best, lift, best_probability = label_arc(state, policy, work, action)
    choice = Choice(action, best, lift, probability, best_probability, True)
    _insert(beam.candidates, score + math.log(best_probability), slot, choice)
    if not best:
        return
    label_scores = work.scores[first_label_row(policy, action) - 1 :]
    for label in range(1, policy.n_labels + 1):
        label_probability = best_probability * math.exp(min(label_scores[label] - label_scores[best], 0))
        is_likely = label != best and label_probability > beam.least_probability
        if is_likely and allows_label(state, policy.constraints, work.given, action, label):
            choice = Choice(action, label, lift, probability, label_probability, True)
            _insert(beam.candidates, score + math.log(label_probability), slot, choice)


@subroutine
def _insert(candidates: Records, score: float, slot: int, choice: Choice) -> None:
    """Put a candidate at its rank, which drops the worst one."""
    rank = len(candidates)
    while rank and candidates[rank - 1].score < score:
        rank -= 1
        if rank + 1 < len(candidates):
            candidates[rank + 1] = candidates[rank]
    if rank < len(candidates):
        candidate = candidates[rank]
        candidate.score = score
        candidate.slot = slot
        candidate.action = choice.action
        candidate.label = choice.label
        candidate.lift = choice.lift
        candidate.probability = choice.probability
        candidate.label_probability = choice.label_probability


@subroutine
def _extend(beam: _Beam, rules: Rules) -> int:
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
            label = int64(candidate.label)
            lift = int64(candidate.lift)
            apply(state, rules, action, label, lift, candidate.probability, candidate.label_probability)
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
