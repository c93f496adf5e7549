"""svmlight files, parsed by scikit-learn a chunk at a time."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.label_lists import as_object_array
from rdt_recoc.data.labels import ONE_LABEL_ONLY, RawLabels
from rdt_recoc.data.table import Table
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.source import CHUNK_ROWS, MAX_FEATURES
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import Lines

# A model of few features may well be given arrays later, whose columns a wrong base would shift.
_MAX_FEATURES_OF_AN_ARRAY = 1024
# The Extreme Classification Repository's files start with their numbers of rows, features and labels.
_COUNTS_LINE = re.compile(r"\s*\d+\s+\d+\s+\d+\s*")


def read_svmlight(lines: Lines, label_kind: LabelKind) -> Iterator[Chunk]:
    """Yield CSR chunks whose columns are the indices as written, each as wide as it needs."""
    has_one_label = label_kind in ("classes", "numbers")
    n_read = len(lines.take(1)) if starts_with_counts(lines.peek(1)) else 0
    while batch := lines.take(CHUNK_ROWS):
        numbered = enumerate(batch, n_read + 1)
        n_read += len(batch)
        rows = {number: line for number, line in numbered if line.lstrip()[:1] not in ("", "#")}
        if not rows:
            continue
        try:
            X, y = _parse("".join(rows.values()), has_one_label)
        except (ValueError, OverflowError):
            for number, line in rows.items():
                _check_line(line, has_one_label, lines.path, number)
            raise
        labels = _exact_labels(y, rows.values()) if has_one_label else y
        yield Chunk(Table(X), labels, lines=list(rows))


def starts_with_counts(head: list[str]) -> bool:
    return bool(head and _COUNTS_LINE.fullmatch(head[0]))


def _exact_labels(y: Float64Array, rows: Iterable[str]) -> RawLabels:
    """Return the labels as they were written, if a float would have merged some."""
    return y if (abs(y) < 2**53).all() else [row.split()[0].removeprefix("+") for row in rows]


def infer_index_base(chunks: list[Chunk], head: list[str], path: StrPath) -> Literal[0, 1]:
    """Return a training file's first index. Without a 0, that is 1 or a first column with nothing in it."""
    columns = np.concatenate([sparse.csr_array(chunk.table.numbers).indices for chunk in chunks])
    comments = "".join(line for line in head if line.startswith("#"))
    # These are the words of scikit-learn's writer.
    if (columns == 0).any() or "indices are zero-based" in comments or starts_with_counts(head):
        return 0
    is_used = np.bincount(columns[columns <= _MAX_FEATURES_OF_AN_ARRAY]) > 0
    is_doubtful = columns.max(initial=0) <= _MAX_FEATURES_OF_AN_ARRAY and not is_used[1:].all()
    if is_doubtful and "indices are one-based" not in comments:
        cause = "some of its columns are empty, so the column 0 may be too; say --index-base 0 or 1"
        raise InputError(cause, path)
    return 1


def _parse(text: str, has_one_label: bool) -> tuple[sparse.csr_array, np.ndarray]:
    """Return rows, and either a label or a tuple of labels for each."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True, multilabel=not has_one_label)
    if not has_one_label:
        y = as_object_array(y)
    if not np.isfinite(X.data).all() or (has_one_label and not np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"a feature index is over the limit of {MAX_FEATURES:,}")
    return sparse.csr_array(X), y


def _check_line(line: str, has_one_label: bool, path: StrPath, number: int) -> None:
    if has_one_label and "," in line.split()[0]:
        raise InputError(f"the row has several labels; {ONE_LABEL_ONLY}", path, number)
    try:
        _parse(line, has_one_label)
    except (ValueError, OverflowError) as error:
        raise InputError(f"not a row like '3 1:0.5 7:2' ({error})", path, number) from error


def renumber_columns(chunk: Chunk, index_base: int, n_features: int, path: StrPath) -> Chunk:
    """Number the columns from 0, and drop the features that training never saw."""
    written = sparse.csr_array(chunk.table.numbers)
    if index_base == 1 and (written.indices == 0).any():
        entry = (written.indices == 0).argmax()
        row = np.searchsorted(written.indptr, entry, "right") - 1
        cause = "it has the index 0, but indices were taken to start at 1; see --index-base"
        raise InputError(cause, path, chunk.lines[row])
    n_rows, width = written.shape
    columns = written.indices - index_base
    X = sparse.csr_array((written.data, columns, written.indptr), (n_rows, max(width, n_features)))
    X.resize(n_rows, n_features)
    return Chunk(Table(X), chunk.labels, lines=chunk.lines)
