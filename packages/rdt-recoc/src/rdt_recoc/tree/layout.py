"""A trained tree and its input as the prediction kernels read them, and a node's logits on a row."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import (
    Float32Array,
    Float64Array,
    FloatArray,
    Int8Array,
    Int32Array,
    Int64Array,
    UInt32Array,
)
from rdt_recoc.compiled import inlined, kernel
from rdt_recoc.tree.parameters import FIRST_BRANCH, FIRST_UNIT, SparseWeights, TreeParameters

# The columns of ``Layout.runs``.
_RUN_NODE = 0
_RUN_START = 1
# The columns of ``spans``, which holds the runs that one sparse row has at one node.
_SPAN_START = 0
_SPAN_END = 1
_SPAN_VALUE = 2
_SPAN_PREFETCH = 3
# The logit of a branch that the budget left unscored.
_UNSCORED = -1e4


class Layout(NamedTuple):
    """The arrays of ``TreeParameters``, of one type whether the weights are dense or sparse.

    Attributes:
        weights: ``[units, D]``, or no columns if the weights are sparse. Each feature then has a run of
            ``entries`` for each node that it matters to; ``runs`` holds those (node, first entry) pairs,
            in order, from ``feature_runs[feature]`` on.
        unit_scales: If it has entries, the factor on each unit's ``weights``, which are then bytes.
        entries: The bits of a float32 weight, with the unit's place in its node under ``unit_mask``.
            Sparse prediction mostly waits for memory, and this halves what it reads.
        max_branches: The most branches that a node has.
        depth: The length of the longest path.
        is_multilabel: Whether each branch has a probability of its own, rather than a share of its node's.
    """

    nodes: Int32Array
    branches: Int32Array
    values: Float32Array
    bias: Float32Array
    standardisation: Float64Array
    weights: Float32Array | Int8Array
    unit_scales: Float32Array
    feature_runs: Int32Array
    runs: Int32Array
    entries: UInt32Array
    unit_mask: int
    n_inner: int
    max_branches: int
    depth: int
    is_multilabel: bool


class Batch(NamedTuple):
    """The rows to predict: ``dense``, or the three CSR arrays for a tree with sparse weights."""

    dense: FloatArray
    indptr: Int64Array
    columns: Int32Array
    values: Float32Array


def lay_out(parameters: TreeParameters, depth: int, is_multilabel: bool) -> Layout:
    layout = Layout(
        nodes=parameters.nodes,
        branches=parameters.branches,
        values=parameters.values,
        bias=parameters.bias,
        standardisation=np.zeros((2, 0)),
        weights=np.zeros((len(parameters.bias), 0), np.float32),
        unit_scales=np.zeros(0, np.float32),
        feature_runs=np.zeros(1, np.int32),
        runs=np.zeros((0, 2), np.int32),
        entries=np.zeros(0, np.uint32),
        unit_mask=0,
        n_inner=parameters.n_inner,
        max_branches=int(parameters.branch_counts.max()),
        depth=depth,
        is_multilabel=is_multilabel,
    )
    weights = parameters.weights
    if isinstance(weights, SparseWeights):
        return _with_runs(layout, weights, parameters.unit_counts)
    if weights.unit_scales is not None:
        layout = layout._replace(unit_scales=weights.unit_scales)
    return layout._replace(standardisation=weights.standardisation, weights=weights.matrix)


def _with_runs(layout: Layout, weights: SparseWeights, unit_counts: Int32Array) -> Layout:
    """Add sparse weights as runs, with spare ones at the end for the search to read past."""
    n_entries = len(weights.units)
    node_of_unit = np.repeat(np.arange(len(unit_counts), dtype=np.int32), unit_counts)
    node_of_entry = node_of_unit[weights.units]
    place_in_node = (weights.units - layout.nodes[node_of_entry, FIRST_UNIT]).astype(np.uint32)
    unit_mask = np.uint32((1 << int(unit_counts.max()).bit_length()) - 1)
    entries = np.zeros(n_entries + 1, np.uint32)
    entries[:-1] = (weights.values.view(np.uint32) & ~unit_mask) | place_in_node
    starts_run = np.ones(n_entries + 1, bool)
    starts_run[1:-1] = node_of_entry[1:] != node_of_entry[:-1]
    starts_run[weights.starts] = True
    run_starts = np.r_[np.flatnonzero(starts_run), n_entries]
    run_nodes = np.r_[node_of_entry, -1][run_starts]
    return layout._replace(
        feature_runs=np.searchsorted(run_starts, weights.starts).astype(np.int32),
        runs=np.stack([run_nodes, run_starts], 1).astype(np.int32),
        entries=entries,
        unit_mask=int(unit_mask),
    )


@inlined
def standardise(standardisation: Float64Array, row: FloatArray, x: Float32Array) -> np.bool_:
    """Write a dense row's standardised features to ``x``, and say whether they are finite."""
    squared_norm = np.float32(0)
    for feature in range(len(x)):
        x[feature] = (row[feature] - standardisation[0, feature]) * standardisation[1, feature]
        squared_norm += x[feature] * x[feature]
    return squared_norm < 1e36


@inlined
def dot(weights: Float32Array | Int8Array, unit: int, x: Float32Array) -> np.float32:
    total = np.float32(0)
    for feature in range(len(x)):
        total += np.float32(weights[unit, feature]) * x[feature]
    return total


@kernel
def make_spans(batch: Batch) -> Int32Array:
    """Return the scratch space that ``node_logits`` needs for sparse rows."""
    longest = 0
    for row in range(len(batch.indptr) - 1):
        longest = max(longest, batch.indptr[row + 1] - batch.indptr[row])
    return np.empty((longest, 4), np.int32)


@inlined
def _add_sparse(
    tree: Layout, node: int, batch: Batch, row: int, spans: Int32Array, out: Float32Array
) -> None:
    """Add a sparse row's products with a node's first units to ``out``, which has a place for each.

    The first loop finds each feature's run for the node. It counts with booleans in place of branches, so
    that the waits for memory overlap. Unsigned indices spare numba's test for negative ones.
    """
    runs = tree.runs
    entries = tree.entries
    one = np.uint64(1)
    weight_mask = ~np.uint32(tree.unit_mask)
    is_cut_short = len(out) < tree.nodes[node + 1, FIRST_UNIT] - tree.nodes[node, FIRST_UNIT]
    n_spans = 0
    for place in range(batch.indptr[row], batch.indptr[row + 1]):
        column = np.uint64(batch.columns[np.uint64(place)])
        run = np.uint64(tree.feature_runs[column])
        n_runs = np.uint64(tree.feature_runs[column + one]) - run
        has_runs = n_runs > 0
        while n_runs > 1:
            half = n_runs >> one
            run += half * np.uint64(runs[run + half, _RUN_NODE] <= node)
            n_runs -= half
        start = runs[run, _RUN_START]
        spans[n_spans, _SPAN_START] = start
        spans[n_spans, _SPAN_END] = runs[run + one, _RUN_START]
        spans[n_spans, _SPAN_VALUE] = place - batch.indptr[row]
        # Never read again: this only brings the run into the processor's cache.
        spans[n_spans, _SPAN_PREFETCH] = entries[np.uint64(start)]
        n_spans += has_runs & (runs[run, _RUN_NODE] == node)
    for span in range(n_spans):
        value = batch.values[batch.indptr[row] + spans[span, _SPAN_VALUE]]
        start = np.uint64(spans[span, _SPAN_START])
        end = np.uint64(spans[span, _SPAN_END])
        while is_cut_short and end > start and (entries[end - one] & tree.unit_mask) >= len(out):
            end -= one
        if end - start == len(out):
            # A run with every unit is in their order, so this loop can use vector instructions.
            for unit in range(end - start):
                out[unit] += np.uint32(entries[start + unit] & weight_mask).view(np.float32) * value
        else:
            for entry in range(start, end):
                weight = np.uint32(entries[entry] & weight_mask).view(np.float32)
                out[entries[entry] & np.uint64(tree.unit_mask)] += weight * value


@inlined
def has_units(tree: Layout, node: int) -> bool:
    return tree.nodes[node + 1, FIRST_UNIT] > tree.nodes[node, FIRST_UNIT]


@inlined
def node_logits(
    tree: Layout,
    node: int,
    batch: Batch,
    row: int,
    x: Float32Array,
    spans: Int32Array,
    limit: int,
    out: Float32Array,
) -> int:
    """Write the logits of a node's branches to ``out``, and return how many units that took.

    ``x`` holds the standardised row, or is empty if the row is sparse. Only the first ``limit`` units are
    scored, and the other branches are given no chance.
    """
    first = tree.nodes[node, FIRST_UNIT]
    n_units = tree.nodes[node + 1, FIRST_UNIT] - first
    n_scored = min(n_units, limit)
    n_branches = tree.nodes[node + 1, FIRST_BRANCH] - tree.nodes[node, FIRST_BRANCH]
    out[0] = 0
    unit_out = out[n_branches - n_units :]
    bias = tree.bias[first : first + n_scored]
    if len(tree.unit_scales):
        scales = tree.unit_scales[first:]
        for unit in range(n_scored):
            unit_out[unit] = bias[unit] + scales[unit] * dot(tree.weights, np.uint64(first + unit), x)
    elif len(x):
        for unit in range(n_scored):
            unit_out[unit] = bias[unit] + dot(tree.weights, np.uint64(first + unit), x)
    else:
        for unit in range(n_scored):
            unit_out[unit] = bias[unit]
        _add_sparse(tree, node, batch, row, spans, unit_out[:n_scored])
    for unit in range(n_scored, n_units):
        unit_out[unit] = _UNSCORED
    return n_scored
