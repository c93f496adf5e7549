"""What reading each displayed word cost the parser, for comparison with people's reading."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from backtrack_parser.decoding import decode
from backtrack_parser.model import Model
from backtrack_parser.model.inference import TableMemory, annotate, in_batches, prepare
from backtrack_parser.oracle import GOLD
from backtrack_parser.parser import Parser
from backtrack_parser.reading.counts import STEP_FIELDS, WordCounts, count_steps
from backtrack_parser.sentence import Sentence
from rl_core.runtime.errors import InputError

# A no-break space keeps French punctuation with its word.
_DISPLAYED = re.compile(r"(?:[^\w\s]+[\xa0\u202f])?\S+(?:[\xa0\u202f][^\w\s]+(?!\S))*")


@dataclass
class WordReading:
    """One word as it is displayed, between spaces. It sums over the parser's words that it holds.

    Attributes:
        first_pass_actions: Actions at the word before it was first left, forward or by BACK. The last word
            also has those of the end of the sentence.
        backs_received: BACKs that went to this word.
        tag_revised: Whether the first tag that it was given is not its last; likewise its head.
        confidence: The lowest estimated probability that one of its tags or arcs is right.
    """

    position: int
    word: str
    upos: str = ""
    first_pass_actions: int = 0
    total_actions: int = 0
    backs_launched: int = 0
    backs_received: int = 0
    tag_revised: int = 0
    head_revised: int = 0
    confidence: float = 1.0


class _CountedSentence(NamedTuple):
    sentence: Sentence
    counts: list[WordCounts]


def read(parser: Parser, texts: Iterable[str]) -> list[list[WordReading]]:
    """Return the words of each text, which may hold several sentences."""
    if isinstance(texts, str):
        raise InputError("pass a list of texts")
    texts = list(texts)
    segmented = [list(parser.segment(text)) for text in texts]
    counted = _parse_and_count(parser.model, chain.from_iterable(segmented))
    return [
        _displayed_words(text, islice(counted, len(sentences)))
        for text, sentences in zip(texts, segmented, strict=True)
    ]


def _parse_and_count(model: Model, sentences: Iterable[Sentence]) -> Iterator[_CountedSentence]:
    memory = TableMemory()
    for group in in_batches(sentences):
        batch, policy = prepare(model, group, memory)
        # The decoder keeps its steps when it has a gold analysis, at which no decision looks.
        blank_gold = np.zeros(len(batch.tokens), GOLD)
        result, trajectory = decode(batch, model.layout.rules, policy, blank_gold)
        steps = trajectory.steps[STEP_FIELDS].tolist()
        step_bounds = trajectory.steps["start"].searchsorted(batch.bounds).tolist()
        parsed = annotate(model, group, batch, result)
        for sentence, (begin, end) in zip(parsed, pairwise(step_bounds), strict=True):
            yield _CountedSentence(sentence, count_steps(steps[begin:end], len(sentence.words)))


def _displayed_words(text: str, sentences: Iterable[_CountedSentence]) -> list[WordReading]:
    """Add the counts of each of the parser's words to the displayed word in which it begins."""
    matches = list(_DISPLAYED.finditer(text))
    starts = [match.start() for match in matches]
    readings = [WordReading(position, match[0]) for position, match in enumerate(matches, 1)]
    for sentence, all_counts in sentences:
        confidences = sentence.upos_confidence or []
        if sentence.arc_confidence:
            confidences = list(map(min, confidences, sentence.arc_confidence))
        words = zip(sentence.spans or (), sentence.upos or (), all_counts, confidences, strict=True)
        for (start, _), tag, counts, confidence in words:
            reading = readings[bisect_right(starts, start) - 1]
            reading.upos = f"{reading.upos}+{tag}" if reading.upos else tag
            reading.first_pass_actions += counts.first_pass_actions
            reading.total_actions += counts.total_actions
            reading.backs_launched += counts.backs_launched
            reading.backs_received += counts.backs_received
            if counts.tag != counts.first_tag:
                reading.tag_revised = 1
            if counts.head != counts.first_head:
                reading.head_revised = 1
            reading.confidence = min(reading.confidence, round(confidence, 4))
    return readings
