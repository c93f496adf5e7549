"""What the two classifiers share: classes and their weights, and every kind of prediction."""

from collections.abc import Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray
from rdt_recoc.core import RankingCore
from rdt_recoc.data.targets import Classes
from rdt_recoc.estimators.base import Estimator, Settings, check_weights
from rdt_recoc.prediction.predictor import ClassPredictor, Predictor
from rl_core import InputError

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Hashable, float] | None


class Classifier(ClassifierMixin, Estimator[Settings]):
    """An estimator of one class for each row."""

    class_weight: ClassWeight
    classes_: LabelArray

    def _core(self) -> RankingCore:
        raise NotImplementedError

    def _make_predictor(self, threads: int) -> ClassPredictor:
        return ClassPredictor(self._core(), Classes(self.classes_), self.schema_, threads)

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

    def predict_one(self, x: ArrayLike) -> Hashable:
        """Return the class of one row, with as little overhead as can be."""
        row = self._features_of_one(x)
        return self.classes_[self._core().predict(row)[0]]

    def predict_proba(self, X: ArrayLike) -> Float64Array:
        """Return ``[N, classes]``. What the likeliest classes leave over is shared evenly by all."""
        return self.as_predictor().probabilities(self._features(X))

    def predict_top_k(
        self, X: ArrayLike, k: int = 5, *, return_scores: bool = False
    ) -> LabelArray | tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest classes, best first, and if asked their probabilities.

        Memory does not grow with the number of classes. If the search meets fewer than k, the rest are
        the first of ``classes_``, all equally unlikely.
        """
        labels, scores = self.as_predictor().top_k(self._features(X), k)
        return (labels, scores) if return_scores else labels

    def probability_of(self, X: ArrayLike, y: ArrayLike) -> Float64Array:
        """Return the probability given to each row's class in ``y``, without a table of all classes."""
        predictor = self.as_predictor()
        rows = self._features(X)
        labels = np.asarray(y)
        if labels.shape != (rows.shape[0],):
            raise InputError(f"y has shape {labels.shape}, not ({rows.shape[0]},)")
        return predictor.probability_of(rows, labels)

    def _saved_arguments(self) -> dict[str, object]:
        arguments = super()._saved_arguments()
        if isinstance(self.class_weight, Mapping):
            # JSON would turn the keys into strings.
            arguments["class_weight"] = list(self.class_weight.items())
        return arguments

    def _restore(self, predictor: Predictor) -> None:
        assert isinstance(predictor, ClassPredictor)
        self.classes_ = predictor.targets.names
        if isinstance(self.class_weight, list):
            self.class_weight = dict(self.class_weight)
