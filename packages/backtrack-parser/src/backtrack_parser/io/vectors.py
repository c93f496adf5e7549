"""Pretrained word vectors, in the text format of word2vec, GloVe and fastText."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from backtrack_parser.arrays import Floats, Hashes, Integers
from backtrack_parser.encoders.hashing import FORM, part_keys
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.text import read_lines

# Such files list frequent words first. Each word that is kept adds a row to the model file.
MAX_VECTORS = 100_000
_MAX_WIDTH = 4_096
_MAX_NUMBER = 1e12
# Every vector is scaled to this length.
_NORM = 4


@dataclass(frozen=True)
class Vectors:
    """One centred vector for each lower-cased form, known by its key."""

    keys: Hashes
    values: Floats

    def take(self, rows: Integers) -> Floats:
        """Return these rows, with zeros for -1."""
        return np.where(rows[:, None] >= 0, self.values[rows], np.float32(0))


def read_vectors(path: StrPath, encoding: str | None = None) -> Vectors:
    """Read lines of a word and its numbers, after an optional line of two counts."""
    words = []
    rows: list[Floats] = []
    numbered_lines = enumerate(read_lines(path, encoding), 1)
    filled_lines = ((number, line) for number, line in numbered_lines if line.strip())
    for number, line in islice(filled_lines, MAX_VECTORS):
        # Only spaces and tabs separate: a no-break space can be part of a word.
        fields = [field for field in line.rstrip().replace("\t", " ").split(" ") if field]
        is_header = not rows and len(fields) == 2 and all(map(str.isdecimal, fields))
        if is_header:
            continue
        width = len(rows[0]) if rows else None
        rows.append(_read_numbers(fields[1:], width, path, number))
        words.append(fields[0])
    if not rows:
        raise InputError("there are no word vectors", path)
    return as_vectors(words, np.array(rows))


def as_vectors(words: list[str], rows: Floats) -> Vectors:
    """Return the vectors of words that are listed from the most frequent down."""
    # Of the forms that differ only in case, the first is the most frequent.
    keys, first_rows = np.unique(part_keys(words)[:, FORM], return_index=True)
    values = rows[first_rows]
    values -= values.mean(0)
    norms = np.linalg.norm(values, axis=1, keepdims=True) + np.float32(1e-6)
    return Vectors(keys, values / norms * _NORM)


def _read_numbers(fields: list[str], width: int | None, path: StrPath, line: int) -> Floats:
    """Read one vector, which must have this ``width`` unless it is the first."""
    if width is None and not 0 < len(fields) <= _MAX_WIDTH:
        raise InputError(
            f"expected a word and 1 to {_MAX_WIDTH:,} numbers, but found {len(fields)}", path, line
        )
    if width is not None and len(fields) != width:
        raise InputError(f"expected a word and {width} numbers, but found {len(fields)}", path, line)
    try:
        numbers = np.array(fields, np.float64)
    except ValueError as error:
        raise InputError(f"expected numbers after the word: {error}", path, line) from error
    if not (np.abs(numbers) < _MAX_NUMBER).all():
        raise InputError("a number is not finite, or is far too large", path, line)
    return numbers.astype(np.float32)
