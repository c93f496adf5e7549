"""The rows of a CSV or TSV file, whichever sign parts its cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from rl_core.runtime.errors import InputError
from rl_core.runtime.files.text import MAX_LINE_LENGTH, Lines

_DELIMITERS = [",", ";", "\t", "|"]
# The detector's time grows faster than its sample, and it tells as much from the start of a wide row.
_SAMPLE_LINES = 10
_SAMPLE_WIDTH = 2000
_MOST_LINES_IN_A_CELL = 1000
# TSV has no rule for quotes. Spreadsheets quote a whole cell, and other programs leave a quote as text.
# So a quote that does not enclose a whole cell is text. The second form lets a quoted cell hold a tab.
_TSV_CELL = re.compile(r' *"((?:[^"\t]|"")*+)"(?![^\t\n])|([^\t\n]*)')
_TSV_CELL_WITH_TABS = re.compile(r' *"((?:[^"\n]|"")*+)"(?![^\t\n])|([^\t\n]*)')
_ENDS_IN_OPEN_QUOTE = re.compile(r'(?:^|\t) *"(?:[^"\t]|"")*+$')


def column_key(name: str) -> str:
    """Return a column's name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Records:
    """Iterates over the line number and the cells of each row that is not blank."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.delimiter = _detect_delimiter(lines)
        self._line = 0
        self._width = 0
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Go on from the last row that was taken."""
        for row in self._tsv_rows() if self.delimiter == "\t" else self._csv_rows():
            if "".join(row).strip():
                yield self._line, row

    def take_lines(self, count: int) -> range:
        """Move past lines that a faster reader has read from ``lines.peek``, and return their numbers."""
        first = self._line + 1
        self._line += len(self.lines.take(count))
        return range(first, self._line + 1)

    def _csv_rows(self) -> Iterator[list[str]]:
        before = self._line
        reader = csv.reader(self.lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                self._line = before + reader.line_num
                yield row
        except csv.Error as error:
            raise InputError(f"malformed CSV: {error}", self.lines.path, self._line + 1) from error

    def _tsv_rows(self) -> Iterator[list[str]]:
        for line in self.lines:
            self._line += 1
            row = self._split_with_quotes(line) if '"' in line else line.rstrip("\n").split("\t")
            self._width = len(row)
            yield row

    def _split_with_quotes(self, line: str) -> list[str]:
        with_tabs, _ = _split_cells(_TSV_CELL_WITH_TABS, line)
        text = line
        if _ENDS_IN_OPEN_QUOTE.search(line):
            text += "".join(self._lines_of_open_cell())
        cells, length = _split_cells(_TSV_CELL, text)
        if len(with_tabs) == self._width < len(cells) and length <= len(line):
            return with_tabs
        if more_lines := text.count("\n", 0, length):
            self.take_lines(more_lines)
        return cells

    def _lines_of_open_cell(self) -> list[str]:
        """Return the following lines, as far as a quoted cell might reach, without waiting for any."""
        following = [] if self.lines.is_paused() else self.lines.peek(_MOST_LINES_IN_A_CELL)
        for count, line in enumerate(following, 1):
            if "\t" in line and not _ENDS_IN_OPEN_QUOTE.search(line):
                return following[:count]
        return following


def _split_cells(cell: re.Pattern[str], text: str) -> tuple[list[str], int]:
    """Return the cells of the TSV row at the start of a text, and its length."""
    cells = []
    position = 0
    while match := cell.match(text, position):
        cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        position = match.end()
        if not text.startswith("\t", position):
            break
        position += 1
    return cells, position


def _detect_delimiter(lines: Lines) -> str:
    import clevercsv

    head = [line[:_SAMPLE_WIDTH].rstrip("\n") for line in lines.peek(_SAMPLE_LINES)]
    sample = "\n".join(line for line in head if not line.lower().startswith("sep="))
    # Quotes that are text would mislead the detector.
    if '"' in sample and "\t" in sample:
        is_named_tsv = ".tsv" in Path(lines.path).name.lower()
        if is_named_tsv or all("\t" in line.strip() for line in head if line):
            return "\t"
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample.strip() else None
    return (dialect and dialect.delimiter) or ","
