"""What the two classifiers share: classes and their weights, and every kind of prediction."""

import copy
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, NumberArray
from rdt_recoc.core import RankingCore
from rdt_recoc.data.calibration import Calibration, hold_out, rehearsal_folds
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.labels import label_array
from rdt_recoc.data.targets import Classes
from rdt_recoc.estimators.base import Settings, TrainingRun
from rdt_recoc.estimators.growing import GrowingEstimator
from rdt_recoc.estimators.inputs import Rows, check_weights
from rdt_recoc.prediction.model_file import PACKAGE
from rdt_recoc.prediction.predictor import ClassPredictor, Predictor, abstaining, uncalibrated_ranking
from rl_core import InputError
from rl_core.runtime.checkpoint import Checkpoint

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Hashable, float] | None
# Teaches a trained core the rows that were held out.
AddLateRows: TypeAlias = Callable[[Dataset], None]


class Classifier(ClassifierMixin, GrowingEstimator[Settings]):
    """An estimator of one class for each row.

    Its probabilities are calibrated on rows that a core has not seen. With few rows, more cores are trained
    for that, each without a fifth of them. With many, some are held out of the one core until its end.
    """

    class_weight: ClassWeight
    classes_: LabelArray
    calibration_: Calibration

    def _core(self) -> RankingCore:
        raise NotImplementedError

    def _fit_core(self, run: TrainingRun[Settings]) -> AddLateRows:
        raise NotImplementedError

    def _is_cheap_to_rehearse(self, data: Dataset) -> bool:
        raise NotImplementedError

    def _fit_model(self, run: TrainingRun[Settings]) -> None:
        if not run.calibrates:
            self._fit_core(run)
            return
        self.calibration_ = Calibration()
        if run.settings.preset == "paper":
            self._fit_core(run)
        elif run.can_hold_out and not self._is_cheap_to_rehearse(run.data) and (parts := hold_out(run.data)):
            early, late = parts
            add_late_rows = self._fit_core(replace(run, data=early))
            self._calibrate([(self._core(), late)])
            if not late.is_repeated.all():
                add_late_rows(late.subset(np.flatnonzero(~late.is_repeated)))
        else:
            # Rehearsals have their own random streams, which a resumed run then shares with an unbroken one.
            [generator] = run.generator.spawn(1)
            self._fit_core(run)
            unsaved = replace(run, generator=generator, checkpoint=Checkpoint(None, PACKAGE, {}))
            folds = rehearsal_folds(run.data)
            self._calibrate([(self._rehearse(replace(unsaved, data=rest)), fold) for rest, fold in folds])

    def _rehearse(self, run: TrainingRun[Settings]) -> RankingCore:
        understudy: Self = copy.copy(self)
        understudy._fit_core(run)
        return understudy._core()

    def _calibrate(self, trials: list[tuple[RankingCore, Dataset]]) -> None:
        """Set ``calibration_`` from cores, each with rows that it has not seen."""
        if not trials:
            return
        # The budget may change after training, so the scores are those without one.
        rankings = [uncalibrated_ranking(core.with_budget(None), rows.X) for core, rows in trials]
        classes = np.concatenate([ranking.classes for ranking in rankings])
        targets = np.concatenate([rows.targets for _, rows in trials])
        self.calibration_ = Calibration.fit(
            np.concatenate([ranking.probabilities for ranking in rankings]),
            classes == targets[:, None],
            np.concatenate([rows.mean_weight * rows.weights for _, rows in trials]),
            len(self.classes_),
        )

    def _grouping_labels(self, data: Dataset) -> IntArray:
        return data.targets.astype(np.intp)

    def _labels_of(self, targets: NumberArray) -> LabelArray:
        return self.classes_[targets.astype(np.intp)]

    def _make_predictor(self, threads: int) -> ClassPredictor:
        return ClassPredictor(self._core(), Classes(self.classes_), self.schema_, threads, self.calibration_)

    def as_predictor(self) -> ClassPredictor:
        predictor = super().as_predictor()
        assert isinstance(predictor, ClassPredictor)
        return predictor

    def _fit_targets(self, y: LabelArray, weights: Float64Array) -> tuple[IntArray, Float64Array]:
        # scikit-learn's own check would warn when most rows have a class of their own.
        if y.dtype.kind not in "biuU":
            label_type = type_of_target(y[:, None], raise_unknown=True)
            if label_type not in ("binary", "multiclass"):
                advice = "Each row needs one class; for numbers, use RDTRegressor"
                raise InputError(f"Unknown label type: {label_type}. {advice}")
        self.classes_, labels = np.unique(y, return_inverse=True)
        if self.class_weight == "balanced":
            class_totals = np.bincount(labels, weights).clip(min=1e-300)
            return labels, weights / class_totals[labels]
        return labels, weights * self._class_weights()[labels]

    def _class_weights(self) -> Float64Array:
        given = {} if self.class_weight is None else self.class_weight
        names = self.classes_.tolist()
        # A fold may lack a class. A stray key is taken for a misspelling only if a class has no weight.
        if not isinstance(given, Mapping) or not (given.keys() <= set(names) or given.keys() >= set(names)):
            raise InputError(
                f"class_weight must be 'balanced', or map some of the classes to weights: {given!r}"
            )
        return check_weights([given.get(name, 1.0) for name in names], len(names))

    def predict(self, X: Rows, min_score: float | None = None) -> LabelArray:
        """Return each row's class. With ``min_score``, that is ``None`` if its probability is lower."""
        if min_score is None:
            return super().predict(X)
        labels, scores = self.as_predictor().top_k(self._features(X), 1)
        return abstaining(labels[:, 0], scores[:, 0], min_score)

    def predict_one(self, x: ArrayLike) -> Hashable:
        """Return the class of one row, with as little overhead as can be."""
        row = self._features_of_one(x)
        return self.classes_[self._core().predict(row)[0]]

    def predict_proba(self, X: Rows) -> Float64Array:
        """Return ``[N, classes]``. What the likeliest classes leave over is shared evenly by all."""
        return self.as_predictor().probabilities(self._features(X))

    def predict_top_k(
        self, X: Rows, k: int = 5, *, return_scores: bool = False
    ) -> LabelArray | tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest classes, best first, and if asked their probabilities.

        Memory does not grow with the number of classes. If the search meets fewer than k, the rest are
        the first of ``classes_``, all equally unlikely.
        """
        labels, scores = self.as_predictor().top_k(self._features(X), k)
        return (labels, scores) if return_scores else labels

    def probability_of(self, X: Rows, y: ArrayLike) -> Float64Array:
        """Return the probability given to each row's class in ``y``, without a table of all classes."""
        predictor = self.as_predictor()
        rows = self._features(X)
        labels = label_array(y) if isinstance(y, list) else np.asarray(y)
        if labels.shape != (rows.X.shape[0],):
            raise InputError(f"y has shape {labels.shape}, not ({rows.X.shape[0]},)")
        return predictor.scores_beside(rows, labels)[1]

    def _saved_arguments(self) -> dict[str, object]:
        arguments = super()._saved_arguments()
        if isinstance(self.class_weight, Mapping):
            # JSON would turn the keys into strings.
            arguments["class_weight"] = list(self.class_weight.items())
        return arguments

    def _restore(self, predictor: Predictor) -> None:
        assert isinstance(predictor, ClassPredictor)
        self.classes_ = predictor.targets.names
        self.calibration_ = predictor.calibration
        if isinstance(self.class_weight, list):
            self.class_weight = dict(self.class_weight)
