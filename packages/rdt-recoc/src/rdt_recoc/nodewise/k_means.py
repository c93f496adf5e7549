"""Hartigan's k-means, which moves one point at a time to the cluster that gains most by it.

A point is taken out of its cluster before it chooses. In many dimensions, Lloyd's method would leave it where
it started, since it is the largest part of its own centre. Dense points are compared by distance, and sparse
ones, which must have the length 1, by their cosine.
"""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Float64Array, Int64Array, UInt32Array
from rdt_recoc.compiled import inlined, inner_kernel
from rdt_recoc.nodewise.rows import KernelRows, entries_of, number_features

_MAX_PASSES = 6
# A pass that moves a smaller share of the points is the last.
_SETTLED_SHARE = 0.01


class _Clusters(NamedTuple):
    """Each cluster's sum of points, ``[features, k]``, that sum's squared length, and how many it has.

    Attributes:
        slots: Each feature's row of ``sums``.
        products: Scratch space for a point's product with each sum.
    """

    slots: UInt32Array
    sums: Float32Array
    squared_lengths: Float64Array
    sizes: Float64Array
    products: Float32Array


def k_means(points: KernelRows, n_features: int, members: Int64Array, k: int, capacity: int) -> Int64Array:
    """Return a cluster for each of the ``members``, whose first k start the clusters.

    No cluster gets more than ``capacity`` of them.
    """
    slots = np.zeros(n_features, np.uint32)
    n_used = number_features(points, members, slots)
    sums = np.zeros((n_used + 1, k), np.float32)
    clusters = _Clusters(slots, sums, np.zeros(k), np.zeros(k), np.zeros(k, np.float32))
    assignment = np.full(len(members), -1, np.int64)
    for _ in range(_MAX_PASSES):
        n_moved = _reassign(points, members, capacity, clusters, assignment)
        if n_moved <= _SETTLED_SHARE * len(members):
            break
    return assignment


@inlined
def _quality(squared_length: float, size: float, is_dense: bool) -> float:
    """Return a cluster's part of the objective, which k-means raises, from its sum's squared length."""
    return squared_length / max(size, 1.0) if is_dense else np.sqrt(max(squared_length, 0.0))


@inlined
def _best_cluster(clusters: _Clusters, squared_norm: float, capacity: int, is_dense: bool) -> int:
    best = 0
    best_gain = -np.inf
    for cluster in range(len(clusters.sizes)):
        size = clusters.sizes[cluster]
        before = clusters.squared_lengths[cluster]
        after = before + 2 * clusters.products[cluster] + squared_norm
        gain = _quality(after, size + 1, is_dense) - _quality(before, size, is_dense)
        if size == 0:
            return cluster
        if gain > best_gain and size < capacity:
            best = cluster
            best_gain = gain
    return best


@inner_kernel
def _reassign(
    points: KernelRows, members: Int64Array, capacity: int, clusters: _Clusters, assignment: Int64Array
) -> int:
    """Let each point choose its cluster, and return how many moved."""
    sums = clusters.sums
    products = clusters.products
    n_moved = 0
    for place, member in enumerate(members):
        columns, values = entries_of(points, member)
        for cluster in range(len(products)):
            products[cluster] = 0
        squared_norm = np.float32(0)
        for entry in range(len(columns)):
            slot = clusters.slots[columns[entry]]
            value = values[entry]
            squared_norm += value * value
            for cluster in range(len(products)):
                products[cluster] += sums[slot, cluster] * value

        old = assignment[place]
        if old >= 0:
            products[old] -= squared_norm
            clusters.squared_lengths[old] -= 2 * products[old] + squared_norm
            clusters.sizes[old] -= 1
        new = _best_cluster(clusters, squared_norm, capacity, points.is_dense)
        clusters.squared_lengths[new] += 2 * products[new] + squared_norm
        clusters.sizes[new] += 1
        if new != old:
            n_moved += 1
            assignment[place] = new
            for entry in range(len(columns)):
                slot = clusters.slots[columns[entry]]
                sums[slot, new] += values[entry]
                if old >= 0:
                    sums[slot, old] -= values[entry]
    return n_moved
