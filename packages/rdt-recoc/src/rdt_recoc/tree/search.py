"""Sending rows down a trained tree."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.compiled import Array, Scalar, inlined, inner_kernel, kernel
from rdt_recoc.tree.units import largest, softmax

# The columns of ``Layout.nodes``.
FIRST_UNIT, FIRST_BRANCH = 0, 1
# A linear leaf that is this sure of a class ends the search.
_SURE = 0.9
# The search stops when the next branch could not win with this share of its mass.
_HOPE = 0.7
# As a share of the likeliest class of the same leaf.
_DECISIVE = 0.1
# Less likely paths and classes are not worth keeping.
_NEGLIGIBLE = 1e-4
# The weight of "some class that the search did not meet", against a total of at most 1 for those it did.
UNSEEN = 0.003
_BLOCK = 64


class Layout(NamedTuple):
    """A tree as flat arrays. Inner nodes come first, each before its children.

    A node owns a run of linear units and a run of branches. A branch leads to a node or, from a leaf,
    to a class (−1: none of the leaf's). With one unit fewer than branches, the first branch has the
    logit 0; with no unit, the branches' ``values`` are the answer.

    Attributes:
        nodes: Where each node's two runs start, and a last row for where they end, ``[nodes + 1, 2]``.
        frame: A dense feature x enters as (x − ``frame[0]``) × ``frame[1]``.
        weights: ``[units, D]``, or no columns if the weights are sparse. Each feature then has a run of
            ``entries`` for each node that it matters to; ``runs`` holds those (node, first entry) pairs,
            in order, from ``feature_runs[feature]`` on.
        entries: The bits of a float32 weight, with the unit's place in its node under ``unit_mask``.
            Sparse prediction mostly waits for memory, and this halves what it reads.
        widest: The most branches that a node has; ``depth`` is the longest path's length.
    """

    nodes: Array
    branches: Array
    values: Array
    bias: Array
    frame: Array
    weights: Array
    feature_runs: Array
    runs: Array
    entries: Array
    unit_mask: int
    n_inner: int
    widest: int
    depth: int


class Batch(NamedTuple):
    """Rows to predict: ``dense``, or the CSR arrays for a tree with sparse weights."""

    dense: Array
    indptr: Array
    columns: Array
    values: Array


class Answers(NamedTuple):
    """For each row: its best ``classes`` ``[N, k]`` (−1: no more were met) and their ``scores``; the
    first ``leaves`` reached; and the ``operations``, or dot products, that the decision took."""

    classes: Array
    scores: Array
    leaves: Array
    operations: Array


class _Scratch(NamedTuple):
    x: Array
    spans: Array
    policy: Array
    open_nodes: Array
    open_masses: Array
    met_classes: Array
    met_masses: Array
    places: Array


@inlined
def _load(frame: Array, row: Array, x: Array) -> Scalar:
    """Write a dense row's float32 coordinates to ``x``, and say whether they are finite."""
    check = np.float32(0)
    for feature in range(len(x)):
        x[feature] = (row[feature] - frame[0, feature]) * frame[1, feature]
        check += x[feature] * x[feature]
    return check < 1e36


@inlined
def _dot(weights: Array, unit: int, x: Array) -> Scalar:
    total = np.float32(0)
    for feature in range(len(x)):
        total += weights[unit, feature] * x[feature]
    return total


@inlined
def _add_sparse(tree: Layout, node: int, batch: Batch, row: int, spans: Array, out: Array) -> None:
    """Add a sparse row's products with a node's units to ``out``."""
    runs, entries, n_spans = tree.runs, tree.entries, 0
    for place in range(batch.indptr[row], batch.indptr[row + 1]):
        column = np.uint64(batch.columns[np.uint64(place)])
        low = np.uint64(tree.feature_runs[column])
        size = np.uint64(tree.feature_runs[column + np.uint64(1)]) - low
        present = size > 0
        while size > 1:
            half = size >> np.uint64(1)
            low += half * np.uint64(runs[low + half, 0] <= node)
            size -= half
        first = runs[low, 1]
        # Reading each run's first entry here lets the waits for memory overlap.
        spans[n_spans, 0], spans[n_spans, 1] = first, runs[low + np.uint64(1), 1]
        spans[n_spans, 2], spans[n_spans, 3] = place - batch.indptr[row], entries[np.uint64(first)]
        n_spans += present & (runs[low, 0] == node)
    for span in range(n_spans):
        value = batch.values[batch.indptr[row] + spans[span, 2]]
        for entry in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1])):
            unit = entries[entry] & np.uint64(tree.unit_mask)
            out[unit] += np.uint32(entries[entry] ^ unit).view(np.float32) * value


@inner_kernel
def _logits(tree: Layout, node: int, batch: Batch, row: int, x: Array, spans: Array, out: Array) -> int:
    """Write the logits of a node's branches, and return how many units that took."""
    first, end = tree.nodes[node, FIRST_UNIT], tree.nodes[node + 1, FIRST_UNIT]
    out[0] = 0
    out = out[tree.nodes[node + 1, FIRST_BRANCH] - tree.nodes[node, FIRST_BRANCH] - (end - first) :]
    bias = tree.bias[first:end]
    if len(x):
        for unit in range(len(bias)):
            out[unit] = bias[unit] + _dot(tree.weights, np.uint64(first + unit), x)
    else:
        for unit in range(len(bias)):
            out[unit] = bias[unit]
        _add_sparse(tree, node, batch, row, spans, out)
    return len(bias)


@kernel
def _make_spans(batch: Batch) -> Array:
    longest = 0
    for row in range(len(batch.indptr) - 1):
        longest = max(longest, batch.indptr[row + 1] - batch.indptr[row])
    return np.empty((longest, 4), np.int32)


@inlined
def _meet(scratch: _Scratch, n_met: int, label: int, mass: Scalar, decisive: bool) -> int:
    """Add to a class's (whole, decisive) masses, and return its place among those met."""
    # ``places`` is a hash table that is never cleared.
    mask = len(scratch.places) - 1
    slot = label & mask
    # An entry left by an earlier row points past the classes met, or to one that hashes elsewhere.
    while scratch.places[slot] < n_met and scratch.met_classes[scratch.places[slot], 1] == slot:
        if scratch.met_classes[scratch.places[slot], 0] == label:
            scratch.met_masses[scratch.places[slot], 0] += mass
            scratch.met_masses[scratch.places[slot], 1] += mass * decisive
            return scratch.places[slot]
        slot = (slot + 1) & mask
    scratch.places[slot] = n_met
    scratch.met_masses[n_met, 0], scratch.met_masses[n_met, 1] = mass, mass * decisive
    scratch.met_classes[n_met, 0], scratch.met_classes[n_met, 1] = label, slot
    return n_met


@inlined
def _position_of_largest(values: Array, count: int) -> int:
    top, position = largest(values, np.intp(0), count), 0
    while position < count - 1 and values[position] != top:
        position += 1
    return position


@inlined
def _choose(
    tree: Layout, node: int, mass: Scalar, keep_others: bool, scratch: _Scratch, n_open: int
) -> tuple[int, Scalar, int]:
    """From a node's logits, return its likeliest child, that child's mass, and how many branches are open."""
    first, policy = tree.nodes[node, FIRST_BRANCH], scratch.policy
    count = tree.nodes[node + 1, FIRST_BRANCH] - first
    taken = int(policy[1] > policy[0]) if count == 2 else _position_of_largest(policy, count)
    if not keep_others:
        return tree.branches[first + taken], mass, n_open
    softmax(policy, count)
    children = tree.branches[first : first + count]
    for branch in range(count):
        if branch != taken and mass * policy[branch] > _NEGLIGIBLE:
            scratch.open_nodes[n_open], scratch.open_masses[n_open] = children[branch], mass * policy[branch]
            n_open += 1
    return tree.branches[first + taken], mass * policy[taken], n_open


@inlined
def _leaf_shares(tree: Layout, leaf: int, linear: bool, policy: Array) -> int:
    """Put a leaf's probabilities in ``policy``, which holds a linear one's logits, and return how many."""
    first = tree.nodes[leaf, FIRST_BRANCH]
    count = tree.nodes[leaf + 1, FIRST_BRANCH] - first
    if linear:
        # However sure the leaf is of "none", its classes stay in order.
        policy[0] = min(policy[0], largest(policy, np.intp(1), count) + np.float32(20))
        softmax(policy, count)
    else:
        for branch in range(count):
            policy[branch] = tree.values[first + branch]
    return count


@inner_kernel
def _search_row(
    tree: Layout, batch: Batch, row: int, beam: int, dives: int, scratch: _Scratch, answers: Answers
) -> None:
    """Dive along likeliest children, first from the root and then from the likeliest branch passed by.

    The decision is taken after ``beam`` dives, or sooner once it is clear. Going on to ``dives`` only
    ranks the other classes, so that every kind of prediction agrees on the first.
    """
    masses, decided = scratch.met_masses, False
    # Given a literal 0, numba would compile each kernel below twice.
    zero: Scalar = np.int64(0)
    node = n_open = n_met = best = zero
    mass, operations = np.float32(1), 0
    for dive in range(max(beam, dives)):
        while node < tree.n_inner:
            operations += _logits(tree, node, batch, row, scratch.x, scratch.spans, scratch.policy)
            node, mass, n_open = _choose(tree, node, mass, max(beam, dives) > 1, scratch, n_open)
        answers.leaves[row] = answers.leaves[row] if dive else node
        linear, sure = tree.nodes[node + 1, FIRST_UNIT] > tree.nodes[node, FIRST_UNIT], False
        if linear:
            operations += _logits(tree, node, batch, row, scratch.x, scratch.spans, scratch.policy)
        shares = scratch.policy[: _leaf_shares(tree, node, linear, scratch.policy)]
        top, first = largest(shares, int(linear), len(shares)), tree.nodes[node, FIRST_BRANCH]
        # The leaf's likely classes take part in the decision; the others are met only for a ranking.
        least = top * np.float32(_NEGLIGIBLE if dives > 1 else _DECISIVE)
        for branch in range(np.uint64(linear), np.uint64(len(shares))):
            if shares[branch] >= least:
                decisive = shares[branch] >= top * np.float32(_DECISIVE)
                place = _meet(
                    scratch, n_met, tree.branches[first + np.int64(branch)], mass * shares[branch], decisive
                )
                n_met += place == n_met
                if decisive and not decided:
                    best = place if masses[place, 1] > masses[best, 1] else best
                    sure |= linear and shares[branch] > _SURE and place == best
        if not decided:
            answers.operations[row] = operations
        if n_open == 0:
            break
        following, n_open = _position_of_largest(scratch.open_masses, n_open), n_open - 1
        node, mass = scratch.open_nodes[following], scratch.open_masses[following]
        scratch.open_nodes[following], scratch.open_masses[following] = (
            scratch.open_nodes[n_open],
            scratch.open_masses[n_open],
        )
        decided |= sure or dive + 1 >= beam or masses[best, 1] > _HOPE * mass
        if decided and dive + 1 >= dives:
            break
    _rank(scratch, n_met, best, answers.classes[row], answers.scores[row])


@inlined
def _rank(scratch: _Scratch, n_met: int, best: int, classes: Array, scores: Array) -> None:
    masses, total, top = scratch.met_masses[:, 0], UNSEEN, scratch.met_masses[best, 0]
    for place in range(n_met):
        total += masses[place]
        top = top if place == best else max(top, 1.001 * masses[place] + 1e-9)
    total += top - masses[best]
    for rank in range(len(classes)):
        classes[rank], scores[rank] = -1, 0
    if not n_met:
        return
    classes[0], scores[0], filled = scratch.met_classes[best, 0], top / total, 1
    # An insertion sort that keeps k. The likeliest leaves come first, so most classes fall off at once.
    for place in range(n_met if len(classes) > 1 else 0):
        score, rank = masses[place] / total, min(filled, len(classes) - 1)
        if place == best or (rank < filled and score <= scores[rank]):
            continue
        filled = rank + 1
        while rank > 1 and score > scores[rank - 1]:
            classes[rank], scores[rank] = classes[rank - 1], scores[rank - 1]
            rank -= 1
        classes[rank], scores[rank] = scratch.met_classes[place, 0], score


@kernel
def search(tree: Layout, batch: Batch, beam: int, dives: int, answers: Answers) -> int:
    """Classify each row. Return the first that is not finite, or −1."""
    room = max(beam, dives) * tree.widest
    table = 16
    while table < 2 * room:
        table *= 2
    scratch = _Scratch(
        np.empty(tree.weights.shape[1], np.float32),
        _make_spans(batch),
        np.empty(tree.widest, np.float32),
        np.empty(min(room * tree.depth, len(tree.nodes)), np.int32),
        np.empty(min(room * tree.depth, len(tree.nodes)), np.float32),
        np.empty((room, 2), np.int32),
        np.empty((room, 2)),
        np.zeros(table, np.int32),
    )
    for row in range(len(answers.leaves)):
        if len(scratch.x) and not _load(tree.frame, batch.dense[row], scratch.x):
            return row
        _search_row(tree, batch, row, beam, dives, scratch, answers)
    return -1


@kernel
def regress(tree: Layout, batch: Batch, leaves: Array) -> Array:
    """Return each row's value at its leaf."""
    x, out, values = (
        np.empty(tree.weights.shape[1], np.float32),
        np.empty(2, np.float32),
        np.empty(len(leaves)),
    )
    spans = _make_spans(batch)
    for row, leaf in enumerate(leaves):
        if len(x):
            _load(tree.frame, batch.dense[row], x)
        values[row] = (
            out[1]
            if _logits(tree, leaf, batch, row, x, spans, out)
            else tree.values[tree.nodes[leaf, FIRST_BRANCH]]
        )
    return values


@kernel
def descend(frame: Array, planes: Array, children: Array, depth: int, X: Array, ends: Array) -> int:
    """Write where each row's likeliest path ends in a binary tree; return as ``search`` does.

    This is ``search``'s first dive for a block of rows at a time: their steps do not wait for one
    another, and nothing branches. ``planes`` holds each node's weights, then its bias; a leaf is
    its own child.
    """
    n_features = X.shape[1]
    block = np.zeros((min(_BLOCK, len(X)), planes.shape[1]), np.float32)
    block[:, n_features] = 1
    return _descend_blocks(frame, planes, children, depth, X, ends, block)


@kernel
def descend_one(frame: Array, planes: Array, children: Array, depth: int, x: Array) -> int:
    """Return where one row's path ends, or −1 if the row is not finite."""
    end = np.empty(1, np.int32)
    return end[0] if descend(frame, planes, children, depth, x[None, :], end) < 0 else -1


@inner_kernel
def _descend_blocks(
    frame: Array, planes: Array, children: Array, depth: int, X: Array, ends: Array, block: Array
) -> int:
    for start in range(0, len(X), _BLOCK):
        nodes = ends[start : start + _BLOCK]
        for row in range(len(nodes)):
            nodes[row] = 0
            if not _load(frame, X[start + row], block[row, : X.shape[1]]):
                return start + row
        for _ in range(depth):
            for row in range(len(nodes)):
                node = np.uint64(nodes[row])
                nodes[row] = children[node, np.uint64(_dot(planes, node, block[row]) > 0)]
    return -1
