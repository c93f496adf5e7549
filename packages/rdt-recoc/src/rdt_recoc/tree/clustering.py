"""Balanced k-means, which shares a node's classes out among its children."""

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float64Array, FloatArray, Int64Array, Matrix
from rdt_recoc.compiled import kernel

_MAX_ITERATIONS = 8


def balanced_k_means(
    points: Matrix, weights: Float64Array, k: int, capacity: int, generator: np.random.Generator
) -> tuple[Int64Array, FloatArray]:
    """Return each point's cluster, and the k centres. No cluster has more than ``capacity`` points.

    Sparse points are compared by their cosine, and their centres cover only the features that occur.
    """
    n_points = points.shape[0]
    by_cosine = sparse.issparse(points)
    if by_cosine:
        points = _compact_unit_rows(points)
    seeds = points[generator.choice(n_points, k, replace=n_points < k, p=weights / weights.sum())]
    centres = seeds if isinstance(seeds, np.ndarray) else seeds.toarray()
    clusters = np.zeros(n_points, np.int64)
    for _ in range(_MAX_ITERATIONS):
        products = points @ centres.T
        squared_norms = np.square(centres).sum(1)
        scores = products / np.sqrt(squared_norms + 1e-12) if by_cosine else products - squared_norms / 2
        previous = clusters
        clusters = assign_with_capacity(scores.astype(np.float64), capacity)
        member_weights = np.where(clusters == np.arange(k)[:, None], weights, 0.0)
        shares = member_weights / (member_weights.sum(1, keepdims=True) + 1e-12)
        centres = shares.astype(points.dtype) @ points
        if np.array_equal(previous, clusters):
            break
    return clusters, centres


def _compact_unit_rows(points: sparse.csr_array) -> sparse.csr_array:
    """Scale rows to length 1, and drop empty columns, or the centres would be as wide as the vocabulary."""
    lengths = np.sqrt(points.multiply(points).sum(1))
    points = sparse.diags_array(1 / (lengths + 1e-12)) @ points
    used_columns, indices = np.unique(points.indices, return_inverse=True)
    return sparse.csr_array((points.data, indices, points.indptr), (points.shape[0], len(used_columns)))


@kernel
def assign_with_capacity(scores: Float64Array, capacity: int) -> Int64Array:
    """Give each point its best cluster that has room, from ``scores`` ``[points, clusters]``.

    The points that would lose most by their second choice choose first.
    """
    losses = np.empty(len(scores))
    for point in range(len(scores)):
        best = -np.inf
        second = -np.inf
        for score in scores[point]:
            second = max(second, min(best, score))
            best = max(best, score)
        losses[point] = second - best
    room = np.full(scores.shape[1], capacity)
    clusters = np.empty(len(scores), np.int64)
    for point in np.argsort(losses):
        chosen = -1
        for cluster in range(len(room)):
            if room[cluster] and (chosen < 0 or scores[point, cluster] > scores[point, chosen]):
                chosen = cluster
        clusters[point] = chosen
        room[chosen] -= 1
    return clusters
