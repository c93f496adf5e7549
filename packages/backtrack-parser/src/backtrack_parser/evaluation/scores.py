"""Scores as the CoNLL 2018 scorer defines them on gold words."""

import time
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np

from backtrack_parser.arrays import Flags
from backtrack_parser.evaluation.backs import back_statistics
from backtrack_parser.io.annotations import Sentences, read_annotated
from backtrack_parser.morphology.scoring import score_morphology
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.trees.constraints import relation

Measure = Literal["upos", "uas", "las", "las_with_subtypes"]


def evaluate(
    parser: Parser, gold: Sentences, *, beam: int = 1, budget: float = 0, encoding: str | None = None
) -> dict[str, Any]:
    """Score a model on a CoNLL-U file or on annotated sentences.

    Returns:
        Percentages for what the model predicts (``upos``; ``uas``, ``las``, ``las_with_subtypes``;
        ``lemmas``, ``xpos``, ``ufeats``), what it spent, the F1 of its segmentation ``from_text``, and
        ``back_statistics`` if it can go back.
    """
    model = parser.model
    rules = model.layout.rules
    sentences = read_annotated(gold, tags=True, trees=rules.parsing, encoding=encoding)
    n_words = sum(len(sentence.words) for sentence in sentences)

    # Loading the kernels and the encoder is not parsing time.
    parser.parse(sentences[:1], beam=beam, budget=1 if 0 < budget <= 1 else budget)
    started = time.process_time()
    parsed = parser.parse(sentences, beam=beam, budget=budget)
    seconds = time.process_time() - started

    results: dict[str, Any] = {
        **accuracies(parsed, sentences),
        **score_morphology(model.morphology, parsed, sentences),
        "sentences": len(sentences),
        "words": n_words,
        "backs": sum(sentence.backs for sentence in parsed),
        "actions_per_word": sum(sentence.actions for sentence in parsed) / n_words,
        "words_per_second": n_words / max(seconds, 1e-9),
    }
    if budget:
        results["reread"] = sum(len(sentence.words) for sentence in parsed if sentence.reread) / n_words
    if model.segmenter:
        results["from_text"] = score_segmenter(model.segmenter, sentences)
    if rules.backs and beam == 1 and not budget:
        results["back_statistics"] = back_statistics(model, sentences)
    return results


def accuracies(parsed: Sequence[Sentence], gold: Sequence[Sentence]) -> dict[str, float]:
    """Return the percentage of words that are right, by each measure of what was predicted."""
    return {measure: 100 * float(right.mean()) for measure, right in correct_words(parsed, gold).items()}


def correct_words(
    parsed: Sequence[Sentence], gold: Sequence[Sentence], trees: bool = True
) -> dict[Measure, Flags]:
    """Say which words are right, by each measure of what was predicted.

    Args:
        trees: Whether to judge the trees, if any were predicted.
    """
    correct: dict[Measure, Flags] = {}
    # What has no confidence was given, and not predicted.
    if parsed[0].upos_confidence is not None:
        correct["upos"] = _agree([one.upos or () for one in parsed], [one.upos or () for one in gold])
    if trees and parsed[0].arc_confidence is not None:
        heads = _agree([one.heads or () for one in parsed], [one.heads or () for one in gold])
        our_labels = [one.deprels or () for one in parsed]
        gold_labels = [one.deprels or () for one in gold]
        our_relations = [map(relation, labels) for labels in our_labels]
        gold_relations = [map(relation, labels) for labels in gold_labels]
        correct["uas"] = heads
        correct["las"] = heads & _agree(our_relations, gold_relations)
        correct["las_with_subtypes"] = heads & _agree(our_labels, gold_labels)
    return correct


def _agree(ours: Iterable[Iterable[object]], gold: Iterable[Iterable[object]]) -> Flags:
    """Compare one column of two lists of sentences, word by word."""
    pairs = zip(chain.from_iterable(ours), chain.from_iterable(gold), strict=True)
    return np.array([our_value == gold_value for our_value, gold_value in pairs])
