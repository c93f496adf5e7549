"""A sentence's columns, and all else that is known of one analysis of it."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from backtrack_parser.sentence.origins import HEAD, NO_SPACE, Placement, Source
from rl_core.runtime.errors import InputError

MAX_WORDS = 20_000


@dataclass(slots=True)
class Analysis:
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
        kept: Whether only the blanks of what was given were filled.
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
    kept: bool = field(default=False, repr=False, compare=False, kw_only=True)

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
        """The sentence as the text or the CoNLL-U had it, or else its words with spaces between them."""
        if self.placement:
            return self.placement.text
        if self.source:
            return self.source.text or "".join(self.written_words()).rstrip()
        return " ".join(self.words)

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

    def written_words(self) -> list[str]:
        """Return each word with any space after it. The first of some fused words has their whole token."""
        origin = self.placement or self.source
        if origin is None:
            return [word + " " for word in self.words]
        pieces = [word + _space(note) for word, note in zip(self.words, origin.spacing, strict=True)]
        for first, length, form, note in origin.multiwords:
            words = self.words[first : first + length]
            if "".join(words) == form:
                pieces[first : first + length] = [*words[:-1], words[-1] + _space(note)]
            else:
                pieces[first : first + length] = [form + _space(note)] + [""] * (length - 1)
        return pieces


def _space(misc: str) -> str:
    return "" if NO_SPACE in misc.split("|") else " "


def word_error(sentence: Analysis, index: int, cause: str) -> InputError:
    """Return an error about the word at ``index``, with its file and line where they are known."""
    source = sentence.source
    if source and source.path is not None:
        return InputError(cause, source.path, source.first_line + source.word_lines[index])
    return InputError(f"word {index + 1} of the sentence {' '.join(sentence.words[:8])!r}: {cause}")
