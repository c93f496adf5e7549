"""Starting points: a node from a balanced clustering of class centroids, a linear leaf from the centroids."""

import math

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array, kernel
from rdt_recoc.data.dataset import group_means
from rdt_recoc.tree.config import Recipe
from rdt_recoc.tree.epoch import Rows
from rdt_recoc.tree.leaves import Tally
from rdt_recoc.tree.units import Units

_ITERATIONS = 8
# A child may take this much more than an even share of the classes.
_IMBALANCE = 1.3
# The logit that a typical centroid starts with, at its node and in its leaf.
_NODE_MARGIN, _LEAF_MARGIN = 2.0, 6.0


@kernel
def assign_with_capacity(scores: Array, capacity: int) -> Array:
    """Give each point ``[N, W]`` its best cluster that has room; those with most to lose choose first."""
    regrets = np.empty(len(scores))
    for point in range(len(scores)):
        best = second = -np.inf
        for value in scores[point]:
            best, second = max(best, value), max(second, min(best, value))
        regrets[point] = second - best
    room, clusters = np.full(scores.shape[1], capacity), np.empty(len(scores), np.int64)
    for point in np.argsort(regrets):
        chosen = -1
        for cluster in range(len(room)):
            if room[cluster] and (chosen < 0 or scores[point, cluster] > scores[point, chosen]):
                chosen = cluster
        clusters[point] = chosen
        room[chosen] -= 1
    return clusters


def _cluster(
    points: Array, weights: Array, width: int, capacity: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """Return k-means clusters of bounded size, and their centres. Sparse points go by their angle."""
    by_angle, count = sparse.issparse(points), points.shape[0]
    if by_angle:
        points = sparse.diags_array(1 / (np.sqrt(points.multiply(points).sum(1)) + 1e-12)) @ points
        # Only the features that occur here, or the centres would be as wide as the vocabulary.
        columns, compact = np.unique(points.indices, return_inverse=True)
        points = sparse.csr_array((points.data, compact, points.indptr), (count, len(columns)))
    centres = points[generator.choice(count, width, replace=count < width, p=weights / weights.sum())]
    centres, clusters = centres.toarray() if by_angle else centres, np.zeros(count, np.int64)
    for _ in range(_ITERATIONS):
        squares = np.square(centres).sum(1)
        scores = (
            points @ centres.T / np.sqrt(squares + 1e-12) if by_angle else points @ centres.T - squares / 2
        )
        before, clusters = clusters, assign_with_capacity(scores.astype(np.float64), capacity)
        shares = (clusters == np.arange(width)[:, None]) * weights
        centres = (shares / (shares.sum(1, keepdims=True) + 1e-12)).astype(points.dtype) @ points
        if np.array_equal(before, clusters):
            break
    return clusters, centres


def split_leaves(
    X: Array,
    rows: Rows,
    weights: Array,
    nodes: Units,
    recipe: Recipe,
    depth: int,
    generator: np.random.Generator,
) -> None:
    """Deepen the tree to ``depth``: each leaf becomes a node whose children share out its classes."""
    n_labels, width = int(rows.labels.max()) + 1, recipe.width
    first_node, room = (
        (width ** (depth - 1) - 1) // (width - 1),
        recipe.leaf_size * width ** (recipe.depth - depth),
    )
    pairs, pair_of_row = np.unique(rows.homes * n_labels + rows.labels, return_inverse=True)
    centroids, totals = group_means(X, pair_of_row, weights, len(pairs))
    leaves, starts = np.unique(pairs // n_labels, return_index=True)
    children = np.zeros(len(pairs), np.int64)
    for leaf, start, end in zip(leaves, starts, [*starts[1:], len(pairs)], strict=True):
        points, even = centroids[start:end], math.ceil((end - start) / width)
        capacity = max(even, min(room, math.ceil(_IMBALANCE * even)))
        if end - start > 1:
            children[start:end], centres = _cluster(
                points, np.sqrt(totals[start:end]), width, capacity, generator
            )
            if not recipe.is_sparse:
                _aim(nodes, first_node + leaf, centres, np.bincount(children[start:end], minlength=width) > 0)
    rows.homes[:] = rows.homes * width + children[pair_of_row]


def _aim(nodes: Units, node: int, centres: Array, occupied: Array) -> None:
    """Set a node to send rows to the nearest of its children's centres."""
    middle = centres[occupied].mean(0)
    offsets = np.where(occupied[:, None], centres - middle, 0)
    squares = np.square(offsets).sum(1)
    gain = min(1.0, _NODE_MARGIN / (2 * squares[occupied].mean() + 1e-12))
    weights, bias = gain * offsets, -gain * (offsets @ middle + squares / 2) - 4 * ~occupied
    if len(centres) == 2:
        weights, bias = weights[1:] - weights[0], bias[1:] - bias[0]
    nodes.weights[node], nodes.bias[node] = weights, bias
    nodes.pivots[node] = middle[: nodes.pivots.shape[1]]


def tally_homes(labels: Array, weights: Array, homes: Array, n_leaves: int, slots: int) -> Tally:
    """Count the rows at their homes, keeping each leaf's ``slots`` commonest classes."""
    table = sparse.coo_array((weights, (homes, labels)), shape=(n_leaves, labels.max() + 1))
    table.sum_duplicates()
    classes, counts = _top_of_rows(table.row, table.col, table.data, n_leaves, slots)
    return Tally(classes, counts, np.bincount(homes, weights, n_leaves).astype(np.float32))


def _top_of_rows(leaf: Array, label: Array, value: Array, n_leaves: int, slots: int) -> tuple[Array, Array]:
    order = np.lexsort((-value, leaf))
    rank = np.arange(len(order)) - np.searchsorted(leaf[order], leaf[order])
    kept, rank = order[rank < slots], rank[rank < slots]
    classes, values = np.full((n_leaves, slots), -1, np.int32), np.zeros((n_leaves, slots), np.float32)
    classes[leaf[kept], rank], values[leaf[kept], rank] = label[kept], value[kept]
    return classes, values


def choose_members(routed: Tally, labels: Array, weights: Array, homes: Array, slots: int) -> Array:
    """Return each leaf's classes, ``[leaves, slots]``: those at home there, then those that stray there.

    A class's main home comes before all else, so that a rare class keeps a leaf.
    """
    shape = len(routed.totals), labels.max() + 1
    leaf, slot = np.nonzero(routed.counts > 0.25)
    at_home = sparse.csr_array((weights, (homes, labels)), shape=shape)
    present = np.unique(labels)
    main = sparse.csr_array(
        (np.full(len(present), 1e9), (at_home.argmax(0).ravel()[present], present)), shape=shape
    )
    strays = sparse.csr_array((routed.counts[leaf, slot], (leaf, routed.classes[leaf, slot])), shape=shape)
    table = (main + at_home + strays).tocoo()
    return _top_of_rows(table.row, table.col, table.data, shape[0], slots)[0]


def start_constant_leaves(leaves: Units, members: Array, tally: Tally) -> None:
    """Add each class's share of its leaf to the leaf's output."""
    for classes, counts in zip(tally.classes.T, tally.counts.T, strict=True):
        leaves.bias[:] += (members == classes[:, None]) * (counts / (tally.totals + 0.1))[:, None]


def start_linear_leaves(leaves: Units, members: Array, X: Array, labels: Array, weights: Array) -> None:
    """Set each leaf to the nearest of its classes' centroids, or "none" if their middle is nearer."""
    centroids, _ = group_means(X, labels, weights, labels.max() + 1)
    for leaf, classes in enumerate(members):
        points = centroids[classes[classes >= 0]]
        if len(points):
            middle = points.mean(0)
            leaves.pivots[leaf] = middle[: leaves.pivots.shape[1]]
            squares = np.square(points - middle).sum(1)
            gain = min(1.0, 2 * _LEAF_MARGIN / (squares.mean() + 1e-12))
            leaves.weights[leaf, : len(points)] = gain * (points - middle)
            leaves.bias[leaf, : len(points)] = -gain * ((points - middle) @ middle + squares / 2)
