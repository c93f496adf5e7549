"""Following each row's likeliest path alone: a binary tree's fast case, and regression."""

import numpy as np

from rdt_recoc.arrays import Float32Array, Float64Array, FloatArray, Int32Array
from rdt_recoc.compiled import inner_kernel, kernel
from rdt_recoc.tree.layout import Batch, Layout, dot, make_spans, node_logits, standardise
from rdt_recoc.tree.parameters import FIRST_BRANCH

_BLOCK_ROWS = 64


@kernel
def descend(
    standardisation: Float64Array,
    hyperplanes: Float32Array,
    children: Int32Array,
    depth: int,
    X: FloatArray,
    leaves: Int32Array,
) -> int:
    """Write the leaf that each row reaches in a binary tree. Return the first row that is not finite, or −1.

    A block of rows goes down together: their steps do not wait for one another, and nothing branches.

    Args:
        hyperplanes: Each node's weights, then its bias.
        children: Each node's two. A leaf is its own child.
    """
    block = np.zeros((min(_BLOCK_ROWS, len(X)), hyperplanes.shape[1]), np.float32)
    block[:, X.shape[1]] = 1
    return _descend_blocks(standardisation, hyperplanes, children, depth, X, leaves, block)


@kernel
def descend_one(
    standardisation: Float64Array, hyperplanes: Float32Array, children: Int32Array, depth: int, x: FloatArray
) -> int:
    """Return the leaf that one row reaches, or −1 if the row is not finite."""
    leaves = np.empty(1, np.int32)
    if descend(standardisation, hyperplanes, children, depth, x[None, :], leaves) >= 0:
        return -1
    return leaves[0]


@inner_kernel
def _descend_blocks(
    standardisation: Float64Array,
    hyperplanes: Float32Array,
    children: Int32Array,
    depth: int,
    X: FloatArray,
    leaves: Int32Array,
    block: Float32Array,
) -> int:
    for start in range(0, len(X), _BLOCK_ROWS):
        nodes = leaves[start : start + _BLOCK_ROWS]
        for row in range(len(nodes)):
            nodes[row] = 0
            if not standardise(standardisation, X[start + row], block[row, : X.shape[1]]):
                return start + row
        for _ in range(depth):
            for row in range(len(nodes)):
                node = np.uint64(nodes[row])
                side = np.uint64(dot(hyperplanes, node, block[row]) > 0)
                nodes[row] = children[node, side]
    return -1


@kernel
def leaf_values(tree: Layout, batch: Batch, leaves: Int32Array) -> Float64Array:
    """Return what each row's leaf of a regression tree predicts for it."""
    x = np.empty(tree.weights.shape[1], np.float32)
    outputs = np.empty(2, np.float32)
    spans = make_spans(batch)
    values = np.empty(len(leaves))
    for row, leaf in enumerate(leaves):
        if len(x):
            standardise(tree.standardisation, batch.dense[row], x)
        n_units = node_logits(tree, leaf, batch, row, x, spans, len(outputs) - 1, outputs)
        values[row] = outputs[1] if n_units else tree.values[tree.nodes[leaf, FIRST_BRANCH]]
    return values
