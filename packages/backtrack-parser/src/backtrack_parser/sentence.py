"""A sentence and its analysis."""

import re
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from rl_core.runtime.errors import InputError, StrPath

if TYPE_CHECKING:
    from conllu import TokenList

MAX_WORDS = 20_000
ID, FORM, UPOS, FEATS, HEAD, DEPREL, N_COLUMNS = 0, 1, 3, 5, 6, 7, 10
_SEPARATORS = str.maketrans("\t\r\n", "   ")
NO_SPACE = "SpaceAfter=No"
_LINE_BREAKS = re.compile(r"\s\s+|[\t-\r\x1c-\x1f\x85\u2028\u2029]")


@dataclass(frozen=True, slots=True)
class Source:
    """The CoNLL-U lines that a sentence came from.

    Attributes:
        first_line: The number of the first of them in the file.
        word_lines: Which of them are words, and not comments, multiword tokens or empty nodes.
        columns: Each word's ten columns.
    """

    path: StrPath | None
    first_line: int
    lines: list[str]
    word_lines: list[int]
    columns: list[list[str]]


class Multiword(NamedTuple):
    """A token that stands for ``length`` words, from the one at index ``first``."""

    first: int
    length: int
    form: str
    spacing: str


class Placement(NamedTuple):
    """Where a sentence stood in a text.

    Attributes:
        tokens: Each token's first character and the one after its last, ``[tokens, 2]``.
        spacing: For each word, what its MISC column says of the white space around it.
    """

    number: int
    begins_paragraph: bool
    text: str
    tokens: Any
    spacing: list[str]
    multiwords: list[Multiword]


@dataclass(slots=True)
class Sentence:
    """Words with their tags and tree. What was neither given nor predicted is ``None``.

    Attributes:
        heads: Each word's head, counting from 1; 0 marks the root.
        upos_confidence: For each word, the estimated probability that its tag is right.
        arc_confidence: The same for its head and relation together.
        actions: How many actions the analysis took.
        backs: How many of those were BACKs.
    """

    words: list[str]
    upos: list[str] | None = None
    heads: list[int] | None = None
    deprels: list[str] | None = None
    upos_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    arc_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    actions: int = field(default=0, repr=False, compare=False)
    backs: int = field(default=0, repr=False, compare=False)
    _source: Source | None = field(default=None, repr=False, compare=False)
    _placement: Placement | None = field(default=None, repr=False, compare=False)

    @property
    def text(self) -> str:
        """The sentence as the text had it, or else its words with spaces between them."""
        return self._placement.text if self._placement else " ".join(self.words)

    @property
    def spans(self) -> list[tuple[int, int]] | None:
        """Each word's ``(start, end)`` in the text, if any. Fused words, as in "du", share theirs."""
        if self._placement is None:
            return None
        spans = [(start, end) for start, end in self._placement.tokens.tolist()]
        for first, length, form, _ in self._placement.multiwords:
            words = self.words[first : first + length]
            ends = pairwise(accumulate(map(len, words), initial=spans[first][0]))
            spans[first : first + 1] = ends if "".join(words) == form else [spans[first]] * length
        return spans

    def to_conllu(self, *, confidence: bool = False) -> str:
        """Return CoNLL-U, ending in a blank line. All else that the input held is kept as it was.

        Args:
            confidence: Also write ``UposConfidence`` and ``ArcConfidence`` in the MISC column.
        """
        source, placement, blank = self._source, self._placement, repeat("_")
        if source:
            rows, notes = source.columns, [row[-1] for row in source.columns]
        else:
            notes = placement.spacing if placement else ["_"] * len(self.words)
        if confidence:
            notes = _noted(
                _noted(notes, "UposConfidence", self.upos_confidence), "ArcConfidence", self.arc_confidence
            )
        if source:
            given = (
                [row[column] for row in rows] if values is None else values
                for column, values in ((UPOS, self.upos), (HEAD, self.heads), (DEPREL, self.deprels))
            )
            lines = source.lines.copy()
            for at, row, note, tag, head, label in zip(source.word_lines, rows, notes, *given, strict=True):
                lines[at] = (
                    f"{row[0]}\t{row[1]}\t{row[2]}\t{tag}\t{row[4]}\t{row[5]}\t{head}\t{label}\t{row[8]}\t{note}"
                )
            return "\n".join(lines) + "\n\n"
        forms = self.words if placement else [word.translate(_SEPARATORS) or "_" for word in self.words]
        columns: Any = zip(
            count(1), forms, self.upos or blank, self.heads or blank, self.deprels or blank, notes
        )
        lines = [
            f"{n}\t{form}\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t{note}\n"
            for n, form, tag, head, label, note in columns
        ]
        if placement is None:
            return "".join(lines) + "\n" * bool(lines)
        for first, length, form, note in placement.multiwords:
            lines[first] = (
                f"{first + 1}-{first + length}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{note}\n{lines[first]}"
            )
        comments = f"# sent_id = {placement.number}\n# text = {_LINE_BREAKS.sub(' ', placement.text)}\n"
        return "".join(["# newpar\n" * placement.begins_paragraph, comments, *lines, "\n"])

    def to_dict(self) -> dict[str, Any]:
        """Return what is known of the sentence, as JSON values."""
        names = (
            "text",
            "words",
            "spans",
            "upos",
            "heads",
            "deprels",
            "upos_confidence",
            "arc_confidence",
            "actions",
            "backs",
        )
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def to_svg(self) -> str:
        """Return a picture of the tags and the tree."""
        from backtrack_parser.drawing import trees_svg

        return trees_svg([self])

    def to_nltk(self) -> Any:
        """Return an ``nltk.Tree`` in which a word with dependents is the label above them."""
        from nltk import Tree

        if not self.heads:
            raise InputError("the sentence has no tree")
        governors = set(self.heads)
        nodes: Any = [
            [],
            *(
                Tree(word, []) if n in governors or not head else word
                for n, word, head in zip(count(1), self.words, self.heads)
            ),
        ]
        for node, head in zip(nodes[1:], self.heads, strict=True):
            nodes[head].append(node)
        return nodes[0][0]

    def to_tokenlist(self) -> "TokenList":
        """Return the sentence as the ``conllu`` library holds it."""
        import conllu

        return conllu.parse(self.to_conllu())[0] if self.words else conllu.TokenList([])


def _noted(notes: list[str], name: str, values: list[float] | None) -> list[str]:
    if values is None:
        return notes
    others = (
        [item for item in note.split("|") if item != "_" and not item.startswith(name + "=")]
        for note in notes
    )
    return ["|".join([*items, f"{name}={value:.3f}"]) for items, value in zip(others, values, strict=True)]


def word_error(sentence: Sentence, index: int, cause: str) -> InputError:
    """Return an error about the word at ``index``, with its file and line where they are known."""
    source = sentence._source
    if source and source.path is not None:
        return InputError(cause, source.path, source.first_line + source.word_lines[index])
    return InputError(f"word {index + 1} of the sentence {' '.join(sentence.words[:8])!r}: {cause}")
