"""Where a row of words and its arcs go, so that no text meets a line or other text. Lengths are in pixels."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

WORD_SIZE = 15
LABEL_SIZE = 11
_WORD_GAP = 14
_MIN_WORD_WIDTH = 30
_LEVEL_HEIGHT = 22
# An arc leaves its head this far to the side, clear of the arrow that comes in.
_ARC_SHIFT = 7
_LABEL_PADDING = 3
_MARGIN = 8
_TOP_MARGIN = 18


class Word(NamedTuple):
    """A word, with the width that any small text under it needs."""

    form: str
    note_width: float = 0


class Arc(NamedTuple):
    """An arc between words that count from 1. The root's head is 0."""

    dependent: int
    head: int
    label: str


class Link(NamedTuple):
    """An arc, or the part of one that a row holds, between two of the row's columns.

    Column 0 is the row's left edge, the words follow, and the right edge is last. The root has no ``head``.
    """

    dependent: int
    head: int | None
    label: str


class PlacedWord(NamedTuple):
    """A word that is centred on ``x``."""

    x: float
    width: float
    form: str


class PlacedArc(NamedTuple):
    """A line that runs at the height ``top`` from ``start`` to ``end``.

    Attributes:
        rises: Whether it comes up from a word at its start.
        falls: Whether it comes down to a word at its end, with an arrow.
    """

    label: str
    label_x: float
    start: float
    end: float
    top: float
    rises: bool
    falls: bool


class Row(NamedTuple):
    """Words side by side. The arcs stand on the line ``base``, just above them."""

    words: list[PlacedWord]
    arcs: list[PlacedArc]
    base: float
    width: float


def text_width(text: str, size: float) -> float:
    """Estimate a text's width. The viewer chooses the font, so this allows for a wide one."""
    return size * _width_in_ems(text)


@lru_cache(maxsize=4096)
def _width_in_ems(text: str) -> float:
    return sum(map(_letter_width, unicodedata.normalize("NFD", text)))


def _letter_width(letter: str) -> float:
    if letter.isascii():
        if letter in "fijlrtIJ.,:;'!|()[]/- ":
            return 0.41
        if letter in "mwMW@%":
            return 1.0
        return 0.64 if letter.islower() or letter.isdigit() else 0.8
    category = unicodedata.category(letter)
    if category in ("Mn", "Me", "Cf"):
        return 0
    return {"Ll": 0.85, "So": 1.3}.get(category, 1.1)


def lay_out_row(words: Sequence[Word], links: Sequence[Link]) -> Row:
    """Place the words as close as their labels allow, and each arc just above those that it spans."""
    right_edge = len(words) + 1
    levels = _levels(links, right_edge)
    stretches = _label_stretches(links, levels, right_edge)
    word_widths = [max(text_width(word.form, WORD_SIZE), word.note_width) for word in words]
    xs = _columns(word_widths, links, stretches)

    base = _TOP_MARGIN + _LEVEL_HEIGHT * max(levels, default=0)
    arcs = []
    for link, level, (left, right) in zip(links, levels, stretches, strict=True):
        start = end = xs[link.dependent]
        rises = link.head is not None and 0 < link.head < right_edge
        if link.head is not None:
            shift = _ARC_SHIFT if link.dependent > link.head else -_ARC_SHIFT
            start = xs[link.head] + (shift if rises else 0)
        label_x = round((xs[left] + xs[right]) / 2, 1)
        top = base - _LEVEL_HEIGHT * level
        arcs.append(PlacedArc(link.label, label_x, start, end, top, rises, 0 < link.dependent < right_edge))
    placed = [
        PlacedWord(x, round(width), word.form)
        for x, width, word in zip(xs[1:-1], word_widths, words, strict=True)
    ]
    return Row(placed, arcs, base, xs[-1] + _MARGIN)


def _span(link: Link) -> tuple[int, int]:
    head = link.dependent if link.head is None else link.head
    return min(link.dependent, head), max(link.dependent, head)


def _levels(links: Sequence[Link], right_edge: int) -> list[int]:
    """Give each link a level, from 1, above those of the shorter ones that it overlaps. Roots go on top."""
    spans = [_span(link) for link in links]
    highest_after_column = [0] * right_edge
    levels = [0] * len(links)
    for index in sorted(range(len(links)), key=lambda index: spans[index][1] - spans[index][0]):
        first, last = spans[index]
        if first < last:
            levels[index] = 1 + max(highest_after_column[first:last])
            highest_after_column[first:last] = [levels[index]] * (last - first)
    root_level = 1 + max(highest_after_column)
    return [level or root_level for level in levels]


def _label_stretches(links: Sequence[Link], levels: list[int], right_edge: int) -> list[tuple[int, int]]:
    """Return the columns between which each label goes: its link's longest part that no other crosses."""
    tallest = [0] * (right_edge + 1)
    for link, level in zip(links, levels, strict=True):
        for column in _span(link):
            tallest[column] = max(tallest[column], level)
    stretches = []
    for link, level in zip(links, levels, strict=True):
        first, last = _span(link)
        crossings = [column for column in range(first + 1, last) if tallest[column] > level]
        stretches.append(max(pairwise([first, *crossings, last]), key=lambda part: part[1] - part[0]))
    return stretches


def _columns(word_widths: list[float], links: Sequence[Link], stretches: list[tuple[int, int]]) -> list[int]:
    """Return where each column is, with room for the words and for every label in its stretch."""
    widths = [0, *(max(width + _WORD_GAP, _MIN_WORD_WIDTH) for width in word_widths), 0]
    needs = defaultdict(list)
    for link, (left, right) in zip(links, stretches, strict=True):
        label_width = text_width(link.label, LABEL_SIZE) + 2 * _LABEL_PADDING
        if left == right:
            widths[left] = max(widths[left], label_width)
        else:
            needs[right].append((left, label_width + 2 * _ARC_SHIFT))

    gaps = [(left + right) / 2 for left, right in pairwise(widths)]
    for right in sorted(needs):
        for left, room in needs[right]:
            # Only words that a label lies over make way for it, and all by the same amount.
            missing = room - sum(gaps[left:right])
            if missing > 0:
                gaps[left:right] = [gap + missing / (right - left) for gap in gaps[left:right]]
    return [round(x) for x in accumulate(gaps, initial=_MARGIN)]
