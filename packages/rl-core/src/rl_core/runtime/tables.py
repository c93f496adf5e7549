"""The rows of a CSV or TSV file, whichever sign parts its cells."""

import csv
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice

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
        import clevercsv

        head = list(islice(lines, _SAMPLE_LINES))
        self._held, self._rest, self._path, self._line = iter(head), lines, path, 0
        kept = (line[:_SAMPLE_WIDTH].rstrip("\n") for line in head if not line.lower().startswith("sep="))
        sample = "\n".join(kept).replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample.strip() else None
        self.delimiter = (dialect and dialect.delimiter) or ","

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Go on from the last row that was taken."""
        lines, before = chain(self._held, self._rest), self._line
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                self._line = before + reader.line_num
                if "".join(row).strip():
                    yield self._line, row
        except csv.Error as error:
            raise InputError(f"malformed CSV: {error}", self._path, before + reader.line_num) from error

    def peek(self, count: int) -> list[str]:
        """Return the next lines as they are, for a faster reader. They are still to be taken."""
        held = list(self._held)
        held += islice(self._rest, max(0, count - len(held)))
        self._held = iter(held)
        return held

    def skip(self) -> range:
        """Take the lines that ``peek`` returned, and return their numbers."""
        first = self._line + 1
        self._line += len(list(self._held))
        return range(first, self._line + 1)
