"""Numbers as spreadsheets show them: either decimal mark, grouped digits, a currency or a percent sign."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.table import GAP_MARKS, row_error

_GAPS = frozenset(GAP_MARKS)
_TRUTHS = {"true": "1", "false": "0"}
_DECORATED = re.compile(r"([-+]?)[$€£¥]? ?([-+]?[\d.,][\d.,' ]*?(?:[eE][-+]?\d+)?) ?[$€£¥%]?")
_IN_BRACKETS = re.compile(r"\((.*)\)")
_PLAIN_SIGNS = str.maketrans({"\u2212": "-", "\u2019": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
# A whole number's digits may be grouped in threes, by a space, an apostrophe or the other mark.
_NUMERALS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# In a column of numbers, more words than this make it one of categories or text. Fewer are mistakes.
_MAX_WORD_SHARE = 0.05


def _bare(cell: str) -> str:
    """Return a cell without the signs around its number."""
    cell = cell.strip().translate(_PLAIN_SIGNS)
    # Accountants put a negative amount in brackets.
    bracketed = _IN_BRACKETS.fullmatch(cell)
    match = _DECORATED.fullmatch(f"-{bracketed[1]}" if bracketed else cell)
    return match[1] + match[2] if match else _TRUTHS.get(cell.lower(), cell)


def _fitting_marks(cell: str) -> list[str]:
    bare = _bare(cell)
    return [mark for mark, pattern in _NUMERALS.items() if pattern.fullmatch(bare)]


def is_number(cell: str) -> bool:
    return bool(_NUMERALS["."].fullmatch(cell) or _fitting_marks(cell) or _INFINITY.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Say whether a cell holds something other than a number or a gap."""
    return cell not in _GAPS and not is_number(cell)


def holds_numbers(cells: Sequence[str]) -> bool:
    """Say whether a column is one of numbers, but for its gaps and any few mistakes."""
    counts = Counter(cells)
    n_filled = len(cells) - sum(counts[gap] for gap in _GAPS)
    max_words = min(max(1, _MAX_WORD_SHARE * n_filled), (n_filled - 1) / 2)
    n_words = 0
    for cell, count in counts.items():
        n_words += count * is_word(cell)
        if n_words > max_words:
            return False
    return n_filled > 0


class Numerals:
    """Reads one file's numbers. Its decimal ``mark`` is ``None`` until a cell has shown it."""

    def __init__(self, mark: str | None, comma_is_decimal: bool) -> None:
        """``comma_is_decimal`` settles cells such as 1,234, if no other cell does."""
        self.mark = mark
        self._comma_is_decimal = comma_is_decimal

    def learn_mark(self, cells: Iterable[str]) -> None:
        if self.mark is None:
            fitting = (_fitting_marks(cell) for cell in dict.fromkeys(cells) if "." in cell or "," in cell)
            self.mark = next((marks[0] for marks in fitting if len(marks) == 1), None)

    def parse(self, cells: list[str]) -> Float64Array:
        """Return the cells' values, with NaN for a gap, or raise ``RowError``."""
        values = dict.fromkeys(cells, math.nan)
        for cell in values:
            try:
                values[cell] = math.nan if cell in _GAPS else self._value(cell)
            except ValueError as error:
                raise row_error(f"holds {cell[:40]!r}, {error}", cells.index(cell)) from error
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))

    def _value(self, cell: str) -> float:
        bare = cell if _NUMERALS["."].fullmatch(cell) else _bare(cell)
        if self.mark is None and ("," in bare or "." in bare) and is_number(bare):
            if "," in bare and not self._comma_is_decimal:
                raise ValueError(
                    "whose comma could mark thousands or decimals; give --decimal point or comma"
                )
            self.mark = "," if "," in bare else "."
        mark = self.mark or "."
        if not _NUMERALS[mark].fullmatch(bare):
            if _fitting_marks(bare):
                raise ValueError(f"but other cells have the decimal mark {mark!r}; see --decimal")
            raise ValueError("which is not a finite number; correct it, or see --category and --ignore")
        value = float(re.sub("[.' ]" if mark == "," else "[,' ]", "", bare).replace(",", "."))
        if not math.isfinite(value):
            raise ValueError("which is too large")
        return value
