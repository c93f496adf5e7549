"""How sure an answer is: a logistic regression on what the search found, fitted on held-out sentences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_core.nn.logistic import fit_logistic, sigmoid

_NEWTON_STEPS = 12
# Probabilities are kept this far from 0 and 1.
_LEAST_PROBABILITY = 1e-3


class Clues(NamedTuple):
    """What tells a right answer from a wrong one.

    Attributes:
        share: The part of the reranked beam that arrives where the answer does.
        arriving: The actors' probability of arriving there.
        finishing: Their probability of any route that was found. The rest is mostly that of giving up.
        unknown_share: The part of the words that are unknown.
        fluency: The speakers' log-likelihood of the text, for each word, given the answer. 0 without them.
    """

    share: float
    arriving: float
    finishing: float
    unknown_share: float
    fluency: float
    n_sentences: int

    def features(self) -> list[float]:
        logits = [_logit(self.share), _logit(self.arriving)]
        return [1.0, *logits, self.unknown_share, self.fluency, math.log(self.n_sentences)]


# Until weights are fitted, the actors' own probability is trusted, less so among unknown words.
UNCALIBRATED = np.array([0.0, 0.0, 1.0, -3.0, 0.0, 0.0], np.float32)


def _logit(probability: float) -> float:
    clipped = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return math.log(clipped / (1 - clipped))


def confidence(clues: Clues, weights: NDArray[np.float32]) -> float:
    """Return the probability that an answer is right, to three places."""
    return round(float(sigmoid(np.array(clues.features()) @ weights)), 3)


def fit_weights(clues: Sequence[Clues], right: Sequence[bool]) -> NDArray[np.floating]:
    features = np.array([own.features() for own in clues])
    return fit_logistic(features, np.array(right, float), UNCALIBRATED.astype(float), _NEWTON_STEPS)
