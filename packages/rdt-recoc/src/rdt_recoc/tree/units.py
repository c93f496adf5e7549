"""Linear units as they are trained: one group of them in each node or leaf."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array, Scalar, inlined, inner_kernel


class Units(NamedTuple):
    """Groups of O linear units over D features.

    Dense units hold ``weights`` ``[groups, O, D]``. Sparse ones hold a block of O weights only for the
    (group, feature) pairs that have mattered, so their memory follows the data's non-zeros. Constant
    ones hold neither.

    Attributes:
        energy: Each group's recent sum of squared gradients, which divides its step.
        pivots: If it has columns, the point that each group's steps turn about, in place of the origin.
        index: A hash table of (group × D + feature, block) rows; −1 marks a free one.
        used: How many blocks are taken, ``[1]``.
    """

    bias: Array
    energy: Array
    weights: Array
    pivots: Array
    blocks: Array
    index: Array
    used: Array
    n_features: int


class Row(NamedTuple):
    """A training row: ``values`` of all features, or of the features in ``columns``."""

    values: Array
    columns: Array


class Pace(NamedTuple):
    """A group's step is ``rate`` / √energy, and ``longest`` at most; its bias takes a share of that."""

    rate: float
    longest: float
    bias_share: float

    def times(self, factor: float) -> "Pace":
        return Pace(factor * self.rate, factor * self.longest, self.bias_share)


def make_units(groups: int, outputs: int, n_features: int, blocks: int = 0, pivoted: bool = False) -> Units:
    """Return zeroed units: sparse ones if room for some ``blocks`` is asked for."""
    blocks = min(blocks, groups * n_features)
    return Units(
        bias=np.zeros((groups, outputs), np.float32),
        energy=np.zeros(groups, np.float32),
        weights=np.zeros((groups, outputs, 0 if blocks else n_features), np.float32),
        pivots=np.zeros((groups, n_features * pivoted), np.float32),
        blocks=np.zeros((blocks, outputs), np.float32),
        index=np.full((1 << (3 * blocks // 2).bit_length(), 2), -1, np.int64),
        used=np.zeros(1, np.int64),
        n_features=n_features,
    )


def decay(units: Units, share: float) -> None:
    """Shrink the weights. Outputs at the pivot are kept, or a far boundary would slide off its rows."""
    if units.pivots.size:
        units.bias[:] += share * np.einsum("god,gd->go", units.weights, units.pivots)
    units.weights[:] *= 1 - share
    units.blocks[: units.used[0]] *= 1 - share


def weight_matrix(units: Units, smallest: float) -> Array:
    """Return ``[groups × O, D]``: dense, or sparse without the weights under ``smallest``."""
    groups, outputs = units.bias.shape
    if not len(units.blocks):
        return units.weights.reshape(groups * outputs, units.n_features)
    pairs = units.index[units.index[:, 0] >= 0]
    group, feature = np.divmod(pairs[np.argsort(pairs[:, 1]), 0], units.n_features)
    blocks = units.blocks[: len(pairs)]
    block, output = np.nonzero((blocks > smallest) | (blocks < -smallest))
    places = group[block] * outputs + output, feature[block]
    return sparse.csr_array((blocks[block, output], places), shape=(groups * outputs, units.n_features))


@inlined
def _find(index: Array, key: int) -> int:
    """Return the row of ``index`` that holds ``key``, or the free one where it belongs."""
    mask = len(index) - 1
    place = ((key * 0x2545F4914F6CDD1D) >> 29) & mask
    while index[place, 0] != key and index[place, 0] >= 0:
        place = (place + 1) & mask
    return place


@inlined
def score(units: Units, group: int, row: Row, out: Array) -> None:
    """Write the group's O outputs to ``out``."""
    outputs = units.bias.shape[1]
    for output in range(outputs):
        total = units.bias[group, output]
        for feature in range(units.weights.shape[2]):
            total += units.weights[group, output, feature] * row.values[feature]
        out[output] = total
    if len(units.blocks):
        for entry in range(len(row.columns)):
            block = units.index[_find(units.index, group * units.n_features + row.columns[entry]), 1]
            if block >= 0:
                value = row.values[entry]
                for output in range(outputs):
                    out[output] += units.blocks[block, output] * value


@inner_kernel
def ascend(units: Units, group: int, row: Row, gradient: Array, pace: Pace, grow: bool) -> None:
    """Step a group up the gradient of its outputs. ``grow`` lets sparse units take new features."""
    outputs, energy = units.bias.shape[1], np.float32(0)
    for output in range(outputs):
        energy += gradient[output] * gradient[output]
    if energy < 1e-6:
        return
    units.energy[group] += energy
    step = np.float32(min(pace.rate / math.sqrt(units.energy[group] + 1.0), pace.longest))
    for output in range(outputs):
        change = step * gradient[output]
        units.bias[group, output] += np.float32(pace.bias_share) * change
        if abs(gradient[output]) > 5e-4:
            for feature in range(units.weights.shape[2]):
                units.weights[group, output, feature] += change * row.values[feature]
            # The same step in coordinates centred on the pivot.
            shift = np.float32(0)
            for feature in range(units.pivots.shape[1]):
                pivot = units.pivots[group, feature]
                units.weights[group, output, feature] -= change * pivot
                shift += pivot * (row.values[feature] - pivot)
            units.bias[group, output] -= change * shift
    if len(units.blocks):
        for entry in range(len(row.columns)):
            key = group * units.n_features + row.columns[entry]
            place = _find(units.index, key)
            if units.index[place, 0] < 0 and grow and units.used[0] < len(units.blocks):
                units.index[place, 0], units.index[place, 1] = key, units.used[0]
                units.used[0] += 1
            block, change = units.index[place, 1], step * row.values[entry]
            if block >= 0:
                for output in range(outputs):
                    units.blocks[block, output] += change * gradient[output]


@inlined
def _exp(value: Scalar) -> Scalar:
    """Return exp of a float32 ≤ 0 to within 4e-6 of its value. Unlike the library's, it vectorises."""
    value = max(value, np.float32(-40))
    power = np.int32(value * np.float32(1.442695) - np.float32(0.5))
    rest, series = value - np.float32(power) * np.float32(0.6931472), np.float32(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(coefficient)
    return series * np.int32((power + 127) << 23).view(np.float32)


@inlined
def largest(values: Array, first: int, end: int) -> Scalar:
    """Return the largest of a run of float32, compared as integers so that the loop vectorises."""
    top = np.int32(-(2**31))
    for position in range(np.uint64(first), np.uint64(end)):
        bits = np.float32(values[position]).view(np.int32)
        top = max(top, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    return np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(np.float32)


@inlined
def softmax(logits: Array, count: int) -> None:
    """Turn the first ``count`` logits into probabilities, in place."""
    if count == 2:
        gap = logits[1] - logits[0]
        odds = _exp(-abs(gap))
        likelier = np.float32(1) / (np.float32(1) + odds)
        logits[np.uint64(gap > 0)], logits[np.uint64(gap <= 0)] = likelier, odds * likelier
        return
    top, total = largest(logits, np.intp(0), count), np.float32(0)
    for position in range(count):
        logits[position] = _exp(logits[position] - top)
        total += logits[position]
    scale = np.float32(1) / total
    for position in range(count):
        logits[position] *= scale
