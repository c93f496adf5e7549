"""Training rows in a canonical form."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array, Scalar, inlined, inner_kernel
from rl_core.checkpoint import fingerprint

# Narrower input is treated as dense whatever its zeros.
_ALWAYS_DENSE = 256


def chunks_of(n_rows: int, size: int = 16_384) -> list[slice]:
    """Cut rows into runs, so that temporary copies stay small."""
    return [slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]


def is_sparse_problem(X: Array) -> bool:
    """Say whether a dense copy of ``X`` would be far larger than its non-zeros, however it is stored."""
    if X.shape[1] <= _ALWAYS_DENSE:
        return False
    return (X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)) < X.shape[0] * X.shape[1] / 16


@inlined
def _mix(state: Scalar, word: Scalar) -> Scalar:
    mixed = (state + np.uint64(1) ^ word) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(32))


@inner_kernel
def _hash_rows(bits: Array, columns: Array, indptr: Array, hashes: Array) -> None:
    """Mix each row's values, and its columns if it is sparse, into its entry of ``hashes``."""
    for row in range(len(hashes)):
        state = _mix(np.uint64(0), hashes[row])
        for entry in range(indptr[row], indptr[row + 1]):
            state = _mix(state, bits[entry])
            if len(columns):
                state = _mix(state, np.uint64(columns[entry]))
        hashes[row] = state


@dataclass(frozen=True)
class Dataset:
    """Distinct rows, dense or CSR, with their targets and weights of mean 1.

    Repeated rows are merged and all are sorted by content, so a model depends neither on the rows'
    order nor on whether a weight was written as repeats.
    """

    X: Array
    targets: Array
    weights: Array

    @classmethod
    def of(cls, X: Array, targets: Array, weights: Array) -> "Dataset":
        if not weights.all():
            X, targets, weights = X[weights > 0], targets[weights > 0], weights[weights > 0]
        if is_sparse_problem(X):
            X = sparse.csr_array(X, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
            values, columns, indptr = X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)
        else:
            X = X.toarray() if sparse.issparse(X) else np.ascontiguousarray(X)
            values, columns, indptr = X.ravel(), np.zeros(0, np.int64), np.arange(len(X) + 1) * X.shape[1]
        hashes = targets.astype(np.float64).view(np.uint64)
        for rows in chunks_of(len(hashes)):
            ends = indptr[rows.start : rows.stop + 1]
            span = slice(ends[0], ends[-1])
            bits = values[span].astype(np.float64).view(np.uint64)
            _hash_rows(bits, columns[span], ends - ends[0], hashes[rows])
        _, kept, groups = np.unique(hashes, return_index=True, return_inverse=True)
        merged = np.bincount(groups, weights)
        return cls(X[kept], targets[kept], merged / merged.mean())

    def __len__(self) -> int:
        return len(self.targets)

    def fingerprint(self) -> int:
        values = (self.X.data, self.X.indices) if sparse.issparse(self.X) else (self.X,)
        return fingerprint(*values, self.targets, self.weights)

    def draw_epoch(self, generator: np.random.Generator) -> Array:
        """Return N row numbers in proportion to the weights: with equal weights, a permutation."""
        ticks = np.arange(len(self)) + generator.uniform(0.001, 0.999)
        return generator.permutation(np.searchsorted(np.cumsum(self.weights), ticks).clip(max=len(self) - 1))


def group_means(X: Array, groups: Array, weights: Array, n_groups: int) -> tuple[Array, Array]:
    """Return each group's weighted mean row, and its total weight."""
    totals = np.bincount(groups, weights, n_groups)
    shares = (weights / totals[groups]).astype(X.dtype)
    return sparse.csr_array(
        (shares, (groups, np.arange(len(groups)))), shape=(n_groups, len(groups))
    ) @ X, totals
