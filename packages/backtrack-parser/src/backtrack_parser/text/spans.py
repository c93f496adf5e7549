"""Spans of text as hashed attributes, and linear classifiers over windows of them.

Saved models hold weights at these hashes, so the attributes and the way they are mixed never change.
``characters`` are always descriptions, as `describe` returns them.
"""

import numpy as np

from backtrack_parser.arrays import Flags, Floats, Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.text.characters import (
    BREAK,
    CLASS_BITS,
    CLASS_MASK,
    DIGIT,
    FLAG,
    JOINER,
    LOWER,
    MARK,
    SPACE,
    SYMBOL,
    UPPER,
)

# `first` is the shape of the first character, `gap` whether white space follows, `chunk` the shape of all
# that lies between two spaces, and `rule` the way in which a token may expand into several words.
ATTRIBUTES = ("form", "shape", "suffix", "prefix", "first", "length", "gap", "chunk", "rule")
FORM, SHAPE, SUFFIX, PREFIX, FIRST, LENGTH, GAP, CHUNK, RULE = range(len(ATTRIBUTES))
TABLE_SIZE = 2**18
# Code points that differ only in this many of their lowest bits count as one script.
BLOCK_BITS = 7

_MULTIPLIER = 0x2545F4914F6CDD1D
_PREFIX_LENGTH = 3
_MAX_LENGTH = 6
_MAX_SHAPE_RUNS = 5
# A suffix is the last three characters, packed into one number.
_CHARACTER_BITS = 21
_SUFFIX_MASK = 2 ** (3 * _CHARACTER_BITS) - 1
# A template is a salt, and then up to three pairs of an attribute and an offset.
_TEMPLATE_WIDTH = 7
_LEARNING_RATE = 0.25


def parse_templates(classifier: int, listing: str) -> Integers:
    """Turn feature templates like ``form-1 shape0, gap0`` into one row each, padded with -1."""
    templates = listing.split(",")
    rows = np.full((len(templates), _TEMPLATE_WIDTH), -1, np.int32)
    for number, template in enumerate(templates):
        salt = 1000 * classifier + number
        row = [salt]
        for part in template.split():
            attribute = part.rstrip("-0123456789")
            offset = int(part.removeprefix(attribute))
            row += [ATTRIBUTES.index(attribute), offset]
        rows[number, : len(row)] = row
    return rows


@subroutine
def _mix(key: int, value: int) -> int:
    key = (key ^ value) * _MULTIPLIER
    return key ^ (key >> 31)


def find_atoms(characters: Integers, is_unspaced: Flags) -> tuple[Indices, Indices]:
    """Return the starts and the ends of the atoms, which are the smallest pieces that a token can be.

    They are runs of letters, runs of digits, and single signs or emoji.

    Args:
        is_unspaced: For each block of Unicode, whether each of its letters is an atom of its own.
    """
    starts = np.empty(len(characters), np.int64)
    ends = np.empty(len(characters), np.int64)
    count = _find_atoms(characters, is_unspaced, starts, ends)
    return starts[:count], ends[:count]


@kernel
def _find_atoms(characters: Integers, is_unspaced: Flags, starts: Indices, ends: Indices) -> int:
    count = 0
    atom_kind = SPACE
    after_joiner = False
    for index in range(len(characters)):
        kind = characters[index] & CLASS_MASK
        if kind <= BREAK:
            atom_kind = SPACE
            after_joiner = False
            continue
        if kind in (LOWER, UPPER):
            block = characters[index] >> (CLASS_BITS + BLOCK_BITS)
            kind = SYMBOL if is_unspaced[block] else LOWER
        is_mark = kind in (MARK, JOINER)
        extends_run = kind == atom_kind and (kind != SYMBOL or after_joiner)
        if atom_kind == SPACE or not (is_mark or extends_run):
            starts[count] = index
            count += 1
            atom_kind = SYMBOL if is_mark else kind
        elif kind == FLAG:
            atom_kind = SYMBOL  # The flag is complete, so a third regional letter begins another.
        ends[count - 1] = index + 1
        after_joiner = kind == JOINER
    return count


def span_attributes(characters: Integers, starts: Indices, ends: Indices) -> Hashes:
    """Return ``[spans, attributes]``, with 0 for each ``rule``."""
    attributes = np.zeros((len(starts), len(ATTRIBUTES)), np.int64)
    _fill_attributes(characters, starts, ends, attributes)
    return attributes


@kernel
def _fill_attributes(characters: Integers, starts: Indices, ends: Indices, attributes: Hashes) -> None:
    chunk_shape = int64(1)
    chunk_start = 0
    for span in range(len(starts)):
        row = attributes[span]
        form = shape = prefix = int64(1)
        length = n_runs = last_class = suffix = int64(0)
        for index in range(starts[span], ends[span]):
            kind = int64(characters[index] & CLASS_MASK)
            if kind == MARK:
                continue
            folded = ord(" ") if kind == SPACE else int64(characters[index] >> CLASS_BITS)
            length += 1
            form = _mix(form, folded)
            suffix = (suffix << _CHARACTER_BITS | folded) & _SUFFIX_MASK
            if length <= _PREFIX_LENGTH:
                prefix = form
            # In a shape, a sign stands for itself. A second capital tells "USA" from "I".
            shape_class = kind if kind <= DIGIT else folded << CLASS_BITS
            if length == 1:
                row[FIRST] = shape_class
            if (shape_class != last_class or (length == 2 and kind == UPPER)) and n_runs < _MAX_SHAPE_RUNS:
                shape = _mix(shape, shape_class)
                n_runs += 1
            last_class = shape_class
        gap = starts[span + 1] - ends[span] if span + 1 < len(starts) else 1
        row[FORM] = form
        row[SHAPE] = shape
        row[SUFFIX] = suffix
        row[PREFIX] = prefix
        row[LENGTH] = min(length, _MAX_LENGTH)
        row[GAP] = 2 if gap else 1
        chunk_shape = _mix(chunk_shape, shape)
        if gap:
            for member in range(chunk_start, span + 1):
                attributes[member, CHUNK] = _mix(chunk_shape, int64(member - chunk_start))
            chunk_shape = int64(1)
            chunk_start = span + 1


def feature_rows(attributes: Hashes, spans: Indices, templates: Integers) -> Integers:
    """Return where in the table of weights the features of these spans are, ``[spans, templates]``."""
    rows = np.empty((len(spans), len(templates)), np.int32)
    _fill_rows(attributes, spans, templates, rows)
    return rows


@kernel
def _fill_rows(attributes: Hashes, spans: Indices, templates: Integers, rows: Integers) -> None:
    for number in range(len(spans)):
        for column in range(len(templates)):
            template = templates[column]
            key = _mix(int64(1), int64(template[0]))
            for part in range(1, _TEMPLATE_WIDTH, 2):
                attribute = template[part]
                if attribute >= 0:
                    span = spans[number] + template[part + 1]
                    value = attributes[span, attribute] if 0 <= span < len(attributes) else int64(0)
                    key = _mix(key, value)
            rows[number, column] = key & (TABLE_SIZE - 1)


@kernel
def fit_epoch(rows: Integers, targets: Flags, order: Indices, weights: Floats, squares: Floats) -> None:
    """Make one pass of logistic regression by Adagrad, which keeps its summed ``squares`` of gradients."""
    for example in order:
        logit = 0.0
        for row in rows[example]:
            logit += weights[row]
        error = 1 / (1 + np.exp(-logit)) - targets[example]
        for row in rows[example]:
            squares[row] += error * error
            weights[row] -= _LEARNING_RATE * error / np.sqrt(squares[row])
