"""The items of a reading experiment: the rows of a table, or the lines of a text."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from backtrack_parser.io.detection import suffixes_of
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.tables import Records, column_key
from rl_core.runtime.files.text import Lines

_TEXT_COLUMNS = ("sentence", "text")
_DELIMITER = re.compile("[,;\t|]")
# A header may stand under a title. Within the first few lines, it even shows that the file is a table.
_MAX_HEADER_ROW = 10
_MAX_TELLING_LINE = 3


class Item(NamedTuple):
    """A text, with the cells that identify it."""

    cells: list[str] | list[int]
    text: str


def read_items(lines: Lines, column: str | None = None) -> tuple[list[str], Iterator[Item]]:
    """Return the names of the items' cells, and the items.

    Args:
        column: The table's column of texts, if it is not named ``sentence`` or ``text``.
    """
    has_header = any(map(_is_header, lines.peek(_MAX_TELLING_LINE)))
    if column is None and not has_header and suffixes_of(lines.path).isdisjoint({".csv", ".tsv"}):
        return ["line"], _items_of_lines(lines)
    rows = iter(Records(lines))
    names = _TEXT_COLUMNS if column is None else (column_key(column),)
    header, text_column = _find_header(rows, names, lines.path)
    return header, _items_of_rows(rows, header, text_column, lines.path)


def _is_header(line: str) -> bool:
    cells = _DELIMITER.split(line)
    return len(cells) > 1 and any(column_key(cell.strip('"\n')) in _TEXT_COLUMNS for cell in cells)


def _items_of_lines(lines: Lines) -> Iterator[Item]:
    for number, line in enumerate(lines, 1):
        # A pipe may have paused between a table's title and its header.
        if number <= _MAX_TELLING_LINE and _is_header(line):
            cause = "this is a table's header, but the lines above were read as items; send the header first"
            raise InputError(cause, lines.path, number)
        if line.strip():
            yield Item([number], line)


def _find_header(
    rows: Iterator[tuple[int, list[str]]], names: tuple[str, ...], path: StrPath
) -> tuple[list[str], int]:
    """Return the first row that has one of these names, and the column in which it does."""
    for _, row in islice(rows, _MAX_HEADER_ROW):
        columns = [column for column, cell in enumerate(row) if column_key(cell) in names]
        if len(columns) > 1:
            cause = f"both {row[columns[0]]} and {row[columns[1]]} could hold the text; see --column"
            raise InputError(cause, path)
        if columns:
            return row, columns[0]
    raise InputError(f"no column is named {' or '.join(names)}; name the one with the text by --column", path)


def _items_of_rows(
    rows: Iterator[tuple[int, list[str]]], header: list[str], text_column: int, path: StrPath
) -> Iterator[Item]:
    width = len(header)
    for line, row in rows:
        if "".join(row[width:]).strip():
            cause = f"the row has {len(row)} cells, not {width}; quote a text that holds commas"
            raise InputError(cause, path, line)
        cells = row[:width] + [""] * (width - len(row))
        if not cells[text_column].strip():
            raise InputError(f"the column {header[text_column]} is empty", path, line)
        yield Item(cells, cells[text_column])
