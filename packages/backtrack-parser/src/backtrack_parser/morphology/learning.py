"""Learning LEMMA, XPOS and FEATS from a treebank."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Floats, Indices, Integers, Records
from backtrack_parser.morphology.annotations import read_entries
from backtrack_parser.morphology.classifier import (
    WEIGHT_STEP,
    Bytes,
    Classifier,
    Questions,
    choose,
    learn,
    quantised,
)
from backtrack_parser.morphology.evidence import Evidence
from backtrack_parser.morphology.lexicon import ENTRY, TARGETS, Decision, Inventory, Lexicon, merge_entries
from backtrack_parser.morphology.model import N_WEIGHTS, Morphology
from backtrack_parser.morphology.words import Words, combine
from backtrack_parser.sentence import Sentence

_N_FOLDS = 8
# Neighbouring sentences share their rare words, so this many in a row go into the same fold.
_MAX_RUN = 20
_EPOCHS = 8
_WORDS_AT_ONCE = 500
_LEARNING_RATE = 0.12
_DROPOUT = 0.35
# The shares of training sentences that lose their tree, and of words that get a lookalike's tag.
_WITHOUT_TREE = 0.15
_CONFUSED_TAGS = 0.1
# AdaGrad starts from this sum of squared gradients. A larger one makes the first steps shorter.
_INITIAL_SQUARES = 0.1
_FINE_TUNING_SQUARES = 5.0
# A word that was seen this often has probably shown all its analyses.
_WELL_KNOWN = 3
_MOST_CONTRADICTED = 0.03


class _Fold(NamedTuple):
    """Some words, with what a lexicon of other words knows of them, and their own entries."""

    evidence: Evidence
    entries: Records
    inventory: Inventory


class _Examples(NamedTuple):
    """Questions, their answers, and the indices of those that have an answer."""

    questions: Questions
    answers: Integers
    answered: Indices


def learn_morphology(
    sentences: Sequence[Sentence],
    dev: Sequence[Sentence],
    seed: int,
    base: Morphology | None = None,
    trees: bool = True,
) -> Morphology | None:
    """Learn those of LEMMA, XPOS and FEATS that the sentences have. Return ``base`` if they have none.

    Args:
        dev: Chooses the epoch that is kept.
        base: A morphology to fine-tune. It keeps its lexicon, and any column that the sentences lack.
        trees: Whether there will be trees when the columns are predicted.
    """
    entries, inventory = read_entries(sentences, base.lexicon.inventory if base else Inventory())
    old_entries = base.lexicon.entries if base else np.zeros(0, ENTRY)
    _blank_other_conventions(entries, old_entries)
    decisions: list[Decision] = [target for target in TARGETS if (entries[target] >= 0).any()]
    if not decisions:
        return base
    if "edit" in decisions:
        decisions.append("borrow")
    random = np.random.default_rng(seed)
    trees = base.trees if base else trees and any(sentence.heads for sentence in sentences)
    lexicon = Lexicon(merge_entries(old_entries, entries), inventory)

    folds = []
    for part, is_inside in _split(sentences, random):
        # Words are looked up in a lexicon of the other folds, so that as many are new as will be in use.
        others = Lexicon(merge_entries(old_entries, entries[~is_inside]), inventory)
        words = Words(part, others.tag_indices, trees)
        _confuse_tags(words, random)
        folds.append(_Fold(Evidence(words, others), entries[is_inside], inventory))
    dev_evidence = Evidence(Words(dev, lexicon.tag_indices, trees), lexicon)
    dev_fold = _Fold(dev_evidence, *read_entries(dev, inventory))

    # Fine-tuning takes steps in proportion to the new words' share of all that have been learned from.
    tuning_squares = _FINE_TUNING_SQUARES * (lexicon.entries["count"].sum() / len(entries)) ** 2
    weights = {decision: old.weights for decision, old in base.classifiers.items()} if base else {}
    for decision in decisions:
        initial = weights.get(decision, np.zeros(N_WEIGHTS[decision], np.int8)) * np.float32(WEIGHT_STEP)
        classifier = Classifier(initial, inventory.parts(decision))
        squares = np.full_like(initial, tuning_squares if decision in weights else _INITIAL_SQUARES)
        training = [_examples(decision, fold) for fold in folds]
        weights[decision] = _fit(classifier, squares, training, _examples(decision, dev_fold), random)
    return Morphology(lexicon, weights, trees)


def _blank_other_conventions(entries: Records, old_entries: Records) -> None:
    """Blank, in place, any target in which well-known words often have values that they never had."""
    old_words = combine(old_entries["form"], old_entries["tag"])
    words = combine(entries["form"], entries["tag"])
    distinct, rows = np.unique(old_words, return_inverse=True)
    counts = np.bincount(rows, old_entries["count"], len(distinct))
    is_well_known = np.isin(words, distinct[counts >= _WELL_KNOWN])
    for target in TARGETS:
        was_annotated = np.isin(words, old_words[old_entries[target] >= 0])
        was_seen = np.isin(combine(words, entries[target]), combine(old_words, old_entries[target]))
        is_comparable = is_well_known & was_annotated & (entries[target] >= 0)
        if (is_comparable & ~was_seen).sum() > _MOST_CONTRADICTED * is_comparable.sum():
            entries[target] = -1


def _split(
    sentences: Sequence[Sentence], random: np.random.Generator
) -> Iterator[tuple[list[Sentence], Flags]]:
    """Yield each fold's sentences, some without their tree, and which of all the words are theirs."""
    lengths = [len(sentence.words) for sentence in sentences]
    run = min(_MAX_RUN, len(sentences) // _N_FOLDS) or 1
    folds = np.arange(len(sentences)) // run % _N_FOLDS
    for fold in np.unique(folds):
        part = [sentences[index] for index in np.flatnonzero(folds == fold).tolist()]
        for index in np.flatnonzero(random.random(len(part)) < _WITHOUT_TREE).tolist():
            part[index] = replace(part[index], heads=None, deprels=None)
        yield part, np.repeat(folds == fold, lengths)


def _confuse_tags(words: Words, random: np.random.Generator) -> None:
    """Give some words the tag of another word with the same ending and capitals, as a tagger might."""
    looks = combine(words.endings[2, words.row], words.capitals)[:-1]
    order = np.lexsort((random.random(len(looks)), looks))
    word = order[1:]
    lookalike = order[:-1]
    is_confused = (looks[word] == looks[lookalike]) & (random.random(len(word)) < _CONFUSED_TAGS)
    words.tag[word[is_confused]] = words.tag[lookalike[is_confused]]


def _examples(decision: Decision, fold: _Fold) -> _Examples:
    evidence, entries, inventory = fold
    if decision == "borrow":
        at = evidence.with_relatives()
        relatives, questions = evidence.ask_to_borrow(at)
        is_annotated = entries["edit"][at] >= 0
        is_same = np.array(inventory.lemmas(entries[at])) == np.array(inventory.lemmas(relatives))
        answers = np.where(is_annotated, is_same, -1).astype(np.int32)
    else:
        feats = np.append(np.maximum(entries["feats"], 0), np.int32(0))
        _, at = evidence.settle(decision, feats)
        questions = evidence.ask(decision, feats, at)
        answers = entries[decision][at]
    return _Examples(questions, answers, np.flatnonzero(answers >= 0))


def _fit(
    classifier: Classifier,
    squares: Floats,
    training: list[_Examples],
    held_out: _Examples,
    random: np.random.Generator,
) -> Bytes:
    """Return the weights after the last of the epochs that are best on the held-out words."""
    best = quantised(classifier.weights)
    most_right = -1
    for _ in range(_EPOCHS):
        _run_epoch(classifier, squares, training, random)
        weights = quantised(classifier.weights)
        chosen = choose(classifier._replace(weights=weights), held_out.questions)
        n_right = int((chosen == held_out.answers).sum())
        if n_right >= most_right:
            best = weights
            most_right = n_right
    return best


def _run_epoch(
    classifier: Classifier, squares: Floats, training: list[_Examples], random: np.random.Generator
) -> None:
    batches = []
    for examples in training:
        order = random.permutation(examples.answered)
        batches += [(examples, words) for words in np.array_split(order, len(order) // _WORDS_AT_ONCE + 1)]
    for index in random.permutation(len(batches)):
        (questions, answers, _), words = batches[index]
        kept = random.random((len(words), len(questions.features)), np.float32) >= _DROPOUT
        learn(classifier, squares, questions, answers, words, kept, _LEARNING_RATE)
