"""What a trace holds."""

from dataclasses import dataclass
from typing import NamedTuple

from backtrack_parser.sentence import Sentence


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


class Step(NamedTuple):
    """One action, taken at the word ``position``.

    Attributes:
        action: A move with any label, such as ``LEFT det``, or a tag.
        q_values: Each legal action's, less the best one's. Empty if the action was forced or a repeat.
    """

    position: int
    action: str
    q_values: dict[str, float]
    after: PartialAnalysis


@dataclass(frozen=True)
class Trace:
    """A sentence's final analysis, and the steps to it. Lowering a crossing arc is not a step."""

    sentence: Sentence
    steps: list[Step]
