"""Stochastic gradient descent for some of one node's units, on the rows that the node is to tell apart."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Int32Array, Int64Array, UInt32Array, UInt64Array
from rdt_recoc.compiled import inlined, inner_kernel, kernel
from rdt_recoc.nodewise.rows import KernelRows, entries_of
from rdt_recoc.tree.epoch import uniform
from rdt_recoc.tree.softmax import argmax, sigmoid, softmax

# A row with a smaller squared gradient is not worth a step.
_MIN_SQUARED_GRADIENT = 1e-4
_NO_LOGIT = -1e4


class Rule(NamedTuple):
    """How a node learns.

    Attributes:
        is_multilabel: Whether each unit has a logistic loss of its own. Otherwise they share a softmax.
        margin: The gradient is taken as if a right unit's logit were lower by this.
        bias_factor: The bias is in every row and a feature may be in few, so its step is smaller by this.
        negative_margin: Under the logistic loss, how much higher a wrong unit's logit is taken to be.
        stray_weight: The weight of a row for which no unit is right. If it is above 0, the softmax has one
            more logit for those, which is fixed at 0.
        damping: As in AdaGrad, a feature's step falls with the root of this times its squared gradients.
        dropout: The share of a row's features that each step leaves out.
    """

    is_multilabel: bool
    rate: float
    margin: float
    bias_factor: float
    negative_margin: float = 0.0
    stray_weight: float = 0.0
    damping: float = 0.0
    dropout: float = 0.0


class Lesson(NamedTuple):
    """A node's rows, by their ``numbers``, and the units that are right for each, as a CSR pattern."""

    numbers: Int64Array
    starts: Int64Array
    right_units: Int64Array


class Learner(NamedTuple):
    """O units in training.

    Attributes:
        slots: Each feature's row of ``weights`` ``[slots, O]``. The node's rows lack those in slot 0.
        squared_gradients: Each slot's sum of them.
        rivals: For each of the lesson's rows, the wrong units that scored highest when it was last met.
        gradient: Scratch space, ``[O + 1]``. So are ``row_slots`` and ``row_values``, for a row's entries.
    """

    slots: UInt32Array
    weights: Float32Array
    bias: Float32Array
    squared_gradients: Float32Array
    rivals: Int32Array
    gradient: Float32Array
    row_slots: UInt32Array
    row_values: Float32Array
    random_state: UInt64Array


@inlined
def _load_row(rows: KernelRows, number: int, dropout: float, learner: Learner) -> int:
    """Copy a row without its dropped entries, and return how many are left."""
    columns, values = entries_of(rows, number)
    n_kept = 0
    for entry in range(len(columns)):
        learner.row_slots[n_kept] = learner.slots[columns[entry]]
        learner.row_values[n_kept] = values[entry] * np.float32(1 / (1 - dropout))
        n_kept += uniform(learner.random_state) >= dropout
    return n_kept


@inlined
def _loss_gradient(logits: Float32Array, right_units: Int64Array, rule: Rule) -> None:
    """Turn O logits, which have a spare place after them, into the loss's negative gradient."""
    n_units = len(logits) - 1
    for unit in right_units:
        logits[unit] -= rule.margin + rule.negative_margin
    weight = np.float32(1)
    if rule.is_multilabel:
        for unit in range(n_units):
            logits[unit] += np.float32(rule.negative_margin)
        sigmoid(logits, n_units)
    else:
        logits[n_units] = 0 if rule.stray_weight else _NO_LOGIT
        softmax(logits, n_units + 1)
        if not len(right_units):
            weight = np.float32(rule.stray_weight)
    for unit in range(n_units):
        logits[unit] *= -weight
    for unit in right_units:
        logits[unit] += 1


@inlined
def _note_rivals(gradient: Float32Array, rivals: Int32Array) -> None:
    """Write the units with the most negative gradient, or −1 for lack of any. This spoils ``gradient``."""
    n_units = len(gradient) - 1
    for unit in range(n_units):
        gradient[unit] = -gradient[unit]
    for rank in range(len(rivals)):
        rival = argmax(gradient, n_units)
        rivals[rank] = rival if gradient[rival] > 0 else -1
        gradient[rival] = 0


@inner_kernel
def run_epoch(
    rows: KernelRows,
    lesson: Lesson,
    order: Int64Array,
    rule: Rule,
    rate_factors: Float32Array,
    learner: Learner,
) -> None:
    """Take a step on each of the lesson's rows in ``order``, with one of ``rate_factors`` for each."""
    weights = learner.weights
    gradient = learner.gradient
    n_units = len(learner.bias)
    for step, place in enumerate(order):
        n_entries = _load_row(rows, lesson.numbers[place], rule.dropout, learner)
        for unit in range(n_units):
            gradient[unit] = learner.bias[unit]
        squared_norm = np.float32(0)
        for entry in range(n_entries):
            slot = learner.row_slots[entry]
            value = learner.row_values[entry]
            squared_norm += value * value
            for unit in range(n_units):
                gradient[unit] += weights[slot, unit] * value
        _loss_gradient(gradient, lesson.right_units[lesson.starts[place] : lesson.starts[place + 1]], rule)

        # A step moves a logit by the rate times the row's squared norm, which is 1 on average.
        rate = np.float32(rule.rate * rate_factors[step] / max(1.0, squared_norm / 2))
        squared_gradient = np.float32(0)
        for unit in range(n_units):
            squared_gradient += gradient[unit] * gradient[unit]
            learner.bias[unit] += rate * np.float32(rule.bias_factor) * gradient[unit]
        for entry in range(n_entries if squared_gradient > _MIN_SQUARED_GRADIENT else 0):
            slot = learner.row_slots[entry]
            value = learner.row_values[entry]
            learner.squared_gradients[slot] += squared_gradient * value * value
            damper = np.float32(1) + np.float32(rule.damping) * learner.squared_gradients[slot]
            change = rate * value / np.sqrt(damper)
            for unit in range(n_units):
                weights[slot, unit] += change * gradient[unit]
        if learner.rivals.shape[1]:
            _note_rivals(gradient, learner.rivals[place])


@kernel
def large_weights(learner: Learner, threshold: float) -> tuple[Int32Array, Int32Array, Float32Array]:
    """Return the feature, the unit and the value of each weight whose size is above a threshold."""
    least = np.float32(threshold)
    count = 0
    for weight in learner.weights.ravel():
        count += int(abs(weight) > least)
    # One spare place lets the loop write without a branch.
    features = np.empty(count + 1, np.int32)
    units = np.empty(count + 1, np.int32)
    values = np.empty(count + 1, np.float32)
    place = np.uint64(0)
    for feature, slot in enumerate(learner.slots):
        for unit in range(len(learner.bias) if slot else 0):
            weight = learner.weights[slot, unit]
            features[place] = feature
            units[place] = unit
            values[place] = weight
            place += np.uint64(abs(weight) > least)
    return features[:count], units[:count], values[:count]
