"""Dense or sparse rows in one form, so that one kernel serves both."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Int64Array, Matrix, UInt32Array
from rdt_recoc.compiled import inlined


class KernelRows(NamedTuple):
    """The arrays of a CSR matrix. Dense rows all share one run of ``columns``.

    Columns are unsigned, which spares numba's test for negative indices.
    """

    starts: Int64Array
    columns: UInt32Array
    values: Float32Array
    is_dense: bool


def kernel_rows(X: Matrix) -> KernelRows:
    if isinstance(X, np.ndarray):
        n_rows, n_features = X.shape
        starts = n_features * np.arange(n_rows + 1, dtype=np.int64)
        values = np.ascontiguousarray(X, np.float32).ravel()
        return KernelRows(starts, np.arange(n_features, dtype=np.uint32), values, is_dense=True)
    values = X.data.astype(np.float32, copy=False)
    return KernelRows(X.indptr.astype(np.int64), X.indices.astype(np.uint32), values, is_dense=False)


@inlined
def entries_of(rows: KernelRows, row: int) -> tuple[UInt32Array, Float32Array]:
    """Return a row's columns and its values."""
    start = rows.starts[row]
    end = rows.starts[row + 1]
    first_column = 0 if rows.is_dense else start
    return rows.columns[first_column : first_column + end - start], rows.values[start:end]


@inlined
def number_features(rows: KernelRows, members: Int64Array, slots: UInt32Array) -> int:
    """Number from 1 the features that some rows have, in ``slots``, which starts as zeros. Return how many.

    A node then needs room only for its own features, however large the vocabulary.
    """
    for row in members[:1] if rows.is_dense else members:
        for column in entries_of(rows, row)[0]:
            slots[column] = 1
    n_used = 0
    for column in range(len(slots)):
        n_used += slots[column]
        slots[column] *= n_used
    return n_used
