"""What the estimators share: scikit-learn's conventions and input checks, and their model file."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.schema import Schema
from rdt_recoc.prediction.predictor import PACKAGE, Predictor
from rl_core import InputError, ranks
from rl_core.checkpoint import Checkpoint
from rl_core.runtime.errors import StrPath
from rl_core.runtime.model_file import ModelFile, save_model

_FLOATS = [np.float64, np.float32]


class Estimator(BaseEstimator):
    """A model that is fitted to canonical rows, and stored as arrays."""

    kind: ClassVar[str]
    settings_class: ClassVar[Any]
    random_state: Any
    n_jobs: int | None
    n_features_in_: int
    trained_on_: dict[str, Any]
    schema_: Schema | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_") or hasattr(self, "coder_")

    def _fit(self, data: Dataset, settings: Any, generator: np.random.Generator, keeper: Checkpoint) -> None:
        raise NotImplementedError

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """Return the targets as numbers, and the rows' final weights."""
        raise NotImplementedError

    def _core(self) -> Any:
        """Return what a ``Predictor`` asks, from the fitted attributes."""
        raise NotImplementedError

    def _restore(self, predictor: Predictor) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _settings(self) -> Any:
        names = {field.name for field in fields(self.settings_class)}
        return self.settings_class(
            **{name: value for name, value in self.get_params().items() if name in names}
        )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from dense or sparse rows. A weight of 2 is the same as writing the row twice.

        Args:
            checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
            resume: Go on from ``checkpoint``, if it exists.
        """
        settings = self._settings()
        rows, y = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOATS)
        targets, weights = self._encode_targets(np.asarray(y), _checked_weights(sample_weight, rows.shape[0]))
        if not weights.any():
            raise InputError("every weight is zero, which leaves no row to learn from")
        if checkpoint is not None and not isinstance(self.random_state, Integral):
            raise InputError("a run that is to be resumed needs a whole number as its random_state")
        seed, data = (
            ranks.gathered(check_random_state(self.random_state).randint(2**31 - 1))[0],
            Dataset.of(rows, targets, weights),
        )
        identity = {
            **asdict(settings),
            "model": self.kind,
            "seed": seed,
            "data": checkpoint and data.fingerprint(),
        }
        self.trained_on_, self.schema_ = {"rows": rows.shape[0]}, None
        self._fit(
            data, settings, np.random.default_rng(seed), Checkpoint(checkpoint, PACKAGE, identity, resume)
        )
        return self

    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        schema = self.schema_ or Schema()
        if hasattr(self, "feature_names_in_"):
            schema = replace(schema, columns=self.feature_names_in_.tolist())
        return Predictor(self._core(), getattr(self, "classes_", None), schema, effective_n_jobs(self.n_jobs))

    def _rows(self, X: Any) -> Array:
        schema = self.schema_ or Schema()
        if schema.words is not None and _is_text(X):
            return schema.featurise(X)
        if schema.columns and isinstance(schema.columns[0], str) and hasattr(X, "columns"):
            if missing := [name for name in schema.columns if name not in X.columns]:
                raise InputError(f"X lacks the column {missing[0]!r}, which the model was trained on")
            X = X[schema.columns].to_numpy()
        # The kernels notice NaN as they read each row, which saves a pass.
        return validate_data(
            self, X, reset=False, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite=False
        )

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return self._predictor().predict(self._rows(X))

    def count_operations(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return what each row's prediction costs, in dot products."""
        return self._predictor().operations(self._rows(X))

    def _row(self, x: Any) -> Array:
        """Return one row as ``[1, D]``, without scikit-learn's checks, which cost more than a prediction."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(x, np.ndarray):
            if isinstance(x, str):
                return self._rows([x])
            if hasattr(x, "to_frame"):
                return self._rows(x.to_frame().T)
            if sparse.issparse(x):
                return (
                    x
                    if x.format == "csr" and x.shape == (1, self.n_features_in_)
                    else self._rows(x.reshape(1, -1))
                )
        row = np.asarray(x)
        if row.ndim == 2 and len(row) != 1:
            raise InputError(f"predict_one takes one row, not {len(row)}; use predict")
        return (row if row.dtype.char in "fd" else row.astype(np.float64)).reshape(1, -1)

    def save(self, path: StrPath) -> None:
        """Write the model to one safetensors file."""
        check_is_fitted(self)
        save_model(path, PACKAGE, self.kind, self._core().arrays, self._metadata())

    def _metadata(self) -> dict[str, Any]:
        settings = {
            name: value
            for name, value in self.get_params().items()
            if name not in ("n_jobs", "verbose", "device")
        }
        if not isinstance(self.random_state, Integral):
            settings["random_state"] = None
        return {
            "settings": settings,
            "trained_on": self.trained_on_,
            "n_features": self.n_features_in_,
            "feature_names": getattr(self, "feature_names_in_", None),
            **({} if self.schema_ is None else self.schema_.to_metadata()),
        }

    @classmethod
    def from_file(cls, model: ModelFile) -> Self:
        """Rebuild a saved estimator, inside ``open_model``."""
        stored, self = model.metadata, cls(**model.metadata["settings"])
        self._settings()
        predictor, self.trained_on_ = Predictor.from_file(model), stored["trained_on"]
        self.n_features_in_, self.schema_ = stored["n_features"], Schema.from_metadata(stored)
        if stored["feature_names"] is not None:
            self.feature_names_in_ = np.array(predictor.schema.columns, object)
        self._restore(predictor)
        return self


def _is_text(X: Any) -> bool:
    return not sparse.issparse(X) and len(X) > 0 and all(isinstance(row, str) for row in X)


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, not ({n_rows},)")
    return weights


class Classifier(ClassifierMixin, Estimator):
    """Classes and their weights, and every kind of prediction."""

    class_weight: Any
    classes_: Array

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        # Named rather than checked by scikit-learn, which warns when most rows have a class of their own.
        if y.dtype.kind not in "biuU" and (found := type_of_target(y[:, None], raise_unknown=True)) not in (
            "binary",
            "multiclass",
        ):
            raise InputError(
                f"Unknown label type: {found}. Each row needs one class; for numbers, use RDTRegressor"
            )
        self.classes_, labels = np.unique(y, return_inverse=True)
        if self.class_weight == "balanced":
            return labels, weights / np.bincount(labels, weights).clip(min=1e-300)[labels]
        given = {} if self.class_weight is None else self.class_weight
        names = set(self.classes_.tolist())
        # A fold may lack a class. A stray key is taken for a misspelling only if a class has no weight.
        if not isinstance(given, Mapping) or not (given.keys() <= names or given.keys() >= names):
            raise InputError(
                f"class_weight must be 'balanced', or map some of the classes to weights: {given!r}"
            )
        factors = _checked_weights(
            [given.get(name, 1.0) for name in self.classes_.tolist()], len(self.classes_)
        )
        return labels, weights * factors[labels]

    def predict_one(self, x: Any) -> Any:
        """Return the class of one row, with as little overhead as can be."""
        row = self._row(x)
        return self.classes_[self._core().classify(row)[0]]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return ``[N, classes]``. What the likeliest classes leave over is shared evenly by all."""
        return self._predictor().probabilities(self._rows(X))

    def predict_top_k(self, X: ArrayLike, k: int = 5, *, return_scores: bool = False) -> Any:
        """Return each row's k likeliest classes, best first, and if asked their probabilities.

        Memory does not grow with the number of classes. If the search meets fewer than k, the rest are
        the first of ``classes_``, all equally unlikely.
        """
        labels, scores = self._predictor().top_k(self._rows(X), k)
        return (labels, scores) if return_scores else labels

    def probability_of(self, X: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """Return the probability given to each row's class in ``y``, without a table of all classes."""
        predictor, rows, labels = self._predictor(), self._rows(X), np.asarray(y)
        if labels.shape != rows.shape[:1]:
            raise InputError(f"y has shape {labels.shape}, not ({rows.shape[0]},)")
        return predictor.probability_of(rows, labels)

    def _metadata(self) -> dict[str, Any]:
        metadata, classes = super()._metadata(), self.classes_
        if isinstance(self.class_weight, dict):
            # JSON would turn the keys into strings.
            metadata["settings"]["class_weight"] = list(self.class_weight.items())
        return metadata | {"classes": classes, "class_type": classes.dtype.str}

    def _restore(self, predictor: Predictor) -> None:
        self.classes_ = predictor.classes
        if isinstance(self.class_weight, list):
            self.class_weight = dict(self.class_weight)
