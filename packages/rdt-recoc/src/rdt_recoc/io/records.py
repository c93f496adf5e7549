"""Where each of a table's records ends, and on which line it starts.

pyarrow cuts records into cells, but it counts no lines and lets an open quote swallow the rest of a file.
So it is given only whole records, whose quotes are in order.
"""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rl_core import InputError
from rl_core.runtime.files.text import MAX_LINE_LENGTH, Lines

_MOST_LINES_IN_A_TSV_CELL = 1000


class Records(NamedTuple):
    """The records' ``texts``, each with its final line break, and the ``lines`` on which they start."""

    texts: list[str]
    lines: Sequence[int]

    def select(self, places: Sequence[int]) -> "Records":
        return Records([self.texts[place] for place in places], [self.lines[place] for place in places])

    def after(self, count: int) -> "Records":
        return Records(self.texts[count:], self.lines[count:])

    def without_empty_lines(self) -> "Records":
        """Leave out the lines that hold nothing, not even a delimiter."""
        if not any(map(str.isspace, self.texts)):
            return self
        return self.select([place for place, text in enumerate(self.texts) if text.strip(" \n\xa0")])


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


class RecordReader:
    """Reads CSV strictly. TSV has no rule for quotes, so there one that encloses no whole cell is text.

    Attributes:
        width: How many cells a record should have, once that is known.
    """

    def __init__(self, lines: Lines, delimiter: str) -> None:
        self.lines = lines
        self.delimiter = delimiter
        self.width = 0
        self._n_read = 0
        self._waiting: deque[str] = deque()
        sign = re.escape(delimiter)
        inside = r'(?:[^"\t]++|"")*+' if delimiter == "\t" else r'(?:[^"]++|"")*+'
        cell = rf'(?:"{inside}"|(?! *")[^{sign}\n]*+)'
        self._regular = re.compile(rf"(?:{cell}{sign})*+{cell}\n")
        self._closed = re.compile(rf' *("{inside}") *(?=[{sign}\n])')
        self._closed_with_tabs = re.compile(rf' *("(?:[^"\n]++|"")*+") *(?=[{sign}\n])')
        self._open = re.compile(rf' *"{inside}\Z')
        self._plain = re.compile(rf"[^{sign}\n]*")

    def take(self, count: int) -> Records:
        """Return the records that start in the next ``count`` lines: fewer at a pause, none at the end."""
        batch = [*self._waiting] or _ended(self.lines.take(count))
        self._waiting.clear()
        if '"' not in "".join(batch):
            self._n_read += len(batch)
            return Records(batch, range(self._n_read - len(batch) + 1, self._n_read + 1))
        self._waiting.extend(batch)
        end = self._n_read + len(batch)
        texts = []
        numbers = []
        while self._n_read < end:
            text = self._waiting.popleft()
            self._n_read += 1
            numbers.append(self._n_read)
            is_regular = '"' not in text or self._regular.fullmatch(text)
            texts.append(text if is_regular else self._mended(text))
        return Records(texts, numbers)

    def _mended(self, text: str) -> str:
        """Return the whole record that starts with a line, with its quotes as pyarrow expects them."""
        first_line = self._n_read
        has_spare_tabs = self.delimiter == "\t" and 0 < self.width <= text.count("\t")
        cells = []
        position = 0
        while position < len(text):
            if self._open.match(text, position):
                text = self._with_rest_of_cell(text, position)
            match = self._closed.match(text, position)
            if match is None and has_spare_tabs:
                match = self._closed_with_tabs.match(text, position)
            if match is not None:
                cells.append(match[1])
            else:
                match = self._plain.match(text, position)
                assert match is not None
                if match[0].lstrip(" ").startswith('"') and self.delimiter != "\t":
                    cause = "malformed CSV: a cell starts with a quote, and does not end with one"
                    raise InputError(cause, self.lines.path, first_line)
                cells.append(quoted(match[0]))
            position = match.end() + 1
        return self.delimiter.join(cells) + "\n"

    def _with_rest_of_cell(self, text: str, position: int) -> str:
        """Add the lines up to the one that closes the cell which opens at ``position``, if one does."""
        following: list[str] = []
        length = 0
        closing = re.compile(r'(?:[^"]++|"")*+"')
        while length <= MAX_LINE_LENGTH and self._has_waiting_line(len(following)):
            following.append(self._waiting.popleft())
            length += len(following[-1])
            if closing.match(following[-1]):
                whole = text + "".join(following)
                if self._closed.match(whole, position):
                    self._n_read += len(following)
                    return whole
                break
            if self.delimiter == "\t" and "\t" in following[-1]:
                break
        self._waiting.extendleft(reversed(following))
        return text

    def _has_waiting_line(self, n_lines_in_cell: int) -> bool:
        # In TSV the quote may be text, and then its row should be answered without waiting.
        if self.delimiter == "\t" and (
            n_lines_in_cell >= _MOST_LINES_IN_A_TSV_CELL or (not self._waiting and self.lines.is_paused())
        ):
            return False
        if not self._waiting:
            self._waiting.extend(_ended(self.lines.take(1)))
        return len(self._waiting) > 0


def _ended(lines: list[str]) -> list[str]:
    """Give a file's last line the line break that it may lack."""
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    return lines
