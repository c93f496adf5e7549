"""Platt scaling, which turns a reader's probabilities into estimates of being right."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Doubles, Flags, Floats
from backtrack_parser.evaluation.scores import correct_words
from backtrack_parser.model import Model
from backtrack_parser.model.analyses import ARCS, SENTENCES, TAGS, logit, uncalibrated
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from rl_core.nn.logistic import fit_logistic


def calibrate(model: Model, dev: Sequence[Sentence]) -> Model:
    """Return the model with its first reader's confidences fitted to its accuracy on ``dev``."""
    calibration = fit_calibration(lambda trial: Parser(replace(model, calibration=trial)).parse(dev), dev)
    return replace(model, calibration=calibration)


def fit_calibration(parse: Callable[[Floats], list[Sentence]], dev: Sequence[Sentence]) -> Floats:
    """Return the calibration for a reader, which ``parse(calibration)`` runs on ``dev``."""
    calibration = uncalibrated()
    parsed = parse(calibration)
    correct = correct_words(parsed, dev)
    is_right = np.ones(sum(len(sentence.words) for sentence in dev), np.bool_)
    if "upos" in correct:
        probabilities = np.concatenate([sentence.upos_confidence or [] for sentence in parsed])
        calibration[TAGS] = _slope_and_intercept(probabilities, correct["upos"])
        is_right &= correct["upos"]
    if "las_with_subtypes" in correct:
        probabilities = np.concatenate([sentence.arc_confidence or [] for sentence in parsed])
        calibration[ARCS] = _slope_and_intercept(probabilities, correct["las_with_subtypes"])
        is_right &= correct["las_with_subtypes"]

    # A sentence's probability is the product of its words' confidences, so those come first.
    probabilities = np.array([sentence.confidence for sentence in parse(calibration)])
    starts = np.cumsum([0, *(len(sentence.words) for sentence in dev)])[:-1]
    calibration[SENTENCES] = _slope_and_intercept(probabilities, np.logical_and.reduceat(is_right, starts))
    return calibration


def _slope_and_intercept(probabilities: Doubles, is_correct: Flags) -> NDArray[np.floating]:
    logits = logit(probabilities)
    inputs = np.stack([logits, np.ones_like(logits)], axis=1)
    # With few words, the prior leaves the probabilities nearly as they are.
    return fit_logistic(inputs, is_correct, prior=np.array([1.0, 0.0]), steps=30)
