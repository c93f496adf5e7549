"""What this package's model files hold. See docs/model-format.md."""

from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from rdt_recoc.codes.model import Coder
from rdt_recoc.codes.parameters import CodeParameters
from rdt_recoc.data.calibration import Calibration
from rdt_recoc.data.label_calibration import LabelCalibration
from rdt_recoc.data.label_lists import LabelForm
from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.data.summary import Summary
from rdt_recoc.data.targets import Classes, Numbers
from rdt_recoc.io.migration import migrate
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.predictor import ClassPredictor, Predictor
from rdt_recoc.prediction.stored_columns import (
    StoredColumns,
    read_columns,
    read_summary,
    store_columns,
    store_summary,
)
from rdt_recoc.tree.model import ClassificationTree, MultiLabelTree, RegressionTree, Tree
from rdt_recoc.tree.parameters import TreeParameters
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, open_model, save_model

PACKAGE = "rdt-recoc"
KINDS = ("rdt", "rdt-multilabel", "rdt-regressor", "recoc")


@dataclass(frozen=True)
class SavedModel:
    """A model file's contents, checked.

    Attributes:
        arguments: The keywords of the estimator that made it, as JSON values.
        n_rows: How many rows it was trained on.
    """

    kind: str
    arguments: dict[str, object]
    n_rows: int
    predictor: Predictor
    summary: Summary | None


class _TrainedOn(msgspec.Struct):
    rows: Annotated[int, msgspec.Meta(ge=1)]


class _SearchSettings(msgspec.Struct):
    """The settings that prediction reads."""

    beam: int | None = None
    budget: int | None = None


class _Metadata(msgspec.Struct, omit_defaults=True):
    settings: dict[str, object]
    trained_on: _TrainedOn
    n_features: Annotated[int, msgspec.Meta(ge=1)]
    conventions: Conventions
    columns: StoredColumns | None = None
    calibration: Calibration = Calibration()
    classes: list[str | int | float | bool] | None = None
    class_type: str | None = None
    label_calibration: LabelCalibration = LabelCalibration()
    label_form: LabelForm = "lists"


def open_predictor(path: StrPath, threads: int = 1) -> Predictor:
    """Open a model of any kind for prediction."""
    with open_model(path, PACKAGE, *KINDS, migrate=migrate) as file:
        return replace(_read_predictor(file, file.checked(_Metadata)), threads=threads)


def read_model(file: ModelFile) -> SavedModel:
    """Check and take a model file's contents, inside ``open_model``."""
    metadata = file.checked(_Metadata)
    predictor = _read_predictor(file, metadata)
    n_classes = len(predictor.targets) if isinstance(predictor, ClassPredictor) else None
    summary = read_summary(file, metadata.n_features, n_classes)
    return SavedModel(file.kind, metadata.settings, metadata.trained_on.rows, predictor, summary)


def _read_predictor(file: ModelFile, metadata: _Metadata) -> Predictor:
    n_features = metadata.n_features
    if n_features > file.size:
        raise ValueError(f"it is too small for {n_features} features")
    schema = Schema(read_columns(file, metadata.columns, n_features), metadata.conventions)
    if file.kind == "rdt-regressor":
        mean, deviation = file.array("target_frame", np.float64, (2,)).tolist()
        tree = Tree(TreeParameters.from_arrays(file.arrays, n_features), n_features, n_classes=1)
        return Predictor(RegressionTree(tree), Numbers(mean, deviation), schema)
    classes = _read_classes(metadata)
    limits = msgspec.convert(metadata.settings, _SearchSettings)
    if file.kind == "recoc":
        coder = Coder(CodeParameters.from_arrays(file.arrays, n_features, len(classes)))
        return ClassPredictor(
            coder.with_budget(limits.budget), classes, schema, calibration=metadata.calibration
        )
    parameters = TreeParameters.from_arrays(file.arrays, n_features)
    tree = Tree(parameters, n_features, len(classes), is_multilabel=file.kind == "rdt-multilabel")
    if file.kind == "rdt":
        core = ClassificationTree(tree, limits.beam, limits.budget)
        return ClassPredictor(core, classes, schema, calibration=metadata.calibration)
    return LabelPredictor(
        core=MultiLabelTree(tree, limits.beam, limits.budget),
        targets=classes,
        schema=schema,
        label_shares=file.array("label_shares", np.float64, (len(classes),), (0, 2)),
        n_rows=metadata.trained_on.rows,
        form=metadata.label_form,
        calibration=metadata.label_calibration,
    )


def write_model(path: StrPath, model: SavedModel) -> None:
    predictor = model.predictor
    schema = predictor.schema
    arrays = dict(predictor.core.arrays)
    metadata = _Metadata(
        settings=model.arguments,
        trained_on=_TrainedOn(model.n_rows),
        n_features=schema.columns.n_features,
        conventions=schema.conventions,
        columns=store_columns(schema.columns, arrays),
    )
    if model.summary is not None:
        arrays |= store_summary(model.summary)
    if isinstance(predictor, ClassPredictor):
        metadata.calibration = predictor.calibration
    if isinstance(predictor, LabelPredictor):
        metadata.label_calibration = predictor.calibration
        metadata.label_form = predictor.form
        arrays["label_shares"] = predictor.label_shares
    match predictor.targets:
        case Classes(names):
            metadata.classes = names.tolist()
            metadata.class_type = names.dtype.str
        case Numbers(mean, deviation):
            arrays["target_frame"] = np.array([mean, deviation])
    fields = msgspec.to_builtins(metadata, enc_hook=_plain_number)
    save_model(path, PACKAGE, model.kind, arrays, fields)


def _plain_number(value: np.generic) -> object:
    """Let settings be numpy's numbers, as a grid search's often are."""
    if not isinstance(value, np.generic):
        raise TypeError(f"{type(value).__name__} cannot be stored in a model's metadata")
    return value.item()


def _read_classes(metadata: _Metadata) -> Classes:
    if not metadata.classes or metadata.class_type is None:
        raise ValueError("it lacks its classes")
    dtype = np.dtype(metadata.class_type)
    if dtype.kind not in "UObiuf":
        raise ValueError("its classes are neither text nor numbers")
    # Text takes the width that it needs, whatever the file claims.
    return Classes(np.array(metadata.classes, str if dtype.kind == "U" else dtype))
