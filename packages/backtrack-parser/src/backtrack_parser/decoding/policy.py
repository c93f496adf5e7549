"""The network's forward pass as kernels. `backtrack_parser.network` trains the same sums in torch."""

import math
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Integers, Records
from backtrack_parser.decoding.constrained import allows_label, forbid_actions
from backtrack_parser.decoding.packing import Packed, add_row, swap_rows
from backtrack_parser.features import FEATURE_VALUES, FEATURES, extract
from backtrack_parser.kernel import int64, kernel, subroutine, vector_kernel
from backtrack_parser.oracle import GOLD
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, RIGHT, Rules, State, is_legal
from backtrack_parser.trees.constraints import ConstraintTables

# An action's score is the logit of its being the oracle's choice; times this, it is its Q-value.
TEMPERATURE = 0.2
# A softmax leaves out terms that are this far below the chosen one, and caps those far above it.
_NEGLIGIBLE_GAP = -12
_LARGEST_GAP = 60.0


class Policy(NamedTuple):
    """The weights, laid out so that the hidden layer, of H units, comes from a sum of rows.

    Attributes:
        words: A row for each token and each feature that can hold a word, ``[tokens * slots, H]``.
        symbols: A row for each value of each other feature, ``[values, H]``.
        columns: Which of all features this model has, with those that hold a word first.
        offsets: What to add to each one's value (times ``slots`` for a word) to get its row.
        slots: How many features hold a word.
        output: Rows for the actions, the labels of left and of right arcs, "is lifted", and the lifts.
    """

    words: Packed
    symbols: Packed
    columns: Integers
    offsets: Integers
    slots: int
    output: Floats
    bias: Floats
    n_actions: int
    n_labels: int
    constraints: ConstraintTables


class Workspace(NamedTuple):
    """The memory in which one decision is computed.

    Attributes:
        features: The value of each feature, by name.
        values: The same memory, by column.
        rows: The rows that are added up, one for each of the model's features.
        swaps: The new and the old row of each feature that has changed.
        gates: The sum of those rows' gates, ``[H]``; ``inputs`` likewise.
        scores: One for each row of the policy's ``output``. Only those that are needed are computed.
        given: The `GOLD` rows of what the sentence's analysis must keep. It is empty if nothing is kept.
        costs: How much of that each move would lose.
    """

    features: Records
    values: Integers
    rows: Integers
    swaps: Integers
    gates: Floats
    inputs: Floats
    hidden: Floats
    scores: Floats
    given: Records
    costs: Floats


def new_workspace(policy: Policy, n_given: int = 0) -> Workspace:
    """Allocate the memory for this policy's decisions, with room to keep what is given of so many words."""
    n_outputs, n_hidden = policy.output.shape
    values = np.zeros(len(FEATURES), np.int32)
    return Workspace(
        features=np.frombuffer(values, FEATURE_VALUES),
        values=values,
        rows=np.zeros(len(policy.columns), np.int32),
        swaps=np.zeros((len(policy.columns), 2), np.int32),
        gates=np.zeros(n_hidden, np.float32),
        inputs=np.zeros(n_hidden, np.float32),
        hidden=np.zeros(n_hidden, np.float32),
        scores=np.zeros(n_outputs, np.float32),
        given=np.zeros(n_given, GOLD),
        costs=np.zeros(RIGHT + 1, np.float32),
    )


@vector_kernel
def reset_sums(policy: Policy, work: Workspace) -> None:
    """Start the sums afresh, so that a sentence's rounding does not depend on the one before."""
    for index in range(len(work.rows)):
        work.rows[index] = 0
    for unit in range(len(work.gates)):
        work.gates[unit] = work.inputs[unit] = 0
    add_row(policy.words[0], np.float32(policy.slots), work.gates, work.inputs)
    add_row(policy.symbols[0], np.float32(len(work.rows) - policy.slots), work.gates, work.inputs)


@subroutine
def _list_swaps(policy: Policy, work: Workspace, first: int, stop: int, rows_per_value: int) -> int:
    """Note the new and the old row of each of these features that has changed, and return their number."""
    # Unsigned indices spare numba its test for negative ones.
    n_swaps = np.uint64(0)
    for index in range(np.uint64(first), np.uint64(stop)):
        row = work.values[np.uint32(policy.columns[index])] * rows_per_value + policy.offsets[index]
        old_row = work.rows[index]
        # Every swap is written, and only a real one is counted: a branch here could not be predicted.
        work.swaps[n_swaps, 0] = row
        work.swaps[n_swaps, 1] = old_row
        n_swaps += np.uint64(row != old_row)
        work.rows[index] = row
    return int(np.int64(n_swaps))


@vector_kernel
def _update_hidden(policy: Policy, work: Workspace) -> None:
    """Swap in the rows of those features that changed since the last decision, and apply the gates."""
    n_swaps = _list_swaps(policy, work, int64(0), policy.slots, policy.slots)
    swap_rows(policy.words, work.swaps[:n_swaps], work.gates, work.inputs)
    n_swaps = _list_swaps(policy, work, policy.slots, len(policy.columns), int64(1))
    swap_rows(policy.symbols, work.swaps[:n_swaps], work.gates, work.inputs)

    hidden = work.hidden
    gates = work.gates
    inputs = work.inputs
    for unit in range(len(hidden)):
        hidden[unit] = gates[unit] * inputs[unit] if gates[unit] > 0 else np.float32(0)


@vector_kernel
def _score_outputs(policy: Policy, work: Workspace, first: int, stop: int) -> int:
    """Compute ``scores[first:stop]``, and return the index of the highest."""
    output = policy.output
    hidden = work.hidden
    scores = work.scores
    best = first
    for row in range(first, stop):
        total = policy.bias[row]
        for unit in range(len(hidden)):
            total += output[row, unit] * hidden[unit]
        scores[row] = total
        if total > scores[best]:
            best = row
    return best


@kernel
def softmax_at(scores: Floats, first: int, stop: int, chosen: int) -> float:
    """Return the probability of the index ``chosen`` under the softmax of ``scores[first:stop]``."""
    total = 0.0
    for index in range(first, stop):
        gap = scores[index] - scores[chosen]
        if gap > _NEGLIGIBLE_GAP:
            total += math.exp(np.float32(min(gap, _LARGEST_GAP)))
    return 1 / max(total, 1.0)


@kernel
def score_actions(state: State, rules: Rules, policy: Policy, work: Workspace) -> tuple[int, int, int]:
    """Put the legal actions' scores in ``work.scores``, and minus infinity for any that is forbidden.

    Returns:
        The start and the stop of the range in which the legal actions lie, and the best one.
        With only one legal action, the network is not run.
    """
    # If no move is legal, the tags are.
    first = FIRST_TAG
    stop = policy.n_actions
    for action in range(FIRST_TAG):
        if is_legal(state, action):
            first = min(first, action)
            stop = action + 1
    if stop - first == 1:
        work.scores[first] = 0
        return first, stop, first

    extract(state, rules, work.features)
    _update_hidden(policy, work)
    _score_outputs(policy, work, first, stop)
    if first == BACK:
        work.scores[BACK] += rules.back_bias
    for action in range(FIRST_TAG):
        if not is_legal(state, action):
            work.scores[action] = -np.inf
    forbid_actions(state, policy.constraints, work.given, work.costs, work.scores[:stop])
    best = first
    for action in range(first, stop):
        if work.scores[action] > work.scores[best]:
            best = action
    return first, stop, best


@kernel
def first_label_row(policy: Policy, action: int) -> int:
    """Return where the scores of the labels of LEFT or of RIGHT begin."""
    return policy.n_actions if action == LEFT else policy.n_actions + policy.n_labels


@subroutine
def _best_allowed_label(state: State, policy: Policy, work: Workspace, action: int, best: int) -> int:
    """Return the row of the best label that is allowed, or ``best`` if none is."""
    first = first_label_row(policy, action)
    highest = -np.inf
    for row in range(first, first + policy.n_labels):
        is_higher = work.scores[row] > highest
        if is_higher and allows_label(state, policy.constraints, work.given, action, row - first + 1):
            best = row
            highest = work.scores[row]
    return best


@kernel
def label_arc(state: State, policy: Policy, work: Workspace, action: int) -> tuple[int, int, float]:
    """Return the label, the lift and the label's probability for the arc of the decision just scored."""
    if not LEFT <= action <= RIGHT:
        return 0, 0, 1.0
    first = first_label_row(policy, action)
    stop = first + policy.n_labels
    best = _score_outputs(policy, work, first, stop)
    if not allows_label(state, policy.constraints, work.given, action, best - first + 1):
        best = _best_allowed_label(state, policy, work, action, best)
    probability = softmax_at(work.scores, first, stop, best)

    lift = 0
    is_lifted = policy.n_actions + 2 * policy.n_labels
    first_lift = is_lifted + 1
    if first_lift < len(work.scores):
        _score_outputs(policy, work, is_lifted, first_lift)
        if work.scores[is_lifted] > 0:
            lift = _score_outputs(policy, work, first_lift, len(work.scores)) - first_lift + 1
    return best - first + 1, lift, probability
