"""Training rows in a canonical form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import (
    BoolArray,
    Float64Array,
    FloatArray,
    Int64Array,
    IntArray,
    Matrix,
    NumberArray,
    UInt64Array,
)
from rdt_recoc.compiled import inlined, inner_kernel
from rl_core.runtime.checkpoint import fingerprint

# Narrower input is treated as dense whatever its zeros.
_MAX_ALWAYS_DENSE_FEATURES = 256
_MAX_SPARSE_DENSITY = 1 / 16
# In a lookup table, more than this share of the rows recur.
_LOOKUP_SHARE = 2 / 3
_MAX_LOOKUP_ROWS = 2048


def chunks_of(n_rows: int, size: int = 16_384) -> list[slice]:
    """Cut rows into runs, so that temporary copies stay small."""
    return [slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]


def to_dense(X: Matrix) -> FloatArray:
    """Return rows as an array in C order."""
    if isinstance(X, np.ndarray):
        return np.ascontiguousarray(X)
    return X.toarray()


def stack_rows(upper: Matrix, lower: Matrix) -> Matrix:
    """Return both matrices' rows, dense or sparse as the first is."""
    if isinstance(upper, np.ndarray):
        return np.vstack([upper, to_dense(lower)])
    return sparse.csr_array(sparse.vstack([upper, sparse.csr_array(lower)]))


def is_sparse_problem(X: Matrix) -> bool:
    """Say whether a dense copy of ``X`` would be far larger than its non-zeros, however it is stored."""
    n_rows, n_features = X.shape
    if n_features <= _MAX_ALWAYS_DENSE_FEATURES:
        return False
    n_nonzeros = np.count_nonzero(X) if isinstance(X, np.ndarray) else X.count_nonzero()
    return bool(n_nonzeros < _MAX_SPARSE_DENSITY * n_rows * n_features)


@dataclass(frozen=True)
class Dataset:
    """Distinct rows, dense or CSR, with their targets and with weights whose mean is 1.

    Repeated rows are merged and all are sorted by a hash of their content. So a model depends neither on
    the rows' order nor on whether a weight was written as repeats, and the first rows are a random sample.

    Attributes:
        repeats: How many times each row counts as written: its weight, before any class's.
        mean_weight: What the weights were divided by.
    """

    X: Matrix
    targets: NumberArray
    weights: Float64Array
    repeats: Float64Array
    mean_weight: float = 1.0

    @classmethod
    def from_rows(
        cls,
        X: Matrix,
        targets: NumberArray,
        weights: Float64Array,
        repeats: Float64Array | None = None,
        is_sparse: bool = False,
    ) -> "Dataset":
        """Merge and sort rows.

        Args:
            is_sparse: Keep the rows sparse even if they have few zeros.
        """
        repeats = np.ones(len(weights)) if repeats is None else repeats
        if not weights.all():
            weighted = weights > 0
            X = X[weighted]
            targets = targets[weighted]
            weights = weights[weighted]
            repeats = repeats[weighted]
        X = _canonical_sparse(X) if is_sparse or is_sparse_problem(X) else to_dense(X)
        _, kept, groups = np.unique(_row_hashes(X, targets), return_index=True, return_inverse=True)
        merged_weights = np.bincount(groups, weights)
        merged_repeats = np.bincount(groups, repeats).astype(np.float64)
        mean_weight = float(merged_weights.mean())
        return cls(X[kept], targets[kept], merged_weights / mean_weight, merged_repeats, mean_weight)

    def subset(self, rows: IntArray) -> "Dataset":
        weights = self.weights[rows]
        mean = float(weights.mean())
        return Dataset(
            self.X[rows], self.targets[rows], weights / mean, self.repeats[rows], mean * self.mean_weight
        )

    def joined(self, other: "Dataset") -> "Dataset":
        """Return these rows and then the other's."""
        weights = np.r_[self.mean_weight * self.weights, other.mean_weight * other.weights]
        return Dataset(
            stack_rows(self.X, other.X),
            np.r_[self.targets, other.targets],
            weights / weights.mean(),
            np.r_[self.repeats, other.repeats],
            float(weights.mean()),
        )

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X)

    @cached_property
    def is_repeated(self) -> BoolArray:
        """Whether each row was written more than once. Weights that are not all whole are no counts."""
        return (self.repeats >= 2) & (self.repeats % 1 == 0).all()

    @cached_property
    def is_lookup_table(self) -> bool:
        """Whether a few dense rows of discrete features recur, so that new ones will be among them."""
        if not isinstance(self.X, np.ndarray) or len(self) > _MAX_LOOKUP_ROWS:
            return False
        if self.is_repeated.mean() <= _LOOKUP_SHARE:
            return False
        n_values = 1 + np.count_nonzero(np.diff(np.sort(self.X, axis=0), axis=0), axis=0)
        return bool(self.n_features == 1 or n_values.max() <= max(2, len(self) / 2))

    def fingerprint(self) -> int:
        """Return a checksum, by which a resumed run knows its data."""
        if isinstance(self.X, np.ndarray):
            return fingerprint(self.X, self.targets, self.weights)
        return fingerprint(self.X.data, self.X.indices, self.targets, self.weights)

    def draw_epoch(self, generator: np.random.Generator) -> IntArray:
        return draw_by_weight(self.weights, generator)


def draw_by_weight(weights: Float64Array, generator: np.random.Generator) -> Int64Array:
    """Return N row numbers by systematic resampling: with equal weights, a permutation. Their mean is 1."""
    positions = np.arange(len(weights)) + generator.uniform(0.001, 0.999)
    rows = np.searchsorted(np.cumsum(weights), positions)
    return generator.permutation(rows.clip(max=len(weights) - 1))


def group_means(
    X: Matrix, groups: IntArray, weights: Float64Array, n_groups: int
) -> tuple[Matrix, Float64Array]:
    """Return each group's weighted mean row, and its total weight."""
    n_rows = len(groups)
    totals = np.bincount(groups, weights, n_groups).astype(np.float64)
    shares = (weights / totals[groups]).astype(X.dtype)
    averaging = sparse.csr_array((shares, (groups, np.arange(n_rows))), shape=(n_groups, n_rows))
    return averaging @ X, totals


def ranks_in_groups(groups: NumberArray) -> tuple[IntArray, IntArray]:
    """Return how many earlier rows are in each row's group, and that group's size."""
    numbers = groups.astype(np.intp)
    sizes = np.bincount(numbers)
    order = np.argsort(numbers, kind="stable")
    ranks = np.empty(len(numbers), np.intp)
    ranks[order] = np.arange(len(numbers)) - (sizes.cumsum() - sizes)[numbers[order]]
    return ranks, sizes[numbers]


def quantile_bins(targets: NumberArray) -> IntArray:
    """Return each value's bin. These are the classes by which a regression's rows are grouped."""
    values = targets.astype(np.float64)
    n_bins = min(16, 2 + len(values) // 50)
    edges = np.quantile(values, np.linspace(0, 1, n_bins + 1)[1:-1])
    _, bins = np.unique(np.searchsorted(edges, values), return_inverse=True)
    return bins


def _canonical_sparse(X: Matrix) -> sparse.csr_array:
    rows = sparse.csr_array(X, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _row_hashes(X: Matrix, targets: NumberArray) -> UInt64Array:
    """Return a hash of each row with its target."""
    if isinstance(X, np.ndarray):
        values = X.ravel()
        columns = np.zeros(0, np.int64)
        indptr = np.arange(len(X) + 1) * X.shape[1]
    else:
        values = X.data
        columns = X.indices.astype(np.int64)
        indptr = X.indptr.astype(np.int64)
    hashes = targets.astype(np.float64).view(np.uint64)
    for rows in chunks_of(len(hashes)):
        bounds = indptr[rows.start : rows.stop + 1]
        entries = slice(bounds[0], bounds[-1])
        bits = values[entries].astype(np.float64).view(np.uint64)
        _hash_rows(bits, columns[entries], bounds - bounds[0], hashes[rows])
    return hashes


@inlined
def _mix(state: np.uint64, word: np.uint64) -> np.uint64:
    mixed = ((state + np.uint64(1)) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(32))


@inner_kernel
def _hash_rows(bits: UInt64Array, columns: Int64Array, indptr: Int64Array, hashes: UInt64Array) -> None:
    """Mix each row's values, and its columns if it is sparse, into its entry of ``hashes``."""
    for row in range(len(hashes)):
        state = _mix(np.uint64(0), hashes[row])
        for entry in range(indptr[row], indptr[row + 1]):
            state = _mix(state, bits[entry])
            if len(columns):
                state = _mix(state, np.uint64(columns[entry]))
        hashes[row] = state
