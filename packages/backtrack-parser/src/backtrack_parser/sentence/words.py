"""A sentence's words and phrases as objects, for walking its tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from backtrack_parser.sentence.analysis import Analysis, word_error
from backtrack_parser.sentence.phrases import noun_phrase_extents
from rl_core.runtime.errors import InputError


class Tree:
    """What the words of a sentence share. Each part is worked out when a word first needs it."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis

    @cached_property
    def heads(self) -> list[int | None]:
        """Each word's head, which is checked to be in the sentence."""
        heads = self.analysis.given_heads
        for index, head in enumerate(heads):
            if head and not 0 < head <= len(heads):
                raise word_error(self.analysis, index, f"HEAD is {head}, but there are {len(heads)} words")
        return heads

    @cached_property
    def children(self) -> list[list[int]]:
        """The indices of each word's dependents."""
        children: list[list[int]] = [[] for _ in self.heads]
        for index, head in enumerate(self.heads):
            if head:
                children[head - 1].append(index)
        return children

    @cached_property
    def spans(self) -> list[tuple[int, int]] | None:
        """Each word's place in the text."""
        return self.analysis.spans

    def noun_phrases(self) -> list["Phrase"]:
        """Return the base noun phrases, in their order."""
        tags = self.analysis.upos
        labels = self.analysis.deprels
        if not self.analysis.words:
            return []
        if not (tags and labels):
            raise InputError("noun phrases need tags and a tree, which this sentence lacks")
        pieces = self.analysis.written_words()
        phrases = []
        for begin, head, end in noun_phrase_extents(tags, self.heads, labels):
            words = tuple(Word(self, index) for index in range(begin, end))
            span = (self.spans[begin][0], self.spans[end - 1][1]) if self.spans else None
            # A phrase that begins within a fused token, such as "du", is written with all of it.
            first = next((index for index in range(begin, 0, -1) if pieces[index]), 0)
            phrases.append(Phrase("".join(pieces[first:end]).strip(), span, Word(self, head), words))
        return phrases


class Word:
    """One word of a sentence. What was neither given nor predicted is ``None``.

    Attributes:
        index: Its place in the sentence's lists, from 0.
    """

    __slots__ = ("_tree", "index")

    def __init__(self, tree: Tree, index: int) -> None:
        self._tree = tree
        self.index = index

    @property
    def form(self) -> str:
        """The word as it was written."""
        return self._tree.analysis.words[self.index]

    @property
    def lemma(self) -> str | None:
        """Its dictionary form."""
        return self._entry(self._tree.analysis.lemmas)

    @property
    def upos(self) -> str | None:
        """Its universal part of speech."""
        return self._entry(self._tree.analysis.upos)

    @property
    def xpos(self) -> str | None:
        """Its tag in the treebank's own set."""
        return self._entry(self._tree.analysis.xpos)

    @property
    def feats(self) -> str | None:
        """Its morphological features as in CoNLL-U: ``Number=Sing|Person=3``, or ``_`` if it has none."""
        return self._entry(self._tree.analysis.feats)

    @property
    def features(self) -> dict[str, str]:
        """The same by name: ``{"Number": "Sing", "Person": "3"}``."""
        pairs = (feature.partition("=") for feature in (self.feats or "").split("|"))
        return {name: value for name, _, value in pairs if value}

    @property
    def deprel(self) -> str | None:
        """Its relation to its head."""
        return self._entry(self._tree.analysis.deprels)

    @property
    def head(self) -> "Word | None":
        """The word that it depends on. The root has none."""
        head = self._tree.heads[self.index]
        return Word(self._tree, head - 1) if head else None

    @property
    def children(self) -> list["Word"]:
        """The words that depend on it, in their order."""
        return [Word(self._tree, index) for index in self._tree.children[self.index]]

    @property
    def subtree(self) -> list["Word"]:
        """The word and all that are below it, in their order."""
        indices = [self.index]
        for index in indices:
            # A faulty file may have a cycle, which can only lead back to this word.
            indices += [child for child in self._tree.children[index] if child != self.index]
        return [Word(self._tree, index) for index in sorted(indices)]

    @property
    def span(self) -> tuple[int, int] | None:
        """Its ``(start, end)`` in the text, if it was found in one."""
        spans = self._tree.spans
        return spans[self.index] if spans else None

    def _entry(self, column: list[str] | None) -> str | None:
        return column[self.index] if column else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Word) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, int]:
        return id(self._tree.analysis), self.index

    def __str__(self) -> str:
        return self.form

    def __repr__(self) -> str:
        return f"Word({self.form!r})"


@dataclass(frozen=True, repr=False)
class Phrase:
    """Some words in a row.

    Attributes:
        text: As it was written, with one space for any white space.
        span: Its ``(start, end)`` in the text, if it was found in one.
        head: The word that the others depend on.
    """

    text: str
    span: tuple[int, int] | None
    head: Word
    words: tuple[Word, ...]

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Phrase({self.text!r})"
