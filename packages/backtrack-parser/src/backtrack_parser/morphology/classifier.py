"""A log-linear choice among a word's candidate values, with weights in a hashed table.

A value is made of parts, as ``Gender=Fem|Number=Plur`` is of two. Its score sums a weight for each feature
and each of its parts, so what is learned of one value carries over to those that share a part with it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Flags, Floats, Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel, subroutine

Bytes = NDArray[np.int8]
# The first features also have a weight for the value as a whole.
N_WHOLE = 2
# A weight's byte counts multiples of this.
WEIGHT_STEP = 1 / 32
_SCRAMBLER = 0x5851F42D4C957F2D
# Smaller gradients are not worth an update, and would blur the weights that share their slots.
_MIN_GRADIENT = 0.01
# numba tests a signed index for being negative, which doubles the cost of a look-up.
_unsigned = np.uint64


class Candidates(NamedTuple):
    """The values among which some words choose.

    Attributes:
        rows: Each word's list.
        values: Lists that end in -1, ``[lists, values]``.
        features: Those that count for one value of one list alone, ``[lists, values, features]``.
    """

    rows: Indices
    values: Integers
    features: Hashes


class Questions(NamedTuple):
    """All that decides the values of some words.

    Attributes:
        features: ``[features, words]``.
        hints: Values that the lexicon suggests, or -1, ``[hints, words]``. They are candidates too.
        hint_features: How strong each hint is. This feature counts only for the suggested value.
    """

    features: Hashes
    hints: Integers
    hint_features: Hashes
    candidates: Candidates


class Classifier(NamedTuple):
    """Weights, whose number is a power of two, and each value's parts, ``[values, parts]``, ending in -1.

    The weights are floats while they are learned, and then bytes, from `quantised`.
    """

    weights: NDArray[Any]
    parts: Integers


class _Scratch(NamedTuple):
    """Room for the work on one word. ``scored_for`` says for which word a part's score was last computed."""

    slots: Indices
    own_slots: Indices
    values: Integers
    scores: Floats
    part_scores: Floats
    scored_for: Indices


def _scratch(classifier: Classifier, questions: Questions) -> _Scratch:
    n_values = questions.candidates.values.shape[1] + len(questions.hints)
    n_parts = int(classifier.parts.max(initial=0)) + 1
    return _Scratch(
        slots=np.empty(len(questions.features), np.int64),
        own_slots=np.empty(N_WHOLE + len(questions.hints) + questions.candidates.features.shape[2], np.int64),
        values=np.empty(n_values, np.int32),
        scores=np.empty(n_values, np.float32),
        part_scores=np.empty(n_parts, np.float32),
        scored_for=np.full(n_parts, -1),
    )


def quantised(weights: Floats) -> Bytes:
    """Return weights in a byte each, so that their table fits in the processor's cache."""
    return np.round(weights / WEIGHT_STEP).clip(-127, 127).astype(np.int8)


def choose(classifier: Classifier, questions: Questions) -> Integers:
    """Return each word's best value, or 0 if it has no candidate."""
    chosen = np.zeros(len(questions.candidates.rows), np.int32)
    _choose(classifier, questions, _scratch(classifier, questions), chosen)
    return chosen


def learn(
    classifier: Classifier,
    squares: Floats,
    questions: Questions,
    answers: Integers,
    words: Indices,
    kept: Flags,
    rate: float,
) -> None:
    """Take a step of AdaGrad on the cross-entropy of each of these words' answers.

    Args:
        squares: The sum of each weight's squared gradients so far.
        words: Distinct indices among the questions.
        kept: For dropout, which features count, ``[len(words), features]``.
    """
    _learn(classifier, squares, questions, answers, words, kept, rate, _scratch(classifier, questions))


@subroutine
def _slot(key: int, template: int) -> int:
    """Return where a feature's weights begin, but for the size of the table."""
    mixed = (key + template * 0x9E3779B97F4A7C1) * _SCRAMBLER
    return ((mixed ^ (mixed >> 32)) * _SCRAMBLER) >> 32


@subroutine
def _list_candidates(questions: Questions, word: int, values: Integers) -> int:
    count = 0
    for value in questions.candidates.values[questions.candidates.rows[word]]:
        if value < 0:
            break
        values[count] = value
        count += 1
    for hint in range(len(questions.hints)):
        value = questions.hints[hint, word]
        is_new = value >= 0
        for index in range(count):
            is_new &= values[index] != value
        if is_new:
            values[count] = value
            count += 1
    return count


@subroutine
def _find_own_slots(questions: Questions, word: int, index: int, scratch: _Scratch) -> int:
    """List the weights that count for one candidate as a whole, and return how many there are."""
    value = scratch.values[index]
    for feature in range(N_WHOLE):
        scratch.own_slots[feature] = scratch.slots[feature] - 1 - value
    count = int64(N_WHOLE)
    for hint in range(len(questions.hints)):
        if questions.hints[hint, word] == value:
            scratch.own_slots[count] = _slot(questions.hint_features[hint, word], -1 - hint)
            count += 1
    rows, values, features = questions.candidates
    if index < values.shape[1] and values[rows[word], index] == value:
        for feature in range(features.shape[2]):
            template = -1 - len(questions.hints) - feature
            scratch.own_slots[count] = _slot(features[rows[word], index, feature], template)
            count += 1
    return count


@kernel
def _score(classifier: Classifier, questions: Questions, word: int, n_slots: int, scratch: _Scratch) -> int:
    """List a word's candidates with their scores under the first slots, and return how many there are."""
    weights = classifier.weights
    mask = len(weights) - 1
    count = _list_candidates(questions, word, scratch.values)
    for index in range(count):
        value = scratch.values[index]
        score = 0.0
        for part in classifier.parts[value]:
            if part < 0:
                break
            if scratch.scored_for[part] != word:
                part_score = 0
                for feature in range(n_slots):
                    part_score += weights[_unsigned((scratch.slots[_unsigned(feature)] + part) & mask)]
                scratch.part_scores[part] = part_score
                scratch.scored_for[part] = word
            score += scratch.part_scores[part]
        for own in range(_find_own_slots(questions, word, index, scratch)):
            score += weights[scratch.own_slots[own] & mask]
        scratch.scores[index] = score
    return count


@kernel
def _choose(classifier: Classifier, questions: Questions, scratch: _Scratch, chosen: Integers) -> None:
    n_features = len(questions.features)
    for word in range(len(chosen)):
        for feature in range(n_features):
            scratch.slots[feature] = _slot(questions.features[feature, word], feature)
        best = -np.inf
        for index in range(_score(classifier, questions, word, n_features, scratch)):
            if scratch.scores[index] > best:
                best = scratch.scores[index]
                chosen[word] = scratch.values[index]


@subroutine
def _step(weights: Floats, squares: Floats, slot: int, gradient: float, rate: float) -> None:
    slot &= len(weights) - 1
    squares[slot] += gradient * gradient
    weights[slot] -= rate * gradient / np.sqrt(squares[slot])


@subroutine
def _scores_to_gradients(scratch: _Scratch, count: int, answer: int) -> bool:
    """Replace each score by its probability, less 1 for the answer. Say whether that is a candidate."""
    scores = scratch.scores
    highest = scores[0]
    for index in range(count):
        highest = max(highest, scores[index])
    total = 0.0
    for index in range(count):
        scores[index] = np.exp(scores[index] - highest)
        total += scores[index]
    is_candidate = False
    for index in range(count):
        scores[index] /= total
        if scratch.values[index] == answer:
            scores[index] -= 1
            is_candidate = True
    return is_candidate


@kernel
def _learn(
    classifier: Classifier,
    squares: Floats,
    questions: Questions,
    answers: Integers,
    words: Indices,
    kept: Flags,
    rate: float,
    scratch: _Scratch,
) -> None:
    weights = classifier.weights
    for rank in range(len(words)):
        word = words[rank]
        n_slots = int64(0)
        for feature in range(len(questions.features)):
            if feature < N_WHOLE or kept[rank, feature]:
                scratch.slots[n_slots] = _slot(questions.features[feature, word], feature)
                n_slots += 1
        count = _score(classifier, questions, word, n_slots, scratch)
        if not _scores_to_gradients(scratch, count, answers[word]):
            continue
        _sum_part_gradients(classifier.parts, scratch, count)
        for index in range(count):
            value = scratch.values[index]
            gradient = scratch.scores[index]
            if abs(gradient) < _MIN_GRADIENT:
                continue
            for own in range(_find_own_slots(questions, word, index, scratch)):
                _step(weights, squares, scratch.own_slots[own], gradient, rate)
            for part in classifier.parts[value]:
                if part >= 0 and abs(scratch.part_scores[part]) >= _MIN_GRADIENT:
                    for feature in range(n_slots):
                        _step(
                            weights, squares, scratch.slots[feature] + part, scratch.part_scores[part], rate
                        )
                    scratch.part_scores[part] = 0


@subroutine
def _sum_part_gradients(parts: Integers, scratch: _Scratch, count: int) -> None:
    """Replace each part's score by the sum of the gradients of the candidates that have it."""
    for index in range(count):
        for part in parts[scratch.values[index]]:
            if part >= 0:
                if scratch.scored_for[part] >= 0:
                    scratch.scored_for[part] = -1
                    scratch.part_scores[part] = 0
                scratch.part_scores[part] += scratch.scores[index]
