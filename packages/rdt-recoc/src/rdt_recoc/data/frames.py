"""Tables from Python's objects: data frames, and lists of strings. The package does not depend on pandas."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.roles import TEXT_NAMES, is_id, role_of_strings
from rdt_recoc.data.table import GAP_MARKS, Column, Role, Table, name_key
from rl_core import InputError

# What a gap of each of Python's, numpy's and pandas' kinds prints as.
_PRINTED_GAPS = frozenset(["None", "nan", "NaT", "<NA>"])


class DataFrame(Protocol):
    """As much of a data frame as is used here."""

    columns: Sequence[Any]
    dtypes: Iterable[Any]

    def __len__(self) -> int: ...

    def __getitem__(self, name: Any) -> Any: ...


def is_data_frame(X: object) -> TypeGuard[DataFrame]:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def is_texts(X: object, if_all_gaps: bool = False) -> TypeGuard[Collection[object]]:
    """Say whether ``X`` is one string for each row, but for any gaps."""
    if isinstance(X, str | dict) or sparse.issparse(X) or not isinstance(X, Collection):
        return False
    if getattr(X, "ndim", 1) != 1 or is_data_frame(X):
        return False
    first = next((row for row in X if isinstance(row, str) or str(row) not in _PRINTED_GAPS), None)
    return if_all_gaps if first is None else isinstance(first, str)


def has_gaps(values: Iterable[object]) -> bool:
    return any(not isinstance(value, str) and str(value) in _PRINTED_GAPS for value in values)


def table_of_texts(texts: Collection[object]) -> Table:
    return Table(np.zeros((len(texts), 0)), [_as_strings(texts)], [Column("text")])


def training_table(frame: DataFrame) -> Table:
    """Give each of a frame's columns a role. Those that only name the rows are left out."""
    has_names = all(isinstance(name, str) for name in frame.columns)
    cells = {name: _typed_cells(frame[name]) for name in frame.columns}
    names = [name for name in cells if not (has_names and is_id(name, cells[name]))] or list(cells)
    columns = []
    for name in names:
        own = cells[name]
        role: Role
        if str(frame[name].dtype).lower().startswith(("categor", "enum")):
            role = "category"
            cells[name] = _as_strings(np.asarray(frame[name]))
        elif isinstance(own, np.ndarray):
            role = "number"
        else:
            role = role_of_strings(own, is_only_column=len(names) == 1)
        columns.append(Column(role, name if has_names else None))
    numbers = [cells[name] for name, column in zip(names, columns, strict=True) if column.role == "number"]
    strings = [own for name in names if isinstance(own := cells[name], list)]
    return Table(np.array(numbers).reshape(-1, len(frame)).T, strings, columns)


def table_for(frame: DataFrame, inputs: list[Column]) -> Table:
    """Take a model's columns from a frame: by name or, if they have none, in order."""
    names = _names_in(frame, inputs)
    number_names = [name for name, column in zip(names, inputs, strict=True) if column.role == "number"]
    strings = [
        _as_strings(np.asarray(frame[name]))
        for name, column in zip(names, inputs, strict=True)
        if column.role != "number"
    ]
    if number_names == list(frame.columns) and all(_is_numeric(dtype) for dtype in frame.dtypes):
        return Table(np.asarray(frame, np.float64))
    numbers = [_as_numbers(name, np.asarray(frame[name])) for name in number_names]
    return Table(np.array(numbers).reshape(len(numbers), len(frame)).T, strings)


def _names_in(frame: DataFrame, inputs: list[Column]) -> list[Any]:
    given = list(frame.columns)
    if [column.role for column in inputs] == ["text"] and inputs[0].name not in given:
        # A text's column goes by many names.
        likely = [name for name in given if name_key(str(name)) in TEXT_NAMES] or given
        if len(likely) == 1:
            return likely
    if inputs[0].name is None or not any(isinstance(name, str) for name in given):
        if len(given) != len(inputs):
            raise InputError(f"X has {len(given)} features, but the model takes {len(inputs)}")
        return given
    by_key = {name_key(str(name)): name for name in given}
    exact = set(given)
    for column in inputs:
        if name_key(str(column)) not in by_key:
            raise InputError(f"X lacks the column {column.name!r}, which the model was trained on")
    return [column.name if column.name in exact else by_key[name_key(str(column))] for column in inputs]


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _typed_cells(series: Any) -> Float64Array | list[str]:
    """Return a column as numbers if it can be, and else as strings."""
    values = np.asarray(series)
    if values.dtype.kind in "biufm":
        return _as_numbers(None, values)
    strings = _as_strings(values)
    try:
        return _as_numbers(None, values) if any(strings) else strings
    except InputError:
        return strings


def _as_numbers(name: object, values: NDArray[Any]) -> Float64Array:
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if _is_numeric(values.dtype):
        return values.astype(np.float64)
    try:
        return np.array([np.nan if cell in GAP_MARKS else _number(cell) for cell in _as_strings(values)])
    except ValueError as error:
        raise InputError(f"column {name} must hold numbers: {error}") from error


def _number(cell: str) -> float:
    return float(cell == "True") if cell in ("True", "False") else float(cell)


def _as_strings(values: Collection[object]) -> list[str]:
    if isinstance(values, np.ndarray):
        values = (values.astype("datetime64[s]") if values.dtype.kind == "M" else values).tolist()
    return [value if type(value) is str else _as_string(value) for value in values]


def _as_string(value: object) -> str:
    # A column of whole numbers turns into one of floats when it has a gap.
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = str(value)
    return "" if text in _PRINTED_GAPS and not isinstance(value, str) else text
