"""What all the estimators share: scikit-learn's conventions and input checks, and saving."""

import copy
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, Matrix, NumberArray
from rdt_recoc.data.columns import Features, fit_columns
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.frames import is_data_frame
from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.data.summary import Summary
from rdt_recoc.data.table import Table
from rdt_recoc.estimators.inputs import Rows, check_weights, later_table, training_table
from rdt_recoc.io import migration
from rdt_recoc.prediction.model_file import PACKAGE, SavedModel, write_model
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import CommonSettings
from rl_core import InputError, ranks
from rl_core.runtime.checkpoint import Checkpoint
from rl_core.runtime.errors import StrPath

Settings = TypeVar("Settings", bound=CommonSettings)
RandomState: TypeAlias = int | np.random.RandomState | None
# Trains a copy of an estimator.
Change: TypeAlias = Callable[[Any], None]

# These say how to run, and not what to learn.
_UNSAVED_ARGUMENTS = ("n_jobs", "verbose", "device")


class Earlier(NamedTuple):
    """The model that rows are added to, and the new place of each of its ``features``."""

    predictor: Predictor
    features: IntArray


@dataclass(frozen=True)
class TrainingRun(Generic[Settings]):
    """What an estimator is given to train on.

    Attributes:
        can_hold_out: Whether some of the rows may be kept from the start of training.
        calibrates: Whether a classifier's calibration is to be found anew.
    """

    data: Dataset
    settings: Settings
    generator: np.random.Generator
    checkpoint: Checkpoint
    can_hold_out: bool = True
    calibrates: bool = True
    earlier: Earlier | None = None


class Resuming(NamedTuple):
    path: StrPath | None
    resume: bool


class Estimator(BaseEstimator, Generic[Settings]):
    """The base of the estimators. A subclass supplies the methods that raise ``NotImplementedError``.

    Attributes:
        kind: The model's kind in a model file.
        schema_: How input becomes the model's features.
        n_rows_: How many rows it was trained on.
        summary_: What ``partial_fit`` has in place of those rows.
    """

    kind: ClassVar[str]
    settings_class: type[Settings]
    random_state: RandomState
    n_jobs: int | None
    verbose: bool
    n_features_in_: int
    n_rows_: int
    schema_: Schema
    summary_: Summary | None

    def _read_targets(
        self, y: ArrayLike, table: Table, repeats: Float64Array
    ) -> tuple[NumberArray, Float64Array]:
        """Check the labels, and return a number for each row's, and the rows' final weights."""
        raise NotImplementedError

    def _summarise(self, data: Dataset, seed: int) -> Summary | None:
        """Return what is kept of the rows, so that more can be added."""
        return None

    def _fit_model(self, run: TrainingRun[Settings]) -> None:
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
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from a data frame, a list of strings or a matrix. A failure leaves the estimator as it was.

        Args:
            sample_weight: A weight of 2 is the same as writing the row twice.
            checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
            resume: Go on from ``checkpoint``, if it exists.
        """
        resuming = Resuming(checkpoint, resume)
        self._all_or_nothing(lambda copied: Estimator._fit(copied, X, y, sample_weight, resuming))
        return self

    def _all_or_nothing(self, change: Change) -> None:
        copied = copy.copy(self)
        change(copied)
        self.__dict__ = copied.__dict__

    def _fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None, resuming: Resuming) -> None:
        settings = self._settings()
        table = training_table(self, X)
        repeats = check_weights(sample_weight, len(table))
        targets, weights = self._read_targets(y, table, repeats)
        refuse_no_weight(weights)
        is_older_run = resuming.resume and migration.is_older_run(resuming.path, PACKAGE)
        columns = (
            migration.older_columns(table) if is_older_run else fit_columns(table, repeats, self._threads)
        )
        frame_names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        self.schema_ = Schema(columns, Conventions(frame_names=frame_names))
        self.n_rows_ = len(table)
        is_sparse = columns.is_sparse and not is_older_run
        data = Dataset.from_rows(columns.encode(table).X, targets, weights, repeats, is_sparse)
        seed = self._draw_seed()
        self.summary_ = self._summarise(data, seed) if settings.summary else None
        self._fit_model(self._start_run(data, seed, resuming, is_older_run))

    def _draw_seed(self) -> int:
        own_seed = check_random_state(self.random_state).randint(2**31 - 1)
        # Under torchrun, all ranks take the first one's seed.
        return ranks.gathered(own_seed)[0]

    def _start_run(
        self, data: Dataset, seed: int, resuming: Resuming, is_older_run: bool = False
    ) -> TrainingRun[Settings]:
        settings = self._settings()
        identity = {**asdict(settings), "model": self.kind, "seed": seed}
        if resuming.path is not None:
            if not isinstance(self.random_state, Integral):
                raise InputError("a run that is to be resumed needs a whole number as its random_state")
            identity["data"] = data.fingerprint()
        if is_older_run:
            identity[migration.OLDER_RUN] = True
            settings = migration.older_settings(settings, data)
        checkpoint = Checkpoint(resuming.path, PACKAGE, identity, resuming.resume, migration.migrate)
        return TrainingRun(data, settings, np.random.default_rng(seed), checkpoint, not is_older_run)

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
        return self._make_predictor(self._threads)

    @property
    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def predict(self, X: Rows) -> LabelArray:
        return self.as_predictor().predict(self._features(X).X)

    def count_operations(self, X: Rows) -> Float64Array:
        """Return what each row's prediction costs, in dot products."""
        return self.as_predictor().operations(self._features(X).X)

    def _features(self, X: Rows) -> Features:
        table = later_table(self, X, self.schema_)
        columns = self.schema_.columns
        # Only a frame may have gaps, so a plain model takes a matrix as it is.
        return Features(table.numbers) if columns.is_plain and not is_data_frame(X) else columns.encode(table)

    def _features_of_one(self, x: ArrayLike) -> Matrix:
        """Return one row as ``[1, D]``.

        Numbers go without scikit-learn's checks, which cost more than a prediction.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not isinstance(x, np.ndarray):
            if isinstance(x, str):
                return self._features([x]).X
            if hasattr(x, "to_frame"):
                x = x.to_frame().T
            if is_data_frame(x):
                _refuse_several_rows(len(x))
                return self._features(x).X
            if sparse.issparse(x):
                return self._features_of_sparse_row(x)
        row = np.asarray(x)
        if row.ndim == 2:
            _refuse_several_rows(len(row))
        if not self.schema_.columns.is_plain:
            return self._features(row.reshape(1, -1)).X
        # A row in the other byte order has the same letter for its type.
        if row.dtype.char not in "fd" or not row.dtype.isnative:
            row = row.astype(np.float64)
        return row.reshape(1, -1)

    def _features_of_sparse_row(self, x: sparse.sparray) -> Matrix:
        if x.format == "csr" and x.shape == (1, self.n_features_in_) and self.schema_.columns.is_plain:
            return x
        return self._features(x.reshape(1, -1)).X

    def save(self, path: StrPath) -> None:
        """Write the model to one safetensors file."""
        predictor = self.as_predictor()
        write_model(
            path, SavedModel(self.kind, self._saved_arguments(), self.n_rows_, predictor, self.summary_)
        )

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
        schema = model.predictor.schema
        estimator.schema_ = schema
        estimator.n_rows_ = model.n_rows
        estimator.summary_ = model.summary
        estimator.n_features_in_ = schema.columns.n_inputs
        if schema.conventions.frame_names is not None:
            estimator.feature_names_in_ = np.array(schema.conventions.frame_names, object)
            estimator.n_features_in_ = len(estimator.feature_names_in_)
        estimator._restore(model.predictor)
        return estimator


def refuse_no_weight(weights: Float64Array) -> None:
    if not weights.any():
        raise InputError("every weight is zero, which leaves no row to learn from")


def _refuse_several_rows(n_rows: int) -> None:
    if n_rows != 1:
        raise InputError(f"predict_one takes one row, not {n_rows}; use predict")
