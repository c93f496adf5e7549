"""Dependency trees as SVG, in rows that fit a printed page. All lengths are in pixels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple, Protocol

from backtrack_parser.trees.layout import LABEL_SIZE, WORD_SIZE, Arc, Link, Row, Word, lay_out_row, text_width

if TYPE_CHECKING:
    import jinja2

# At a text width of 16 cm, a label in a picture this wide is 7 points high.
PAGE_WIDTH = 700
_WORD_AND_TAG_HEIGHT = 46
_LINE_HEIGHT = 16
_NAMED_DEPENDENTS = 4
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MULTIWORD_LINE = re.compile(r"^(\d+)-(\d+)\t([^\t]*)", re.MULTILINE)


class Tree(Protocol):
    """Words with any tags and arcs, as a `Sentence` has them."""

    words: list[str]
    upos: list[str] | None
    heads: list[int] | None
    deprels: list[str] | None

    def to_conllu(self) -> str:
        """Return the sentence with its multiword tokens."""


class Token(NamedTuple):
    """What was written for the words from ``first`` to ``last``, such as "du" for "de le"."""

    first: int
    last: int
    form: str


class _Line(NamedTuple):
    """A row of a tree, which begins after ``offset`` words. A tree in several rows ``is_numbered``."""

    row: Row
    offset: int
    tags: Sequence[str]
    tokens: list[Token]
    is_numbered: bool

    @property
    def height(self) -> float:
        return self.row.base + _WORD_AND_TAG_HEIGHT + _LINE_HEIGHT * (self.is_numbered + bool(self.tokens))


def trees_svg(trees: Iterable[Tree]) -> str:
    """Return a picture of the trees, one under another. A long one goes on in further rows."""
    lines = [line for tree in trees for line in _TreeLines(tree)]
    tops = list(accumulate((line.height for line in lines), initial=0))
    width = max((line.row.width for line in lines), default=0)
    return template("trees.svg").render(lines=lines, tops=tops, width=width)


def arcs_of(heads: Sequence[int | None] | None, labels: Sequence[str | None] | None) -> list[Arc]:
    """Return the arcs of those words that have a head."""
    if heads is None or labels is None:
        return []
    words = enumerate(zip(heads, labels, strict=False), 1)
    return [Arc(word, head, label or "") for word, (head, label) in words if head is not None]


def multiword_tokens(tree: Tree) -> list[Token]:
    """Return the tokens that stand for several words, whether they came from a text or from CoNLL-U."""
    lines = _MULTIWORD_LINE.findall(tree.to_conllu())
    # Each of a sentence's other parses repeats them.
    tokens = [Token(int(first), int(last), form) for first, last, form in dict.fromkeys(lines)]
    return [token for token in tokens if 0 < token.first <= token.last <= len(tree.words)]


class _TreeLines:
    """Iterates over the rows of one tree, each as full as the page allows."""

    def __init__(self, tree: Tree) -> None:
        self._tags = tree.upos or [""] * len(tree.words)
        self._words = [
            Word(form, text_width(tag, LABEL_SIZE)) for form, tag in zip(tree.words, self._tags, strict=True)
        ]
        self._tokens = {token.first: token for token in multiword_tokens(tree)}
        self._arcs_at = defaultdict(list)
        for arc in arcs_of(tree.heads, tree.deprels):
            for word in {arc.dependent, arc.head}:
                self._arcs_at[word].append(arc)

    def __iter__(self) -> Iterator[_Line]:
        offset = 0
        while offset < len(self._words):
            for last in reversed(self._possible_ends(offset)):
                row = lay_out_row(self._words[offset:last], self._links(offset, last))
                if row.width <= PAGE_WIDTH:
                    break
            tokens = [self._tokens[word] for word in range(offset + 1, last + 1) if word in self._tokens]
            yield _Line(row, offset, self._tags[offset:last], tokens, last - offset < len(self._words))
            offset = last

    def _possible_ends(self, offset: int) -> list[int]:
        """Return the words at which a row may end if its labels take no room. A token is never cut."""
        ends: list[int] = []
        last = offset
        width = 0.0
        while last < len(self._words):
            first = last + 1
            last = self._tokens[first].last if first in self._tokens else first
            for form, note_width in self._words[first - 1 : last]:
                width += max(text_width(form, WORD_SIZE), note_width) + WORD_SIZE / 2
            if ends and width > PAGE_WIDTH:
                break
            ends.append(last)
        return ends

    def _links(self, offset: int, last: int) -> list[Link]:
        """Return the arcs of a row. One that leaves it runs to the edge, and names its other end."""
        right_edge = last - offset + 1
        links = []
        leaving = defaultdict(list)
        for word in range(offset + 1, last + 1):
            for dependent, head, label in self._arcs_at[word]:
                if dependent != word:
                    if not offset < dependent <= last:
                        edge = 0 if dependent < word else right_edge
                        leaving[word - offset, edge].append(str(dependent))
                elif head == 0:
                    links.append(Link(word - offset, None, label))
                elif offset < head <= last:
                    links.append(Link(word - offset, head - offset, label))
                else:
                    links.append(Link(word - offset, 0 if head < word else right_edge, f"{label} of {head}"))
        for (column, edge), dependents in leaving.items():
            if len(dependents) > _NAMED_DEPENDENTS:
                dependents[_NAMED_DEPENDENTS - 1 : -1] = ["…"]
            links.append(Link(edge, column, "to " + ", ".join(dependents)))
        return links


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
