"""From what a reader predicts for a batch to sentences, with calibrated confidences."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats, Indices, Integers
from backtrack_parser.sentence import Sentence
from rl_core.nn.logistic import sigmoid

# The rows of a calibration. Each has the slope and the intercept that turn the `logit` of a reader's
# probability into that of a confidence.
TAGS, ARCS, SENTENCES = range(3)


def uncalibrated() -> Floats:
    """Return the calibration that leaves probabilities as they are."""
    return np.array([[1, 0]] * 3, np.float32)


def logit(probabilities: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the log-odds, which are kept finite at 0 and 1."""
    return np.log((probabilities + 1e-6) / (1 + 1e-6 - probabilities))


class Analyses(NamedTuple):
    """Sentences end to end. A column that is not predicted is ``None``.

    Attributes:
        bounds: Where each sentence starts, and the last one ends.
        probabilities: The reader's own, of each word's tag and of its arc, ``[2, words]``.
    """

    bounds: Integers | Indices
    tags: list[str] | None
    heads: list[int] | None
    labels: list[str] | None
    probabilities: Floats


def as_sentences(given: Sequence[Sentence], analyses: Analyses, calibration: Floats) -> list[Sentence]:
    """Return copies of the sentences, with the predicted columns in place of theirs."""
    slopes, intercepts = calibration.T[..., None]
    word_confidence = sigmoid(slopes[:SENTENCES] * logit(analyses.probabilities) + intercepts[:SENTENCES])
    tag_confidence, arc_confidence = word_confidence.tolist()
    is_predicted = [analyses.tags is not None, analyses.heads is not None]
    products = _products(word_confidence[is_predicted].prod(0), analyses.bounds)
    confidences = sigmoid(slopes[SENTENCES] * logit(products) + intercepts[SENTENCES]).tolist()

    _, tags, heads, labels, _ = analyses
    parsed = []
    spans = pairwise(analyses.bounds.tolist())
    for original, (begin, end), confidence in zip(given, spans, confidences, strict=True):
        sentence = Sentence(original.words, original.upos, original.heads, original.deprels)
        sentence.lemmas = original.lemmas
        sentence.xpos = original.xpos
        sentence.feats = original.feats
        sentence.source = original.source
        sentence.placement = original.placement
        sentence.confidence = confidence
        if tags is not None:
            sentence.upos = tags[begin:end]
            sentence.upos_confidence = tag_confidence[begin:end]
        if heads is not None and labels is not None:
            sentence.heads = heads[begin:end]
            sentence.deprels = labels[begin:end]
            sentence.arc_confidence = arc_confidence[begin:end]
        parsed.append(sentence)
    return parsed


def _products(values: NDArray[np.floating], bounds: Integers | Indices) -> NDArray[np.floating]:
    """Return the product of each sentence's values."""
    products = np.ones(len(bounds) - 1)
    has_words = bounds[1:] > bounds[:-1]
    products[has_words] = np.multiply.reduceat(values, bounds[:-1][has_words])
    return products
