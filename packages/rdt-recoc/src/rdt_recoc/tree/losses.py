"""A leaf's loss on a training row, and its gradient."""

import math

import numpy as np

from rdt_recoc.arrays import Float32Array, Int32Array
from rdt_recoc.compiled import inner_kernel
from rdt_recoc.data.class_counts import slot_of
from rdt_recoc.tree.softmax import softmax
from rdt_recoc.tree.units import Row, Units, forward

# The first two are log losses: of the leaf's class counts, and of a softmax over its units.
COUNTS = 0
LOG = 1
SQUARED = 2
HINGE = 3
REGRESSION = 4


@inner_kernel
def leaf_loss(
    units: Units,
    leaf_classes: Int32Array,
    leaf: int,
    row: Row,
    target: float,
    loss: int,
    margin: float,
    out: Float32Array,
) -> float:
    """Return the loss Δ of a leaf's units on a row, and write −∇Δ over their outputs α to ``out``.

    Under the log loss a leaf has one more output, fixed at 0, for "none of my classes". A leaf that
    lacks the row's class has an infinite loss, and learns to say so. The gradient is taken as if the
    right class's output were lower by ``margin``, so that it goes on until that class is well ahead.
    """
    n_outputs = units.bias.shape[1]
    forward(units, leaf, row, out)
    if loss == REGRESSION:
        out[0] = 2 * (target - out[0])
        return out[0] * out[0] / 4
    slot = slot_of(leaf_classes, leaf, int(target))
    if loss == LOG:
        out[n_outputs] = 0
        softmax(out, n_outputs + 1)
        likelihood = out[slot] + 1e-6 if slot >= 0 else 0.0
        scale = np.float32(1)
        if margin > 0 and slot >= 0:
            out[slot] *= math.exp(-margin)
            total_share = np.float32(0)
            for output in range(n_outputs + 1):
                total_share += out[output]
            scale /= total_share
        for output in range(n_outputs):
            one_hot = np.float32(output == slot)
            out[output] = one_hot - scale * out[output]
        return -math.log(likelihood) if slot >= 0 else math.inf
    total = 0.0
    if slot < 0:
        # A class without a slot counts as α = 0 under the squared loss, and as α = −1 under the hinge.
        total = 1.0 if loss == SQUARED else 2.0
    for output in range(n_outputs):
        if leaf_classes[leaf, output] < 0:
            out[output] = 0
        elif loss == SQUARED:
            one_hot = np.float32(output == slot)
            error = one_hot - out[output]
            total += error * error
            out[output] = 2 * error
        else:
            sign = 1.0 if output == slot else -1.0
            shortfall = max(0.0, 1 - sign * out[output])
            total += shortfall
            out[output] = sign if shortfall > 0 else 0.0
    return total
