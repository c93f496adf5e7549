"""Words as sums of embeddings: of the form, its affixes and its shape, each known by a 64-bit key.

Saved models hold these keys, so the way in which they are computed never changes.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.kernel import integer, kernel, vector_kernel

_SUFFIXES, _PREFIXES = 5, 4
FORM, _BARE_FORM, _SHAPE, _FIRST_SUFFIX = range(4)
_FIRST_PREFIX = _FIRST_SUFFIX + _SUFFIXES
N_PARTS = _FIRST_PREFIX + _PREFIXES
_LOWER, _UPPER, _DIGIT, _ACCENT = map(ord, "aA0\u0300")
_FNV_PRIME, _FNV_OFFSET = 0x100000001B3, 0x4BF29CE484222325


def part_keys(forms: Sequence[str]) -> NDArray[np.int64]:
    """Return the keys of each form's parts, ``[forms, N_PARTS]``; 0 for an affix longer than its word."""
    # Decomposing makes the two spellings of an accented letter one.
    text = unicodedata.normalize("NFD", "\n".join(forms) + "\n").replace("’", "'")
    if text.count("\n") != len(forms):
        return (
            part_keys([form.replace("\n", " ") for form in forms]) if forms else np.zeros((0, N_PARTS), "i8")
        )
    # After decomposition, lower-casing keeps the number of characters.
    cased, lowered = (np.frombuffer(t.encode("utf-32-le", "replace"), np.int32) for t in (text, text.lower()))
    keys = np.zeros((len(forms), N_PARTS), np.int64)
    _fill_keys(cased, lowered, keys)
    return keys


@kernel
def _mix(key: int, character: int) -> int:
    """One step of the FNV-1a hash."""
    return (key ^ character) * _FNV_PRIME


@kernel
def _fill_keys(cased: NDArray[np.int32], lowered: NDArray[np.int32], keys: NDArray[np.int64]) -> None:
    begin, word = integer(0), 0
    for end in range(len(lowered)):
        if lowered[end] == ord("\n"):
            _fill_word_keys(cased[begin:end], lowered[begin:end], keys[word])
            begin, word = end + 1, word + 1


@kernel
def _fill_word_keys(cased: NDArray[np.int32], lowered: NDArray[np.int32], keys: NDArray[np.int64]) -> None:
    """Affixes and the bare form leave out accents, and take all digits for 0."""
    for part in range(_FIRST_SUFFIX):
        keys[part] = _FNV_OFFSET + (part << 32)
    letters, last_class, runs = 0, 0, 0
    for index in range(len(lowered)):
        character = integer(lowered[index])
        keys[FORM] = _mix(keys[FORM], character)
        if _ACCENT <= character < _ACCENT + 0x70:
            continue
        character = _DIGIT if _DIGIT <= character <= _DIGIT + 9 else character
        keys[_BARE_FORM] = _mix(keys[_BARE_FORM], character)
        if letters < _PREFIXES:
            keys[_FIRST_PREFIX + letters] = keys[_BARE_FORM] + 1
        letters += 1
        is_letter = _LOWER <= character < _LOWER + 26 or (
            character >= 0xC0 and not 0x2000 <= character < 0x2C00
        )
        shape_class = _UPPER if cased[index] != lowered[index] else _LOWER if is_letter else character
        if shape_class != last_class and runs < 4:
            keys[_SHAPE], last_class, runs = _mix(keys[_SHAPE], shape_class), shape_class, runs + 1
    key, letters = _FNV_OFFSET + (_FIRST_SUFFIX << 32), 0
    for index in range(len(lowered) - 1, -1, -1):
        character = integer(lowered[index])
        if letters < _SUFFIXES and not _ACCENT <= character < _ACCENT + 0x70:
            key = _mix(key, _DIGIT if _DIGIT <= character <= _DIGIT + 9 else character)
            keys[_FIRST_SUFFIX + letters] = key
            letters += 1


def index_keys(known: NDArray[np.int64]) -> NDArray[np.int32]:
    """Return a hash table from which `find_rows` finds keys in ``known``."""
    table = np.full(4 << len(known).bit_length(), -1, np.int32)
    _fill_index(known, table)
    return table


@kernel
def _probe(known: NDArray[np.int64], table: NDArray[np.int32], key: int) -> int:
    slot = (key ^ (key >> 29)) & (len(table) - 1)
    while table[slot] >= 0 and known[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _fill_index(known: NDArray[np.int64], table: NDArray[np.int32]) -> None:
    for row in range(len(known)):
        table[_probe(known, table, known[row])] = row


def find_rows(
    known: NDArray[np.int64], table: NDArray[np.int32], keys: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Return where each key stands in ``known``, or -1."""
    rows = np.empty(keys.shape, np.int32)
    _find_rows(known, table, keys.reshape(-1), rows.reshape(-1))
    return rows


@kernel
def _find_rows(
    known: NDArray[np.int64], table: NDArray[np.int32], keys: NDArray[np.int64], rows: NDArray[np.int32]
) -> None:
    for index in range(len(keys)):
        rows[index] = table[_probe(known, table, keys[index])]


@vector_kernel
def add_embeddings(
    embeddings: NDArray[np.float32], rows: NDArray[np.int32], out: NDArray[np.float32]
) -> None:
    """Add to each word's vector the embeddings of its known parts."""
    for word in range(len(rows)):
        for row in rows[word]:
            if row >= 0:
                for unit in range(out.shape[1]):
                    out[word, unit] += embeddings[row, unit]
