"""The dynamic oracle (Goldberg and Nivre, 2012), and the slides' reward for BACK."""

import math
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Records
from backtrack_parser.kernel import kernel, subroutine
from backtrack_parser.transitions import (
    ATTACHING,
    BACK,
    FIRST_TAG,
    LEFT,
    NO_BACK,
    REDUCE,
    RIGHT,
    SHIFT,
    State,
    is_legal,
)
from backtrack_parser.trees.projective import UNKNOWN_HEAD

# The right analysis has one such row a word. Its heads form a projective tree, and the root's head is 0.
# Where it is only partly known, a tag or a label is 0 and a head is UNKNOWN_HEAD.
GOLD = np.dtype([("tag", "i4"), ("head", "i4"), ("label", "i4"), ("lift", "i4")], align=True)
NO_GOLD = np.zeros(0, GOLD)


class Oracle(NamedTuple):
    """What is needed to put a cost on each action.

    Attributes:
        gold: The right analysis, in which word ``n`` has the row ``n - 1``.
        errors: For each position, the summed cost of the actions in force there.
        back_price: The cost of a BACK that undoes no error.
    """

    gold: Records
    errors: Floats
    back_price: float


def new_oracle(gold: Records, longest: int, back_price: float) -> Oracle:
    """Return an oracle with room for a sentence of up to ``longest`` words."""
    return Oracle(gold, np.zeros(longest + 2, np.float32), float(back_price))


@kernel
def fill_costs(state: State, oracle: Oracle, costs: Floats) -> None:
    """Write each action's cost, which is minus its reward. A forbidden action's cost is infinite."""
    now = state.registers[0]
    if now.phase == ATTACHING:
        fill_move_costs(state, oracle.gold, costs)
    for action in range(len(costs)):
        if not is_legal(state, action):
            costs[action] = np.inf
        elif action >= FIRST_TAG:
            gold_tag = oracle.gold[now.front - 1].tag
            costs[action] = gold_tag != 0 and gold_tag != action - FIRST_TAG + 1
        elif action == NO_BACK:
            costs[action] = 0
        elif action == BACK:
            undone_errors = 0.0
            for index in range(now.target, now.position):
                undone_errors += oracle.errors[index]
            costs[action] = -math.log(undone_errors + 1) if undone_errors else oracle.back_price


@kernel
def record_cost(state: State, oracle: Oracle, action: int, cost: float) -> None:
    """Note the cost of an action that is about to be applied, for a BACK that may undo it."""
    now = state.registers[0]
    if action == NO_BACK:
        oracle.errors[now.position] = 0
    elif action != BACK:
        oracle.errors[now.position] += cost


@kernel
def fill_move_costs(state: State, gold: Records, costs: Floats) -> None:
    """Count the gold arcs that each move puts out of reach.

    The counts are exact while words are being read. At the end of the sentence they cover only the
    arcs of the two words at hand.
    """
    now = state.registers[0]
    words = state.words
    front_head = gold[now.front - 1].head
    top_head = gold[max(now.top, 1) - 1].head
    if now.position > now.length:
        last_in_buffer = now.front
        front_head_comes_later = front_head == 0
        top_head_comes_later = top_head == 0 or _is_on_stack(state, top_head)
    else:
        last_in_buffer = now.length
        front_head_comes_later = front_head == 0 or front_head > now.front
        top_head_comes_later = top_head == 0 or top_head > now.front

    # Pushing the front word loses its children on the stack that have no head yet.
    children_on_stack = 0
    index = words[now.top].base
    while index:
        children_on_stack += gold[index - 1].head == now.front
        index = words[words[index].below].base
    # Popping the top word loses its children in the buffer.
    children_in_buffer = 0
    for index in range(now.front, last_in_buffer + 1):
        children_in_buffer += gold[index - 1].head == now.top

    # A move also costs one if it parts a word from a gold head that it could still have had.
    shift_loses_head = _is_on_stack(state, front_head)
    right_loses_head = front_head_comes_later or (shift_loses_head and front_head != now.top)
    costs[SHIFT] = children_on_stack + shift_loses_head
    costs[RIGHT] = children_on_stack + right_loses_head
    costs[LEFT] = children_in_buffer + top_head_comes_later
    costs[REDUCE] = children_in_buffer


@subroutine
def _is_on_stack(state: State, head: int) -> bool:
    return head != UNKNOWN_HEAD and state.words[head].on_stack == 1
