"""Cutting texts into words, pairs of words and character n-grams, each known by a 64-bit hash.

The hashes are stored in models, so the way that they are made may never change.
"""

import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rdt_recoc.arrays import Float32Array, Int32Array, Int64Array, UInt32Array, UInt64Array
from rdt_recoc.compiled import inlined, inner_kernel

# The kinds of term. A key holds its kind in its two lowest bits.
IDEOGRAPH = 0
WORD = 1
PAIR = 2
CHARACTERS = 3
KIND_MASK = 3

# The kinds of character. An ideograph is a word by itself, as a sign is.
_UNCLASSIFIED = 0
_SPACE = 1
_LETTER = 2
_SIGN = 3
_IDEOGRAPH = 4
_UNSPACED_LETTER = 5
_IDEOGRAPHS = ("CJK", "IDEOGRAPHIC")
_UNSPACED_SCRIPTS = ("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "HIRAGANA", "KATAKANA")
# Scripts without spaces have no words to fall back on, so they always get n-grams of these lengths.
_UNSPACED_LENGTHS = (2, 3)
# Filled as characters are met: classifying all of Unicode would take a second.
_KINDS = np.zeros(sys.maxunicode + 1, np.uint8)


class Texts(NamedTuple):
    """Normalised texts as code points ``codes`` of these ``kinds``, with a space before and after each.

    Text i runs from the space at ``bounds[i]`` to the one at ``bounds[i + 1]``.
    """

    codes: UInt32Array
    kinds: NDArray[np.uint8]
    bounds: Int64Array


class KeyTable(NamedTuple):
    """A hash table from ``keys`` to ``numbers``. A free place has the key 0, and one is always free."""

    keys: UInt64Array
    numbers: Int32Array


def normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def to_code_points(texts: Sequence[str]) -> Texts:
    normalised = list(map(normalise, texts))
    joined = " ".join(["", *normalised, ""])
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
    kinds = _KINDS.take(codes)
    if not kinds.all():
        for code in set(codes[kinds == _UNCLASSIFIED].tolist()):
            _KINDS[code] = _classify(chr(code))
        kinds = _KINDS.take(codes)
    return Texts(codes, kinds, np.cumsum([0, *(len(text) + 1 for text in normalised)]))


def _classify(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cc" or character in "\u200b\ufeff":
        return _SPACE
    if category[0] not in "LMN" and category != "Cf":
        return _SIGN
    name = unicodedata.name(character, "")
    if name.startswith(_IDEOGRAPHS):
        return _IDEOGRAPH
    return _UNSPACED_LETTER if name.startswith(_UNSPACED_SCRIPTS) else _LETTER


def max_terms(n_characters: int, shortest: int, longest: int) -> int:
    """Return a bound on the terms in this many characters."""
    return n_characters * (2 + max(longest - shortest + 1, len(_UNSPACED_LENGTHS)))


def empty_table(n_keys: int) -> KeyTable:
    size = 1 << (2 * n_keys).bit_length()
    return KeyTable(np.zeros(size, np.uint64), np.full(size, -1, np.int32))


@inlined
def _extend(state: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))


@inlined
def _key(state: np.uint64, kind: int) -> np.uint64:
    return (state & ~np.uint64(KIND_MASK)) | np.uint64(kind)


@inlined
def _list_words(texts: Texts, first: int, last: int, out: UInt64Array) -> int:
    """Write the keys of the words between two spaces, and of neighbouring pairs. Return how many."""
    count = 0
    previous = np.uint64(0)
    state = np.uint64(WORD)
    for place in range(first + 1, last):
        kind = texts.kinds[place]
        if kind == _SPACE:
            continue
        state = _extend(state, np.uint64(texts.codes[place]))
        if kind in (_SIGN, _IDEOGRAPH) or texts.kinds[place + 1] != kind:
            out[count] = _key(state, IDEOGRAPH if kind == _IDEOGRAPH else WORD)
            out[count + 1] = _key(_extend(previous * np.uint64(3), state), PAIR)
            count += 2
            previous = state
            state = np.uint64(WORD)
    return count


@inlined
def _list_ngrams(texts: Texts, first: int, last: int, shortest: int, longest: int, out: UInt64Array) -> int:
    """Write the keys of the character n-grams, which may start or end at a space but cross none."""
    count = 0
    for start in range(first, last):
        low, high = shortest, longest
        if texts.kinds[start] == _UNSPACED_LETTER:
            low, high = _UNSPACED_LENGTHS
        elif texts.kinds[start] == _IDEOGRAPH or texts.kinds[start] == texts.kinds[start + 1] == _SPACE:
            continue
        state = np.uint64(CHARACTERS)
        for place in range(start, min(start + high, last + 1)):
            kind = texts.kinds[place]
            state = _extend(state, np.uint64(32) if kind == _SPACE else np.uint64(texts.codes[place]))
            if place - start + 1 >= low:
                out[count] = _key(state, CHARACTERS)
                count += 1
            if place > start and kind in (_SPACE, _IDEOGRAPH):
                break
    return count


@inner_kernel
def list_terms(texts: Texts, shortest: int, longest: int, keys: UInt64Array, indptr: Int64Array) -> None:
    """Write each text's terms to ``keys``, with repeats, and where each text's end to ``indptr``."""
    count = 0
    for row in range(len(texts.bounds) - 1):
        first = texts.bounds[row]
        last = texts.bounds[row + 1]
        count += _list_words(texts, first, last, keys[count:])
        count += _list_ngrams(texts, first, last, shortest, longest, keys[count:])
        indptr[row + 1] = count


@inlined
def _place_of(table: KeyTable, key: np.uint64) -> np.uint64:
    """Return the place that holds a key, or the free one where it belongs."""
    mask = np.uint64(len(table.keys) - 1)
    place = (key >> np.uint64(32)) & mask
    while table.keys[place] != key and table.keys[place] != 0:
        place = (place + np.uint64(1)) & mask
    return place


@inner_kernel
def fill_table(table: KeyTable, keys: UInt64Array) -> None:
    """Give each key its place in ``keys`` for a number."""
    for number in range(len(keys)):
        place = _place_of(table, keys[number])
        table.keys[place] = keys[number]
        table.numbers[place] = number


@inner_kernel
def weigh_terms(
    table: KeyTable,
    weights: Float32Array,
    unknown_weight: float,
    keys: UInt64Array,
    indptr: Int64Array,
    columns: Int32Array,
    values: Float32Array,
    seen: Int32Array,
) -> None:
    """Turn ``list_terms``' keys into CSR rows of known terms, each once. ``indptr`` is rewritten.

    A row is divided by its length, which unknown terms add to: a text that is mostly new gets small values.

    Args:
        seen: A hash table, of which each row uses a part: twice the most terms in a row, or more.
    """
    # On its own, this loop has many waits for memory under way at once.
    for entry in range(indptr[-1]):
        columns[entry] = table.numbers[_place_of(table, keys[entry])]
    count = 0
    first = 0
    for row in range(len(indptr) - 1):
        end = indptr[row + 1]
        size = 16
        while size < 2 * (end - first):
            size *= 2
        seen[:size] = -1
        squared_length = 1e-12
        for entry in range(first, end):
            column = columns[entry]
            if column < 0:
                squared_length += unknown_weight * unknown_weight
                continue
            place = (keys[entry] >> np.uint64(8)) & np.uint64(size - 1)
            while seen[place] >= 0 and seen[place] != column:
                place = (place + np.uint64(1)) & np.uint64(size - 1)
            if seen[place] < 0:
                seen[place] = column
                columns[count] = column
                values[count] = weights[column]
                squared_length += values[count] * values[count]
                count += 1
        scale = np.float32(squared_length**-0.5)
        for entry in range(indptr[row], count):
            values[entry] *= scale
        indptr[row + 1] = count
        first = end
