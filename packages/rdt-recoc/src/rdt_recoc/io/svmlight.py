"""svmlight files, parsed by scikit-learn a chunk at a time."""

import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array
from rdt_recoc.io.source import CHUNK_ROWS, MAX_FEATURES, Chunk
from rl_core import InputError
from rl_core.runtime.errors import StrPath


def read_svmlight(lines: Iterator[str], path: StrPath) -> Iterator[Chunk]:
    """Yield CSR chunks whose columns are the indices as written, each as wide as it needs."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.lstrip()[:1] not in ("", "#"))
    while records := list(islice(numbered, CHUNK_ROWS)):
        try:
            X, y = _parse("".join(line for _, line in records))
        except (ValueError, OverflowError):
            for number, line in records:
                _check_line(line, path, number)
            raise
        yield Chunk(X, y, None, [number for number, _ in records])


def _parse(text: str) -> tuple[Array, Array]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"a feature index is over the limit of {MAX_FEATURES:,}")
    return sparse.csr_array(X), y


def _check_line(line: str, path: StrPath, number: int) -> None:
    if "," in line.split()[0]:
        raise InputError("the row has several labels, and multi-label files are not supported", path, number)
    try:
        _parse(line)
    except (ValueError, OverflowError) as error:
        raise InputError(f"not a row like '3 1:0.5 7:2' ({error})", path, number) from error


def shifted(chunk: Chunk, index_base: int, n_features: int, path: StrPath) -> Chunk:
    """Number the columns from 0, and drop the features that training never saw."""
    X = chunk.X
    if index_base and (zeros := np.flatnonzero(X.indices == 0)).size:
        line = chunk.lines[np.searchsorted(X.indptr, zeros[0], "right") - 1]
        raise InputError(
            "it has the index 0, but indices were taken to start at 1; see --index-base", path, line
        )
    X = sparse.csr_array(
        (X.data, X.indices - index_base, X.indptr), (X.shape[0], max(X.shape[1], n_features))
    )
    X.resize(X.shape[0], n_features)
    return Chunk(X, chunk.labels, None, chunk.lines)
