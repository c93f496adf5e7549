"""Greedy decoding. Parsing, training and evaluation all go through this one loop."""

from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Indices, Integers, Records
from backtrack_parser.decoding.batch import Batch, Result, begin_sentence, new_result, write_analysis
from backtrack_parser.decoding.constrained import allows_label, puts_word_under_leaf
from backtrack_parser.decoding.policy import (
    Policy,
    Workspace,
    label_arc,
    new_workspace,
    score_actions,
    softmax_at,
)
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.oracle import NO_GOLD, Oracle, fill_costs, new_oracle, record_cost
from backtrack_parser.transitions import (
    BACK,
    DONE,
    LEFT,
    NO_BACK,
    RIGHT,
    Rules,
    State,
    apply,
    can_replay,
    new_state,
)

_STEP = np.dtype(
    [
        ("start", "i4"),  # Where the step's sentence begins among the batch's words.
        ("position", "i4"),
        ("top", "i4"),
        ("front", "i4"),
        ("target", "i4"),
        ("action", "i4"),
        ("decided", "i4"),  # Whether the network chose the action: it was neither forced nor replayed.
    ]
)
_USUAL_ACTIONS_PER_WORD = 12
_NO_EXPLORATION = np.zeros(0, np.int32)


class Trajectory(NamedTuple):
    """A row for each action that was taken in a batch.

    Attributes:
        steps: The action, and where it was taken.
        rows: The rows of the policy's tables that its features picked, ``[steps, features]``.
        costs: The cost that each action would have had there, ``[steps, actions]``.
    """

    steps: Records
    rows: Integers
    costs: Floats

    def select(self, which: slice | Indices) -> "Trajectory":
        """Return some of the steps."""
        return Trajectory(self.steps[which], self.rows[which], self.costs[which])


class Choice(NamedTuple):
    """An action as `apply` takes it, and whether the network ``decided`` it."""

    action: int
    label: int
    lift: int
    probability: float
    label_probability: float
    decided: bool


def decode(
    batch: Batch,
    rules: Rules,
    policy: Policy,
    gold: Records = NO_GOLD,
    back_price: float = 1.0,
    exploration: Integers = _NO_EXPLORATION,
) -> tuple[Result, Trajectory]:
    """Analyse sentences greedily.

    Args:
        gold: The right analysis, which gives the trajectory its costs. No decision looks at it.
            Without it, the trajectory is empty.
        exploration: Draws that the steps use in turn. A draw of 0 takes the best action. Any other,
            modulo the number of legal actions, says which of those to take.
    """
    longest = batch.longest()
    oracle = new_oracle(gold, longest, back_price)
    capacity = _USUAL_ACTIONS_PER_WORD * len(gold)
    while True:
        result = new_result(batch)
        trajectory = Trajectory(
            steps=np.empty(capacity, _STEP),
            rows=np.empty((capacity, len(policy.columns)), np.int32),
            costs=np.empty((capacity, policy.n_actions), np.float32),
        )
        state = new_state(longest)
        work = new_workspace(policy, batch.n_given())
        n_steps = _decode(batch, rules, policy, state, work, oracle, exploration, result, trajectory)
        if capacity == 0 or n_steps <= capacity:
            return result, trajectory.select(slice(n_steps))
        # A trajectory that did not fit is played again, now that its length is known.
        capacity = n_steps


@kernel
def _decode(
    batch: Batch,
    rules: Rules,
    policy: Policy,
    state: State,
    work: Workspace,
    oracle: Oracle,
    exploration: Integers,
    result: Result,
    trajectory: Trajectory,
) -> int:
    """Fill the result and as much of the trajectory as fits, and return the number of steps."""
    now = state.registers[0]
    n_steps = int64(0)
    for sentence in range(len(batch.bounds) - 1):
        begin = batch.bounds[sentence]
        end = batch.bounds[sentence + 1]
        begin_sentence(batch, sentence, state, rules, policy, work)
        while now.phase != DONE:
            draw = exploration[n_steps % len(exploration)] if len(exploration) else 0
            action, label, lift, probability, label_probability, decided = choose(
                state, rules, policy, work, draw
            )
            if n_steps < len(trajectory.steps):
                sentence_oracle = Oracle(oracle.gold[begin:end], oracle.errors, oracle.back_price)
                _record_step(state, work, sentence_oracle, action, trajectory, n_steps)
                trajectory.steps[n_steps].start = begin
                trajectory.steps[n_steps].decided = decided
            apply(state, rules, action, label, lift, probability, label_probability)
            result.actions[sentence] += 1
            if action == BACK:
                result.backs[sentence] += 1
            n_steps += 1
        write_analysis(state, result.analysis[begin:end])
    return n_steps


@kernel
def choose(state: State, rules: Rules, policy: Policy, work: Workspace, draw: int) -> Choice:
    """Repeat a trusted action of an earlier reading, or else ask the network. A ``draw`` of 0 is greedy."""
    # What kept to the given annotations on an earlier reading may not do so now.
    if can_replay(state) and not len(work.given):
        step = state.undone[state.registers[0].replay]
        probability = np.float64(step.probability)
        label_probability = np.float64(step.label_probability)
        is_trusted = step.action != NO_BACK and probability * label_probability > rules.trust
        if is_trusted and _is_allowed(state, policy, work, int64(step.action), int64(step.label)):
            return Choice(
                int64(step.action), int64(step.label), int64(step.lift), probability, label_probability, False
            )
    first, stop, action = score_actions(state, rules, policy, work)
    if draw:
        action = _drawn_action(work.scores, first, stop, draw)
    label, lift, label_probability = label_arc(state, policy, work, action)
    probability = softmax_at(work.scores, first, stop, action)
    return Choice(action, label, lift, probability, label_probability, stop - first > 1)


@subroutine
def _is_allowed(state: State, policy: Policy, work: Workspace, action: int, label: int) -> bool:
    if not LEFT <= action <= RIGHT:
        return True
    if puts_word_under_leaf(state, policy.constraints, action):
        return False
    return allows_label(state, policy.constraints, work.given, action, label)


@subroutine
def _drawn_action(scores: Floats, first: int, stop: int, draw: int) -> int:
    """Return the legal action whose rank among them is ``draw`` modulo their number."""
    n_legal = 0
    for action in range(first, stop):
        n_legal += scores[action] > -np.inf
    to_skip = draw % max(n_legal, 1)
    for action in range(first, stop):
        if scores[action] > -np.inf:
            if to_skip == 0:
                return action
            to_skip -= 1
    return first


@subroutine
def _record_step(
    state: State, work: Workspace, oracle: Oracle, action: int, trajectory: Trajectory, at: int
) -> None:
    now = state.registers[0]
    step = trajectory.steps[at]
    step.position = now.position
    step.top = now.top
    step.front = now.front
    step.target = now.target
    step.action = action
    for index in range(len(work.rows)):
        trajectory.rows[at, index] = work.rows[index]
    fill_costs(state, oracle, trajectory.costs[at])
    record_cost(state, oracle, action, trajectory.costs[at, action])
