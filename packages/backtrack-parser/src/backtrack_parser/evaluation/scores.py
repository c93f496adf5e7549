"""Scores as the CoNLL 2018 scorer defines them on gold words, BACK statistics and significance."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding import Trace, decode
from backtrack_parser.io.treebank import Sentences, read_annotated
from backtrack_parser.model import relation
from backtrack_parser.parser import Parser, chunks
from backtrack_parser.sentence import Sentence
from backtrack_parser.text.learning import score_segmenter
from backtrack_parser.transitions import BACK, NO_BACK
from rl_core.runtime.errors import InputError

_OUTCOMES = ("correct_to_correct", "correct_to_error", "error_to_correct", "error_to_error")


def evaluate(
    parser: Parser, gold: Sentences, *, beam: int = 1, encoding: str | None = None
) -> dict[str, Any]:
    """Score a model on a CoNLL-U file or on annotated sentences.

    Returns:
        Percentages for what the model predicts (``upos``; ``uas``, ``las``, ``las_with_subtypes``), what it
        spent, the F1 of its segmentation ``from_text``, and ``back_statistics`` if it can go back.
    """
    rules = parser._model.layout.rules
    sentences = read_annotated(gold, tags=True, trees=rules.parsing, encoding=encoding)
    parser.parse(sentences[:1], beam=beam)  # Loading the kernels is not parsing time.
    started = time.process_time()
    parsed = parser.parse(sentences, beam=beam)
    seconds, words = time.process_time() - started, sum(len(sentence.words) for sentence in sentences)
    results: dict[str, Any] = {
        **percentages(mark_words(parsed, sentences)),
        "sentences": len(sentences),
        "words": words,
        "backs": sum(sentence.backs for sentence in parsed),
        "actions_per_word": sum(sentence.actions for sentence in parsed) / words,
        "words_per_second": words / max(seconds, 1e-9),
    }
    if segmenter := parser._model.segmenter:
        results["from_text"] = score_segmenter(segmenter, sentences)
    if rules.backs and beam == 1:
        results["back_statistics"] = _back_statistics(parser, sentences)
    return results


def mark_words(parsed: Sequence[Sentence], gold: Sequence[Sentence]) -> dict[str, NDArray[np.bool_]]:
    """Say, for each measure of what was predicted, which words are right."""

    def agree(column: str, simplify: Any = lambda value: value) -> NDArray[np.bool_]:
        ours, theirs = ([simplify(v) for s in side for v in getattr(s, column)] for side in (parsed, gold))
        return np.array(ours, object) == np.array(theirs, object)

    marks = {}
    if parsed[0].upos_confidence is not None:
        marks["upos"] = agree("upos")
    if parsed[0].arc_confidence is not None:
        heads = marks["uas"] = agree("heads")
        marks["las"], marks["las_with_subtypes"] = (
            heads & agree("deprels", relation),
            heads & agree("deprels"),
        )
    return marks


def percentages(marks: dict[str, NDArray[np.bool_]]) -> dict[str, float]:
    return {name: 100 * float(right.mean()) for name, right in marks.items()}


def compare(
    parser: Parser, baseline: Parser, gold: Sentences, *, beam: int = 1, encoding: str | None = None
) -> dict[str, dict[str, float]]:
    """Return, for each measure that both models have, the first one's ``gain`` and its ``p_value``.

    Args:
        beam: For the first model only, so that a model can be compared with itself.
    """
    trees = "tagger" not in (parser.machine, baseline.machine)
    sentences = read_annotated(gold, tags=True, trees=trees, encoding=encoding)
    skipped: dict[str, Any] = {} if trees else {"arc_confidence": None}
    ours, theirs = (
        mark_words([replace(s, **skipped) for s in parsed], sentences)
        for parsed in (parser.parse(sentences, beam=beam), baseline.parse(sentences))
    )
    if not (shared := [name for name in ours if name in theirs]):
        raise InputError("a tagger and a parser predict nothing in common, so they cannot be compared")
    starts = np.cumsum([0, *(len(sentence.words) for sentence in sentences[:-1])])
    gains = {name: ours[name].astype(int) - theirs[name] for name in shared}
    return {
        name: {"gain": 100 * float(gain.mean()), "p_value": paired_bootstrap(np.add.reduceat(gain, starts))}
        for name, gain in gains.items()
    }


def paired_bootstrap(gains: NDArray[Any], samples: int = 10_000, seed: int = 0) -> float:
    """Return how often a test set of resampled sentences shows no gain (Koehn, 2004): a one-sided p-value.

    Args:
        gains: For each sentence, how many more words the first model got right.
    """
    values, counts = np.unique(gains, return_counts=True)
    totals = np.random.default_rng(seed).multinomial(len(gains), counts / len(gains), samples) @ values
    return (int((totals <= 0).sum()) + 1) / (samples + 1)


def _back_statistics(parser: Parser, sentences: Sequence[Sentence]) -> dict[str, float]:
    layout, counts, room = parser._model.layout, Counter[str](), dict[str, Any]()
    for chunk in chunks(sentences):
        batch, policy = parser._prepare(chunk, room)
        _, trace = decode(batch, layout.rules, policy, layout.inventory.encode(chunk, layout.rules.parsing))
        counts.update(count_backs(trace))
    backs = max(sum(counts[name] for name in _OUTCOMES), 1)
    return {
        "errors": counts["errors"],
        "precision": 100 * (counts["error_to_correct"] + counts["error_to_error"]) / backs,
        "recall": 100 * counts["undone_errors"] / max(counts["errors"], 1),
        **{name: 100 * counts[name] / backs for name in _OUTCOMES},
    }


def count_backs(trace: Trace) -> Counter[str]:
    """Count the readings of a word that made an error, those that BACK undid, and each BACK's outcome.

    A BACK's outcome compares the words that it undid with the same words when reading next gets past them.
    """
    counts = Counter[str]()
    wrong: dict[int, bool] = {}
    open_backs: list[tuple[range, bool]] = []
    costs = trace.costs[np.arange(len(trace.steps)), trace.steps["action"]].tolist()
    steps = trace.steps[["position", "target", "action"]].tolist()
    for (position, target, action), cost in zip(steps, costs, strict=True):
        while open_backs and open_backs[-1][0].stop == position:
            undone, before = open_backs.pop()
            counts[_OUTCOMES[2 * before + any(wrong[word] for word in undone)]] += 1
        if action == BACK:
            errors = sum(wrong[word] for word in range(target, position))
            counts["undone_errors"] += errors
            open_backs.append((range(target, position), errors > 0))
        elif action == NO_BACK:
            wrong[position] = False
        elif cost > 0 and not wrong[position]:
            wrong[position] = True
            counts["errors"] += 1
    return counts
