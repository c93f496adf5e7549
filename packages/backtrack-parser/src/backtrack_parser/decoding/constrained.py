"""What a decoder may not choose: whatever contradicts a given annotation, or a treebank's constraints."""

import numpy as np

from backtrack_parser.arrays import Floats, Records
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.oracle import fill_move_costs
from backtrack_parser.transitions import ATTACHING, FIRST_TAG, LEFT, RIGHT, SHIFT, TAGGING, State
from backtrack_parser.trees.constraints import FREE, PUNCTUATION, ConstraintTables

# Where the two disagree, a given arc comes before a constraint.
_CONSTRAINT_COST = 0.5


@kernel
def forbid_actions(
    state: State, tables: ConstraintTables, given: Records, costs: Floats, scores: Floats
) -> None:
    """Give minus infinity to the legal actions that must not be taken. One is always left.

    Args:
        given: The `GOLD` rows of what is known of the sentence, or none.
        costs: Room for a number for each move.
    """
    now = state.registers[0]
    if now.phase == TAGGING and len(given) and given[now.front - 1].tag:
        for action in range(FIRST_TAG, len(scores)):
            if action - FIRST_TAG + 1 != given[now.front - 1].tag:
                scores[action] = -np.inf
    if now.phase != ATTACHING:
        return
    for move in range(SHIFT, RIGHT + 1):
        costs[move] = 0
    if len(given):
        fill_move_costs(state, given, costs)
    lowest = np.inf
    for move in range(SHIFT, RIGHT + 1):
        costs[move] += _CONSTRAINT_COST * puts_word_under_leaf(state, tables, move)
        if scores[move] > -np.inf:
            lowest = min(lowest, costs[move])
    for move in range(SHIFT, RIGHT + 1):
        if costs[move] > lowest:
            scores[move] = -np.inf


@kernel
def arc_of(state: State, action: int) -> tuple[int, int]:
    """Return the head and the dependent of the arc that LEFT or RIGHT would make."""
    now = state.registers[0]
    if action == LEFT:
        return int64(now.front), int64(now.top)
    return int64(now.top), int64(now.front)


@kernel
def puts_word_under_leaf(state: State, tables: ConstraintTables, action: int) -> bool:
    """Say whether this action gives a leaf a dependent. Another leaf does not count: it is raised later."""
    if not LEFT <= action <= RIGHT:
        return False
    head, dependent = arc_of(state, action)
    return tables.is_leaf[state.words[head].tag] and not tables.is_leaf[state.words[dependent].tag]


@kernel
def allows_label(state: State, tables: ConstraintTables, given: Records, action: int, label: int) -> bool:
    """Say whether the arc that this action would make may have this label."""
    head, dependent = arc_of(state, action)
    if len(given) and given[dependent - 1].label:
        return label == given[dependent - 1].label
    kind = tables.kinds[label]
    if tables.is_punctuation[state.words[dependent].tag] != (kind == PUNCTUATION):
        return False
    if kind == FREE or kind == PUNCTUATION:  # noqa: SIM109
        return True
    for index in range(min(len(given), state.registers[0].length)):
        if given[index].head == head and tables.kinds[given[index].label] == kind:
            return False
    on_the_left = _has_kind(state, tables, int64(state.words[head].left), kind)
    return not (on_the_left or _has_kind(state, tables, int64(state.words[head].right), kind))


@subroutine
def _has_kind(state: State, tables: ConstraintTables, child: int, kind: int) -> bool:
    """Say whether this child, or one of its siblings further in, has a label of this kind."""
    while child:
        if tables.kinds[state.words[child].label] == kind:
            return True
        child = state.words[child].sibling
    return False
