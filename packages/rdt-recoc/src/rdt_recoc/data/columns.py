"""From the input that users have to the features that a model takes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import BoolArray, Float64Array, FloatArray, IntArray, Matrix
from rdt_recoc.data.dataset import is_sparse_problem, to_dense
from rdt_recoc.data.fields.categories import CategoryField
from rdt_recoc.data.fields.dates import N_DATE_NUMBERS, DateOrder, date_numbers, fitting_orders
from rdt_recoc.data.fields.field import Field
from rdt_recoc.data.fields.numbers import (
    NumberFields,
    check_magnitudes,
    choose_knots,
    count_knots,
    spread_over_knots,
)
from rdt_recoc.data.fields.text import TextField
from rdt_recoc.data.table import Column, RowError, Table, row_error
from rl_core import InputError

# With more categories than this in all, a table's rows are sparse.
_MAX_DENSE_LEVELS = 64
# In sparse rows, the sum of a number's values at one resolution. A category or a text has the length 1.
_NUMBER_VALUE = 0.6


class Features(NamedTuple):
    """Rows of features, and which of them hold nothing that the model knows, if any might."""

    X: Matrix
    is_blank: BoolArray | None = None


class Columns(Protocol):
    """What a model's input holds, and how that becomes features. It is stored in the model."""

    @property
    def n_inputs(self) -> int: ...

    @property
    def n_features(self) -> int: ...

    @property
    def inputs(self) -> list[Column]:
        """The columns that it takes, in the order of the training data."""

    @property
    def is_plain(self) -> bool:
        """Whether finite numbers are its features as they are."""

    @property
    def is_sparse(self) -> bool:
        """Whether a model must take the features for sparse ones, however few they are."""

    def encode(self, table: Table) -> Features:
        """Return the features of a table of its inputs, or raise ``RowError``."""

    def extended(self, table: Table) -> tuple["Columns", IntArray]:
        """Return columns that also know what is new in a table, and where they keep the present features."""


@dataclass(frozen=True)
class NumberColumns:
    """Numbers without names or gaps, each of which is one feature."""

    n_features: int
    is_plain = True
    is_sparse = False

    @property
    def n_inputs(self) -> int:
        return self.n_features

    @property
    def inputs(self) -> list[Column]:
        return [Column("number")] * self.n_features

    def encode(self, table: Table) -> Features:
        X = table.numbers
        if isinstance(X, np.ndarray) and np.isnan(X).any():
            cause = "a value is missing or NaN, and the model was trained on an array, which has no gaps"
            raise row_error(cause, np.isnan(X).any(1).argmax())
        return Features(X)

    def extended(self, table: Table) -> tuple["NumberColumns", IntArray]:
        return self, np.arange(self.n_features)


@dataclass(frozen=True)
class TableColumns:
    """Columns of any role. The features of the numbers and dates come first, and then each field's.

    Attributes:
        date_orders: One for each column of dates. Those become more numbers, after the table's own.
        fields: One for each column of categories or of text.
        knots: If the rows are sparse, those of each of the features that ``numbers`` gives.
    """

    inputs: list[Column]
    numbers: NumberFields
    date_orders: list[DateOrder]
    fields: list[Field]
    knots: list[list[float]] | None = None

    def __post_init__(self) -> None:
        roles = [column.role for column in self.inputs]
        n_dates = roles.count("date")
        n_numbers = roles.count("number")
        if (
            len(self.date_orders) != n_dates
            or len(self.numbers.medians) != n_numbers + N_DATE_NUMBERS * n_dates
            or len(self.fields) != len(roles) - n_numbers - n_dates
            or (self.knots is not None and len(self.knots) != self.numbers.n_features)
        ):
            raise ValueError("the columns do not match what is kept for them")

    @property
    def n_inputs(self) -> int:
        return len(self.inputs)

    @cached_property
    def n_features(self) -> int:
        return self._n_number_features + sum(field.n_features for field in self.fields)

    @cached_property
    def is_plain(self) -> bool:
        return not (self.numbers.repairs or self.date_orders or self.fields or self.is_sparse)

    @property
    def is_sparse(self) -> bool:
        return self.knots is not None

    @cached_property
    def _n_number_features(self) -> int:
        return self.numbers.n_features if self.knots is None else count_knots(self.knots)

    def encode(self, table: Table) -> Features:
        numbers = _numbers_and_dates(table, self.inputs, self.date_orders)
        is_known = np.asarray(~np.isnan(numbers).all(1))
        blocks: list[Matrix] = []
        if numbers.shape[1]:
            repaired = self.numbers.encode(numbers)
            blocks.append(
                repaired if self.knots is None else _NUMBER_VALUE * spread_over_knots(repaired, self.knots)
            )
        for field, (_, cells) in zip(self.fields, _fields_of(table, self.inputs), strict=True):
            X, field_is_known = field.encode(cells)
            is_known |= field_is_known
            blocks.append(X)
        return Features(self._join(blocks), ~is_known)

    def _join(self, blocks: list[Matrix]) -> Matrix:
        if self.is_sparse:
            return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")
        return to_dense(blocks[0]) if len(blocks) == 1 else np.hstack([to_dense(block) for block in blocks])

    def extended(self, table: Table) -> tuple["TableColumns", IntArray]:
        fields = []
        start = self._n_number_features
        places = [np.arange(start)]
        for field, (_, cells) in zip(self.fields, _fields_of(table, self.inputs), strict=True):
            fields.append(field.extended(cells))
            places.append(start + np.arange(field.n_features))
            start += fields[-1].n_features
        return replace(self, fields=fields), np.concatenate(places)


def fit_columns(table: Table, weights: Float64Array, threads: int = 1) -> Columns:
    """Learn how to turn tables like this one into features. Rows whose weight is 0 play no part."""
    n_numbers = table.numbers.shape[1]
    if table.columns is None and is_sparse_problem(table.numbers):
        return NumberColumns(n_numbers)
    inputs = table.columns or [Column("number")] * n_numbers
    date_orders = [_date_order(column, cells) for column, cells in _strings_of(table, inputs, "date")]
    all_numbers = _numbers_and_dates(table, inputs, date_orders)
    check_magnitudes(all_numbers)
    kept = weights > 0
    numbers = all_numbers if kept.all() else all_numbers[kept]
    if n_numbers == len(inputs) and is_sparse_problem(numbers):
        # Filling a gap with a median, or a wild value's extra feature, would do little for such rows.
        return TableColumns(inputs, NumberFields([0.0] * n_numbers, []), [], [])
    number_fields = NumberFields.fit(numbers, weights[kept], threads)
    fields: list[Field] = []
    for column, cells in _fields_of(table, inputs):
        kept_cells = cells if kept.all() else [cells[row] for row in np.flatnonzero(kept)]
        fields.append(TextField.fit(kept_cells) if column.role == "text" else CategoryField.fit(kept_cells))
    has_text = any(column.role == "text" for column in inputs)
    knots = None
    if has_text or sum(field.n_features for field in fields) > _MAX_DENSE_LEVELS:
        knots = choose_knots(number_fields.encode(numbers), weights[kept])
    columns = TableColumns(inputs, number_fields, date_orders, fields, knots)
    if not columns.n_features:
        raise InputError("the texts hold no words to learn from")
    return NumberColumns(n_numbers) if table.columns is None and columns.is_plain else columns


def _strings_of(table: Table, inputs: list[Column], *roles: str) -> list[tuple[Column, list[str]]]:
    """Return the columns of strings that have one of these roles, with their cells."""
    if not table.strings:
        return []
    columns = [column for column in inputs if column.role != "number"]
    return [pair for pair in zip(columns, table.strings, strict=True) if pair[0].role in roles]


def _fields_of(table: Table, inputs: list[Column]) -> list[tuple[Column, list[str]]]:
    return _strings_of(table, inputs, "category", "text")


def _numbers_and_dates(table: Table, inputs: list[Column], orders: list[DateOrder]) -> FloatArray:
    blocks = [to_dense(table.numbers)]
    for order, (column, cells) in zip(orders, _strings_of(table, inputs, "date"), strict=True):
        with _naming(column):
            blocks.append(date_numbers(cells, order))
    return np.hstack(blocks) if orders else blocks[0]


def _date_order(column: Column, cells: list[str]) -> DateOrder:
    orders = fitting_orders(cells)
    if len(orders) > 1:
        remedy = "write them as 2024-03-31, or take them for categories with --category"
        raise InputError(f"in column {column}, the day or the month could come first; {remedy}")
    if orders:
        return orders[0]
    # Some cell is not a date. Under the order that most cells fit, the error will name that one.
    counts = Counter(order for cell in dict.fromkeys(cells) for order in fitting_orders([cell]))
    return max(counts, key=counts.__getitem__, default="year first")


@contextmanager
def _naming(column: Column) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise row_error(f"column {column} {error.cause}", error.row) from error
