"""Work on the letters of many forms at once: their endings, their stems, and the edits that fit them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.text.characters import code_points

# An ending has up to this many letters, and the stem before it at least MIN_STEM.
MAX_ENDING = 6
MIN_STEM = 3
# No word is offered more edits than this.
_MAX_FITTING = 24
_HASH_MULTIPLIER = 0x100000001B3
# The key of a lemma's ending has 16 bits for each of its last four letters.
_LETTER_BITS = 16
LAST_THREE = 2 ** (3 * _LETTER_BITS) - 1


class Strings(NamedTuple):
    """Strings end to end, as code points. ``bounds`` has where each starts, and the last one ends."""

    codes: Integers
    bounds: Indices


def pack(strings: Sequence[str]) -> Strings:
    """Lay strings end to end."""
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return Strings(code_points("".join(strings)), np.append(0, lengths.cumsum()))


def split_keys(forms: Strings) -> tuple[Hashes, Hashes]:
    """Cut each form before its last 0, 1, 2, ... letters, and return the keys of the stems and the endings.

    Both are ``[MAX_ENDING + 1, forms]``. A stem that is too short has 0. Unlike the encoder's suffixes, these
    keep the accents that tell "parlé" from "parle".
    """
    stems, endings = np.zeros((2, MAX_ENDING + 1, len(forms.bounds) - 1), np.int64)
    _fill_split_keys(forms, stems, endings)
    return stems, endings


def fitting_edits(
    forms: Strings, rows: Indices, tags: Indices, edits: Strings, offered: Integers
) -> Integers:
    """Return the edits whose old prefix and suffix each word has, with something between them.

    Args:
        rows: Each word's index among the forms.
        edits: The four strings of each.
        offered: The edits to try on a word of each tag, ``[tags, edits]``, ending in -1 like the result.
    """
    fitting = np.full((len(rows), min(_MAX_FITTING, offered.shape[1])), -1, np.int32)
    _fill_fitting(forms, rows, tags, edits, offered, fitting)
    return fitting


def lemma_keys(forms: Strings, rows: Indices, edits: Strings, chosen: Integers) -> tuple[Hashes, Hashes]:
    """Return the keys of the lemmas that the chosen edits make of some forms, and of their last 4 letters."""
    lemmas, endings = np.empty((2, len(rows)), np.int64)
    _fill_lemma_keys(forms, rows, edits, chosen, lemmas, endings)
    return lemmas, endings


@subroutine
def _mix(key: int, code: int) -> int:
    return (key ^ code) * _HASH_MULTIPLIER


@kernel
def _fill_split_keys(forms: Strings, stems: Hashes, endings: Hashes) -> None:
    for form in range(len(forms.bounds) - 1):
        begin = forms.bounds[form]
        end = forms.bounds[form + 1]
        key = int64(1)
        for index in range(begin, end):
            key = _mix(key, forms.codes[index])
            if index + 1 - begin >= MIN_STEM and end - 1 - index <= MAX_ENDING:
                stems[end - 1 - index, form] = key
        for length in range(1, MAX_ENDING + 1):
            code = forms.codes[end - length] if end - length >= begin else 0
            endings[length, form] = _mix(endings[length - 1, form], code)


@subroutine
def _stem(forms: Strings, form: int, edits: Strings, edit: int) -> tuple[int, int]:
    """Return where the letters that an edit leaves of a form begin and end."""
    bounds = edits.bounds[4 * edit :]
    return forms.bounds[form] + bounds[1] - bounds[0], forms.bounds[form + 1] - (bounds[3] - bounds[2])


@subroutine
def _is_at(forms: Strings, position: int, edits: Strings, string: int) -> bool:
    """Say whether one of the edits' strings stands at this position of the forms."""
    index = edits.bounds[string]
    while index < edits.bounds[string + 1] and forms.codes[position] == edits.codes[index]:
        index += 1
        position += 1
    return index == edits.bounds[string + 1]


@kernel
def _fill_fitting(
    forms: Strings, rows: Indices, tags: Indices, edits: Strings, offered: Integers, fitting: Integers
) -> None:
    for word in range(len(rows)):
        form = rows[word]
        n_found = 0
        for edit in offered[tags[word]]:
            if edit < 0 or n_found == fitting.shape[1]:
                break
            begin, end = _stem(forms, form, edits, edit)
            has_suffix = begin < end and _is_at(forms, end, edits, 4 * edit + 2)
            if has_suffix and _is_at(forms, forms.bounds[form], edits, 4 * edit):
                fitting[word, n_found] = edit
                n_found += 1


@subroutine
def _append(keys: tuple[int, int], codes: Integers, begin: int, end: int) -> tuple[int, int]:
    whole, ending = keys
    for index in range(begin, end):
        whole = _mix(whole, codes[index])
        ending = (ending << _LETTER_BITS) ^ codes[index]
    return whole, ending


@kernel
def _fill_lemma_keys(
    forms: Strings, rows: Indices, edits: Strings, chosen: Integers, lemmas: Hashes, endings: Hashes
) -> None:
    for word in range(len(rows)):
        bounds = edits.bounds[4 * chosen[word] :]
        begin, end = _stem(forms, rows[word], edits, chosen[word])
        keys = _append((int64(1), int64(0)), edits.codes, bounds[1], bounds[2])
        keys = _append(keys, forms.codes, begin, end)
        lemmas[word], endings[word] = _append(keys, edits.codes, bounds[3], bounds[4])
