"""A table's records as columns of numbers and of strings, by pyarrow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.table import GAP_MARKS, RowError
from rdt_recoc.io.numerals import Numerals
from rdt_recoc.io.records import Records, quoted
from rl_core import InputError
from rl_core.runtime.errors import StrPath


class Cells(NamedTuple):
    """The ``numbers`` ``[N, columns]`` and the ``strings`` that were asked for, in that order."""

    numbers: Float64Array
    strings: list[list[str]]


def split_record(text: str, delimiter: str) -> list[str]:
    """Return one record's cells, however many they are."""
    if '"' not in text:
        return text[:-1].split(delimiter)
    strings = dict.fromkeys(range(text.count(delimiter) + 1), pa.string())
    options = csv.ConvertOptions(column_types={f"f{column}": kind for column, kind in strings.items()})
    return [column[0].as_py() for column in _parse(text, delimiter, None, options).columns]


class CellReader:
    """Reads the records of one table.

    Attributes:
        names: What to call each column in a message.
        last_takes_the_rest: Whether the last column is text in which a delimiter needs no quotes.
    """

    def __init__(self, path: StrPath, delimiter: str, names: list[str], numerals: Numerals) -> None:
        self.path = path
        self.delimiter = delimiter
        self.names = names
        self.numerals = numerals
        self.last_takes_the_rest = False

    def read(self, records: Records, numbers: Sequence[int], strings: Sequence[int]) -> Cells:
        """Return these columns with one row for each record, or raise an error that has the line."""
        try:
            return self._read_plain(records, numbers, strings)
        except (pa.ArrowInvalid, _NotPlain):
            pass
        wanted = sorted({*numbers, *strings})
        try:
            table = self._columns(records, [], wanted)
        except (pa.ArrowInvalid, _NotPlain):
            texts = [self._evened_out(text, line) for text, line in zip(*records, strict=True)]
            table = self._columns(Records(texts, records.lines), [], wanted)
        cells = dict(zip(wanted, _strings_of(table, wanted), strict=True))
        values = self.to_numbers({column: cells[column] for column in numbers}, records.lines)
        return Cells(values, [cells[column] for column in strings])

    def to_numbers(self, cells: dict[int, list[str]], lines: Sequence[int]) -> Float64Array:
        """Return columns of strings as numbers, however people write those."""
        values = np.empty((len(lines), len(cells)))
        for own in cells.values():
            self.numerals.learn_mark(own)
        for place, (column, own) in enumerate(cells.items()):
            try:
                values[:, place] = self.numerals.parse(own)
            except RowError as error:
                cause = f"column {self.names[column]} {error.cause}"
                raise InputError(cause, self.path, lines[error.row]) from error
        return values

    def _read_plain(self, records: Records, numbers: Sequence[int], strings: Sequence[int]) -> Cells:
        """Let pyarrow read the numbers too, which is many times as fast."""
        if not set(numbers).isdisjoint(strings):
            raise _NotPlain
        table = self._columns(records, numbers, strings)
        values = np.zeros((len(table), 0))
        if numbers:
            # Any other way to numpy would import pandas.
            batch = table.select(range(len(numbers))).combine_chunks().to_batches()[0]
            values = np.array(batch.to_tensor(null_to_nan=True))
        if np.isinf(values).any():
            raise _NotPlain
        if self.numerals.mark is None and (values > np.floor(values)).any():
            self.numerals.mark = "."
        # 1.000 was read as 1, which a later decimal comma would contradict.
        if self.numerals.mark is None and numbers and ".000" in "".join(records.texts):
            raise _NotPlain
        return Cells(values, _strings_of(table, strings))

    def _columns(self, records: Records, numbers: Sequence[int], strings: Sequence[int]) -> pa.Table:
        types = {str(column): pa.float64() for column in numbers}
        types |= {str(column): pa.string() for column in strings}
        options = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=GAP_MARKS,
            decimal_point=self.numerals.mark or ".",
            check_utf8=False,
        )
        table = _parse("".join(records.texts), self.delimiter, len(self.names), options)
        if len(table) != len(records.texts):
            raise _NotPlain
        return table

    def _evened_out(self, text: str, line: int) -> str:
        """Return a record with the table's number of cells, if no more than empty ones are at fault."""
        cells = split_record(text, self.delimiter)
        width = len(self.names)
        if self.last_takes_the_rest and len(cells) > width:
            cells[width - 1 :] = [self.delimiter.join(cells[width - 1 :])]
        # A column without a name comes from a delimiter at the end of the header.
        if "".join([*cells[width:], *self.names[len(cells) :]]).strip():
            raise InputError(f"the row has {len(cells)} cells, not {width}", self.path, line)
        return self.delimiter.join(map(quoted, (cells + [""] * width)[:width])) + "\n"


class _NotPlain(Exception):
    """Some records need a closer look."""


def _strings_of(table: pa.Table, columns: Sequence[int]) -> list[list[str]]:
    return [list(map(str.strip, table[str(column)].to_pylist())) for column in columns]


def _parse(text: str, delimiter: str, width: int | None, options: csv.ConvertOptions) -> pa.Table:
    # A first line of its own keeps pyarrow from taking a byte-order mark off the first cell.
    content = ("\n" + text).encode()
    reading = csv.ReadOptions(
        use_threads=False,
        block_size=len(content) + 1,
        skip_rows=1,
        column_names=None if width is None else list(map(str, range(width))),
        autogenerate_column_names=width is None,
    )
    parsing = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False)
    return csv.read_csv(pa.py_buffer(content), reading, parsing, options)
