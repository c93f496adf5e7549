"""The network's forward pass as kernels, and the choice of an action. `network.py` trains the same sums."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.features import N_FEATURES, extract
from backtrack_parser.kernel import kernel, vector_kernel
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, RIGHT, Rules, State, is_legal

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
# An action's score is the logit of its being the oracle's choice; times this, it is its Q-value.
TEMPERATURE = 0.2


class Policy(NamedTuple):
    """The weights, laid out so that the hidden layer is a sum of rows.

    Attributes:
        words: A row for each word and each feature that can hold it, ``[words * slots, H]``.
        symbols: A row for each value of each other feature, ``[values, H]``.
        columns: Which of all features this model has, the ``slots`` word features first.
        offsets: What to add to each one's value (times ``slots`` for a word) to get its row.
        output: Rows for the actions, the labels of left and of right arcs, "is lifted", and the lifts.
    """

    words: Floats
    symbols: Floats
    columns: Integers
    offsets: Integers
    slots: int
    output: Floats
    bias: Floats
    n_actions: int
    n_labels: int


class Workspace(NamedTuple):
    """One decision's features, rows, layers and scores; ``rows`` are those that ``sums`` adds up."""

    values: Integers
    rows: Integers
    swaps: Integers
    sums: Floats
    hidden: Floats
    scores: Floats


def new_workspace(policy: Policy) -> Workspace:
    outputs, width = policy.output.shape
    features = len(policy.columns)
    integers = [np.zeros(shape, np.int32) for shape in (N_FEATURES, features, (features, 2))]
    return Workspace._make(integers + [np.zeros(n, np.float32) for n in (2 * width, width, outputs)])


@vector_kernel
def forget(policy: Policy, work: Workspace) -> None:
    """Start the sums afresh, so that a sentence's rounding does not depend on the one before."""
    for index in range(len(work.rows)):
        work.rows[index] = 0
    words, symbols = np.float32(policy.slots), np.float32(len(work.rows) - policy.slots)
    for unit in range(len(work.sums)):
        work.sums[unit] = words * policy.words[0, unit] + symbols * policy.symbols[0, unit]


@vector_kernel
def _swap_rows(table: Floats, swaps: Integers, sums: Floats) -> None:
    """Add one row and take away another, for each pair. Three at a time lets their cache misses overlap."""
    whole = len(swaps) - len(swaps) % 3
    for at in range(0, whole, 3):
        new_a, new_b, new_c = table[swaps[at, 0]], table[swaps[at + 1, 0]], table[swaps[at + 2, 0]]
        old_a, old_b, old_c = table[swaps[at, 1]], table[swaps[at + 1, 1]], table[swaps[at + 2, 1]]
        for unit in range(len(sums)):
            sums[unit] += new_a[unit] + new_b[unit] + new_c[unit] - old_a[unit] - old_b[unit] - old_c[unit]
    for at in range(whole, len(swaps)):
        new, old = table[swaps[at, 0]], table[swaps[at, 1]]
        for unit in range(len(sums)):
            sums[unit] += new[unit] - old[unit]


@vector_kernel
def _update_hidden(policy: Policy, work: Workspace) -> None:
    """Swap in the rows of those features that changed since the last decision."""
    sums, hidden, changed = work.sums, work.hidden, 0
    for index in range(len(policy.columns)):
        value = work.values[policy.columns[index]]
        row = value * (policy.slots if index < policy.slots else 1) + policy.offsets[index]
        work.swaps[changed, 0], work.swaps[changed, 1] = row, work.rows[index]
        changed += row != work.rows[index]
        work.rows[index] = row
        if index + 1 == policy.slots:
            _swap_rows(policy.words, work.swaps[:changed], sums)
            changed = 0
    _swap_rows(policy.symbols, work.swaps[:changed], sums)
    gates, inputs = sums[: len(hidden)], sums[len(hidden) :]
    for unit in range(len(hidden)):
        hidden[unit] = gates[unit] * inputs[unit] if gates[unit] > 0 else np.float32(0)


@vector_kernel
def _score(policy: Policy, work: Workspace, first: int, last: int) -> int:
    """Compute a range of outputs, and return the highest one's index."""
    output, hidden, scores, best = policy.output, work.hidden, work.scores, first
    for row in range(first, last):
        total = policy.bias[row]
        for unit in range(len(hidden)):
            total += output[row, unit] * hidden[unit]
        scores[row] = total
        if total > scores[best]:
            best = row
    return best


@kernel
def probability(scores: Floats, first: int, last: int, chosen: int) -> float:
    """Return one term of the softmax of ``scores[first:last]``."""
    total = 0.0
    for index in range(first, last):
        gap = scores[index] - scores[chosen]
        if gap > -12:
            total += math.exp(np.float32(min(gap, 60.0)))
    return 1 / max(total, 1.0)


@kernel
def score_actions(state: State, rules: Rules, policy: Policy, work: Workspace) -> tuple[int, int, int]:
    """Put the legal actions' scores in ``work.scores``, and minus infinity between them.

    Returns:
        The range in which the legal actions lie, and the best one. With only one, nothing is computed.
    """
    first, last = FIRST_TAG, policy.n_actions
    for action in range(FIRST_TAG):
        if is_legal(state, action):
            first, last = min(first, action), action + 1
    if last - first == 1:
        work.scores[first] = 0
        return first, last, first
    extract(state, rules, work.values)
    _update_hidden(policy, work)
    _score(policy, work, first, last)
    work.scores[BACK] += rules.back_bias if first == BACK else 0
    best = first
    for action in range(first, last):
        if action < FIRST_TAG and not is_legal(state, action):
            work.scores[action] = -np.inf
        elif work.scores[action] > work.scores[best]:
            best = action
    return first, last, best


@kernel
def label_arc(policy: Policy, work: Workspace, action: int) -> tuple[int, int, float]:
    """Return the label, the lift and the label's probability for the arc of the decision just scored."""
    if not LEFT <= action <= RIGHT:
        return 0, 0, 1.0
    first = policy.n_actions + (0 if action == LEFT else policy.n_labels)
    best = _score(policy, work, first, first + policy.n_labels)
    certainty = probability(work.scores, first, first + policy.n_labels, best)
    lifted, lift = policy.n_actions + 2 * policy.n_labels, 0
    if lifted + 1 < len(work.scores) and work.scores[_score(policy, work, lifted, lifted + 1)] > 0:
        lift = _score(policy, work, lifted + 1, len(work.scores)) - lifted
    return best - first + 1, lift, certainty
