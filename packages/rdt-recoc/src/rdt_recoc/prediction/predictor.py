"""A trained model on rows of features: its core, with its targets, its schema and some threads.

The estimators add scikit-learn's input checks to this. The commands use it alone, and start in half the time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, Matrix
from rdt_recoc.core import Core, Ranking, RankingCore
from rdt_recoc.data.calibration import Calibration
from rdt_recoc.data.columns import Features
from rdt_recoc.data.dataset import chunks_of
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.targets import Classes, Targets
from rl_core import InputError
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.settings import check_number

Element = TypeVar("Element", bound=np.generic)

# Enough classes to hold all but a negligible part of a row's probability.
_RANKED_CLASSES = 32
# Fewer rows are not worth a thread.
_MIN_CHUNK_ROWS = 256
# A table of all classes' probabilities is filled this many rows at a time, while they are in the cache.
_TABLE_CHUNK_ROWS = 1024
# A row with nothing known in it keeps this much of its probabilities, so that its classes stay in order.
_BLANK_SHARE = 1e-3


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

    def with_budget(self, budget: int | None) -> Self:
        """Return the model held to this many dot products for each row, or as it is."""
        if budget is None:
            return self
        if not hasattr(self.core, "with_budget"):
            raise InputError("--budget is for classifiers; a regression follows one path")
        return replace(self, core=self.core.with_budget(budget))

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
    calibration: Calibration = field(default_factory=Calibration)

    def probabilities(self, features: Features) -> Float64Array:
        """Return a table ``[N, classes]``."""
        table = np.empty((features.X.shape[0], len(self.targets)))

        def fill(rows: slice) -> None:
            (classes, probabilities), of_any_other = self._rank(features, rows, k=1)
            is_ranked = classes >= 0
            part = table[rows]
            part[:] = of_any_other
            part[np.nonzero(is_ranked)[0], classes[is_ranked]] = probabilities[is_ranked]

        chunks = chunks_of(len(table), min(self.core.chunk_rows, _TABLE_CHUNK_ROWS))
        list(map_in_order(fill, chunks, self.threads))
        return table

    def top_k(self, features: Features, k: int) -> tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest classes, and their probabilities."""
        check_number("k", k, 1, len(self.targets), whole=True)
        n_rows = features.X.shape[0]
        classes = np.empty((n_rows, k), np.intp)
        probabilities = np.empty((n_rows, k))
        chunks = chunks_of(n_rows, self._chunk_rows(n_rows))

        def fill(rows: slice) -> None:
            ranking, _ = self._rank(features, rows, k)
            classes[rows] = fill_missing_ranks(ranking.classes[:, :k])
            probabilities[rows] = ranking.probabilities[:, :k]

        list(map_in_order(fill, chunks, min(self.threads, len(chunks))))
        return self.targets.decode(classes), probabilities

    def scores_beside(self, features: Features, labels: LabelArray) -> tuple[Float64Array, Float64Array]:
        """Return the probability of each row's first class, and that of its label: 0 if that is no class."""
        wanted = self.targets.encode(labels)
        of_first = np.empty(len(labels))
        of_label = np.empty(len(labels))
        for rows in chunks_of(len(labels), self.core.chunk_rows):
            ranking, of_any_other = self._rank(features, rows, k=1)
            is_wanted = ranking.classes == wanted[rows, None]
            of_first[rows] = ranking.probabilities[:, 0]
            of_label[rows] = np.where(is_wanted, ranking.probabilities, of_any_other).max(1)
        return of_first, np.where(wanted >= 0, of_label, 0.0)

    def _rank(self, features: Features, rows: slice, k: int) -> tuple[Ranking, Float64Array]:
        """Return at least k ranked classes for some rows, and the probability of any other, ``[N, 1]``.

        What the likeliest classes leave over is shared evenly by all.
        """
        X, is_blank = features
        # Slicing would copy sparse rows.
        classes, probabilities = uncalibrated_ranking(
            self.core, X if rows == slice(0, X.shape[0]) else X[rows], k
        )
        probabilities = self.calibration.apply(probabilities)
        if is_blank is not None:
            probabilities[is_blank[rows]] *= _BLANK_SHARE
        left_over = (1 - probabilities.sum(1, keepdims=True)).clip(min=0)
        even_share = left_over / len(self.targets)
        return Ranking(classes, probabilities + even_share), even_share


def uncalibrated_ranking(core: RankingCore, X: Matrix, k: int = 1) -> Ranking:
    """Return at least k classes. However large k is, the same number of them have a probability."""
    ranking = core.rank(X, max(k, _RANKED_CLASSES))
    ranking.probabilities[:, _RANKED_CLASSES:] = 0
    return ranking


def abstaining(labels: LabelArray, scores: Float64Array, min_score: float) -> LabelArray:
    """Return the labels as objects, with ``None`` for each whose score is under ``min_score``."""
    check_number("min_score", min_score, 0, 1)
    answers = labels.astype(object)
    answers[scores < min_score] = None
    return answers


def fill_missing_ranks(classes: IntArray) -> IntArray:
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
