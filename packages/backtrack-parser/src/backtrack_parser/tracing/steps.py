"""An action, and the analysis that it leaves."""

from typing import NamedTuple

from backtrack_parser.sentence import Sentence

# The step in which a second reader replaces the whole analysis.
REREAD = "REREAD"


class PartialAnalysis(NamedTuple):
    """An analysis in progress. Words count from 1, and what is not decided yet is ``None``.

    Attributes:
        stack: Its words, from the bottom to the top.
        position: The word being read; one more than the last for the end of the sentence.
        seen: How many words have been visible.
    """

    words: list[str]
    upos: list[str | None]
    heads: list[int | None]
    deprels: list[str | None]
    stack: list[int]
    position: int
    seen: int
    actions: int
    backs: int

    def completed(self, sentence: Sentence) -> "PartialAnalysis":
        """Return the finished analysis that a sentence has, in which the root's head is 0."""
        blank = [None] * len(sentence.words)
        return self._replace(
            upos=list(sentence.upos or blank),
            heads=list(sentence.heads or blank),
            deprels=list(sentence.deprels or blank),
            stack=[],
            position=len(sentence.words) + 1,
        )


class Step(NamedTuple):
    """One action, taken at the word ``position``.

    Attributes:
        action: A move with any label, such as ``LEFT det``, or a tag.
        q_values: Each legal action's, less the best one's. Empty if the action was forced or a repeat.
        front: The word that it acts on. This is ``position`` until the end of the sentence, where the
            words that still have no head come back one by one.
    """

    position: int
    action: str
    q_values: dict[str, float]
    after: PartialAnalysis
    front: int
