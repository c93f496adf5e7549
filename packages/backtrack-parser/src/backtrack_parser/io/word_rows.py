"""Tables with a word on each row, as self-paced reading and eye tracking give them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from rl_core.runtime.errors import InputError, StrPath

# A row's line in the file, and its cells.
Row = tuple[int, list[str]]
ItemKey = tuple[str, ...]
_WHOLE_NUMBER = re.compile(r"\s*(\d{1,15})(?:[.,]0*)?\s*")
_ADD_A_COLUMN = "name every column that tells items apart, such as the condition, each with its own --item"


class WordRow(NamedTuple):
    """A row's cells, and which word of which item it is about."""

    cells: list[str]
    item: ItemKey
    position: int


def whole_number(cell: str, path: StrPath, line: int) -> int:
    """Return a word's position, which a spreadsheet may have written as 3.0."""
    match = _WHOLE_NUMBER.fullmatch(cell)
    if not match:
        raise InputError(
            f"a word's position must be a whole number, not {cell!r}; see --position", path, line
        )
    return int(match[1])


@dataclass
class WordTable:
    """Iterates once over the rows, after which `texts` gives the words of each item.

    An item may come many times, once for each participant. With a column of positions, its rows may be in
    any order, and need only be complete together. Without one, each showing must be whole and in order.
    """

    rows: Iterator[Row]
    header: list[str]
    word_column: int
    item_columns: list[int]
    position_column: int | None
    path: StrPath

    def __post_init__(self) -> None:
        self._words: dict[ItemKey, dict[int, str]] = {}

    def __iter__(self) -> Iterator[WordRow]:
        previous = WordRow([], (), 0)
        for line, cells in self.rows:
            item = tuple(cells[column].strip() for column in self.item_columns)
            if not any(item):
                raise InputError(f"the column {self.header[self.item_columns[0]]} is empty", self.path, line)
            if self.position_column is not None:
                position = whole_number(cells[self.position_column], self.path, line)
            else:
                position = previous.position + 1 if item == previous.item else 1
            word = cells[self.word_column].strip()
            known = self._words.setdefault(item, {}).setdefault(position, word)
            if known != word:
                cause = f"word {position} of {self._name(item)} is {word!r} here, and {known!r} above"
                remedy = "" if self.position_column is not None else ", or the words' numbers with --position"
                raise InputError(f"{cause}; {_ADD_A_COLUMN}{remedy}", self.path, line)
            previous = WordRow(cells, item, position)
            yield previous

    def texts(self) -> dict[ItemKey, dict[int, str]]:
        """Return each item's words by position, in order. An item with a word missing is refused."""
        texts = {item: dict(sorted(words.items())) for item, words in self._words.items()}
        # Words count from 0 or 1 in each item, or the count goes on from one item to the next.
        first = 0 if any(0 in words for words in texts.values()) else 1
        starts = {first} | {max(words) + 1 for words in texts.values()}
        counts_on = len({min(words) for words in texts.values()}) == len(texts)
        for item, words in texts.items():
            start = min(words)
            if start != first and not (counts_on and start in starts):
                raise self._missing(item, start - 1)
            for position, following in pairwise(words):
                if following != position + 1:
                    raise self._missing(item, position + 1)
            if self.position_column is None and _repeats(list(words.values())):
                cause = f"the words of {self._name(item)} repeat, as if for several participants"
                raise InputError(f"{cause}; name the column that numbers them with --position", self.path)
        return texts

    def _name(self, item: ItemKey) -> str:
        return ", ".join(
            f"{self.header[column]} {cell}" for column, cell in zip(self.item_columns, item, strict=True)
        )

    def _missing(self, item: ItemKey, position: int) -> InputError:
        cause = (
            f"{self._name(item)} has no row for word {position}, so its text is not whole. Give the "
            "table from before any rows were dropped; or, if a column has the whole text, name it with "
            "--column, and give --position without --item"
        )
        return InputError(cause, self.path)


def _repeats(words: list[str]) -> bool:
    """Say whether words are one text several times over, or a text with each word several times."""
    text = "".join(f"{word}\n" for word in words)
    is_periodic = (text + text).find(text, 1) < len(text)
    stutters = 2 * sum(word == following for word, following in pairwise(words)) >= len(words)
    return is_periodic or stutters
