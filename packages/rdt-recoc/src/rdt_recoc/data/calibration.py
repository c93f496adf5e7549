"""Making a classifier's probabilities mean what they say, from rows that it was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from rdt_recoc.arrays import BoolArray, Float64Array, IntArray
from rdt_recoc.data.dataset import Dataset, ranks_in_groups

_FOLDS = 5
# Folds are rehearsed until this many rows have been held out.
_ENOUGH_REHEARSED_ROWS = 600
# From a large set, at most this many rows, and this share, are held out of the one training.
_MAX_HELD_OUT_ROWS = 1000
_MAX_HELD_OUT_SHARE = 0.05
# A node-wise tree is trained again, on all the rows, if a larger share than this was held out.
MAX_LEFT_OUT_SHARE = 0.01
_POWERS = np.geomspace(1 / 8, 4, 51)
_REST_WEIGHTS = np.array([1, 0.3, 0.1, 0.03, 0.003])
_EVEN_SHARES = np.r_[1e-4, 1e-3, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8]
# How strongly a few rows are drawn to a power of 1, and to allowing for an error that they did not show.
_POWER_PRIOR = 1.0
_ERROR_PRIOR = 0.3
# The rest keeps its weight unless the rows clearly say otherwise: it is large for a row unlike any other.
_REST_PRIOR = 1.0


@dataclass(frozen=True)
class Calibration:
    """Probabilities are raised to a ``power`` and normalised, and then an ``even_share`` is spread over all.

    What the likeliest classes leave over counts as one more class, times ``rest_weight``. None of this
    changes the order of the classes.
    """

    power: Annotated[float, Meta(ge=0.01, le=100)] = 1.0
    even_share: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    rest_weight: Annotated[float, Meta(gt=0, le=1)] = 1.0

    def apply(self, probabilities: Float64Array) -> Float64Array:
        """Calibrate the probabilities ``[N, k]`` of the likeliest classes."""
        raised, rest = _raised(probabilities, self.power)
        return raised * ((1 - self.even_share) / (raised.sum(1) + self.rest_weight * rest))[:, None]

    @classmethod
    def fit(
        cls, probabilities: Float64Array, is_right: BoolArray, weights: Float64Array, n_classes: int
    ) -> "Calibration":
        """Choose from held-out rows' ranked ``probabilities`` ``[N, k]``, and which of those ``is_right``.

        The loss is the log loss of the right class, and that of whether the first class is right: a user
        acts on the first score, so it counts twice.
        """
        weights = weights / weights.mean()
        # These two have the axes [even share, rest weight, row].
        even_shares = _EVEN_SHARES[:, None, None]
        rest_weights = _REST_WEIGHTS[None, :, None]
        prior = -_ERROR_PRIOR * np.log(even_shares[..., 0]) - _REST_PRIOR * np.log(rest_weights[..., 0])
        losses = []
        for power in _POWERS:
            raised, rest = _raised(probabilities, power)
            scale = (1 - even_shares) / (raised.sum(1) + rest_weights * rest)
            of_any = (1 - scale * raised.sum(1)) / n_classes
            of_right = scale * (raised * is_right).sum(1) + of_any
            of_first = scale * raised[:, 0] + of_any
            of_outcome = np.where(is_right[:, 0], of_first, 1 - of_first)
            loss = -np.log(of_right * of_outcome + 1e-300) @ weights / 2
            losses.append(loss + prior + _POWER_PRIOR * np.log(power) ** 2)
        best = np.unravel_index(np.argmin(losses), np.shape(losses))
        return cls(float(_POWERS[best[0]]), float(_EVEN_SHARES[best[1]]), float(_REST_WEIGHTS[best[2]]))


def _raised(probabilities: Float64Array, power: float) -> tuple[Float64Array, Float64Array]:
    """Return the probabilities, and what they leave over, each to a power."""
    rest = (1 - probabilities.sum(1)).clip(min=0)
    return (probabilities, rest) if power == 1 else (probabilities**power, rest**power)


def rehearsal_folds(data: Dataset) -> Iterator[tuple[Dataset, Dataset]]:
    """Yield rows to train on, and rows to score. Every class keeps a row for training."""
    ranks, sizes = ranks_in_groups(data.targets)
    # Each class starts in another fold, or the first folds would take more than their share of small ones.
    folds = (ranks + data.targets.astype(np.intp)) % _FOLDS
    n_scored = 0
    for fold in range(_FOLDS):
        rows = np.flatnonzero((folds == fold) & ((sizes > 1) | data.is_repeated))
        if len(rows) and n_scored < _ENOUGH_REHEARSED_ROWS:
            n_scored += len(rows)
            yield _split(data, rows)


def hold_out(data: Dataset) -> tuple[Dataset, Dataset] | None:
    """Return rows to train on and a few to score, or ``None`` if no class can spare one."""
    ranks, sizes = ranks_in_groups(data.targets)
    rows = np.flatnonzero((2 * ranks + 1 < sizes) | data.is_repeated)
    count = min(_MAX_HELD_OUT_ROWS, int(_MAX_HELD_OUT_SHARE * len(data)))
    return _split(data, rows[:count]) if len(rows) else None


def _split(data: Dataset, scored: IntArray) -> tuple[Dataset, Dataset]:
    """Take rows out. One that was written twice stays in training too, as its twin would have."""
    is_kept = np.ones(len(data), bool)
    is_kept[scored] = data.is_repeated[scored]
    return data.subset(np.flatnonzero(is_kept)), data.subset(scored)
