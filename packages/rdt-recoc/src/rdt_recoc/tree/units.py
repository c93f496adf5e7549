"""Linear units as they are trained. Each node, and each leaf, has one group of them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Int32Array, Int64Array, Matrix
from rdt_recoc.compiled import inlined, inner_kernel

# The columns of ``Units.block_table``.
_KEY = 0
_BLOCK = 1


class Units(NamedTuple):
    """Groups of O linear units over D features.

    Dense units hold ``weights``. Sparse ones hold a block of O weights only for the (group, feature) pairs
    that have mattered, so their memory follows the data's non-zeros. Constant ones hold neither.

    Attributes:
        bias: ``[groups, O]``.
        squared_gradients: Each group's decaying sum of them, whose root divides its step, as in RMSProp.
        weights: ``[groups, O, D]``, or no columns.
        pivots: If it has columns, the point that each group's steps turn about, in place of the origin.
        blocks: ``[room, O]``.
        block_table: A hash table whose rows are (group × D + feature, block). A free row holds −1.
        used: How many blocks are taken, ``[1]``.
    """

    bias: Float32Array
    squared_gradients: Float32Array
    weights: Float32Array
    pivots: Float32Array
    blocks: Float32Array
    block_table: Int64Array
    used: Int64Array
    n_features: int


class Row(NamedTuple):
    """A training row: the ``values`` of all features, or of the features in ``columns``."""

    values: Float32Array
    columns: Int32Array


class StepSize(NamedTuple):
    """A group's step is ``rate`` / √(its squared gradients), and ``maximum`` at most.

    Its bias moves by ``bias_factor`` times that.
    """

    rate: float
    maximum: float
    bias_factor: float

    def scaled(self, factor: float) -> "StepSize":
        return StepSize(factor * self.rate, factor * self.maximum, self.bias_factor)


def make_units(
    n_groups: int, n_outputs: int, n_features: int, max_blocks: int = 0, pivoted: bool = False
) -> Units:
    """Return zeroed units. They are sparse if ``max_blocks`` asks for room for any blocks."""
    n_blocks = min(max_blocks, n_groups * n_features)
    table_size = 1 << (3 * n_blocks // 2).bit_length()
    return Units(
        bias=np.zeros((n_groups, n_outputs), np.float32),
        squared_gradients=np.zeros(n_groups, np.float32),
        weights=np.zeros((n_groups, n_outputs, 0 if n_blocks else n_features), np.float32),
        pivots=np.zeros((n_groups, n_features if pivoted else 0), np.float32),
        blocks=np.zeros((n_blocks, n_outputs), np.float32),
        block_table=np.full((table_size, 2), -1, np.int64),
        used=np.zeros(1, np.int64),
        n_features=n_features,
    )


def decay_weights(units: Units, share: float) -> None:
    """Shrink the weights. Outputs at the pivot are kept, or a far boundary would slide off its rows."""
    if units.pivots.size:
        units.bias[:] += share * np.einsum("god,gd->go", units.weights, units.pivots)
    units.weights[:] *= 1 - share
    units.blocks[: units.used[0]] *= 1 - share


def weight_matrix(units: Units, threshold: float) -> Matrix:
    """Return the weights as ``[groups × O, D]``. Sparse ones lose those that are under ``threshold``."""
    n_groups, n_outputs = units.bias.shape
    shape = (n_groups * n_outputs, units.n_features)
    if not len(units.blocks):
        return units.weights.reshape(shape)
    taken = units.block_table[units.block_table[:, _KEY] >= 0]
    keys_by_block = taken[np.argsort(taken[:, _BLOCK]), _KEY]
    groups, features = np.divmod(keys_by_block, units.n_features)
    blocks = units.blocks[: len(taken)]
    block, output = np.nonzero((blocks > threshold) | (blocks < -threshold))
    unit = groups[block] * n_outputs + output
    return sparse.csr_array((blocks[block, output], (unit, features[block])), shape=shape)


@inlined
def _find(table: Int64Array, key: int) -> int:
    """Return the row of ``table`` that holds ``key``, or the free one where it belongs."""
    mask = len(table) - 1
    place = ((key * 0x2545F4914F6CDD1D) >> 29) & mask
    while table[place, _KEY] != key and table[place, _KEY] >= 0:
        place = (place + 1) & mask
    return place


@inner_kernel
def add_blocks(units: Units, keys: Int64Array, blocks: Float32Array) -> None:
    """Give sparse units a block of weights for each of these new keys, while there is room."""
    for number in range(min(len(keys), len(units.blocks) - units.used[0])):
        place = _find(units.block_table, keys[number])
        units.block_table[place, _KEY] = keys[number]
        units.block_table[place, _BLOCK] = units.used[0]
        for output in range(blocks.shape[1]):
            units.blocks[units.used[0], output] = blocks[number, output]
        units.used[0] += 1


@inlined
def forward(units: Units, group: int, row: Row, out: Float32Array) -> None:
    """Write the group's O outputs to ``out``."""
    n_outputs = units.bias.shape[1]
    for output in range(n_outputs):
        total = units.bias[group, output]
        for feature in range(units.weights.shape[2]):
            total += units.weights[group, output, feature] * row.values[feature]
        out[output] = total
    if len(units.blocks):
        for entry in range(len(row.columns)):
            key = group * units.n_features + row.columns[entry]
            block = units.block_table[_find(units.block_table, key), _BLOCK]
            if block >= 0:
                value = row.values[entry]
                for output in range(n_outputs):
                    out[output] += units.blocks[block, output] * value


# As a call, passing all of the arrays would slow training by up to a half.
@inlined
def gradient_step(
    units: Units, group: int, row: Row, gradient: Float32Array, step_size: StepSize, add_features: bool
) -> None:
    """Move a group's outputs along ``gradient``. With ``add_features``, sparse units take new features."""
    n_outputs = units.bias.shape[1]
    squared_norm = np.float32(0)
    for output in range(n_outputs):
        squared_norm += gradient[output] * gradient[output]
    if squared_norm < 1e-6:
        return
    units.squared_gradients[group] += squared_norm
    step = np.float32(
        min(step_size.rate / math.sqrt(units.squared_gradients[group] + 1.0), step_size.maximum)
    )
    for output in range(n_outputs):
        change = step * gradient[output]
        units.bias[group, output] += np.float32(step_size.bias_factor) * change
        if abs(gradient[output]) > 5e-4:
            for feature in range(units.weights.shape[2]):
                units.weights[group, output, feature] += change * row.values[feature]
            # This makes it the same step in coordinates that are centred on the pivot.
            shift = np.float32(0)
            for feature in range(units.pivots.shape[1]):
                pivot = units.pivots[group, feature]
                units.weights[group, output, feature] -= change * pivot
                shift += pivot * (row.values[feature] - pivot)
            units.bias[group, output] -= change * shift
    if len(units.blocks):
        for entry in range(len(row.columns)):
            key = group * units.n_features + row.columns[entry]
            place = _find(units.block_table, key)
            if units.block_table[place, _KEY] < 0 and add_features and units.used[0] < len(units.blocks):
                units.block_table[place, _KEY] = key
                units.block_table[place, _BLOCK] = units.used[0]
                units.used[0] += 1
            block = units.block_table[place, _BLOCK]
            change = step * row.values[entry]
            if block >= 0:
                for output in range(n_outputs):
                    units.blocks[block, output] += change * gradient[output]
