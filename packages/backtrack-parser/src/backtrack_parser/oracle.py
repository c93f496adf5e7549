"""The dynamic oracle (Goldberg and Nivre, 2012), and the slides' reward for BACK."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.kernel import kernel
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

# One row a word. Heads form a projective tree; the root's head is 0.
GOLD = np.dtype([("tag", "i4"), ("head", "i4"), ("label", "i4"), ("lift", "i4")], align=True)


class Oracle(NamedTuple):
    """The right analysis, and the errors that the actions in force have made on each word."""

    gold: NDArray[Any]
    errors: NDArray[np.float32]
    back_price: float


@kernel
def fill_costs(state: State, oracle: Oracle, costs: NDArray[np.float32]) -> None:
    """Write each action's cost, which is minus its reward; a forbidden action's is infinite."""
    now = state.now[0]
    if now.phase == ATTACHING:
        _fill_move_costs(state, oracle.gold, costs)
    for action in range(len(costs)):
        if not is_legal(state, action):
            costs[action] = np.inf
        elif action >= FIRST_TAG:
            costs[action] = action - FIRST_TAG + 1 != oracle.gold[now.front - 1].tag
        elif action == NO_BACK:
            costs[action] = 0
        elif action == BACK:
            undone = 0.0
            for index in range(now.target, now.position):
                undone += oracle.errors[index]
            costs[action] = -math.log(undone + 1) if undone else oracle.back_price


@kernel
def charge(state: State, oracle: Oracle, action: int, cost: float) -> None:
    """Note the cost of an action that is about to be applied."""
    now = state.now[0]
    if action == NO_BACK:
        oracle.errors[now.position] = 0
    elif action != BACK:
        oracle.errors[now.position] += cost


@kernel
def _fill_move_costs(state: State, gold: NDArray[Any], costs: NDArray[np.float32]) -> None:
    """Count the gold arcs that each move puts out of reach.

    The counts are exact while words are being read. At the end of the sentence they cover only the
    arcs of the two words at hand.
    """
    now, words = state.now[0], state.words
    top, front, closing = now.top, now.front, now.position > now.length
    front_head, top_head = gold[front - 1].head, gold[max(top, 1) - 1].head

    waiting_children, index = 0, words[top].base
    while index:
        waiting_children += gold[index - 1].head == front
        index = words[words[index].below].base
    coming_children = 0
    for index in range(front, front + 1 if closing else now.length + 1):
        coming_children += gold[index - 1].head == top

    head_is_stacked = words[front_head].stacked
    front_can_wait = front_head == 0 or (front_head > front and not closing)
    top_can_wait = top_head == 0 or (words[top_head].stacked > 0 if closing else top_head > front)
    costs[SHIFT] = waiting_children + head_is_stacked
    costs[RIGHT] = waiting_children + (front_can_wait or (head_is_stacked > 0 and front_head != top))
    costs[LEFT] = coming_children + top_can_wait
    costs[REDUCE] = coming_children
