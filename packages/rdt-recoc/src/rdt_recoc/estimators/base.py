"""What all the estimators share: scikit-learn's conventions and input checks, and saving."""

import copy
from dataclasses import asdict, dataclass, fields
from numbers import Integral
from typing import ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rdt_recoc.arrays import Float64Array, LabelArray, Matrix, NumberArray
from rdt_recoc.data.columns import NumberColumns
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.schema import Schema
from rdt_recoc.io.migration import migrate
from rdt_recoc.prediction.model_file import PACKAGE, SavedModel, write_model
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import CommonSettings
from rl_core import InputError, ranks
from rl_core.runtime.checkpoint import Checkpoint
from rl_core.runtime.errors import StrPath

Settings = TypeVar("Settings", bound=CommonSettings)
RandomState: TypeAlias = int | np.random.RandomState | None

_FLOAT_TYPES = [np.float64, np.float32]
# These say how to run, and not what to learn.
_UNSAVED_ARGUMENTS = ("n_jobs", "verbose", "device")


@dataclass(frozen=True)
class TrainingRun(Generic[Settings]):
    """What an estimator is given to train on."""

    data: Dataset
    settings: Settings
    generator: np.random.Generator
    checkpoint: Checkpoint


class Estimator(BaseEstimator, Generic[Settings]):
    """The base of the three estimators. A subclass supplies the methods that raise ``NotImplementedError``.

    Attributes:
        kind: The model's kind in a model file.
        schema_: How input becomes the model's features.
        n_rows_: How many rows it was trained on.
    """

    kind: ClassVar[str]
    settings_class: type[Settings]
    random_state: RandomState
    n_jobs: int | None
    verbose: bool
    n_features_in_: int
    n_rows_: int
    schema_: Schema

    def _fit_targets(self, y: LabelArray, weights: Float64Array) -> tuple[NumberArray, Float64Array]:
        """Return the labels as numbers, and the rows' final weights."""
        raise NotImplementedError

    def _fit_core(self, run: TrainingRun[Settings]) -> None:
        raise NotImplementedError

    def _make_predictor(self, threads: int) -> Predictor:
        raise NotImplementedError

    def _restore(self, predictor: Predictor) -> None:
        """Set the fitted attributes from which ``_make_predictor`` would make this one."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "schema_")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from dense or sparse rows. If this fails, the estimator is left as it was.

        Args:
            sample_weight: A weight of 2 is the same as writing the row twice.
            checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
            resume: Go on from ``checkpoint``, if it exists.
        """
        fitted = copy.copy(self)
        Estimator._fit_in_place(fitted, X, y, sample_weight, checkpoint, resume)
        self.__dict__ = fitted.__dict__
        return self

    def _fit_in_place(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        checkpoint_path: StrPath | None,
        resume: bool,
    ) -> None:
        settings = self._settings()
        rows, labels = validate_data(self, X, y, accept_sparse="csr", dtype=_FLOAT_TYPES)
        self.n_rows_ = rows.shape[0]
        targets, weights = self._fit_targets(np.asarray(labels), check_weights(sample_weight, self.n_rows_))
        if not weights.any():
            raise InputError("every weight is zero, which leaves no row to learn from")
        if checkpoint_path is not None and not isinstance(self.random_state, Integral):
            raise InputError("a run that is to be resumed needs a whole number as its random_state")
        if hasattr(self, "feature_names_in_"):
            columns = NumberColumns(self.n_features_in_, self.feature_names_in_.tolist(), from_frame=True)
        else:
            columns = NumberColumns(self.n_features_in_)
        self.schema_ = Schema(columns)
        own_seed = check_random_state(self.random_state).randint(2**31 - 1)
        # Under torchrun, all ranks take the first one's seed.
        seed = ranks.gathered(own_seed)[0]
        data = Dataset.from_rows(rows, targets, weights)
        identity = {**asdict(settings), "model": self.kind, "seed": seed}
        if checkpoint_path is not None:
            identity["data"] = data.fingerprint()
        checkpoint = Checkpoint(checkpoint_path, PACKAGE, identity, resume, migrate)
        self._fit_core(TrainingRun(data, settings, np.random.default_rng(seed), checkpoint))

    def _settings(self) -> Settings:
        """Return the arguments that are settings, checked."""
        given = self.get_params()
        arguments = {}
        for field in fields(self.settings_class):
            if field.name in given:
                value = given[field.name]
                # A grid search often gives numpy's integers, which can overflow.
                arguments[field.name] = value.item() if isinstance(value, np.generic) else value
        return self.settings_class(**arguments)

    def as_predictor(self) -> Predictor:
        """Return the fitted model without scikit-learn's input checks."""
        check_is_fitted(self)
        return self._make_predictor(effective_n_jobs(self.n_jobs))

    def predict(self, X: ArrayLike) -> LabelArray:
        return self.as_predictor().predict(self._features(X))

    def count_operations(self, X: ArrayLike) -> Float64Array:
        """Return what each row's prediction costs, in dot products."""
        return self.as_predictor().operations(self._features(X))

    def _features(self, X: ArrayLike) -> Matrix:
        columns = self.schema_.columns
        if columns.accepts(X):
            return columns.encode(X)
        # The kernels notice NaN as they read each row, which saves a pass.
        return validate_data(
            self, X, reset=False, accept_sparse="csr", dtype=_FLOAT_TYPES, ensure_all_finite=False
        )

    def _features_of_one(self, x: ArrayLike) -> Matrix:
        """Return one row as ``[1, D]``.

        Numbers go without scikit-learn's checks, which cost more than a prediction.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(x, np.ndarray):
            if isinstance(x, str):
                return self._features([x])
            if hasattr(x, "to_frame"):
                return self._features(x.to_frame().T)
            if sparse.issparse(x):
                return self._features_of_sparse_row(x)
        row = np.asarray(x)
        if row.ndim == 2 and len(row) != 1:
            raise InputError(f"predict_one takes one row, not {len(row)}; use predict")
        if row.dtype.char not in "fd":
            row = row.astype(np.float64)
        return row.reshape(1, -1)

    def _features_of_sparse_row(self, x: sparse.sparray) -> Matrix:
        if x.format == "csr" and x.shape == (1, self.n_features_in_):
            return x
        return self._features(x.reshape(1, -1))

    def save(self, path: StrPath) -> None:
        """Write the model to one safetensors file."""
        predictor = self.as_predictor()
        write_model(path, SavedModel(self.kind, self._saved_arguments(), self.n_rows_, predictor))

    def _saved_arguments(self) -> dict[str, object]:
        arguments = {
            name: value for name, value in self.get_params().items() if name not in _UNSAVED_ARGUMENTS
        }
        if not isinstance(self.random_state, Integral):
            arguments["random_state"] = None
        return arguments

    @classmethod
    def from_saved(cls, model: SavedModel) -> Self:
        """Rebuild a saved estimator."""
        estimator = cls(**model.arguments)
        # Damaged settings are refused now, and not at some later fit.
        estimator._settings()
        columns = model.predictor.schema.columns
        estimator.schema_ = model.predictor.schema
        estimator.n_rows_ = model.n_rows
        estimator.n_features_in_ = columns.n_features
        if isinstance(columns, NumberColumns) and columns.from_frame:
            estimator.feature_names_in_ = np.array(columns.names, object)
        estimator._restore(model.predictor)
        return estimator


def check_weights(weights: ArrayLike | None, length: int) -> Float64Array:
    """Return this many weights that are not negative. By default they are 1."""
    if weights is None:
        return np.ones(length)
    checked = check_array(
        weights, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if checked.shape != (length,):
        raise InputError(f"sample_weight has shape {checked.shape}, not ({length},)")
    return checked
