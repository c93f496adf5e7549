"""A summary of the training rows, from which a model is trained again when it is given more.

It holds the means of groups of like rows. *Stand-ins*, drawn around those means, take the rows' place.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Float64Array, IntArray, Matrix, NumberArray
from rdt_recoc.data.dataset import Dataset, chunks_of, group_means, ranks_in_groups, stack_rows

_GROUP_ROWS = 16
# The groups are made larger if their means would hold more numbers than these.
_MAX_DENSE_NUMBERS = 2**17
_MAX_SPARSE_NUMBERS = 2**19
# Rows are compared in this many random directions.
_DIRECTIONS = 32
_DISTINCT_DIRECTIONS = 8191
# A sparse mean keeps its commonest features, this many times as many as one of its rows has.
_FEATURES_PER_ROW_FEATURE = 4
_MAX_STAND_INS = 200_000
_SPREAD_SAMPLE = 4096
# The mean of fewer rows than this would give them away, so it is blurred.
_LEAST_ROWS = 3
# As a share of each feature's deviation among the groups.
_LEAST_BLUR = 0.25


@dataclass(frozen=True)
class Summary:
    """Groups of rows that have one class, or like values.

    Attributes:
        means: ``[groups, D]``. For sparse rows, the share of a group's rows that have each feature.
        spread: Each feature's deviation within the groups or, for sparse rows, its mean where it is not 0.
        targets: Each group's class number, or its mean value.
        sizes: How many distinct rows each group stands for.
        weights: The weight that each group had in all, before any class's.
    """

    means: Matrix
    spread: Float64Array
    targets: Float64Array
    sizes: Float64Array
    weights: Float64Array

    @classmethod
    def of(cls, data: Dataset, labels: IntArray, generator: np.random.Generator) -> "Summary":
        """Summarise rows, without joining any whose ``labels`` differ."""
        X = data.X
        if isinstance(X, np.ndarray):
            excess = X.size / _MAX_DENSE_NUMBERS
        else:
            excess = _FEATURES_PER_ROW_FEATURE * X.nnz / _MAX_SPARSE_NUMBERS
        # Halving leaves groups of between half this size and all of it.
        group_rows = max(_GROUP_ROWS, math.ceil(2 * excess))
        groups = _group(X, labels, group_rows, generator)
        n_groups = int(groups.max()) + 1
        _, first_rows = np.unique(groups, return_index=True)
        # Averaging the differences from a first row keeps a class's number exact.
        first = data.targets[first_rows].astype(np.float64)
        sizes = np.bincount(groups).astype(np.float64)
        targets = first + np.bincount(groups, data.targets - first[groups]) / sizes
        if isinstance(X, np.ndarray):
            means, spread = _dense_groups(X, groups, data.repeats, n_groups)
            _blur_small_groups(means, spread, sizes, generator)
        else:
            means, spread = _sparse_groups(X, groups, data.repeats, n_groups)
        return cls(means, spread, targets, sizes, np.bincount(groups, data.repeats).astype(np.float64))

    def with_features_at(self, places: IntArray, n_features: int) -> "Summary":
        """Return the summary in a wider space of features, whose new ones are 0."""
        spread = np.zeros(n_features)
        spread[places] = self.spread
        return replace(self, means=move_features(self.means, places, n_features), spread=spread)

    def joined(self, other: "Summary") -> "Summary":
        share = other.sizes.sum() / (self.sizes.sum() + other.sizes.sum())
        # A feature that only one of them has keeps that one's spread.
        shares = np.where(self.spread == 0, 1.0, np.where(other.spread == 0, 0.0, share))
        return Summary(
            means=stack_rows(self.means, other.means),
            spread=(1 - shares) * self.spread + shares * other.spread,
            targets=np.r_[self.targets, other.targets],
            sizes=np.r_[self.sizes, other.sizes],
            weights=np.r_[self.weights, other.weights],
        )

    def stand_ins(self, generator: np.random.Generator) -> tuple[Matrix, NumberArray, Float64Array]:
        """Return about as many rows as were summarised, with their groups' targets, and their weights."""
        counts = np.ceil(self.sizes * min(1.0, _MAX_STAND_INS / self.sizes.sum())).astype(np.intp)
        groups = np.repeat(np.arange(len(counts)), counts)
        X = self.means[groups]
        if isinstance(X, np.ndarray):
            # A group of one has no spread of its own.
            deviations = np.sqrt(1 - 1 / self.sizes)[groups, None] * self.spread
            X = X + deviations * generator.standard_normal(X.shape, np.float32)
        else:
            X.data = np.where(generator.random(X.nnz, np.float32) < X.data, self.spread[X.indices], 0)
            X.eliminate_zeros()
        return X, self.targets[groups], (self.weights / counts)[groups]


def move_features(X: Matrix, places: IntArray, n_features: int) -> Matrix:
    """Return rows of ``n_features``, with the present ones at these increasing ``places``."""
    if not isinstance(X, np.ndarray):
        return sparse.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], n_features))
    moved = np.zeros((len(X), n_features), X.dtype)
    moved[:, places] = X
    return moved


def _group(X: Matrix, labels: IntArray, group_rows: int, generator: np.random.Generator) -> IntArray:
    """Number each row's group. Each label's rows are halved along their widest axis until few are left."""
    _, groups = np.unique(labels, return_inverse=True)
    if np.bincount(groups).max() <= group_rows:
        return groups
    points = _projected(X, generator)
    ones = np.ones(len(groups))
    while (sizes := np.bincount(groups)).max() > group_rows:
        offsets = points - group_means(points, groups, ones, len(sizes))[0][groups]
        # The power method finds all the groups' axes at once.
        axes = generator.standard_normal((len(sizes), points.shape[1]), np.float32)
        for _ in range(3):
            along = np.einsum("nd,nd->n", offsets, axes[groups])
            axes, _ = group_means(offsets * along[:, None], groups, ones, len(sizes))
            axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-30
        order = np.argsort(np.einsum("nd,nd->n", offsets, axes[groups]))
        ranks, own_sizes = ranks_in_groups(groups[order])
        in_upper_half = np.empty(len(groups), bool)
        in_upper_half[order] = (2 * ranks >= own_sizes) & (own_sizes > group_rows)
        _, groups = np.unique(2 * groups + in_upper_half, return_inverse=True)
    return groups


def _projected(X: Matrix, generator: np.random.Generator) -> Float32Array:
    """Return the rows in a few dimensions, in which no feature counts for more because of its unit."""
    if not isinstance(X, np.ndarray):
        # Features share their directions, so that memory does not grow with their number.
        signs = generator.choice(np.array([-1, 1], np.float32), (_DISTINCT_DIRECTIONS, _DIRECTIONS))
        presence = (np.ones(X.nnz, np.float32), X.indices % _DISTINCT_DIRECTIONS, X.indptr)
        return sparse.csr_array(presence, (X.shape[0], _DISTINCT_DIRECTIONS)) @ signs
    low = X.min(0)
    span = X.max(0).astype(np.float64) - low
    directions = (
        np.eye(X.shape[1]) if X.shape[1] <= _DIRECTIONS else generator.normal(size=(X.shape[1], _DIRECTIONS))
    )
    directions /= np.where(span > 0, span, np.inf)[:, None]
    return np.vstack([((X[rows] - low) @ directions).astype(np.float32) for rows in chunks_of(len(X))])


def _dense_groups(
    X: np.ndarray, groups: IntArray, weights: Float64Array, n_groups: int
) -> tuple[Matrix, Float64Array]:
    means, _ = group_means(X, groups, weights, n_groups)
    sample = slice(_SPREAD_SAMPLE)
    # The mean absolute deviation cannot overflow. This factor makes it a normal's deviation.
    return means, 1.25 * abs(X[sample] - means[groups[sample]]).mean(0, dtype=np.float64)


def _blur_small_groups(
    means: np.ndarray, spread: Float64Array, sizes: Float64Array, generator: np.random.Generator
) -> None:
    """Add noise in place, so that a model file holds no copy of a training row."""
    small = np.flatnonzero(sizes < _LEAST_ROWS)
    if len(small):
        # Percentiles, since one wild value would make a deviation drown the rest.
        low, high = np.percentile(means.astype(np.float64), [16, 84], axis=0)
        blur = np.maximum(spread, _LEAST_BLUR * (high - low) / 2)
        means[small] += blur * generator.standard_normal((len(small), len(blur)))


def _sparse_groups(
    X: sparse.csr_array, groups: IntArray, weights: Float64Array, n_groups: int
) -> tuple[Matrix, Float64Array]:
    presence = sparse.csr_array((np.ones(X.nnz, np.float32), X.indices, X.indptr), X.shape)
    shares = sparse.csr_array(group_means(presence, groups, weights, n_groups)[0])
    occurrences = np.bincount(X.indices, minlength=X.shape[1])
    mean_values = np.bincount(X.indices, X.data, X.shape[1]) / occurrences.clip(min=1)
    group_of_entry = np.repeat(np.arange(n_groups), np.diff(shares.indptr))
    # Of features with equal shares, one that few other groups have says most about its group.
    importance = shares.data / np.log(2 + occurrences[shares.indices])
    order = np.argsort(group_of_entry - importance / 2, kind="stable")
    ranks = np.arange(shares.nnz) - shares.indptr[group_of_entry]
    allowed = _FEATURES_PER_ROW_FEATURE * shares.sum(1)
    shares.data[order[ranks >= allowed[group_of_entry]]] = 0
    shares.eliminate_zeros()
    shares.sort_indices()
    is_kept = np.bincount(shares.indices, minlength=X.shape[1]) > 0
    return shares, mean_values * is_kept
