"""The rows of a CSV or TSV file, whichever sign parts its cells."""

import csv
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice

import clevercsv

from rl_core.runtime.errors import InputError, StrPath

_DELIMITERS = [",", ";", "\t", "|"]
# The detector's time grows faster than its sample, and it tells as much from the start of a wide row.
_SAMPLE_LINES, _SAMPLE_WIDTH = 10, 2000


def column_key(name: str) -> str:
    """Return a column's name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Records:
    """Iterates over the line number and the cells of each row that is not blank."""

    def __init__(self, lines: Iterator[str], path: StrPath) -> None:
        head = list(islice(lines, _SAMPLE_LINES))
        self._lines, self._path = chain(head, lines), path
        kept = (line[:_SAMPLE_WIDTH].rstrip("\n") for line in head if not line.lower().startswith("sep="))
        sample = "\n".join(kept).replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample.strip() else None
        self.delimiter = (dialect and dialect.delimiter) or ","

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
        except csv.Error as error:
            raise InputError(f"malformed CSV: {error}", self._path, reader.line_num) from error
