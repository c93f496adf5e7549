"""Initial weights: a node's from a clustering of class centroids, and a leaf's from its own classes."""

import math

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import BoolArray, Float32Array, Float64Array, FloatArray, Int32Array, IntArray, Matrix
from rdt_recoc.data.class_counts import ClassCounts
from rdt_recoc.data.dataset import group_means
from rdt_recoc.tree.clustering import balanced_k_means
from rdt_recoc.tree.config import TreeConfig
from rdt_recoc.tree.epoch import TrainingRows
from rdt_recoc.tree.units import Units

# A child may take this much more than an even share of the classes.
_MAX_IMBALANCE = 1.3
# The logit that a typical centroid starts with, at its node and in its leaf.
_NODE_MARGIN = 2.0
_LEAF_MARGIN = 6.0
# In a lookup table, rows that are close must be told apart too.
_SHARPNESS = 20.0
_MAX_SHARP_GAIN = 1e4
# How far below the others the logit of a child without classes starts.
_EMPTY_CHILD_PENALTY = 4


def split_leaves(
    X: Matrix,
    rows: TrainingRows,
    weights: Float64Array,
    nodes: Units,
    config: TreeConfig,
    depth: int,
    generator: np.random.Generator,
) -> None:
    """Deepen the tree to ``depth``: each leaf becomes a node whose children share out its classes."""
    width = config.width
    n_labels = int(rows.labels.max()) + 1
    first_node = (width ** (depth - 1) - 1) // (width - 1)
    max_classes_under_child = config.leaf_size * width ** (config.depth - depth)
    # The rows of one class at one leaf move together. These pairs are sorted by leaf.
    pairs, pair_of_row = np.unique(rows.homes * n_labels + rows.labels, return_inverse=True)
    centroids, pair_weights = group_means(X, pair_of_row, weights, len(pairs))
    leaves, starts, sizes = np.unique(pairs // n_labels, return_index=True, return_counts=True)
    child_of_pair = np.zeros(len(pairs), np.int64)
    for leaf, start, size in zip(leaves, starts, sizes, strict=True):
        if size == 1:
            continue
        own = slice(start, start + size)
        even_share = math.ceil(size / width)
        capacity = max(even_share, min(max_classes_under_child, math.ceil(_MAX_IMBALANCE * even_share)))
        children, centres = balanced_k_means(
            centroids[own], np.sqrt(pair_weights[own]), width, capacity, generator
        )
        child_of_pair[own] = children
        if not config.is_sparse:
            occupied = np.bincount(children, minlength=width) > 0
            _initialise_node(nodes, first_node + leaf, centres, occupied, config.is_lookup_table)
    rows.homes[:] = rows.homes * width + child_of_pair[pair_of_row]


def _initialise_node(
    nodes: Units, node: int, centres: FloatArray, occupied: BoolArray, is_sharp: bool
) -> None:
    """Set a node to send rows to the nearest of its children's centres."""
    middle = centres[occupied].mean(0)
    offsets = np.where(occupied[:, None], centres - middle, 0)
    squared_norms = np.square(offsets).sum(1)
    gain = _NODE_MARGIN / (2 * squared_norms[occupied].mean() + 1e-12)
    gain = min(_MAX_SHARP_GAIN, _SHARPNESS * gain) if is_sharp else min(1.0, gain)
    weights = gain * offsets
    bias = -gain * (offsets @ middle + squared_norms / 2) - np.where(occupied, 0, _EMPTY_CHILD_PENALTY)
    if len(centres) == 2:
        # A binary node has one unit, for the difference of its children's logits.
        weights = weights[1:] - weights[0]
        bias = bias[1:] - bias[0]
    nodes.weights[node] = weights
    nodes.bias[node] = bias
    if nodes.pivots.size:
        nodes.pivots[node] = middle


def count_at_homes(rows: TrainingRows, weights: Float64Array, n_leaves: int, n_slots: int) -> ClassCounts:
    """Count the rows at their homes, keeping each leaf's ``n_slots`` commonest classes."""
    table = sparse.coo_array((weights, (rows.homes, rows.labels)), shape=(n_leaves, rows.labels.max() + 1))
    table.sum_duplicates()
    classes, counts = _largest_in_each_row(table, n_slots)
    totals = np.bincount(rows.homes, weights, n_leaves).astype(np.float32)
    return ClassCounts(classes, counts, totals)


def _largest_in_each_row(table: sparse.coo_array, k: int) -> tuple[Int32Array, Float32Array]:
    """Return the columns of each row's k largest entries, padded with −1, and those entries."""
    order = np.lexsort((-table.data, table.row))
    sorted_rows = table.row[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_rows, sorted_rows)
    kept = order[ranks < k]
    places = (table.row[kept], ranks[ranks < k])
    columns = np.full((table.shape[0], k), -1, np.int32)
    values = np.zeros((table.shape[0], k), np.float32)
    columns[places] = table.col[kept]
    values[places] = table.data[kept]
    return columns, values


def main_homes(rows: TrainingRows, weights: Float64Array, n_leaves: int) -> IntArray:
    """Return the leaf that is home to most of each class's rows."""
    shape = (n_leaves, rows.labels.max() + 1)
    return sparse.csr_array((weights, (rows.homes, rows.labels)), shape=shape).argmax(0).ravel()


def choose_leaf_classes(
    routed: ClassCounts, rows: TrainingRows, weights: Float64Array, leaf_size: int
) -> Int32Array:
    """Return each leaf's classes, ``[leaves, leaf_size]``: those at home there, and those ``routed`` there.

    A class's main home comes before all else, so that a rare class keeps a leaf.
    """
    shape = (len(routed.totals), rows.labels.max() + 1)
    at_home = sparse.csr_array((weights, (rows.homes, rows.labels)), shape=shape)
    classes = np.unique(rows.labels)
    homes = main_homes(rows, weights, shape[0])[classes]
    priority = sparse.csr_array((np.full(len(classes), 1e9), (homes, classes)), shape=shape)
    leaf, slot = np.nonzero(routed.counts > 0.25)
    strays = sparse.csr_array((routed.counts[leaf, slot], (leaf, routed.classes[leaf, slot])), shape=shape)
    leaf_classes, _ = _largest_in_each_row((priority + at_home + strays).tocoo(), leaf_size)
    return leaf_classes


def initialise_constant_leaves(leaves: Units, leaf_classes: Int32Array, counts: ClassCounts) -> None:
    """Add each class's share of its leaf to the leaf's output for it."""
    for slot in range(counts.classes.shape[1]):
        shares = counts.counts[:, slot] / (counts.totals + 0.1)
        is_that_class = leaf_classes == counts.classes[:, slot, None]
        leaves.bias[:] += np.where(is_that_class, shares[:, None], 0)


def initialise_linear_leaves(
    leaves: Units, leaf_classes: Int32Array, X: FloatArray, labels: IntArray, weights: Float64Array
) -> None:
    """Set each leaf to choose the nearest of its classes' centroids, or "none" if their middle is nearer."""
    centroids, _ = group_means(X, labels, weights, int(labels.max()) + 1)
    for leaf, classes in enumerate(leaf_classes):
        points = centroids[classes[classes >= 0]]
        if not len(points):
            continue
        middle = points.mean(0)
        offsets = points - middle
        squared_norms = np.square(offsets).sum(1)
        gain = min(1.0, 2 * _LEAF_MARGIN / (squared_norms.mean() + 1e-12))
        leaves.weights[leaf, : len(points)] = gain * offsets
        leaves.bias[leaf, : len(points)] = -gain * (offsets @ middle + squared_norms / 2)
        if leaves.pivots.size:
            leaves.pivots[leaf] = middle
