"""The parts of a word (its form, its shape and its affixes), each known by a 64-bit key.

Saved models hold these keys, so the way in which they are computed never changes.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from backtrack_parser.arrays import Hashes, Integers
from backtrack_parser.kernel import int64, kernel, subroutine

_N_SUFFIXES = 5
_N_PREFIXES = 4
# The columns of a word's keys.
FORM, _BARE_FORM, SHAPE, _FIRST_SUFFIX = range(4)
FIRST_PREFIX = _FIRST_SUFFIX + _N_SUFFIXES
N_PARTS = FIRST_PREFIX + _N_PREFIXES

# A shape has one character for each of a word's first runs of capitals, small letters, digits or a sign.
_MAX_SHAPE_RUNS = 4
_LOWER_A, _LOWER_Z, _UPPER_A, _ZERO, _NINE, _NEWLINE = map(ord, "azA09\n")
_FIRST_ACCENT, _LAST_ACCENT = 0x300, 0x36F
# From "À" on, all counts as a letter but the blocks of punctuation and symbols.
_FIRST_OTHER_LETTER = 0xC0
_FIRST_SYMBOL, _LAST_SYMBOL = 0x2000, 0x2BFF
_FNV_PRIME = 0x100000001B3
_FNV_OFFSET = 0x4BF29CE484222325


def part_keys(forms: Sequence[str]) -> Hashes:
    """Return the keys of each form's parts, ``[forms, N_PARTS]``. An affix longer than its word has 0."""
    keys = np.zeros((len(forms), N_PARTS), np.int64)
    if not forms:
        return keys
    text = "\n".join(forms) + "\n"
    if text.count("\n") > len(forms):
        text = "".join(form.replace("\n", " ") + "\n" for form in forms)
    # Decomposing makes the two spellings of an accented letter one. After it, lower-casing keeps the
    # number of characters.
    text = unicodedata.normalize("NFD", text).replace("’", "'")
    _fill_keys(_code_points(text), _code_points(text.lower()), keys)
    return keys


def _code_points(text: str) -> Integers:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.int32)


@subroutine
def _mix(key: int, character: int) -> int:
    """Take one step of the FNV-1a hash."""
    return (key ^ character) * _FNV_PRIME


@kernel
def _fill_keys(cased: Integers, lowered: Integers, keys: Hashes) -> None:
    """Write the keys of the word on each line of a text."""
    begin = int64(0)
    word = 0
    for end in range(len(lowered)):
        if lowered[end] == _NEWLINE:
            _fill_word_keys(cased[begin:end], lowered[begin:end], keys[word])
            begin = end + 1
            word += 1


@subroutine
def _fill_word_keys(cased: Integers, lowered: Integers, keys: Hashes) -> None:
    """Write one word's keys. All but that of the form leave out accents, and take any digit for 0."""
    for part in range(_FIRST_SUFFIX):
        keys[part] = _FNV_OFFSET + (part << 32)
    length = n_runs = last_class = 0
    for index in range(len(lowered)):
        character = int64(lowered[index])
        keys[FORM] = _mix(keys[FORM], character)
        if _FIRST_ACCENT <= character <= _LAST_ACCENT:
            continue
        if _ZERO <= character <= _NINE:
            character = _ZERO
        keys[_BARE_FORM] = _mix(keys[_BARE_FORM], character)
        if length < _N_PREFIXES:
            keys[FIRST_PREFIX + length] = keys[_BARE_FORM] + 1
        length += 1

        shape_class = character
        if cased[index] != lowered[index]:
            shape_class = _UPPER_A
        elif _LOWER_A <= character <= _LOWER_Z or (
            character >= _FIRST_OTHER_LETTER and not _FIRST_SYMBOL <= character <= _LAST_SYMBOL
        ):
            shape_class = _LOWER_A
        if shape_class != last_class and n_runs < _MAX_SHAPE_RUNS:
            keys[SHAPE] = _mix(keys[SHAPE], shape_class)
            last_class = shape_class
            n_runs += 1

    suffix = _FNV_OFFSET + (_FIRST_SUFFIX << 32)
    length = 0
    for index in range(len(lowered) - 1, -1, -1):
        character = int64(lowered[index])
        if length < _N_SUFFIXES and not _FIRST_ACCENT <= character <= _LAST_ACCENT:
            suffix = _mix(suffix, _ZERO if _ZERO <= character <= _NINE else character)
            keys[_FIRST_SUFFIX + length] = suffix
            length += 1


class KeyIndex:
    """A hash table, with linear probing, that finds where keys stand in an array."""

    def __init__(self, keys: Hashes) -> None:
        self._keys = keys
        # A power of two, and at most a quarter full.
        self._slots = np.full(4 << len(keys).bit_length(), -1, np.int32)
        _fill_slots(keys, self._slots)

    def find(self, keys: Hashes) -> Integers:
        """Return the row of each of these keys, or -1 for one that is unknown."""
        rows = np.empty(keys.shape, np.int32)
        _find_rows(self._keys, self._slots, keys.ravel(), rows.ravel())
        return rows


@subroutine
def _probe(known: Hashes, slots: Integers, key: int) -> int:
    """Return the slot that holds a key's row, or the empty one in which it belongs."""
    mask = len(slots) - 1
    slot = (key ^ (key >> 29)) & mask
    while slots[slot] >= 0 and known[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _fill_slots(known: Hashes, slots: Integers) -> None:
    for row in range(len(known)):
        slots[_probe(known, slots, known[row])] = row


@kernel
def _find_rows(known: Hashes, slots: Integers, keys: Hashes, rows: Integers) -> None:
    for index in range(len(keys)):
        rows[index] = slots[_probe(known, slots, keys[index])]
