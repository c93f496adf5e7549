"""Estimators of one label a row, to which rows and classes can be added without the earlier rows."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import assert_all_finite

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, Matrix, NumberArray
from rdt_recoc.data.dataset import Dataset, stack_rows
from rdt_recoc.data.summary import Summary, move_features
from rdt_recoc.data.table import Table
from rdt_recoc.estimators.base import Earlier, Estimator, Resuming, Settings, refuse_no_weight
from rdt_recoc.estimators.inputs import Rows, check_labels, check_weights, later_table
from rl_core import InputError
from rl_core.runtime.errors import StrPath

# Random streams beside that of training, which they leave as it is.
_SUMMARY_STREAM = 1
_STAND_IN_STREAM = 2


class GrowingEstimator(Estimator[Settings]):
    """Keeps a summary of its rows, from which ``partial_fit`` draws stand-ins for them."""

    def _fit_targets(self, y: LabelArray, weights: Float64Array) -> tuple[NumberArray, Float64Array]:
        """Return the labels as numbers, and the rows' final weights."""
        raise NotImplementedError

    def _grouping_labels(self, data: Dataset) -> IntArray:
        """Return what the rows of one of the summary's groups must share."""
        raise NotImplementedError

    def _labels_of(self, targets: NumberArray) -> LabelArray:
        """Undo ``_fit_targets``."""
        raise NotImplementedError

    def _read_targets(
        self, y: ArrayLike, table: Table, repeats: Float64Array
    ) -> tuple[NumberArray, Float64Array]:
        return self._fit_targets(check_labels(self, y, table), repeats)

    def partial_fit(
        self,
        X: Rows,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Add rows, and any new classes, categories and words in them, without the earlier rows.

        The model is trained again, on these and on stand-ins for those, so this takes as long as ``fit``.

        Args:
            classes: Not needed, since a class may first appear in any call.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, checkpoint, resume)
        resuming = Resuming(checkpoint, resume)
        self._all_or_nothing(lambda copied: GrowingEstimator._add(copied, X, y, sample_weight, resuming))
        return self

    def _add(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None, resuming: Resuming) -> None:
        settings = self._settings()
        table = later_table(self, X, self.schema_)
        labels = check_labels(self, y, table)
        repeats = check_weights(sample_weight, len(table))
        if self.summary_ is None:
            raise InputError("the model has no summary of its rows, so none can be added; train on them all")
        seed = self._draw_seed()
        columns, places = self.schema_.columns.extended(table)
        earlier = Earlier(self.as_predictor(), places)
        new_X = columns.encode(table).X
        assert_all_finite(new_X, input_name="X")
        old_X, old_labels, old_weights = self._stand_ins(self.summary_, seed)
        group_labels = self._labels_of(self.summary_.targets)
        _refuse_other_type(labels, group_labels)

        # The groups' labels go through with the rows', to be numbered among the same classes.
        all_labels = np.concatenate([labels, old_labels, group_labels])
        targets, weights = self._fit_targets(
            all_labels, np.r_[repeats, old_weights, np.zeros(len(group_labels))]
        )
        new, rows = slice(len(labels)), slice(-len(group_labels))
        refuse_no_weight(weights[new])
        is_sparse = sparse.issparse(old_X)
        new_data = Dataset.from_rows(new_X, targets[new], weights[new], repeats, is_sparse)
        summary = replace(self.summary_, targets=targets[rows.stop :].astype(np.float64))
        summary = summary.with_features_at(places, columns.n_features)
        self.summary_ = summary.joined(self._summarise(new_data, seed)) if settings.summary else None

        all_X = stack_rows(new_X, move_features(old_X, places, columns.n_features))
        all_repeats = np.r_[repeats, np.ones(len(old_labels))]
        data = Dataset.from_rows(all_X, targets[rows], weights[rows], all_repeats, is_sparse)
        # Stand-ins are easier than real rows, so the old calibration is kept while they are the most.
        run = replace(
            self._start_run(data, seed, resuming), calibrates=len(labels) >= self.n_rows_, earlier=earlier
        )
        self.schema_ = replace(self.schema_, columns=columns)
        self.n_rows_ += len(labels)
        self._fit_model(run)

    def _stand_ins(self, summary: Summary, seed: int) -> tuple[Matrix, LabelArray, Float64Array]:
        """Return rows like those of the earlier training, with labels and weights."""
        X, targets, weights = summary.stand_ins(np.random.default_rng([seed, _STAND_IN_STREAM]))
        # A dense one may have strayed over a boundary, which the model knows better than the summary does.
        labels = self.as_predictor().predict(X) if isinstance(X, np.ndarray) else self._labels_of(targets)
        return X, labels, weights

    def _summarise(self, data: Dataset, seed: int) -> Summary:
        return Summary.of(data, self._grouping_labels(data), np.random.default_rng([seed, _SUMMARY_STREAM]))


def _refuse_other_type(labels: LabelArray, earlier: LabelArray) -> None:
    if isinstance(labels[0], str) != isinstance(earlier[0], str):
        raise InputError(
            f"the label {labels[:1].tolist()[0]!r} is not of the type of {earlier[:1].tolist()[0]!r}"
        )
