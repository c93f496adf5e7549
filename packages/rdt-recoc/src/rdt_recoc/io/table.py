"""CSV and TSV. Each record gives exactly one row, or an error with its line."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from rdt_recoc.data.labels import RawLabels
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.table import Table
from rdt_recoc.io.cells import CellReader
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.header import MAX_HEADER_PLACE, find_header
from rdt_recoc.io.numerals import Numerals, is_word
from rdt_recoc.io.records import RecordReader, Records
from rdt_recoc.io.source import CHUNK_ROWS, Source
from rl_core import InputError
from rl_core.runtime.files.tables import Records as Dialect
from rl_core.runtime.files.text import Lines

_HEAD_LINES = 2000
_MAX_CHUNK_CELLS = 2**21
_MARKS = {"point": ".", "comma": ",", None: None}


class Layout(NamedTuple):
    """The columns to take from a table, counted from 0."""

    numbers: list[int]
    strings: list[int]
    label: int | None
    id: int | None


class TableFile:
    """An open table: its ``header``, its ``first`` rows, and the readers of its records and cells."""

    def __init__(self, lines: Lines, source: Source, known: Schema | None) -> None:
        delimiter = "\t" if source.options.format == "text" else Dialect(lines).delimiter
        self.source = source
        self._records = RecordReader(lines, delimiter)
        # Any header is at least as wide as the first line.
        self._records.width = lines.peek(1)[0].count(delimiter) + 1 if lines.peek(1) else 0
        head = self._records.take(_HEAD_LINES)
        while head.texts and not head.without_empty_lines().texts:
            more = self._records.take(_HEAD_LINES)
            head = Records(head.texts + more.texts, [*head.lines, *more.lines]) if more.texts else more
        if not head.texts:
            raise InputError("there are no rows in it", source.path)
        filled = head.without_empty_lines()
        self._find_header = partial(find_header, delimiter=delimiter, source=source, known=known)
        self.header = self._find_header(filled)
        self._records.width = self.header.width
        n_before = (
            head.lines.index(filled.lines[self.header.n_records - 1]) + 1 if self.header.n_records else 0
        )
        self.first = self._rows_among(head.after(n_before))
        # With semicolons between cells, a comma is never a thousands mark.
        numerals = Numerals(_MARKS[source.options.decimal], comma_is_decimal=delimiter == ";")
        self.cells = CellReader(source.path, delimiter, self.header.titles, numerals)

    def batches(self) -> Iterator[Records]:
        """Yield all the rows' records, from the first."""
        if self.first.texts:
            yield self.first
        opening = self.first
        count = max(16, min(CHUNK_ROWS, _MAX_CHUNK_CELLS // self.header.width))
        while (records := self._records.take(count)).texts:
            rows = self._rows_among(records)
            if not self.header.names and len(opening.texts) < MAX_HEADER_PLACE:
                opening = Records(opening.texts + rows.texts, [*opening.lines, *rows.lines])
                self._refuse_a_late_header(opening.without_empty_lines())
            if rows.texts:
                yield rows

    def _refuse_a_late_header(self, opening: Records) -> None:
        """On a pipe, a title may have been answered before the header under it came."""
        header = self._find_header(opening)
        if header.names and header.n_records > 1:
            cause = "a header came after lines that were answered; send it first"
            raise InputError(cause, self.source.path, opening.lines[header.n_records - 1])

    def _rows_among(self, records: Records) -> Records:
        # In a table of one column, an empty line is a row with a gap.
        rows = records if self.header.width == 1 else records.without_empty_lines()
        if any(map(is_word, self.header.names)):
            self._refuse_a_second_header(rows)
        return rows

    def _refuse_a_second_header(self, rows: Records) -> None:
        """Files that were joined end to end would otherwise have a class named after the label's column."""
        text = self._records.delimiter.join(self.header.names) + "\n"
        if self.header.width > 1 and text in rows.texts:
            line = rows.lines[rows.texts.index(text)]
            raise InputError("the header is here again; remove it", self.source.path, line)

    def allow_delimiters_in_text(self, layout: Layout) -> None:
        """Let a lone text, or the one after a label and a tab, hold the delimiter without quotes."""
        width = self.header.width
        is_lines_of_text = width == 1 or (width == 2 and self._records.delimiter == "\t")
        self.cells.last_takes_the_rest = is_lines_of_text and layout.strings == [width - 1]

    def chunk(self, records: Records, layout: Layout, label_kind: LabelKind) -> Chunk:
        """Read records. If labels are wanted, the rows that have none are left out.

        A cell that lists labels is not split here, and may be empty unless its whole row is.
        """
        label = [] if layout.label is None or label_kind is None else [layout.label]
        number_columns = layout.numbers + (label if label_kind == "numbers" else [])
        string_columns = layout.strings + (label if label_kind != "numbers" else [])
        id_column = [] if layout.id is None else [layout.id]
        numbers, strings = self.cells.read(records, number_columns, string_columns + id_column)
        ids = strings.pop() if id_column else []
        if label_kind in ("classes", "lists"):
            labels = strings.pop()
            chunk = Chunk(Table(numbers, strings), labels, ids, records.lines)
            if all(labels):
                return chunk
            if label_kind == "classes":
                return _only(chunk, list(map(bool, labels)))
            has_number = np.asarray(~np.isnan(numbers).all(1)).tolist()
            return _only(chunk, list(map(any, zip(labels, has_number, *strings, strict=True))))
        if label_kind == "numbers":
            chunk = Chunk(Table(numbers[:, :-1], strings), numbers[:, -1], ids, records.lines)
            return _only(chunk, (~np.isnan(numbers[:, -1])).tolist())
        return Chunk(Table(numbers, strings), ids=ids, lines=records.lines)


def _only(chunk: Chunk, is_kept: list[bool]) -> Chunk:
    labels: RawLabels
    labels = (
        chunk.labels[is_kept]
        if isinstance(chunk.labels, np.ndarray)
        else list(compress(chunk.labels, is_kept))
    )
    strings = [list(compress(cells, is_kept)) for cells in chunk.table.strings]
    return replace(
        chunk,
        table=Table(chunk.table.numbers[is_kept], strings),
        labels=labels,
        ids=list(compress(chunk.ids, is_kept)),
        lines=list(compress(chunk.lines, is_kept)),
        n_unlabelled=is_kept.count(False),
    )
