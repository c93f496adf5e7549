"""Columns of numbers, with their gaps, wild values and heavy tails.

A column's shape is judged by its distinct values. A code such as 99999 is then one value among them,
however many rows hold it, and a column that is nearly always 0 is judged by the rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from rdt_recoc.arrays import Float64Array, FloatArray
from rdt_recoc.data.table import row_error
from rl_core.runtime.parallel.threads import map_in_order

_MAX_MAGNITUDE = 1e300
# A wild value is this many times as far from the middle as the last tame one. Few values can be wild.
_WILD_JUMP = 8.0
_MAX_WILD_SHARE = 0.02
_MAX_WILD_IN_ANY_COLUMN = 3
_MIN_MARKED_SHARE = 0.01
# A column that is constant but for fewer rows than both of these, as an image's corner is, shows no shape.
_MIN_VARYING_ROWS = 100
_MIN_VARYING_SHARE = 0.03
# A column has heavy tails if its range is this many times that of its middle half.
_HEAVY_RANGE = 15.0
_MIN_VALUES_FOR_TAILS = 8
# The normal scores to which a heavy-tailed column's knots are mapped.
_SCORES = np.linspace(-3, 3, 25)
# In sparse rows, a number is shared between the two nearest of a few knots, at each of these resolutions.
_INTERVALS = (1, 4, 16)


@dataclass(frozen=True)
class Repair:
    """What is done to one column that is not tame.

    Attributes:
        column: Its place among the columns of numbers.
        marks_gaps: Whether it has another feature that is 1 for a gap.
        tame: The range outside which a value is wild, and is taken for a gap.
        marks_wild: Whether it has another feature that says how far out a wild value was.
        knots: For heavy tails, increasing values that are mapped to the ``scores``.
    """

    column: int
    marks_gaps: bool = False
    tame: tuple[float, float] | None = None
    marks_wild: bool = False
    knots: list[float] | None = None
    scores: list[float] | None = None

    def __post_init__(self) -> None:
        if len(self.knots or ()) != len(self.scores or ()) or (self.tame and self.tame[0] >= self.tame[1]):
            raise ValueError("a column's knots or range make no sense")

    @property
    def n_extra_features(self) -> int:
        return self.marks_gaps + (self.marks_wild and self.tame is not None)

    def apply(self, values: FloatArray, median: float) -> list[FloatArray]:
        """Return the repaired values, and then the extra features."""
        is_gap = np.isnan(values)
        values = np.where(is_gap, median, values.astype(np.float64))
        extras: list[FloatArray] = [is_gap.astype(np.float64)] if self.marks_gaps else []
        if self.tame is not None:
            low, high = self.tame
            excess = values - values.clip(low, high)
            if self.marks_wild:
                magnitude = np.log(abs(excess) + (high - low)) - np.log(high - low)
                extras.append(np.sign(excess) * (1 + magnitude))
            values = np.where(excess == 0, values, median)
        if self.knots and self.scores:
            values = np.interp(values, self.knots, self.scores)
        return [values, *extras]


@dataclass(frozen=True)
class NumberFields:
    """All of a table's columns of numbers. Each is a feature, and its ``medians`` entry fills its gaps."""

    medians: list[float]
    repairs: list[Repair]

    def __post_init__(self) -> None:
        if not all(0 <= repair.column < len(self.medians) for repair in self.repairs):
            raise ValueError("a column that does not exist is repaired")

    @classmethod
    def fit(cls, X: FloatArray, weights: Float64Array, threads: int = 1) -> "NumberFields":
        def study(column: int) -> tuple[float, Repair]:
            return _study(column, np.ascontiguousarray(X[:, column]), weights)

        studies = list(map_in_order(study, range(X.shape[1]), threads))
        repairs = [repair for _, repair in studies if repair != Repair(repair.column)]
        return cls([median for median, _ in studies], repairs)

    @property
    def n_features(self) -> int:
        return len(self.medians) + sum(repair.n_extra_features for repair in self.repairs)

    def encode(self, X: FloatArray) -> FloatArray:
        is_gap = np.isnan(X)
        filled = np.where(is_gap, self._medians, X) if is_gap.any() else X
        if not self.repairs:
            return filled
        features = np.empty((len(X), self.n_features))
        end = len(self.medians)
        features[:, :end] = filled
        for repair in self.repairs:
            values, *extras = repair.apply(X[:, repair.column], self.medians[repair.column])
            features[:, repair.column] = values
            for extra in extras:
                features[:, end] = extra
                end += 1
        return features

    @cached_property
    def _medians(self) -> Float64Array:
        return np.array(self.medians)


def check_magnitudes(X: FloatArray) -> None:
    """Refuse numbers whose differences would overflow."""
    is_huge = abs(X) > min(_MAX_MAGNITUDE, float(np.finfo(X.dtype).max))
    if is_huge.any():
        row, column = np.argwhere(is_huge)[0]
        raise row_error(f"the value {X[row, column]:g} is infinite or too large; the limit is 1e300", row)


def _study(column: int, values: FloatArray, weights: Float64Array) -> tuple[float, Repair]:
    """Return a column's median, and what it needs."""
    ordered, weight_before = _sort(values, weights)
    if not len(ordered):
        return 0.0, Repair(column)
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    distinct = ordered[starts].astype(np.float64)
    counts = np.diff(weight_before[np.r_[starts, len(ordered)]])
    tame = _tame_range(distinct)
    is_tame = (distinct >= tame[0]) & (distinct <= tame[1]) if tame else np.ones(len(distinct), bool)
    tame_counts = counts[is_tame]
    has_gaps = len(ordered) < len(values)
    n_varying = tame_counts.sum() - tame_counts.max()
    if n_varying < min(_MIN_VARYING_ROWS, _MIN_VARYING_SHARE * counts.sum()):
        return _median(distinct, counts), Repair(column, has_gaps)
    # One rare value is a code or a slip. Several may be what marks a rare class.
    wild_counts = counts[~is_tame]
    marks_wild = bool(len(wild_counts) > 1 or wild_counts.sum() >= _MIN_MARKED_SHARE * counts.sum())
    distinct = distinct[is_tame]
    knots, scores = _normal_scores(distinct) if _has_heavy_tails(distinct) else (None, None)
    return _median(distinct, tame_counts), Repair(column, has_gaps, tame, marks_wild, knots, scores)


def _sort(values: FloatArray, weights: Float64Array) -> tuple[FloatArray, Float64Array]:
    """Return the values in order and without gaps, and the weight that comes before each place."""
    ordered = np.sort(values)
    # Sorting the values alone is many times as fast.
    in_order = weights if weights.min() == weights.max() else weights[np.argsort(values)]
    return ordered[: np.searchsorted(ordered, np.nan)], np.r_[0, in_order.cumsum()]


def _median(distinct: Float64Array, counts: Float64Array) -> float:
    return float(distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)])


def _tame_range(distinct: Float64Array) -> tuple[float, float] | None:
    """Return the range of the tame values, with room for new ones, or ``None`` if no value is wild."""
    n_values = len(distinct)
    max_wild = min(max(_MAX_WILD_IN_ANY_COLUMN, int(_MAX_WILD_SHARE * n_values)), (n_values - 1) // 2)
    middle = distinct[(n_values - 1) // 2]
    # The distances of the values that could be wild, after that of the farthest which cannot.
    distances = np.sort(
        abs(np.r_[distinct[: max_wild + 1], distinct[max_wild + 1 :][-max_wild - 1 :]] - middle)
    )
    distances = distances[-max_wild - 1 :]
    jumps = np.flatnonzero(distances[1:] > _WILD_JUMP * distances[:-1])
    if not len(jumps):
        return None
    reach = _WILD_JUMP / 2 * distances[jumps[0]]
    return float(middle - reach), float(middle + reach)


def _has_heavy_tails(distinct: Float64Array) -> bool:
    if len(distinct) < _MIN_VALUES_FOR_TAILS:
        return False
    # The thousandth at each end may be far out even if the tails are light.
    trimmed = len(distinct) // 1000
    quarter = len(distinct) // 4
    whole_range = distinct[-1 - trimmed] - distinct[trimmed]
    return bool(whole_range > _HEAVY_RANGE * (distinct[-1 - quarter] - distinct[quarter]))


def _normal_scores(distinct: Float64Array) -> tuple[list[float], list[float]]:
    """Return knots, and scores that make the distinct values normal or, if they are few, evenly spaced."""
    if len(distinct) <= 2 * len(_SCORES):
        return distinct.tolist(), np.linspace(_SCORES[0], _SCORES[-1], len(distinct)).tolist()
    ranks = np.unique((special.ndtr(_SCORES) * len(distinct)).astype(int))
    return distinct[ranks].tolist(), special.ndtri((ranks + 0.5) / len(distinct)).tolist()


def choose_knots(X: FloatArray, weights: Float64Array) -> list[list[float]]:
    """Return each feature's distinct quantiles, for ``spread_over_knots``."""
    levels = np.linspace(0, 1, _INTERVALS[-1] + 1)
    return [
        np.unique(np.quantile(values, levels, method="inverted_cdf", weights=weights)).tolist()
        for values in X.T
    ]


def _knots_by_resolution(knots: list[float]) -> list[Float64Array]:
    """Return the knots at each resolution that adds some. A constant has none."""
    counts = sorted({min(n_intervals + 1, len(knots)) for n_intervals in _INTERVALS} - {0, 1})
    return [np.array(knots)[np.linspace(0, len(knots) - 1, count).round().astype(int)] for count in counts]


def count_knots(all_knots: list[list[float]]) -> int:
    return sum(len(part) for knots in all_knots for part in _knots_by_resolution(knots))


def spread_over_knots(X: FloatArray, all_knots: list[list[float]]) -> sparse.csr_array:
    """Return a feature for each knot, so that a linear model can follow any curve of each number."""
    columns = [np.zeros((len(X), 0), np.int32)]
    values = [np.zeros((len(X), 0), np.float32)]
    n_features = 0
    for feature, knots in zip(X.T, all_knots, strict=True):
        for part in _knots_by_resolution(knots):
            places = np.interp(feature, part, np.arange(len(part)))
            below = np.minimum(places.astype(np.int32), len(part) - 2)
            share_above = (places - below).astype(np.float32)
            columns.append(n_features + np.stack([below, below + 1], 1))
            values.append(np.stack([1 - share_above, share_above], 1))
            n_features += len(part)
    table = np.hstack(values)
    indptr = np.arange(len(X) + 1) * table.shape[1]
    return sparse.csr_array((table.ravel(), np.hstack(columns).ravel(), indptr), (len(X), n_features))
