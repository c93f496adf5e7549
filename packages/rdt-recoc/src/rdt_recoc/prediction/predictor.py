"""A trained model on rows of features: its core, with its targets, its schema and some threads.

The estimators add scikit-learn's input checks to this. The commands use it alone, and start in half the time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, Matrix
from rdt_recoc.core import Core, Ranking, RankingCore
from rdt_recoc.data.dataset import chunks_of
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.targets import Classes, Targets
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.settings import check_number

Element = TypeVar("Element", bound=np.generic)

# Enough classes to hold all but a negligible part of a row's probability.
_RANKED_CLASSES = 32
# Fewer rows are not worth a thread.
_MIN_CHUNK_ROWS = 256
# A table of all classes' probabilities is filled this many rows at a time, while they are in the cache.
_TABLE_CHUNK_ROWS = 1024


class Model(Protocol):
    """A fitted estimator, or a ``Predictor``."""

    def as_predictor(self) -> "Predictor": ...


@dataclass(slots=True)
class Predictor:
    """What every kind of model can do."""

    core: Core
    targets: Targets
    schema: Schema
    threads: int = 1

    def as_predictor(self) -> Self:
        return self

    def predict(self, X: Matrix) -> LabelArray:
        return self.targets.decode(self.map_chunks(self.core.predict, X))

    def operations(self, X: Matrix) -> Float64Array:
        return self.map_chunks(self.core.operations, X).astype(np.float64)

    def map_chunks(self, function: Callable[[Matrix], NDArray[Element]], X: Matrix) -> NDArray[Element]:
        """Apply a function of rows chunk by chunk, on the threads."""
        n_rows = X.shape[0]
        size = self._chunk_rows(n_rows)
        if n_rows <= size:
            return function(X)
        chunks = (X[rows] for rows in chunks_of(n_rows, size))
        return np.concatenate(list(map_in_order(function, chunks, self.threads)))

    def _chunk_rows(self, n_rows: int) -> int:
        return max(_MIN_CHUNK_ROWS, min(self.core.chunk_rows, math.ceil(n_rows / self.threads)))


@dataclass(slots=True)
class ClassPredictor(Predictor):
    """A classifier, which also gives probabilities."""

    core: RankingCore
    targets: Classes

    def probabilities(self, X: Matrix) -> Float64Array:
        """Return a table ``[N, classes]``."""
        table = np.empty((X.shape[0], len(self.targets)))

        def fill(rows: slice) -> None:
            (classes, probabilities), of_any_other = self._rank(X[rows], k=1)
            is_ranked = classes >= 0
            part = table[rows]
            part[:] = of_any_other
            part[np.nonzero(is_ranked)[0], classes[is_ranked]] = probabilities[is_ranked]

        chunks = chunks_of(len(table), min(self.core.chunk_rows, _TABLE_CHUNK_ROWS))
        list(map_in_order(fill, chunks, self.threads))
        return table

    def top_k(self, X: Matrix, k: int) -> tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest classes, and their probabilities."""
        check_number("k", k, 1, len(self.targets), whole=True)
        n_rows = X.shape[0]
        classes = np.empty((n_rows, k), np.intp)
        probabilities = np.empty((n_rows, k))
        chunks = chunks_of(n_rows, self._chunk_rows(n_rows))

        def fill(rows: slice) -> None:
            # Slicing would copy sparse rows.
            ranking, _ = self._rank(X if len(chunks) == 1 else X[rows], k)
            classes[rows] = _fill_missing_ranks(ranking.classes[:, :k])
            probabilities[rows] = ranking.probabilities[:, :k]

        list(map_in_order(fill, chunks, min(self.threads, len(chunks))))
        return self.targets.decode(classes), probabilities

    def probability_of(self, X: Matrix, labels: LabelArray) -> Float64Array:
        """Return the probability of each row's label, which is 0 if that is not one of the classes."""
        wanted = self.targets.encode(labels)
        found = np.empty(len(labels))
        for rows in chunks_of(len(labels), self.core.chunk_rows):
            ranking, of_any_other = self._rank(X[rows], k=1)
            is_wanted = ranking.classes == wanted[rows, None]
            found[rows] = np.where(is_wanted, ranking.probabilities, of_any_other).max(1)
        return np.where(wanted >= 0, found, 0.0)

    def _rank(self, X: Matrix, k: int) -> tuple[Ranking, Float64Array]:
        """Return at least k ranked classes, and the probability of any other, ``[N, 1]``.

        What the likeliest classes leave over is shared evenly by all.
        """
        classes, probabilities = self.core.rank(X, max(k, _RANKED_CLASSES))
        probabilities[:, _RANKED_CLASSES:] = 0
        left_over = (1 - probabilities.sum(1, keepdims=True)).clip(min=0)
        even_share = left_over / len(self.targets)
        return Ranking(classes, probabilities + even_share), even_share


def _fill_missing_ranks(classes: IntArray) -> IntArray:
    """Replace each −1 in ``[N, k]`` by the lowest class that its row does not yet hold."""
    is_missing = classes < 0
    if not is_missing.any():
        return classes
    n_rows, k = classes.shape
    # Only classes under k can be needed. The others are marked in a spare column.
    is_taken = np.zeros((n_rows, k + 1), bool)
    np.put_along_axis(is_taken, np.where(~is_missing & (classes < k), classes, k), True, axis=1)
    free_classes = np.argsort(is_taken[:, :k], axis=1, kind="stable")
    missing_before = (is_missing.cumsum(1) - 1).clip(min=0)
    return np.where(is_missing, np.take_along_axis(free_classes, missing_before, axis=1), classes)
