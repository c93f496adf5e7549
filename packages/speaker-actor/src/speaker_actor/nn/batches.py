"""Sentences with their routes: as numbers, and as batches of tensors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor


class Pair(NamedTuple):
    """A sentence, and the numbered poses of a route with the action taken at each. The last is STOP."""

    words: Sequence[int]
    poses: Sequence[int]
    actions: Sequence[int]

    def with_words(self, words: Sequence[int]) -> "Pair":
        """Return the same route with another sentence."""
        return Pair(words, self.poses, self.actions)


class TrainingPair(NamedTuple):
    """A pair, and the one before it in its paragraph."""

    pair: Pair
    previous: Pair | None = None


class Observed(NamedTuple):
    """What is seen at T steps of B routes.

    Attributes:
        legal: The actions that can be taken, ``[T, B, actions]``.
        features: What is seen whatever the words are, ``[T, B, ·]``.
        relations: Where each thing is, ``[T, B, things, ·]``.
        run_lengths: The steps walked since the last turn, ``[T, B]``.
    """

    legal: Tensor
    features: Tensor
    relations: Tensor
    run_lengths: Tensor


class Batch(NamedTuple):
    """B pairs, with their ``words`` padded to ``[W, B]`` and their ``actions`` to ``[T, B]``.

    Attributes:
        roles: Each thing's role in the whole route, ``[B, things, ·]``. Only speakers need it.
    """

    words: Tensor
    word_counts: Tensor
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
    return np.array([(len(pair.words), len(pair.poses)) for pair in pairs])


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
