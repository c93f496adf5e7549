"""Which of a table's first records is its header, if any is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from rdt_recoc.data.fields.dates import fitting_orders
from rdt_recoc.data.roles import TEXT_NAMES
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.table import name_key
from rdt_recoc.io.cells import split_record
from rdt_recoc.io.numerals import is_number, is_word
from rdt_recoc.io.records import Records
from rdt_recoc.io.source import LABEL_NAMES, ReadOptions, Source
from rl_core import InputError

_OTHER_COMMON_NAMES = (
    "id",
    "category",
    "kind",
    "type",
    "intent",
    "topic",
    "tag",
    "tags",
    "labels",
    "name",
    "code",
)
# A header may follow titles and notes, among this many records.
MAX_HEADER_PLACE = 12
_COMPARED_ROWS = 5
_LISTED_NAMES = 16
_MAX_NAME_WORDS = 3
_YEARS = range(1900, 2100)
# Where fewer of a column's values than this occur only once, a first one that never recurs stands out.
_MAX_LONE_SHARE = 0.02
_SEARCHED_ROWS = 2000


@dataclass(frozen=True)
class Header:
    """A table's column ``names``, none if it has no header, and how many records precede its first row."""

    names: list[str]
    width: int
    n_records: int

    def find(self, name: str | int, source: Source) -> int:
        """Return the column that has a name or, failing that, a position from 1."""
        column = self.first_named([str(name)])
        if column is not None:
            return column
        if str(name).isdecimal() and len(str(name)) < 10 and 1 <= int(name) <= self.width:
            return int(name) - 1
        raise InputError(f"no column is named {name!r}; {self.description}", source.path)

    @property
    def description(self) -> str:
        listed = ", ".join(self.names[:_LISTED_NAMES]) + ", …" * (len(self.names) > _LISTED_NAMES)
        return f"the columns are {listed}" if self.names else "there is no header"

    def first_named(self, names: Iterable[str]) -> int | None:
        keys = list(map(name_key, self.names))
        return next((keys.index(key) for key in map(name_key, names) if key in keys), None)

    @property
    def titles(self) -> list[str]:
        """What to call each column in a message."""
        return self.names or [str(column + 1) for column in range(self.width)]


def expected_names(options: ReadOptions, known: Schema | None) -> set[str]:
    """Return the names that a header may well hold, but for any that could be numbers or positions."""
    names = [*LABEL_NAMES, *TEXT_NAMES, *options.named_columns]
    if known is not None:
        names += [str(known.conventions.label or ""), *(column.name or "" for column in known.columns.inputs)]
    return {name_key(name) for name in names if is_word(name)}


def find_header(records: Records, delimiter: str, source: Source, known: Schema | None) -> Header:
    """Look at a table's first records. ``known`` is the schema of the model that will take its rows."""
    n_head = MAX_HEADER_PLACE + _COMPARED_ROWS
    rows = [[cell.strip() for cell in split_record(text, delimiter)] for text in records.texts[:n_head]]
    filled = [sum(map(bool, row)) for row in rows]
    judge = _Judge(records, delimiter, rows, source, known)
    place = None
    if source.options.header is not False:
        # Spreadsheets pad rows with empty cells, so a title is known by filling fewer columns.
        fuller = [n for n in range(len(rows[:MAX_HEADER_PLACE])) if filled[n] > max(filled[:n], default=0)]
        usual = Counter(reversed(filled)).most_common(1)[0][0]
        first = next((n for n in fuller if 2 * filled[n] > usual and not _is_note(rows[n])), None)
        place = next((n for n in reversed(fuller) if judge.has_expected_names(n)), None)
        if place is None and first is not None and (source.options.header or judge.is_header(first)):
            place = first
    if place is None:
        # A record that fills one cell cannot be a labelled row, but could be a row to predict.
        n_titles = next((n for n in range(len(rows)) if filled[n] > 1), 0) if known is None else 0
        return Header([], _width_without_header(rows[n_titles:]), n_titles)
    repeated = [name for name, count in Counter(map(name_key, rows[place])).items() if name and count > 1]
    if repeated:
        raise InputError(f"two columns are named {repeated[0]!r}", source.path, records.lines[place])
    return Header(rows[place], len(rows[place]), place + 1)


def _is_note(row: list[str]) -> bool:
    return row[0].lower().startswith(("sep=", "# "))


def _width_without_header(rows: list[list[str]]) -> int:
    """Return the commonest number of cells in a row, and that of the earliest if there is a tie."""
    return Counter(map(len, rows)).most_common(1)[0][0]


@dataclass(frozen=True)
class _Judge:
    """Tells a header from a row, or asks."""

    records: Records
    delimiter: str
    rows: list[list[str]]
    source: Source
    known: Schema | None

    def has_expected_names(self, place: int) -> bool:
        row = self.rows[place]
        if self._has_requested_names(set(map(name_key, row))):
            return True
        expected = expected_names(self.source.options, self.known)
        named = [column for column, cell in enumerate(row) if name_key(cell) in expected]
        others = [cell for cell in row if name_key(cell) not in expected]
        # A class can be called "text" too, but then it recurs, or stands beside a number or a sentence.
        below = [other for other in self.rows[place + 1 :] if other != row and len(other) == len(row)]
        recurs = any(row[column] == other[column] for other in below for column in named)
        has_sentence = len(row) == 2 and not all(map(_is_name, others))
        return len(named) > 0 and not (recurs or has_sentence or any(map(is_number, others)))

    def _has_requested_names(self, keys: set[str]) -> bool:
        """Say whether these are all of the model's columns, or include one that an option names."""
        inputs = [] if self.known is None else self.known.columns.inputs
        if inputs and all(column.name and name_key(column.name) in keys for column in inputs):
            return True
        return any(name_key(name) in keys for name in self.source.options.named_columns if is_word(name))

    def is_header(self, place: int) -> bool:
        """Judge a record that holds no expected name."""
        row = self.rows[place]
        words = [column for column, cell in enumerate(row) if is_word(cell) and not fitting_orders([cell])]
        are_all_words = len(words) >= sum(map(bool, row))
        over_values = [column for column in words if self._is_over_values(place, column)]
        # One word among numbers is a mistyped cell or a label.
        if len(over_values) > 1 or (over_values and are_all_words):
            return True
        if _is_series(row):
            return self._has_common_name(row) or self._ask(place)
        if any(name_key(row[column]) in LABEL_NAMES and not self._recurs(place, column) for column in words):
            return all(map(_is_name, row))
        if self.known is not None and len(self.rows) == place + 1:
            # With no row under it to compare with, a line is a header only if it cannot be a row.
            return len(words) == len(row) and any(c.role == "number" for c in self.known.columns.inputs)
        if not are_all_words or not all(map(_is_name, row)) or any(self._recurs(place, c) for c in words):
            return False
        if self._has_common_name(row):
            return True
        if self.known is not None:
            return False
        # Lines of a label, a tab and a text seldom have a header, and other tables seldom lack one.
        stands_out = any(self._stands_out(place, column) for column in words)
        if self.delimiter == "\t" and len(row) == 2:
            return stands_out and self._ask(place)
        return stands_out or self._ask(place)

    def _ask(self, place: int) -> bool:
        cause = "this could be the header or a row; say which with --header or --no-header"
        raise InputError(cause, self.source.path, self.records.lines[place])

    def _has_common_name(self, row: list[str]) -> bool:
        return any(name_key(cell) in (*LABEL_NAMES, *_OTHER_COMMON_NAMES) for cell in row)

    def _is_over_values(self, place: int, column: int) -> bool:
        """Say whether the cells under one are numbers or dates."""
        below = [row[column] for row in self.rows[place + 1 :] if column < len(row) and row[column]]
        return (any(map(is_number, below)) and not any(map(is_word, below))) or bool(fitting_orders(below))

    @cached_property
    def _more_rows(self) -> list[list[str]]:
        return [split_record(text, self.delimiter) for text in self.records.texts[:_SEARCHED_ROWS]]

    def _cells_under(self, place: int, column: int) -> list[str]:
        return [row[column].strip() for row in self._more_rows[place + 1 :] if column < len(row)]

    def _recurs(self, place: int, column: int) -> bool:
        return self.rows[place][column] in self._cells_under(place, column)

    def _stands_out(self, place: int, column: int) -> bool:
        cells = self._cells_under(place, column)
        n_lone = sum(count == 1 for count in Counter(cells).values())
        return n_lone < _MAX_LONE_SHARE * len(cells)


def _is_name(cell: str) -> bool:
    return len(cell.split()) <= _MAX_NAME_WORDS and not cell.endswith((".", "!"))


def _is_series(row: list[str]) -> bool:
    """Say whether a row's numbers are 0, 1, 2 and so on, as pandas names columns, or years in a run."""
    numerals = [cell for cell in row if is_number(cell)]
    if len(numerals) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in numerals):
        return False
    first = int(numerals[0])
    is_run = list(map(int, numerals)) == list(range(first, first + len(numerals)))
    return is_run and (first in _YEARS or (first == 0 and len(numerals) > 2))
