"""A sentence, with the ways to walk it and to convert it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from backtrack_parser.sentence.analysis import Analysis
from backtrack_parser.sentence.words import Phrase, Tree, Word
from backtrack_parser.sentence.writing import conllu_of
from rl_core.runtime.errors import InputError

if TYPE_CHECKING:
    import conllu
    import nltk


@dataclass(slots=True)
class Sentence(Analysis):
    """Words with their tags and tree, as the lists that `Analysis` describes. Iterating gives each `Word`.

    Attributes:
        alternatives: The other parses, best first.
        document: The name of the text that it was found in, which begins its ``sent_id``.
    """

    alternatives: list["Sentence"] = field(default_factory=list, repr=False, compare=False)
    document: str | None = field(default=None, repr=False, compare=False)

    def __iter__(self) -> Iterator[Word]:
        tree = Tree(self)
        return (Word(tree, index) for index in range(len(self.words)))

    def __len__(self) -> int:
        return len(self.words)

    def __bool__(self) -> bool:
        """Even a sentence without words is true, so that ``if sentence`` tells it from ``None``."""
        return True

    def noun_phrases(self) -> list[Phrase]:
        """Return each noun or pronoun with its determiners, adjectives, possessors and compounds."""
        return Tree(self).noun_phrases()

    def to_conllu(self, *, confidence: bool = False) -> str:
        """Return CoNLL-U, ending in a blank line, and then that of any alternatives.

        Args:
            confidence: Also write ``UposConfidence`` and ``ArcConfidence`` in the MISC column, and the
                sentence's ``confidence`` in a comment.
        """
        if not self.words:
            return ""
        return "".join([conllu_of(parse, confidence, self.document) for parse in (self, *self.alternatives)])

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
        """Return the sentence as the ``conllu`` library holds it, with all its comments."""
        import conllu

        if not self.words:
            return conllu.TokenList([])
        text = conllu_of(self, confidence=False, document=self.document)
        [tokens] = conllu.parse(text)
        tokens.metadata = conllu.Metadata(_metadata(text))
        return tokens


def _metadata(text: str) -> dict[str, str | None]:
    """Return the comments by name. One that has no value, or repeats a name, is itself a name without one."""
    metadata: dict[str, str | None] = {}
    for line in text.split("\n"):
        if line.startswith("#"):
            name, _, value = map(str.strip, line[1:].partition("="))
            if name and value and name not in metadata:
                metadata[name] = value
            else:
                metadata.setdefault(line[1:].strip(), None)
    return metadata
