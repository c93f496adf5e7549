"""A sentence and its analysis."""

import re
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from backtrack_parser.arrays import Indices
from rl_core.runtime.errors import InputError, StrPath

if TYPE_CHECKING:
    import conllu
    import nltk

MAX_WORDS = 20_000
# The columns of CoNLL-U.
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC, N_COLUMNS = range(11)
NO_SPACE = "SpaceAfter=No"
_SEPARATORS_TO_SPACES = str.maketrans("\t\r\n", "   ")
_PARSE_COMMENT = re.compile(r"#\s*(confidence|reread|rank|probability)\s*=")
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

    def column(self, index: int) -> list[str]:
        """Return one column of every word."""
        return [row[index] for row in self.columns]


class Multiword(NamedTuple):
    """A token that stands for ``length`` words, from the one at index ``first``."""

    first: int
    length: int
    form: str
    spacing: str


class Placement(NamedTuple):
    """Where a sentence stood in a text.

    Attributes:
        number: Its rank in the text, from 1.
        tokens: Each token's first character and the one after its last, ``[tokens, 2]``.
        spacing: For each word, what its MISC column says of the white space around it.
    """

    number: int
    begins_paragraph: bool
    text: str
    tokens: Indices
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
        source: Its lines, if it was read from CoNLL-U.
        placement: Where it stood, if it was found in a text.
        lemmas: Each word's LEMMA, as in CoNLL-U; so are ``xpos`` and ``feats``.
        confidence: The estimated probability that the whole analysis is right.
        reread: Whether the second reader read it.
        rank: Its place among the best parses, from 1, if several were asked for.
        probability: The probability of this parse among those.
        alternatives: The other parses, best first.
    """

    words: list[str]
    upos: list[str] | None = None
    heads: list[int] | None = None
    deprels: list[str] | None = None
    upos_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    arc_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    actions: int = field(default=0, repr=False, compare=False)
    backs: int = field(default=0, repr=False, compare=False)
    source: Source | None = field(default=None, repr=False, compare=False)
    placement: Placement | None = field(default=None, repr=False, compare=False)
    lemmas: list[str] | None = None
    xpos: list[str] | None = None
    feats: list[str] | None = None
    confidence: float | None = field(default=None, repr=False, compare=False)
    reread: bool = field(default=False, repr=False, compare=False)
    rank: int | None = field(default=None, repr=False, compare=False)
    probability: float | None = field(default=None, repr=False, compare=False)
    alternatives: list["Sentence"] = field(default_factory=list, repr=False, compare=False)

    @property
    def given_heads(self) -> list[int | None]:
        """Each word's head as far as it is known, with ``None`` for a blank."""
        if self.heads is not None:
            return list(self.heads)
        if self.source:
            return [None if head == "_" else int(head) for head in self.source.column(HEAD)]
        return [None] * len(self.words)

    @property
    def text(self) -> str:
        """The sentence as the text had it, or else its words with spaces between them."""
        return self.placement.text if self.placement else " ".join(self.words)

    @property
    def spans(self) -> list[tuple[int, int]] | None:
        """Each word's ``(start, end)`` in the text, if any. Fused words, as in "du", share theirs."""
        if self.placement is None:
            return None
        spans = [(start, end) for start, end in self.placement.tokens.tolist()]
        for first, length, form, _ in self.placement.multiwords:
            words = self.words[first : first + length]
            if "".join(words) == form:
                token_start = spans[first][0]
                word_spans = list(pairwise(accumulate(map(len, words), initial=token_start)))
            else:
                word_spans = [spans[first]] * length
            spans[first : first + 1] = word_spans
        return spans

    def to_conllu(self, *, confidence: bool = False) -> str:
        """Return CoNLL-U, ending in a blank line. All else that the input held is kept as it was.

        Args:
            confidence: Also write ``UposConfidence`` and ``ArcConfidence`` in the MISC column, and the
                sentence's ``confidence`` in a comment.
        """
        if not self.words:
            return ""
        return "".join([parse._conllu(confidence) for parse in (self, *self.alternatives)])

    def to_dict(self) -> dict[str, Any]:
        """Return what is known of the sentence, as JSON values."""
        values = {
            "text": self.text,
            "words": self.words,
            "spans": self.spans,
            "lemmas": self.lemmas,
            "upos": self.upos,
            "xpos": self.xpos,
            "feats": self.feats,
            "heads": self.heads,
            "deprels": self.deprels,
            "upos_confidence": self.upos_confidence,
            "arc_confidence": self.arc_confidence,
            "actions": self.actions,
            "backs": self.backs,
            "confidence": self.confidence,
            "reread": self.reread or None,
            "rank": self.rank,
            "probability": self.probability,
            "alternatives": [parse.to_dict() for parse in self.alternatives] or None,
        }
        return {name: value for name, value in values.items() if value is not None}

    def to_svg(self) -> str:
        """Return a picture of the tags and the tree."""
        from backtrack_parser.trees.svg import trees_svg

        return trees_svg([self])

    def to_nltk(self) -> "nltk.Tree":
        """Return an ``nltk.Tree`` in which a word with dependents is the label above them."""
        import nltk

        if not self.heads:
            raise InputError("the sentence has no tree")
        root = self.heads.index(0) + 1
        subtrees = {number: nltk.Tree(self.words[number - 1], []) for number in {root, *self.heads} - {0}}
        for number, (word, head) in enumerate(zip(self.words, self.heads, strict=False), 1):
            if head:
                subtrees[head].append(subtrees.get(number, word))
        return subtrees[root]

    def to_tokenlist(self) -> "conllu.TokenList":
        """Return the sentence as the ``conllu`` library holds it."""
        import conllu

        return conllu.parse(self.to_conllu())[0] if self.words else conllu.TokenList([])

    def _misc_column(self, confidence: bool) -> list[str]:
        if self.source:
            misc = self.source.column(MISC)
        elif self.placement:
            misc = self.placement.spacing
        else:
            misc = ["_"] * len(self.words)
        if confidence and self.upos_confidence is not None:
            misc = _with_attribute(misc, "UposConfidence", self.upos_confidence)
        if confidence and self.arc_confidence is not None:
            misc = _with_attribute(misc, "ArcConfidence", self.arc_confidence)
        return misc

    def _conllu(self, confidence: bool) -> str:
        """Return this parse without its alternatives."""
        misc = self._misc_column(confidence)
        if self.source:
            lines = self._fill_in_source(self.source, misc)
        elif self.placement:
            lines = self._lines_of_text(self.placement, misc)
        else:
            forms = [word.translate(_SEPARATORS_TO_SPACES) or "_" for word in self.words]
            lines = self._word_lines(forms, misc)
        n_comments = next(index for index, line in enumerate(lines) if line[0] != "#")
        lines[:n_comments] = self._comments(lines[:n_comments], confidence)
        return "\n".join(lines) + "\n\n"

    def _comments(self, given: list[str], confidence: bool) -> list[str]:
        added = []
        if confidence and self.confidence is not None:
            added.append(f"# confidence = {self.confidence:.3f}")
        if self.reread:
            added.append("# reread = yes")
        if self.rank is not None:
            added.append(f"# rank = {self.rank}")
        if self.probability is not None:
            added.append(f"# probability = {self.probability:.4g}")
        if added or self.upos_confidence or self.arc_confidence:
            given = [line for line in given if not _PARSE_COMMENT.match(line)]
        if self.rank and self.rank > 1:
            given = [line for line in given if not line.startswith(("# newpar", "# newdoc"))]
            given = [f"{line}-alt{self.rank}" if line.startswith("# sent_id") else line for line in given]
        return given + added

    def _fill_in_source(self, source: Source, misc: list[str]) -> list[str]:
        ours = {LEMMA: self.lemmas, UPOS: self.upos, XPOS: self.xpos, FEATS: self.feats, DEPREL: self.deprels}
        ours |= {HEAD: self._head_column(), MISC: misc}
        columns = [ours.get(index) or source.column(index) for index in range(N_COLUMNS)]
        lines = source.lines.copy()
        for index, row in zip(source.word_lines, zip(*columns, strict=True), strict=True):
            lines[index] = "\t".join(row)
        return lines

    def _lines_of_text(self, placement: Placement, misc: list[str]) -> list[str]:
        lines = self._word_lines(self.words, misc)
        for first, length, form, spacing in placement.multiwords:
            token_line = f"{first + 1}-{first + length}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{spacing}\n"
            lines[first] = token_line + lines[first]
        newpar = ["# newpar"] if placement.begins_paragraph else []
        text = _LINE_BREAKS.sub(" ", placement.text)
        return [*newpar, f"# sent_id = {placement.number}", f"# text = {text}", *lines]

    def _word_lines(self, forms: list[str], misc: list[str]) -> list[str]:
        blanks = ["_"] * len(forms)
        ours = (self.lemmas, self.upos, self.xpos, self.feats, self._head_column(), self.deprels)
        numbers = map(str, range(1, len(forms) + 1))
        rows = zip(numbers, forms, *(column or blanks for column in ours), blanks, misc, strict=True)
        return list(map("\t".join, rows))

    def _head_column(self) -> list[str]:
        return ["_" if head is None else str(head) for head in self.given_heads]


def _with_attribute(misc: list[str], name: str, values: list[float]) -> list[str]:
    """Return a MISC column in which each word has this attribute, in place of any that it had."""
    column = []
    for note, value in zip(misc, values, strict=True):
        kept = [item for item in note.split("|") if item != "_" and not item.startswith(name + "=")]
        column.append("|".join([*kept, f"{name}={value:.3f}"]))
    return column


def word_error(sentence: Sentence, index: int, cause: str) -> InputError:
    """Return an error about the word at ``index``, with its file and line where they are known."""
    source = sentence.source
    if source and source.path is not None:
        return InputError(cause, source.path, source.first_line + source.word_lines[index])
    return InputError(f"word {index + 1} of the sentence {' '.join(sentence.words[:8])!r}: {cause}")
