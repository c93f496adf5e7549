"""Running a policy over sentences. Parsing, training and evaluation all go through this one loop."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding.policy import (
    Floats,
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
from backtrack_parser.oracle import GOLD, Oracle, charge, fill_costs
from backtrack_parser.transitions import (
    BACK,
    DONE,
    FIRST_TAG,
    LEFT,
    NO_BACK,
    RIGHT,
    Rules,
    State,
    apply,
    has_echo,
    new_state,
    start,
)

ANALYSIS = np.dtype([*GOLD.descr, ("tag_certainty", "f4"), ("arc_certainty", "f4")], align=True)
# `start` is where the step's sentence begins among the batch's words. A step is `decided` if the
# network chose it: it was neither the only legal one nor a repeat.
_STEP = np.dtype(
    [(name, "i4") for name in ("start", "position", "top", "front", "target", "action", "decided")]
)
_USUAL_ACTIONS_PER_WORD = 12
_NO_GOLD, _NO_DRAWS = np.zeros(0, GOLD), np.zeros(0, np.int32)


class Batch(NamedTuple):
    """Sentences end to end: where each starts and the last ends, and each word's table row and given tag."""

    bounds: Integers
    tokens: Integers
    tags: Integers


class Result(NamedTuple):
    """A row a word, and the number of actions and of BACKs in each sentence."""

    analysis: NDArray[Any]
    actions: Integers
    backs: Integers


class Trace(NamedTuple):
    """A row for each action taken: where, the rows that its features picked, and every action's cost."""

    steps: NDArray[Any]
    rows: Integers
    costs: Floats


class _Choice(NamedTuple):
    action: int
    label: int
    lift: int
    certainty: float
    label_certainty: float
    decided: int


def new_result(batch: Batch) -> Result:
    counts = np.zeros((2, len(batch.bounds) - 1), np.int32)
    return Result(np.zeros(len(batch.tokens), ANALYSIS), counts[0], counts[1])


def decode(
    batch: Batch,
    rules: Rules,
    policy: Policy,
    gold: NDArray[Any] = _NO_GOLD,
    back_price: float = 1.0,
    draws: Integers = _NO_DRAWS,
) -> tuple[Result, Trace]:
    """Analyse sentences greedily. The trace is empty without ``gold``, which no decision looks at.

    Args:
        draws: For exploration, used in turn: 0 takes the best action, and ``k`` the k-th legal one.
    """
    longest = int((batch.bounds[1:] - batch.bounds[:-1]).max())
    oracle = Oracle(gold, np.zeros(longest + 2, np.float32), float(back_price))

    room = _USUAL_ACTIONS_PER_WORD * len(gold)
    while True:
        rows, costs = np.empty((room, len(policy.columns)), "i4"), np.empty((room, policy.n_actions), "f4")
        result, trace = new_result(batch), Trace(np.empty(room, _STEP), rows, costs)
        taken = _decode(
            batch, rules, policy, new_state(longest), new_workspace(policy), oracle, draws, result, trace
        )
        if not 0 < room < taken:
            return result, Trace._make(array[:taken] for array in trace)
        # A trace that did not fit is played again, now that its length is known.
        room = taken


@kernel
def _decode(
    batch: Batch,
    rules: Rules,
    policy: Policy,
    state: State,
    work: Workspace,
    oracle: Oracle,
    draws: Integers,
    result: Result,
    trace: Trace,
) -> int:
    now, taken = state.now[0], integer(0)
    for sentence in range(len(batch.bounds) - 1):
        begin, end = batch.bounds[sentence], batch.bounds[sentence + 1]
        start(state, rules, batch.tokens[begin:end], batch.tags[begin:end])
        forget(policy, work)
        while now.phase != DONE:
            draw = draws[taken % len(draws)] if len(draws) else 0
            choice = choose(state, rules, policy, work, draw)
            if taken < len(trace.steps):
                judge = Oracle(oracle.gold[begin:end], oracle.errors, oracle.back_price)
                _record(state, work, judge, choice.action, trace, taken)
                trace.steps[taken].start, trace.steps[taken].decided = begin, choice.decided
            apply(
                state,
                rules,
                choice.action,
                choice.label,
                choice.lift,
                choice.certainty,
                choice.label_certainty,
            )
            result.actions[sentence] += 1
            result.backs[sentence] += choice.action == BACK
            taken += 1
        write_analysis(state, result.analysis[begin:end])
    return taken


@kernel
def choose(state: State, rules: Rules, policy: Policy, work: Workspace, draw: int) -> _Choice:
    if has_echo(state):
        step = state.undone[state.now[0].echo]
        sure, label_sure = np.float64(step.certainty), np.float64(step.label_certainty)
        if step.action != NO_BACK and sure * label_sure > rules.trust:
            return _Choice(
                integer(step.action), integer(step.label), integer(step.lift), sure, label_sure, integer(0)
            )
    first, last, action = score_actions(state, rules, policy, work)
    if draw:
        action = _nth_legal(work.scores, first, last, draw)
    label, lift, label_certainty = label_arc(policy, work, action)
    certainty = probability(work.scores, first, last, action)
    return _Choice(action, label, lift, certainty, label_certainty, integer(last - first > 1))


@kernel
def _nth_legal(scores: Floats, first: int, last: int, draw: int) -> int:
    legal = 0
    for action in range(first, last):
        legal += scores[action] > -np.inf
    remaining = draw % max(legal, 1)
    for action in range(first, last):
        if scores[action] > -np.inf:
            if remaining == 0:
                return action
            remaining -= 1
    return first


@kernel
def _record(state: State, work: Workspace, oracle: Oracle, action: int, trace: Trace, at: int) -> None:
    now, step = state.now[0], trace.steps[at]
    step.position, step.top, step.front = now.position, now.top, now.front
    step.target, step.action = now.target, action
    for index in range(len(work.rows)):
        trace.rows[at, index] = work.rows[index]
    fill_costs(state, oracle, trace.costs[at])
    charge(state, oracle, action, trace.costs[at, action])


@kernel
def write_analysis(state: State, analysis: NDArray[Any]) -> None:
    """Copy out a finished sentence.

    An arc's certainty is the product of the probabilities of its label and of every move that was made
    while its word was at hand and had no head.
    """
    for index in range(len(analysis)):
        word, out = state.words[index + 1], analysis[index]
        out.tag, out.head, out.label, out.lift = word.tag, word.head, word.label, word.lift
        out.tag_certainty = out.arc_certainty = 1
    for index in range(state.now[0].steps):
        step = state.log[index]
        if step.action >= FIRST_TAG:
            analysis[step.front - 1].tag_certainty = step.certainty
        elif step.action <= RIGHT and step.top:
            front, top = analysis[step.front - 1], analysis[step.top - 1]
            front.arc_certainty *= step.certainty * (step.label_certainty if step.action == RIGHT else 1)
            if top.head == 0 or top.head > step.top:
                top.arc_certainty *= step.certainty * (step.label_certainty if step.action == LEFT else 1)
