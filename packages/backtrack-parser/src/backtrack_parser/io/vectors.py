"""Pretrained word vectors, in the text format of word2vec, GloVe and fastText."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.encoders.hashing import FORM, part_keys
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.text import read_lines

# Such files list frequent words first. Each word that is kept adds a row to the model file.
MAX_VECTORS = 100_000
_MAX_WIDTH = 4_096


@dataclass(frozen=True)
class Vectors:
    """One centred vector for each lower-cased form, known by its key."""

    keys: NDArray[np.int64]
    values: NDArray[np.float32]

    def take(self, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """Return these rows, with zeros for -1."""
        return self.values[rows] * (rows >= 0)[:, None]


def read_vectors(path: StrPath, encoding: str | None = None) -> Vectors:
    """Read lines of a word and its numbers, after an optional line of two counts."""
    words: list[str] = []
    rows: list[NDArray[np.float32]] = []
    lines = (
        (number, line.rstrip()) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip()
    )
    for number, line in islice(lines, MAX_VECTORS):
        # Only spaces and tabs separate: a no-break space can be part of a word.
        fields = [field for field in line.replace("\t", " ").split(" ") if field]
        if not rows and len(fields) == 2 and all(map(str.isdecimal, fields)):
            continue
        rows.append(_read_numbers(fields[1:], len(rows[0]) if rows else None, path, number))
        words.append(fields[0])
    if not rows:
        raise InputError("there are no word vectors", path)
    keys, first = np.unique(part_keys(words)[:, FORM], return_index=True)
    values = np.array(rows)[first]
    values -= values.mean(0)
    return Vectors(keys, values / (np.linalg.norm(values, axis=1, keepdims=True) + np.float32(1e-6)) * 4)


def _read_numbers(fields: list[str], width: int | None, path: StrPath, line: int) -> NDArray[np.float32]:
    if len(fields) != (width or len(fields)) or not 0 < len(fields) <= _MAX_WIDTH:
        expected = width or f"1 to {_MAX_WIDTH:,}"
        raise InputError(f"expected a word and {expected} numbers, but found {len(fields)}", path, line)
    try:
        numbers = np.array(fields, np.float64)
    except ValueError as error:
        raise InputError(f"expected numbers after the word: {error}", path, line) from error
    if not (np.abs(numbers) < 1e12).all():
        raise InputError("a number is not finite, or is far too large", path, line)
    return numbers.astype(np.float32)
