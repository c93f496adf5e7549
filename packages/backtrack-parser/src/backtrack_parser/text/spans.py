"""Spans of text, and the attributes by which the classifiers know them.

Saved models hold weights at hashes of these, so an attribute never changes its meaning.
``characters`` are always descriptions, as `describe` returns them.
"""

from collections.abc import Sequence

import numpy as np

from backtrack_parser.arrays import Flags, Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.text.characters import (
    ACCENTS_SHIFT,
    BLOCK_BITS,
    BREAK,
    CLASS_BITS,
    CLASS_MASK,
    CLOSING,
    DIGIT,
    ELLIPSIS,
    FLAG,
    FOLDED_BITS,
    FOLDED_MASK,
    JOINER,
    LOWER,
    MARK,
    OPENING,
    OTHER_SIGN,
    QUOTE,
    SIGN_SHIFT,
    SPACE,
    STOP,
    SYMBOL,
    TERMINAL,
    UPPER,
    code_points,
    describe,
)

ATTRIBUTES = (
    "form",  # The folded characters.
    "spelling",  # The same with their accents and vowel marks.
    "shape",  # The runs of capitals, small letters, digits and signs.
    "chunk",  # The shape of all that lies between two spaces.
    "kind",  # A kind of sign, or of word.
    "first",  # The shape of the first character.
    "prefix",  # The first three characters.
    "suffix",  # The last three.
    "initial",  # The first one.
    "final",  # The last one.
    "length",
    "gap",  # Whether white space follows.
    "after",  # The same, but a paragraph's end is told from a space.
    "tag",  # The word's commonest tag in the lexicon.
    "count",  # Roughly how often the lexicon has met it.
)
FORM, SPELLING, SHAPE, CHUNK, KIND, FIRST, PREFIX, SUFFIX, INITIAL, FINAL, LENGTH, GAP, AFTER, TAG, COUNT = (
    range(len(ATTRIBUTES))
)
# After these come columns that each classifier fills in its own way.
N_SHARED = len(ATTRIBUTES)
N_COLUMNS = N_SHARED + 8
# The kinds of words follow those of signs. A script without case has only SMALL words.
SMALL, CAPITALISED, CAPITALS, ONE_CAPITAL, NUMBER = range(QUOTE + 1, QUOTE + 6)
NO_GAP, SOME_GAP, PARAGRAPH_END = range(1, 4)

_MULTIPLIER = 0x2545F4914F6CDD1D
_PREFIX_LENGTH = 3
_MAX_LENGTH = 6
_MAX_SHAPE_RUNS = 5
_SUFFIX_MASK = 2 ** (3 * FOLDED_BITS) - 1
_BLANK, _NEWLINE, _APOSTROPHE, _DOUBLE_QUOTE = map(ord, " \n'\"")


@kernel
def mix(key: int, value: int) -> int:
    """Add a value to a hash. The result is never negative."""
    # The compiler may assume that a signed product never overflows.
    key = int64(np.uint64(key ^ value) * np.uint64(_MULTIPLIER))  # type: ignore[arg-type]
    return key ^ (key >> 31)


@kernel
def fold(character: int) -> int:
    """Return the code point that stands for a character in a span's form."""
    return _BLANK if character & CLASS_MASK == SPACE else character >> CLASS_BITS & FOLDED_MASK


@kernel
def is_quote(code: int) -> bool:
    """Say whether a folded character is a quotation mark or an apostrophe."""
    return code in (_APOSTROPHE, _DOUBLE_QUOTE)


def find_atoms(characters: Hashes, is_unspaced: Flags) -> tuple[Indices, Indices]:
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
def _find_atoms(characters: Hashes, is_unspaced: Flags, starts: Indices, ends: Indices) -> int:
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
            block = (characters[index] >> CLASS_BITS & FOLDED_MASK) >> BLOCK_BITS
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


def cut_out(text: str, starts: Indices, ends: Indices) -> list[str]:
    """Return the text of spans that hold no line break. One split is faster than many slices."""
    lines = np.empty((ends - starts).sum() + len(starts), np.int32)
    _copy_as_lines(code_points(text), starts, ends, lines)
    return lines.tobytes().decode("utf-32-le", "surrogatepass").split("\n")[:-1]


@kernel
def _copy_as_lines(codes: Integers, starts: Indices, ends: Indices, lines: Integers) -> None:
    length = 0
    for span in range(len(starts)):
        for index in range(starts[span], ends[span]):
            lines[length] = codes[index]
            length += 1
        lines[length] = _NEWLINE
        length += 1


def span_attributes(characters: Hashes, starts: Indices, ends: Indices) -> Hashes:
    """Return ``[spans, N_COLUMNS]``, with 0 for all that the characters do not tell."""
    attributes = np.zeros((len(starts), N_COLUMNS), np.int64)
    _fill_attributes(characters, starts, ends, attributes)
    return attributes


def word_attributes(words: Sequence[str]) -> Hashes:
    """Return the attributes of words that stand in no text."""
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    ends = np.cumsum(lengths + 1) - 1
    return span_attributes(describe(" ".join(words)), ends - lengths, ends)


@kernel
def _fill_attributes(characters: Hashes, starts: Indices, ends: Indices, attributes: Hashes) -> None:
    chunk_shape = int64(1)
    chunk_start = 0
    for span in range(len(starts)):
        row = attributes[span]
        _fill_spelling(characters, starts[span], ends[span], row)
        row[KIND] = _kind(characters, starts[span], ends[span])
        if row[KIND] < SMALL and is_quote(row[INITIAL]):
            row[KIND] = _facing(characters, starts[span], ends[span], row[KIND])
        is_last = span + 1 == len(starts)
        row[AFTER] = PARAGRAPH_END if is_last else _gap(characters, ends[span], starts[span + 1])
        row[GAP] = min(row[AFTER], SOME_GAP)
        chunk_shape = mix(chunk_shape, row[SHAPE])
        if row[GAP] == SOME_GAP:
            for member in range(chunk_start, span + 1):
                attributes[member, CHUNK] = mix(chunk_shape, int64(member - chunk_start))
            chunk_shape = int64(1)
            chunk_start = span + 1


@subroutine
def _fill_spelling(characters: Hashes, start: int, end: int, row: Hashes) -> None:
    form = shape = prefix = int64(1)
    length = n_runs = last_class = suffix = accents = int64(0)
    for index in range(start, end):
        kind = characters[index] & CLASS_MASK
        accents += characters[index] >> ACCENTS_SHIFT
        if kind == MARK:
            continue
        code = fold(characters[index])
        length += 1
        form = mix(form, code)
        suffix = (suffix << FOLDED_BITS | code) & _SUFFIX_MASK
        if length <= _PREFIX_LENGTH:
            prefix = form
        # In a shape, a sign stands for itself. A second capital tells "USA" from "I".
        shape_class = kind if kind <= DIGIT else code << CLASS_BITS
        if length == 1:
            row[FIRST] = shape_class
            row[INITIAL] = code
        if (shape_class != last_class or (length == 2 and kind == UPPER)) and n_runs < _MAX_SHAPE_RUNS:
            shape = mix(shape, shape_class)
            n_runs += 1
        last_class = shape_class
    row[FORM] = form
    row[SPELLING] = mix(form, accents)
    row[SHAPE] = shape
    row[SUFFIX] = suffix
    row[PREFIX] = prefix
    row[FINAL] = suffix & FOLDED_MASK
    row[LENGTH] = min(length, _MAX_LENGTH)


@subroutine
def _kind(characters: Hashes, start: int, end: int) -> int:
    """Return a word's kind by its first letters or digit. Without any, return the kind of the signs."""
    kind = int64(0)
    for index in range(start, end):
        character_class = characters[index] & CLASS_MASK
        sign = characters[index] >> SIGN_SHIFT & CLASS_MASK
        if kind == ONE_CAPITAL:
            if character_class in (LOWER, UPPER):
                return CAPITALISED if character_class == LOWER else CAPITALS
        elif character_class in (LOWER, DIGIT):
            return SMALL if character_class == LOWER else NUMBER
        elif character_class == UPPER:
            kind = ONE_CAPITAL
        elif kind == STOP and sign == STOP:
            kind = ELLIPSIS
        elif kind == 0 or sign == TERMINAL:
            kind = sign
    return max(kind, OTHER_SIGN)


@subroutine
def _facing(characters: Hashes, start: int, end: int, by_unicode: int) -> int:
    """Return the way that a quotation mark faces. Spacing tells best, as languages differ in this."""
    space_before = start == 0 or characters[start - 1] & CLASS_MASK <= BREAK
    next_class = characters[end] & CLASS_MASK if end < len(characters) else SPACE
    word_follows = LOWER <= next_class <= DIGIT
    if space_before and word_follows:
        return OPENING
    if not space_before and next_class <= BREAK:
        return CLOSING
    if word_follows and fold(characters[start]) == _APOSTROPHE:
        return QUOTE
    if by_unicode != QUOTE or word_follows or next_class <= BREAK:
        return by_unicode
    return OPENING if space_before else CLOSING


@subroutine
def _gap(characters: Hashes, start: int, end: int) -> int:
    n_breaks = 0
    for index in range(start, end):
        n_breaks += fold(characters[index]) == _NEWLINE
    if n_breaks > 1:
        return PARAGRAPH_END
    return SOME_GAP if end > start else NO_GAP
