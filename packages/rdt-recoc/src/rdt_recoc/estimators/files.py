"""Estimators and files: fitting to a labelled file, and opening a saved model."""

from collections.abc import Mapping
from typing import Any, TypeVar

from sklearn.base import is_regressor

from rdt_recoc.data.labels import parse_classes, parse_numbers
from rdt_recoc.estimators.base import Estimator
from rdt_recoc.estimators.rdt import RDTClassifier, RDTRegressor
from rdt_recoc.estimators.recoc import RECOCClassifier
from rdt_recoc.io.migration import migrate
from rdt_recoc.io.reading import read_training
from rdt_recoc.io.source import Source, as_source
from rdt_recoc.prediction.model_file import KINDS, PACKAGE, read_model
from rl_core import Diverged
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import open_model

AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)

ESTIMATORS: Mapping[str, type[RDTClassifier | RDTRegressor | RECOCClassifier]] = {
    RDTClassifier.kind: RDTClassifier,
    RDTRegressor.kind: RDTRegressor,
    RECOCClassifier.kind: RECOCClassifier,
}


def load(path: StrPath) -> RDTClassifier | RDTRegressor | RECOCClassifier:
    """Return the fitted estimator in a model file."""
    with open_model(path, PACKAGE, *KINDS, migrate=migrate) as file:
        return ESTIMATORS[file.kind].from_saved(read_model(file))


def fit_file(model: AnyEstimator, file: Source | StrPath, **options: Any) -> AnyEstimator:
    """Fit an estimator to a labelled file, and return it. It remembers how to read others like it.

    ``options`` go to ``fit``.
    """
    source = as_source(file)
    rows, schema = read_training(source)
    labels = rows.parse_labels(parse_numbers if is_regressor(model) else parse_classes, source.path)
    try:
        model.fit(rows.X, labels, **options)
    except Diverged as error:
        if error.model is not None:
            error.model.schema_ = schema
        raise
    model.schema_ = schema
    return model
