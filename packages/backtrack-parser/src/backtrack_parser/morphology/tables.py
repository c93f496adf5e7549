"""Counting the values that go with each key, and looking many keys up at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Flags, Hashes, Indices, Integers
from backtrack_parser.encoders.hashing import KeyIndex
from backtrack_parser.morphology.words import combine

_NEARLY_ALWAYS = 0.985
_COUNT_STEPS = np.array([1, 2, 3, 5, 10, 30])
_SHARE_STEPS = np.array([0.6, 0.8, 0.95, 1])


def ranks_in_groups(groups: NDArray[np.integer]) -> Indices:
    """Return each item's place within its group, given sorted groups."""
    return np.arange(len(groups)) - groups.searchsorted(groups)


def as_lists(rows: NDArray[np.integer], values: NDArray[np.integer], n_rows: int) -> Integers:
    """Return a matrix with the values of each row, ending in -1. ``rows`` is sorted."""
    ranks = ranks_in_groups(rows)
    lists = np.full((n_rows, ranks.max(initial=0) + 1), -1, np.int32)
    lists[rows, ranks] = values
    return lists


def tally(keys: Hashes, values: Integers, counts: Integers) -> tuple[Hashes, Integers, Indices]:
    """Sum the counts of each distinct key and value. The result is by key, and the commonest comes first."""
    order = np.argsort(combine(keys, values))
    keys = keys[order]
    values = values[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = (keys[1:] != keys[:-1]) | (values[1:] != values[:-1])
    starts = np.flatnonzero(is_first)
    totals = np.add.reduceat(counts[order].astype(np.int64), starts)
    order = np.lexsort((-totals, keys[starts]))
    return keys[starts][order], values[starts][order], totals[order]


def coarse(counts: NDArray[np.integer]) -> Indices:
    """Return a small number for each count, which is 0 only for 0."""
    return _COUNT_STEPS.searchsorted(counts, "right")


class Usage(NamedTuple):
    """How some words were annotated.

    Attributes:
        usual: The commonest value, or -1 for a word that was never seen. ``second`` is the next one.
        strength: A small number that stands for how often it was seen, and for the usual value's share.
    """

    usual: Integers
    second: Integers
    strength: Indices


class Table:
    """The values that were seen with each key."""

    def __init__(self, keys: Hashes, values: Integers, counts: Integers) -> None:
        keys, values, totals = tally(keys, values, counts)
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        starts = np.flatnonzero(is_first)
        seen = np.add.reduceat(totals, starts)
        second = np.where(seen > totals[starts], np.roll(values, -1)[starts], -1)
        share = _SHARE_STEPS.searchsorted(totals[starts] / seen, "right")
        self._index = KeyIndex(keys[starts])
        # The index gives -1 for an unknown key, which is the row appended here.
        self._usual = np.append(values[starts], -1).astype(np.int32)
        self._second = np.append(second, -1).astype(np.int32)
        self._seen = np.append(seen, 0)
        self._seen_alike = np.append(np.where(totals[starts] >= _NEARLY_ALWAYS * seen, seen, 0), 0)
        self._strength = np.append(8 * coarse(seen) + share, 0)

    def seen(self, keys: Hashes) -> Indices:
        """Return how often each key was seen."""
        return self._seen[self._index.find(keys)]

    def usual(self, keys: Hashes) -> Integers:
        """Return each key's commonest value, or -1."""
        return self._usual[self._index.find(keys)]

    def settled(self, keys: Hashes, often: int) -> tuple[Integers, Flags]:
        """Return the usual values, and whether each was seen this often and hardly any other."""
        rows = self._index.find(keys)
        return self._usual[rows], self._seen_alike[rows] >= often

    def usage(self, keys: Hashes) -> Usage:
        """Return each key's two commonest values, and their strength."""
        rows = self._index.find(keys)
        return Usage(self._usual[rows], self._second[rows], self._strength[rows])
