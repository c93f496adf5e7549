"""What reading each displayed word cost the parser, for comparison with people's reading."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from backtrack_parser.decoding import decode
from backtrack_parser.model import Model
from backtrack_parser.model.inference import TableMemory, annotate, in_batches, prepare
from backtrack_parser.parser import Parser
from backtrack_parser.reading.counts import WordCounts, count_steps, grade
from backtrack_parser.reading.display import display_of, segment_incrementally, segment_whole
from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing.stepper import Stepper
from rl_core.runtime.errors import InputError

NOT_INCREMENTAL = (
    "this model looks ahead, or waits before it goes back, so it is no model of reading: its actions are "
    "counted, and the measures that compare with people's are left empty. For English, use en_incremental; "
    "for another language, train with --lookahead 0 --back-to least-certain"
)
_DECIMALS = 4


@dataclass
class WordReading:
    """One word as it is displayed. It sums over the parser's words that it holds.

    The fields from ``first_pass_back`` on are ``None`` unless the model `is_incremental`. Then they and
    ``first_pass_actions`` do not depend on any later word.

    Attributes:
        first_pass_actions: Actions at the word before it was first left, forward or by BACK.
        total_actions: All actions at the word. A sentence's last also has those at its end, and its BACKs.
        backs_received: BACKs that went to this word.
        tag_revised: Whether the first tag that it was given is not its last; likewise its head.
        confidence: The lowest estimated probability that one of its tags or arcs is right.
        wrap_up_actions: At a sentence's last word, the actions after the end was reached, wherever taken.
        first_pass_back: Whether the word was first left by BACK.
        go_past_actions: Actions from reaching the word until reaching the next, re-reading included.
        tag_entropy: The entropy of the first choice of its tag, in bits.
        attachment_entropy: The sum of those of the moves that first put it on the stack.
        back_probability: The probability of BACK on first reaching it; the highest among the parser's words.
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
    wrap_up_actions: int = 0
    first_pass_back: int | None = None
    go_past_actions: int | None = None
    tag_entropy: float | None = None
    attachment_entropy: float | None = None
    back_probability: float | None = None


class _CountedWord(NamedTuple):
    tag: str
    confidence: float
    counts: WordCounts


def is_incremental(parser: Parser) -> bool:
    """Say whether a model reads as people do: it sees no word ahead, and may go back at once."""
    rules = parser.model.layout.rules
    return rules.lookahead == 0 and not (rules.backs and rules.waits)


def read(parser: Parser, texts: Iterable[str | Sequence[str]]) -> list[list[WordReading]]:
    """Return the measures of each displayed word of each text, which may hold several sentences.

    Args:
        parser: An incremental model, such as ``load("en_incremental")``.
        texts: Each is a string, whose displayed words lie between spaces, or a list of words or regions.
    """
    if isinstance(texts, str):
        raise InputError("pass a list of texts")
    if not is_incremental(parser):
        warnings.warn(NOT_INCREMENTAL, stacklevel=2)
    return measure(parser, texts)


def measure(parser: Parser, texts: Iterable[str | Sequence[str]]) -> list[list[WordReading]]:
    """Do as `read`, without its warning."""
    displays = [display_of(text) for text in texts]
    incremental = is_incremental(parser)
    if incremental:
        segmented = segment_incrementally(parser, displays)
    else:
        segmented = [segment_whole(parser, display) for display in displays]
    counted = _parse_and_count(parser.model, (Sentence(one.words) for item in segmented for one in item))

    readings = []
    for (text, spans), sentences in zip(displays, segmented, strict=True):
        held: list[list[_CountedWord]] = [[] for _ in spans]
        for sentence in sentences:
            for owner, word in zip(sentence.owners, next(counted), strict=True):
                held[owner].append(word)
        shown = enumerate(zip(spans, held, strict=True), 1)
        readings.append(
            [_sum_up(at, text[start:end], words, incremental) for at, ((start, end), words) in shown]
        )
    return readings


def _parse_and_count(model: Model, sentences: Iterable[Sentence]) -> Iterator[list[_CountedWord]]:
    memory = TableMemory()
    for group in in_batches(sentences):
        batch, policy = prepare(model, group, memory)
        result, _ = decode(batch, model.layout.rules, policy)
        parsed = annotate(model, group, batch, result)
        for sentence, (begin, end) in zip(parsed, pairwise(batch.bounds.tolist()), strict=True):
            stepper = Stepper(model.layout, policy, batch.tokens[begin:end], batch.tags[begin:end])
            counts = count_steps(grade(*stepper.run()), end - begin)
            confidences = sentence.upos_confidence or []
            if sentence.arc_confidence:
                confidences = list(map(min, confidences, sentence.arc_confidence))
            yield list(map(_CountedWord, sentence.upos or (), confidences, counts))


def _sum_up(position: int, shown: str, words: list[_CountedWord], incremental: bool) -> WordReading:
    reading = WordReading(position, shown, "+".join(word.tag for word in words))
    for _, confidence, counts in words:
        reading.first_pass_actions += counts.first_pass_actions
        reading.total_actions += counts.total_actions
        reading.backs_launched += counts.backs_launched
        reading.backs_received += counts.backs_received
        reading.wrap_up_actions += counts.wrap_up_actions
        reading.tag_revised |= counts.tag != counts.first_tag
        reading.head_revised |= counts.head != counts.first_head
        reading.confidence = min(reading.confidence, round(confidence, _DECIMALS))
    if incremental:
        parts = [word.counts for word in words]
        reading.first_pass_back = max((part.first_pass_back for part in parts), default=0)
        reading.go_past_actions = sum(part.go_past_actions for part in parts)
        reading.tag_entropy = round(sum(part.tag_entropy for part in parts), _DECIMALS)
        reading.attachment_entropy = round(sum(part.attachment_entropy for part in parts), _DECIMALS)
        reading.back_probability = round(max((part.back_probability for part in parts), default=0), _DECIMALS)
    return reading
