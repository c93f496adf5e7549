"""Platt scaling, which turns the policy's probabilities into estimates of being right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Doubles, Flags
from backtrack_parser.evaluation.scores import correct_words
from backtrack_parser.model.model import Model, logit
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from rl_core.nn.logistic import fit_logistic


def calibrate(model: Model, dev: Sequence[Sentence]) -> Model:
    """Return a model that is not yet calibrated, with its confidences fitted to its accuracy on ``dev``."""
    parsed = Parser(model).parse(dev)
    correct = correct_words(parsed, dev)
    calibration = model.calibration.copy()
    if model.layout.rules.tagging:
        probabilities = np.concatenate([sentence.upos_confidence or [] for sentence in parsed])
        calibration[0] = _slope_and_intercept(probabilities, correct["upos"])
    if model.layout.rules.parsing:
        probabilities = np.concatenate([sentence.arc_confidence or [] for sentence in parsed])
        calibration[1] = _slope_and_intercept(probabilities, correct["las_with_subtypes"])
    return replace(model, calibration=calibration)


def _slope_and_intercept(probabilities: Doubles, is_correct: Flags) -> NDArray[np.floating]:
    logits = logit(probabilities)
    inputs = np.stack([logits, np.ones_like(logits)], axis=1)
    # With few words, the prior leaves the probabilities nearly as they are.
    return fit_logistic(inputs, is_correct, prior=np.array([1.0, 0.0]), steps=30)
