"""What the decoder did at each word of a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Records
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, RIGHT


class Decision(NamedTuple):
    """An action, the words that were at hand, and how unsure the choice was.

    Attributes:
        entropy: That of the distribution over the legal actions, in bits.
    """

    position: int
    top: int
    front: int
    target: int
    action: int
    entropy: float = 0.0
    back_probability: float = 0.0


@dataclass(slots=True)
class WordCounts:
    """The measures of one of the parser's words, and its first and last analysis. 0 stands for none.

    Attributes:
        attached_at: The position at which the word was given its present head.
    """

    first_pass_actions: int = 0
    total_actions: int = 0
    backs_launched: int = 0
    backs_received: int = 0
    first_pass_back: int = 0
    go_past_actions: int = 0
    wrap_up_actions: int = 0
    tag_entropy: float = 0.0
    attachment_entropy: float = 0.0
    back_probability: float = 0.0
    first_tag: int = 0
    tag: int = 0
    first_head: int = 0
    head: int = 0
    attached_at: int = 0


def grade(steps: Records, scores: Floats) -> list[Decision]:
    """Return what `Stepper.run` gives, with the softmax of each step's scores summed up."""
    logits = scores.astype(np.float64) - scores.max(axis=1, keepdims=True)
    weights = np.exp(logits)
    totals = weights.sum(axis=1)
    # With p = weight / total, -sum(p log p) is log(total) - sum(p * logit).
    mean_logits = (weights * np.where(weights > 0, logits, 0)).sum(axis=1) / totals
    entropies = (np.log(totals) - mean_logits) / np.log(2)
    back_probabilities = weights[:, BACK] / totals
    rows = zip(steps.tolist(), entropies.tolist(), back_probabilities.tolist(), strict=True)
    return [Decision._make((*step, entropy, probability)) for step, entropy, probability in rows]


def count_steps(steps: Sequence[Decision], length: int) -> list[WordCounts]:
    """Return the counts of each word. The end of the sentence goes to the last, but not to its first pass."""
    # Words count from 1, and the position after the last is the end of the sentence.
    words = [WordCounts() for _ in range(length + 2)]
    furthest = 0
    for step in steps:
        furthest = max(furthest, step.position)
        words[furthest].go_past_actions += 1
        words[step.position].total_actions += 1
        if step.position == furthest:
            _count_before_next_word(words[furthest], step)
        _follow_analysis(words, step)

    end = words.pop()
    words[-1].wrap_up_actions = end.go_past_actions
    words[-1].total_actions += end.total_actions
    words[-1].backs_launched += end.backs_launched
    return words[1:]


def _count_before_next_word(word: WordCounts, step: Decision) -> None:
    """Count a step at the furthest word that has been reached, which is tagged and attached there once."""
    if word.first_pass_actions == 0:
        word.back_probability = step.back_probability
    if not word.first_pass_back:
        word.first_pass_actions += 1
    if step.action == BACK:
        word.first_pass_back = 1
    elif step.action >= FIRST_TAG:
        word.tag_entropy = step.entropy
    elif step.action <= RIGHT:
        word.attachment_entropy += step.entropy


def _follow_analysis(words: list[WordCounts], step: Decision) -> None:
    if step.action == BACK:
        words[step.position].backs_launched += 1
        words[step.target].backs_received += 1
        for word in words[: step.position]:
            if word.attached_at >= step.target:
                word.head = 0
    elif step.action >= FIRST_TAG:
        word = words[step.front]
        word.tag = step.action - FIRST_TAG + 1
        word.first_tag = word.first_tag or word.tag
    elif step.action in (LEFT, RIGHT):
        word = words[step.top if step.action == LEFT else step.front]
        word.head = step.front if step.action == LEFT else step.top
        word.first_head = word.first_head or word.head
        word.attached_at = step.position
