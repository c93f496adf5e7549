"""A float32 softmax and sigmoid for the kernels, written so that their loops use vector instructions."""

import numpy as np

from rdt_recoc.arrays import Float32Array
from rdt_recoc.compiled import inlined


@inlined
def _exp(value: np.float32) -> np.float32:
    """Return the exponential of a value ≤ 0, with a relative error under 4e-6."""
    value = max(value, np.float32(-40))
    # exp(value) = 2^power × exp(rest), and the rest is small enough for a short Taylor series.
    power = np.int32(value * np.float32(1.442695) - np.float32(0.5))
    rest = value - np.float32(power) * np.float32(0.6931472)
    series = np.float32(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(coefficient)
    return series * np.int32((power + 127) << 23).view(np.float32)


@inlined
def largest(values: Float32Array, first: int, end: int) -> np.float32:
    """Return the largest of ``values[first:end]``.

    They are compared as integers, which keep the order of floats once a negative one's bits are flipped.
    """
    top = np.int32(-(2**31))
    for position in range(np.uint64(first), np.uint64(end)):
        bits = np.float32(values[position]).view(np.int32)
        top = max(top, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    return np.int32(top ^ ((top >> 31) & 0x7FFFFFFF)).view(np.float32)


@inlined
def argmax(values: Float32Array, count: int) -> int:
    """Return the first place of the largest of the first ``count`` values."""
    top = largest(values, np.intp(0), count)
    position = 0
    while position < count - 1 and values[position] != top:
        position += 1
    return position


@inlined
def sigmoid(logits: Float32Array, count: int) -> None:
    """Turn each of the first ``count`` logits into a probability of its own, in place."""
    for position in range(count):
        odds = _exp(-abs(logits[position]))
        logits[position] = (np.float32(1) if logits[position] > 0 else odds) / (np.float32(1) + odds)


@inlined
def softmax(logits: Float32Array, count: int) -> None:
    """Turn the first ``count`` logits into probabilities, in place."""
    if count == 2:
        gap = logits[1] - logits[0]
        odds = _exp(-abs(gap))
        likelier = np.float32(1) / (np.float32(1) + odds)
        # The side is an index and not a branch, which the processor would often mispredict.
        logits[np.uint64(gap > 0)] = likelier
        logits[np.uint64(gap <= 0)] = odds * likelier
        return
    top = largest(logits, np.intp(0), count)
    total = np.float32(0)
    for position in range(count):
        logits[position] = _exp(logits[position] - top)
        total += logits[position]
    scale = np.float32(1) / total
    for position in range(count):
        logits[position] *= scale
