"""What a leaf says about a training row, and how it learns from it."""

import math
from typing import NamedTuple

import numpy as np

from rdt_recoc.compiled import Array, Scalar, inlined, inner_kernel
from rdt_recoc.tree.units import Row, Units, score, softmax

# How leaves are judged: by their class counts, or by their units under one of four losses.
COUNTS, LOG, SQUARED, HINGE, REGRESSION = range(5)


class Tally(NamedTuple):
    """Each leaf's commonest ``classes`` ``[leaves, S]`` (−1: none), their ``counts``, and its ``totals``."""

    classes: Array
    counts: Array
    totals: Array


@inlined
def slot_of(classes: Array, leaf: int, label: int) -> Scalar:
    """Return where a leaf keeps a class, or −1."""
    found = np.int32(-1)
    for slot in range(classes.shape[1]):
        found = max(found, np.int32(slot) if classes[leaf, slot] == label else np.int32(-1))
    return found


@inlined
def counted_share(tally: Tally, leaf: int, label: int, smoothing: float) -> float:
    slot = slot_of(tally.classes, leaf, label)
    return (tally.counts[leaf, slot] if slot >= 0 else 0.0) / (tally.totals[leaf] + 0.1) + smoothing


@inlined
def count(tally: Tally, leaf: int, label: int, amount: float) -> None:
    """Add to a class's count. In a full leaf it wears the rarest class down, and may replace it."""
    tally.totals[leaf] += amount
    slot = slot_of(tally.classes, leaf, label)
    if slot < 0:
        slot = tally.counts[leaf].argmin()
        amount -= tally.counts[leaf, slot]
        if amount <= 0:
            tally.counts[leaf, slot] = -amount
            return
        tally.classes[leaf, slot], tally.counts[leaf, slot] = label, 0
    tally.counts[leaf, slot] += amount


@inner_kernel
def judge(
    units: Units, members: Array, leaf: int, row: Row, target: float, loss: int, descent: Array
) -> float:
    """Return a leaf's loss Δ on a row, and write −∇Δ over its outputs α to ``descent``.

    Under the log loss a leaf has one more output, fixed at 0, for "none of my classes". A leaf that
    lacks the row's class has an infinite loss, and learns to say so.
    """
    outputs = units.bias.shape[1]
    score(units, leaf, row, descent)
    if loss == REGRESSION:
        descent[0] = 2 * (target - descent[0])
        return descent[0] * descent[0] / 4
    slot = slot_of(members, leaf, int(target))
    if loss == LOG:
        descent[outputs] = 0
        softmax(descent, outputs + 1)
        likelihood = descent[slot] + 1e-6 if slot >= 0 else 0.0
        for output in range(outputs):
            descent[output] = np.float32(output == slot) - descent[output]
        return -math.log(likelihood) if slot >= 0 else math.inf
    # A class without a slot has α = 0 (squared) or −1 (hinge).
    total = 0.0 if slot >= 0 else 1.0 if loss == SQUARED else 2.0
    for output in range(outputs):
        if members[leaf, output] < 0:
            descent[output] = 0
        elif loss == SQUARED:
            error = (output == slot) - descent[output]
            total, descent[output] = total + error * error, 2 * error
        else:
            sign = 1.0 if output == slot else -1.0
            shortfall = max(0.0, 1 - sign * descent[output])
            total, descent[output] = total + shortfall, sign * (shortfall > 0)
    return total
