"""Dependency trees as SVG. All lengths are in pixels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import jinja2

_LETTER_WIDTH = 8.5
_WORD_GAP = 18
_MIN_WORD_WIDTH = 62
_LEVEL_HEIGHT = 24
# An arc leaves its head this far to the side, clear of the arrow that comes in.
_ARC_SHIFT = 7
_ROOT_TOP = 12
_LEFT_MARGIN = 8
_RIGHT_MARGIN = 60
_TOP_MARGIN = 14
_WORD_AND_TAG_HEIGHT = 46
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Tree(Protocol):
    """Words with any tags and arcs, as a `Sentence` has them."""

    words: list[str]
    upos: list[str] | None
    heads: list[int] | None
    deprels: list[str] | None


class Arc(NamedTuple):
    """An arc between words that count from 1. The root's head is 0."""

    dependent: int
    head: int
    label: str


class PlacedWord(NamedTuple):
    """A word and its tag, centred on ``x``."""

    x: float
    form: str
    tag: str


class PlacedArc(NamedTuple):
    """An arc that rises at ``start``, runs at the height ``top`` and comes down at ``end``."""

    label: str
    start: float
    end: float
    top: float
    is_root: bool


class Picture(NamedTuple):
    """What the template ``tree.svg`` draws. The arcs stand on the line ``base``, above the words."""

    words: list[PlacedWord]
    arcs: list[PlacedArc]
    base: float
    width: float
    height: float


def trees_svg(trees: Iterable[Tree]) -> str:
    """Return a picture of the trees, one under another."""
    pictures = [lay_out_tree(tree.words, tree.upos, arcs_of(tree.heads, tree.deprels)) for tree in trees]
    tops = list(accumulate((picture.height for picture in pictures), initial=0))
    return template("trees.svg").render(trees=pictures, tops=tops)


def arcs_of(heads: Sequence[int | None] | None, labels: Sequence[str | None] | None) -> list[Arc]:
    """Return the arcs of those words that have a head."""
    if heads is None or labels is None:
        return []
    words = enumerate(zip(heads, labels, strict=False), 1)
    return [Arc(word, head, label or "") for word, (head, label) in words if head is not None]


def lay_out_tree(words: Sequence[str], tags: Sequence[str] | None, arcs: Sequence[Arc]) -> Picture:
    """Place the words in a row, and each arc just above those that it spans."""
    placed_words = []
    right_edge: float = _LEFT_MARGIN
    for word, tag in zip(words, tags or [""] * len(words), strict=True):
        width = _word_width(word)
        right_edge += width
        placed_words.append(PlacedWord(round(right_edge - width / 2, 1), word, tag))

    levels = _arc_levels(arcs, len(words))
    base = _TOP_MARGIN + _LEVEL_HEIGHT * (max(levels.values(), default=0) + 1)
    placed_arcs = []
    for arc in arcs:
        end = placed_words[arc.dependent - 1].x
        if arc.head == 0:
            placed_arcs.append(PlacedArc(arc.label, end, end, _ROOT_TOP, is_root=True))
            continue
        shift = _ARC_SHIFT if arc.dependent > arc.head else -_ARC_SHIFT
        start = placed_words[arc.head - 1].x + shift
        top = base - _LEVEL_HEIGHT * levels[_span(arc)]
        placed_arcs.append(PlacedArc(arc.label, start, end, top, is_root=False))
    return Picture(placed_words, placed_arcs, base, right_edge + _RIGHT_MARGIN, base + _WORD_AND_TAG_HEIGHT)


def _word_width(word: str) -> float:
    n_columns = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)
    return max(_LETTER_WIDTH * n_columns + _WORD_GAP, _MIN_WORD_WIDTH)


def _span(arc: Arc) -> tuple[int, int]:
    return min(arc.dependent, arc.head), max(arc.dependent, arc.head)


def _arc_levels(arcs: Sequence[Arc], n_words: int) -> dict[tuple[int, int], int]:
    """Give the span of each arc a level, from 1, above those of the shorter spans that it overlaps."""
    spans = dict.fromkeys(_span(arc) for arc in arcs if arc.head)
    highest_after_word = [0] * (n_words + 1)
    levels = {}
    for first, last in sorted(spans, key=lambda span: span[1] - span[0]):
        level = 1 + max(highest_after_word[first:last])
        highest_after_word[first:last] = [level] * (last - first)
        levels[first, last] = level
    return levels


def printable(text: str) -> str:
    """Replace the characters that neither XML nor a terminal should be given."""
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)


def template(name: str) -> "jinja2.Template":
    """Return one of the package's templates, which escapes all text that it is given."""
    return _environment().get_template(name)


@cache
def _environment() -> "jinja2.Environment":
    # Only a picture pays for this import.
    import jinja2

    def finalize(value: object) -> object:
        # Markup, which is a subclass of str, must keep its type or it would be escaped again.
        return printable(value) if type(value) is str else value

    return jinja2.Environment(
        loader=jinja2.PackageLoader("backtrack_parser"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=finalize,
    )
