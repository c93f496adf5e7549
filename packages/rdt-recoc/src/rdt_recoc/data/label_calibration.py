"""Making a multi-label model's scores mean what they say, and choosing its threshold."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import sparse, special

from rdt_recoc.arrays import BoolArray, Float64Array, IntArray

_MAX_HELD_OUT_ROWS = 1000
_MAX_HELD_OUT_SHARE = 0.2
# Scores come from float32, which tells nothing nearer to 1 apart.
_SCORE_LIMITS = (1e-30, 1 - 1e-7)
# How strongly a few rows are drawn to leaving the scores as they are.
_PRIOR = 2.0
_MIN_SLOPE = 0.01
_MIN_THRESHOLD = 0.05


@dataclass(frozen=True)
class LabelCalibration:
    """A score's log-odds are multiplied by ``slope``, and ``shift`` is added (Platt, 1999).

    By default a row is given the labels whose calibrated score is at least ``threshold``.
    """

    slope: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    shift: Annotated[float, Meta(ge=-1000, le=1000)] = 0.0
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5

    def apply(self, scores: Float64Array) -> Float64Array:
        """Calibrate scores. That of a label which the search did not meet stays 0."""
        return np.where(scores > 0, special.expit(self.slope * _log_odds(scores) + self.shift), 0.0)

    @classmethod
    def fit(cls, scores: Float64Array, is_right: BoolArray, n_right: int) -> "LabelCalibration":
        """Choose from held-out rows' best scores, which of those ``is_right``, and how many could be."""
        # Prediction has no use for it, and it takes time to import.
        from scipy.optimize import minimize

        log_odds = _log_odds(scores)
        signs = np.where(is_right, 1.0, -1.0)

        def loss(line: Float64Array) -> float:
            slope, shift = line
            prior = _PRIOR * ((slope - 1) ** 2 + (shift / 4) ** 2)
            return prior - special.log_expit(signs * (slope * log_odds + shift)).sum()

        slope, shift = minimize(loss, [1.0, 0.0], bounds=[(_MIN_SLOPE, 100), (-100, 100)]).x
        # For calibrated scores, the threshold with the best F1 is half of that F1 (Lipton et al., 2014).
        n_hits = is_right[np.argsort(-scores)].cumsum()
        best_f1 = (2 * n_hits / (np.arange(1, len(scores) + 1) + n_right)).max()
        return cls(float(slope), float(shift), round(max(float(best_f1) / 2, _MIN_THRESHOLD), 3))


def _log_odds(scores: Float64Array) -> Float64Array:
    return special.logit(scores.clip(*_SCORE_LIMITS))


def rows_to_hold_out(Y: sparse.csr_array) -> IntArray:
    """Return some of the first rows of an indicator matrix, but never the last row that has a label."""
    n_rows = Y.shape[0]
    last_rows = np.zeros(Y.shape[1], np.intp)
    np.maximum.at(last_rows, Y.indices, np.repeat(np.arange(n_rows), np.diff(Y.indptr)))
    spare = np.setdiff1d(np.arange(n_rows), last_rows)
    return spare[: min(_MAX_HELD_OUT_ROWS, int(_MAX_HELD_OUT_SHARE * n_rows))]
