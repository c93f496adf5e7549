"""Several labels for each row, from Python's lists or an indicator matrix."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Int64Array, LabelArray
from rdt_recoc.data.frames import has_gaps, is_data_frame
from rdt_recoc.data.labels import label_array
from rdt_recoc.data.table import RowError, row_error
from rl_core import InputError

# How labels were given to ``fit``, and so how ``predict`` gives them back.
LabelForm = Literal["lists", "dense", "sparse"]


@dataclass(frozen=True)
class LabelLists:
    """All rows' ``labels`` in one array, and where each row's start and the last one's end."""

    labels: LabelArray
    starts: Int64Array

    @classmethod
    def of(cls, rows: Collection[Collection[Any]]) -> "LabelLists":
        return cls(label_array(list(chain.from_iterable(rows))), np.cumsum([0, *map(len, rows)]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def row_of_label(self) -> Int64Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def parsed(self, parse: Callable[[LabelArray], LabelArray]) -> "LabelLists":
        """Apply a function of single labels, whose ``RowError`` then names the right row."""
        try:
            return LabelLists(parse(self.labels), self.starts) if len(self.labels) else self
        except RowError as error:
            raise row_error(error.cause, self.row_of_label[error.row]) from error

    def tolist(self) -> list[list[object]]:
        return split_rows(self.labels.tolist(), self.starts)


class Indicator(NamedTuple):
    """The labels' sorted ``names``, a ``matrix`` ``[N, labels]`` that marks each row's, and their form."""

    names: LabelArray
    matrix: sparse.csr_array
    form: LabelForm


def split_rows(values: list, starts: Int64Array) -> list[list]:
    return [values[start:end] for start, end in pairwise(starts.tolist())]


def as_object_array(rows: Collection[object]) -> LabelArray:
    """Return rows as ``[N]``, even if they are lists of one length."""
    return np.fromiter(rows, object, len(rows))


def read_indicator(Y: object) -> Indicator:
    """Take lists of labels, or a matrix or a data frame of 0 and 1, whose columns are the labels."""
    if is_data_frame(Y):
        names = label_array(list(Y.columns))
        order = np.argsort(names)
        return Indicator(names[order], _checked_marks(np.asarray(Y))[:, order], "lists")
    if sparse.issparse(Y) or _is_dense_indicator(Y):
        matrix = _checked_marks(Y)
        return Indicator(np.arange(matrix.shape[1]), matrix, "sparse" if sparse.issparse(Y) else "dense")
    lists = Y if isinstance(Y, LabelLists) else LabelLists.of(_checked_rows(Y))
    names, numbers = np.unique(lists.labels, return_inverse=True)
    marks = sparse.csr_array((np.ones(len(numbers)), numbers, lists.starts), (len(lists), len(names)))
    marks.sum_duplicates()
    return Indicator(names, (marks > 0).astype(np.float32), "lists")


def _is_dense_indicator(Y: object) -> bool:
    """Say whether rows of one length hold only 0 and 1, which as lists of labels would say nothing."""
    if isinstance(Y, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in Y):
        Y = np.array(Y) if len(set(map(len, Y))) == 1 else None
    if not isinstance(Y, np.ndarray) or Y.ndim != 2 or Y.dtype.kind not in "biuf":
        return False
    return Y.shape[1] > 1 and bool(((Y == 0) | (Y == 1)).all())


def _checked_marks(Y: object) -> sparse.csr_array:
    try:
        marks = sparse.csr_array(
            Y if sparse.issparse(Y) else np.asarray(Y, np.float32), dtype=np.float32, copy=True
        )
    except (TypeError, ValueError) as error:
        raise InputError("a table of labels must hold only 0 and 1; for lists, give one column") from error
    marks.sum_duplicates()
    marks.eliminate_zeros()
    if (marks.data != 1).any():
        raise InputError("a matrix of labels must hold only 0 and 1")
    return marks


def _checked_rows(Y: object) -> list[Collection[object]]:
    if not isinstance(Y, Iterable) or isinstance(Y, str):
        raise InputError("y must hold a list of labels for each row, or be a matrix of 0 and 1")
    rows = list(Y)
    for number, row in enumerate(rows):
        if not isinstance(row, Collection) or isinstance(row, str | bytes):
            raise InputError(f"row {number} of y is {row!r}, not a list of labels; write [] for none")
        if has_gaps(row):
            raise InputError(f"row {number} of y has a gap among its labels")
    return rows
