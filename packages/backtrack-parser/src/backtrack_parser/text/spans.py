"""Stretches of text as hashed attributes, and linear classifiers over windows of them.

Saved models hold weights at these hashes, so the attributes and the way they are mixed never change.
"""

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding.policy import Floats, Integers
from backtrack_parser.kernel import integer, kernel
from backtrack_parser.text.characters import (
    BREAK,
    CLASS_BITS,
    DIGIT,
    FLAG,
    JOINER,
    LOWER,
    MARK,
    SPACE,
    SYMBOL,
    UPPER,
)

Keys = NDArray[np.int64]
# gap: whether white space follows. chunk: the shape of all that lies between two spaces.
ATTRIBUTES = ("form", "shape", "suffix", "prefix", "first", "length", "gap", "chunk", "rule")
FORM, SHAPE, SUFFIX, PREFIX, FIRST, LENGTH, GAP, CHUNK, RULE = range(len(ATTRIBUTES))
TABLE_SIZE = 2**18
# Scripts are told apart by their block of this many bits.
BLOCK_BITS = 7
_CLASS = (1 << CLASS_BITS) - 1
_MIXER = 0x2545F4914F6CDD1D


def templates(task: int, listing: str) -> Integers:
    """Turn features like ``form-1 shape0, gap0`` into rows: a salt, then three of attribute and offset."""
    names = listing.split(",")
    rows = np.full((len(names), 7), -1, np.int32)
    for number, name in enumerate(names):
        rows[number, 0] = 1000 * task + number
        for place, part in enumerate(name.split()):
            attribute = part.rstrip("-0123456789")
            rows[number, 1 + 2 * place : 3 + 2 * place] = (
                ATTRIBUTES.index(attribute),
                int(part[len(attribute) :]),
            )
    return rows


@kernel
def _mix(key: int, value: int) -> int:
    key = (key ^ value) * _MIXER
    return key ^ (key >> 31)


@kernel
def find_atoms(characters: Integers, unspaced: NDArray[np.bool_], starts: Keys, ends: Keys) -> int:
    """Write the smallest pieces that a token can be, and return how many there are.

    They are runs of letters, runs of digits, and single signs or emoji. In the blocks of Unicode that are
    ``unspaced``, each letter is one.
    """
    count, last, joins = 0, SPACE, False
    for index in range(len(characters)):
        kind = characters[index] & _CLASS
        if kind <= BREAK:
            last, joins = SPACE, False
            continue
        if kind in (LOWER, UPPER):
            kind = SYMBOL if unspaced[characters[index] >> (CLASS_BITS + BLOCK_BITS)] else LOWER
        clings = kind in (MARK, JOINER) or (joins and kind == last)
        goes_on = last != SPACE and (clings or (kind == last and kind != SYMBOL))
        if not goes_on:
            starts[count] = index
            count += 1
        ends[count - 1], joins = index + 1, kind == JOINER
        if kind not in (MARK, JOINER) or not goes_on:
            # Two regional letters make a flag.
            last = SYMBOL if (goes_on and kind == FLAG) or kind in (MARK, JOINER) else kind
    return count


def attributes(characters: Integers, starts: Keys, ends: Keys) -> Keys:
    """Return ``[spans, attributes]``."""
    keys = np.zeros((len(starts), len(ATTRIBUTES)), np.int64)
    _fill_attributes(characters, starts, ends, keys)
    return keys


@kernel
def _fill_attributes(characters: Integers, starts: Keys, ends: Keys, keys: Keys) -> None:
    chunk, chunk_start = integer(1), 0
    for span in range(len(starts)):
        own = keys[span]
        form = shape = prefix = integer(1)
        length = runs = last = tail = integer(0)
        for index in range(starts[span], ends[span]):
            kind, folded = integer(characters[index] & _CLASS), integer(characters[index] >> CLASS_BITS)
            if kind == MARK:
                continue
            folded = ord(" ") if kind == SPACE else folded
            form, tail, length = _mix(form, folded), (tail << 21 | folded) & (2**63 - 1), length + 1
            look = kind if kind <= DIGIT else folded << CLASS_BITS
            if length == 1:
                own[FIRST] = look
            if length <= 3:
                prefix = form
            if (look != last or (length == 2 and kind == UPPER)) and runs < 5:
                shape, runs = _mix(shape, look), runs + 1
            last = look
        own[FORM], own[SHAPE], own[SUFFIX], own[PREFIX], own[LENGTH] = (
            form,
            shape,
            tail,
            prefix,
            min(length, 6),
        )
        gap = starts[span + 1] - ends[span] if span + 1 < len(starts) else 1
        own[GAP], chunk = 1 + min(gap, 1), _mix(chunk, shape)
        if gap:
            for member in range(chunk_start, span + 1):
                keys[member, CHUNK] = _mix(chunk, integer(member - chunk_start))
            chunk, chunk_start = integer(1), span + 1


def feature_rows(keys: Keys, positions: Keys, features: Integers) -> Integers:
    """Return where in the table each position's features are, ``[positions, features]``."""
    rows = np.empty((len(positions), len(features)), np.int32)
    _fill_rows(keys, positions, features, rows)
    return rows


@kernel
def _fill_rows(keys: Keys, positions: Keys, features: Integers, rows: Integers) -> None:
    for number in range(len(positions)):
        for column in range(len(features)):
            feature = features[column]
            key = _mix(integer(1), integer(feature[0]))
            for part in range(1, 7, 2):
                if feature[part] >= 0:
                    span = positions[number] + feature[part + 1]
                    key = _mix(key, keys[span, feature[part]] if 0 <= span < len(keys) else integer(0))
            rows[number, column] = key & (TABLE_SIZE - 1)


@kernel
def fit_epoch(
    rows: Integers, targets: NDArray[np.bool_], order: Keys, weights: Floats, squares: Floats
) -> None:
    """One pass of logistic regression, by Adagrad."""
    for example in order:
        total = 0.0
        for row in rows[example]:
            total += weights[row]
        error = 1 / (1 + np.exp(-total)) - targets[example]
        for row in rows[example]:
            squares[row] += error * error
            weights[row] -= 0.25 * error / np.sqrt(squares[row])
