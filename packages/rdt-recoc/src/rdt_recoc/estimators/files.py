"""Estimators and files: fitting to a labelled file, and opening a saved model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from sklearn.base import is_regressor

from rdt_recoc.data.label_lists import LabelLists
from rdt_recoc.data.labels import RawLabels, parse_classes, parse_labels, parse_more_classes, parse_numbers
from rdt_recoc.estimators.base import Estimator
from rdt_recoc.estimators.growing import GrowingEstimator
from rdt_recoc.estimators.multilabel import RDTMultiLabelClassifier
from rdt_recoc.estimators.rdt import RDTClassifier, RDTRegressor
from rdt_recoc.estimators.recoc import RECOCClassifier
from rdt_recoc.io.chunk import LabelKind, TrainingFile, join_chunks
from rdt_recoc.io.migration import migrate
from rdt_recoc.io.reading import read_chunks, read_training
from rdt_recoc.io.source import Source, as_source
from rdt_recoc.prediction.model_file import KINDS, PACKAGE, read_model
from rl_core import Diverged, InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import open_model

AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)
# Is shown what was read, before training starts.
OnRead = Callable[[TrainingFile], None]

AnyKind: TypeAlias = RDTClassifier | RDTMultiLabelClassifier | RDTRegressor | RECOCClassifier
ESTIMATORS: Mapping[str, type[AnyKind]] = {
    RDTMultiLabelClassifier.kind: RDTMultiLabelClassifier,
    RDTClassifier.kind: RDTClassifier,
    RDTRegressor.kind: RDTRegressor,
    RECOCClassifier.kind: RECOCClassifier,
}


def load(path: StrPath) -> AnyKind:
    """Return the fitted estimator in a model file."""
    with open_model(path, PACKAGE, *KINDS, migrate=migrate) as file:
        return ESTIMATORS[file.kind].from_saved(read_model(file))


def _label_kind(model: Estimator) -> LabelKind:
    if isinstance(model, RDTMultiLabelClassifier):
        return "lists"
    return "numbers" if is_regressor(model) else "classes"


def _parse(labels: RawLabels, kind: LabelKind) -> Any:
    if kind == "lists":
        return LabelLists.of(labels).parsed(parse_labels)
    return parse_numbers(labels) if kind == "numbers" else parse_classes(labels)


def fit_file(
    model: AnyEstimator, file: Source | StrPath, on_read: OnRead | None = None, **options: Any
) -> AnyEstimator:
    """Fit an estimator to a labelled file, and return it. It remembers how to read others like it.

    ``options`` go to ``fit``.
    """
    source = as_source(file)
    read = read_training(source, _label_kind(model))
    try:
        with read.rows.locating_errors(source.path):
            labels = _parse(read.rows.labels, _label_kind(model))
            if on_read is not None:
                on_read(read)
            model.fit(read.rows.table, labels, **options)
    except Diverged as error:
        if error.model is not None:
            error.model.schema_ = replace(error.model.schema_, conventions=read.conventions)
        raise
    model.schema_ = replace(model.schema_, conventions=read.conventions)
    return model


def partial_fit_file(
    model: AnyEstimator, file: Source | StrPath, on_read: OnRead | None = None, **options: Any
) -> AnyEstimator:
    """Add a labelled file's rows, and any new classes, to an estimator. ``options`` go to ``partial_fit``."""
    if not hasattr(model, "schema_"):
        return fit_file(model, file, on_read, **options)
    if not isinstance(model, GrowingEstimator):
        raise InputError("rows cannot be added to a multi-label model; train on them all")
    source = as_source(file)
    chunks = read_chunks(source, model.schema_, _label_kind(model))
    rows = join_chunks(chunks, source.path)
    with rows.locating_errors(source.path):
        labels = (
            parse_numbers(rows.labels)
            if is_regressor(model)
            else parse_more_classes(rows.labels, model.classes_)
        )
        if on_read is not None:
            on_read(TrainingFile(rows))
        return model.partial_fit(rows.table, labels, **options)
