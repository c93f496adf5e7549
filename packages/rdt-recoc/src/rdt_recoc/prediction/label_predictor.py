"""A trained multi-label model on rows of features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float64Array, Int64Array, IntArray, LabelArray, Matrix
from rdt_recoc.core import COUNTED_LABELS, Ranking, RankingCore
from rdt_recoc.data.columns import Features
from rdt_recoc.data.dataset import chunks_of
from rdt_recoc.data.label_calibration import LabelCalibration
from rdt_recoc.data.label_lists import LabelForm, LabelLists, as_object_array
from rdt_recoc.data.labels import RawLabels
from rdt_recoc.data.targets import Classes
from rdt_recoc.prediction.predictor import Predictor, fill_missing_ranks
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.settings import check_number

Result = TypeVar("Result")

# A row whose labels fill a ranking is searched again, for this many times as many.
_GROWTH = 4
# Where every label that the search meets is wanted, the first ranking is this long.
_LONG_RANKING = 256
# This keeps long rankings small in memory.
_CHUNK_ROWS = 4096


class Chosen(NamedTuple):
    """Some labels' numbers and scores, best first in each row, and where each row's start."""

    classes: IntArray
    scores: Float64Array
    starts: Int64Array

    def matrix(self, n_labels: int) -> sparse.csr_array:
        """Return the scores as ``[N, labels]``."""
        rows = sparse.csr_array((self.scores, self.classes, self.starts), (len(self.starts) - 1, n_labels))
        return rows.sorted_indices()


@dataclass(slots=True, kw_only=True)
class LabelPredictor(Predictor):
    """A model that gives each row any number of labels, each with a probability of its own.

    Attributes:
        label_shares: The share of the training rows that had each label.
        n_rows: How many training rows there were.
    """

    core: RankingCore
    targets: Classes
    label_shares: Float64Array
    n_rows: int
    form: LabelForm = "lists"
    calibration: LabelCalibration = field(default_factory=LabelCalibration)

    def predict(self, X: Matrix) -> LabelArray:
        """Return a list of labels for each row: those whose scores reach the model's threshold."""
        return as_object_array(self.lists(self.choose(X)).tolist())

    def lists(self, chosen: Chosen) -> LabelLists:
        return LabelLists(self.targets.decode(chosen.classes), chosen.starts)

    def parse(self, labels: RawLabels) -> LabelLists:
        """Return a file's lists of labels in a form that compares with the model's."""
        return LabelLists.of(labels).parsed(self.targets.parse)

    def top_k(self, features: Features, k: int) -> tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest labels, and their probabilities."""
        check_number("k", k, 1, len(self.targets), whole=True)
        rankings = self._map(lambda chunk: self._rank(features.X[chunk], k), features.X)
        classes, scores = map(np.concatenate, zip(*rankings, strict=True))
        return self.targets.decode(fill_missing_ranks(classes)), scores

    def choose(self, X: Matrix, min_score: float | None = None) -> Chosen:
        """Return the labels whose scores reach ``min_score`` or, by default, the model's threshold."""
        if min_score is None:
            min_score = self.calibration.threshold
        check_number("min_score", min_score, 0, 1)
        k = COUNTED_LABELS if min_score else _LONG_RANKING

        def choose_in(chunk: slice) -> tuple[IntArray, IntArray, Float64Array]:
            rows, classes, scores = self._above(X[chunk], min_score, k)
            return chunk.start + rows, classes, scores

        rows, classes, scores = map(np.concatenate, zip(*self._map(choose_in, X), strict=True))
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(X.shape[0] + 1))
        return Chosen(classes[order], scores[order], starts)

    def _map(self, function: Callable[[slice], Result], X: Matrix) -> Iterator[Result]:
        n_rows = X.shape[0]
        chunks = chunks_of(max(n_rows, 1), min(_CHUNK_ROWS, self._chunk_rows(n_rows)))
        return map_in_order(function, chunks, min(self.threads, len(chunks)))

    def _rank(self, X: Matrix, k: int) -> Ranking:
        classes, scores = self.core.rank(X, k)
        return Ranking(classes, self.calibration.apply(scores))

    def _above(self, X: Matrix, min_score: float, k: int) -> tuple[IntArray, IntArray, Float64Array]:
        """Return the row, the label and the score of each label that is chosen, best first within a row."""
        k = min(k, len(self.targets))
        classes, scores = self._rank(X, k)
        is_chosen = (classes >= 0) & (scores >= min_score)
        may_have_more = np.flatnonzero(is_chosen[:, -1] & (k < len(self.targets)))
        is_chosen[may_have_more] = False
        rows = np.nonzero(is_chosen)[0]
        if not len(may_have_more):
            return rows, classes[is_chosen], scores[is_chosen]
        more_rows, more_classes, more_scores = self._above(X[may_have_more], min_score, _GROWTH * k)
        return (
            np.r_[rows, may_have_more[more_rows]],
            np.r_[classes[is_chosen], more_classes],
            np.r_[scores[is_chosen], more_scores],
        )
