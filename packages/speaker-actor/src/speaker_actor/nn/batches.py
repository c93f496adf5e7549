"""Sentences with their routes: as numbers, and as batches of tensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.data.reading import Sentence

# Steps are counted, and so is each of the four marks of a sight.
N_COUNTS = 5
JUNCTIONS = 3


class Pair(NamedTuple):
    """A sentence, and the numbered poses of a route with the action taken at each. The last ends it."""

    sentence: Sentence
    poses: Sequence[int]
    actions: Sequence[int]

    def with_sentence(self, sentence: Sentence) -> "Pair":
        """Return the same route with another sentence."""
        return Pair(sentence, self.poses, self.actions)


class TrainingPair(NamedTuple):
    """A pair, and the one before it in its paragraph."""

    pair: Pair
    previous: Pair | None = None


class Observed(NamedTuple):
    """What is seen at T steps of B routes.

    Attributes:
        legal: The actions that can be taken, ``[T, B, actions]``.
        features: What is seen whatever the words are, ``[T, B, ·]``.
        relations: Where the thing in each slot is, ``[T, B, slots, ·]``.
        counts: The steps walked, and then each of a sight's marks met, since the last turn, ``[T, B, ·]``.
    """

    legal: Tensor
    features: Tensor
    relations: Tensor
    counts: Tensor


class Text(NamedTuple):
    """B sentences, padded to ``[W, B]``. Each has its own list of things, in which a place is a *slot*.

    Attributes:
        links: How far each word names the thing in each slot, ``[W, B, slots]``.
        is_own_name: Which words are a map's own name for a thing, ``[W, B]``.
        kinds: The kind of thing in each slot, one-hot, ``[B, slots, kinds]``. An empty slot has none.
        lexicon_columns: Each slot's column in the lexicon, or the one after its last, ``[B, slots]``.
    """

    words: Tensor
    word_counts: Tensor
    links: Tensor
    is_own_name: Tensor
    kinds: Tensor
    lexicon_columns: Tensor


class Batch(NamedTuple):
    """B pairs, with their ``actions`` padded to ``[T, B]``.

    Attributes:
        roles: Each thing's role in the whole route, ``[B, slots, ·]``. Only speakers need it.
    """

    text: Text
    actions: Tensor
    step_counts: Tensor
    observed: Observed
    roles: Tensor | None


def padded(rows: Sequence[Sequence[int]], fill: int = 0) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return B sequences as ``[longest, B]``, and their lengths."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    table = np.full((len(rows), max(lengths.max(), 1)), fill, np.int64)
    is_filled = np.arange(table.shape[1]) < lengths[:, None]
    table[is_filled] = [item for row in rows for item in row]
    return np.ascontiguousarray(table.T), lengths


def lengths_of(pairs: Sequence[Pair]) -> NDArray[np.int64]:
    """Return the length of each pair's sentence and route, ``[pairs, 2]``."""
    return np.array([(len(pair.sentence.words), len(pair.poses)) for pair in pairs]).reshape(-1, 2)


def group_by_length(lengths: NDArray[np.number], size: int) -> list[list[int]]:
    """Return the rows of ``lengths`` in groups of ``size`` at most, so that little of a batch is padding.

    Each row holds one or more lengths. The rows are halved again and again, along the one that varies most.
    """

    def split(rows: NDArray[np.intp], n_groups: int) -> list[list[int]]:
        if n_groups == 1:
            return [rows.tolist()]
        most_varied = np.log(lengths[rows] + 1).std(0).argmax()
        rows = rows[lengths[rows, most_varied].argsort(kind="stable")]
        n_shorter_groups = n_groups // 2
        cut = len(rows) * n_shorter_groups // n_groups
        return split(rows[:cut], n_shorter_groups) + split(rows[cut:], n_groups - n_shorter_groups)

    if len(lengths) == 0:
        return []
    return split(np.arange(len(lengths)), math.ceil(len(lengths) / size))
