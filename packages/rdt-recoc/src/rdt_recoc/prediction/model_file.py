"""What this package's model files hold. See docs/model-format.md."""

from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from rdt_recoc.codes.model import Coder
from rdt_recoc.codes.parameters import CodeParameters
from rdt_recoc.data.columns import Columns, NumberColumns, TextColumn
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.targets import Classes, Numbers
from rdt_recoc.io.migration import migrate
from rdt_recoc.prediction.predictor import ClassPredictor, Predictor
from rdt_recoc.tree.model import ClassificationTree, RegressionTree, Tree
from rdt_recoc.tree.parameters import TreeParameters
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, open_model, save_model

PACKAGE = "rdt-recoc"
KINDS = ("rdt", "rdt-regressor", "recoc")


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


class _TrainedOn(msgspec.Struct):
    rows: int


class _SearchSettings(msgspec.Struct):
    """The one setting that prediction reads."""

    beam: int | None = None


class _Metadata(msgspec.Struct, omit_defaults=True):
    """``feature_names`` are a data frame's, and the ``input_`` fields describe a training file."""

    settings: dict[str, object]
    trained_on: _TrainedOn
    n_features: Annotated[int, msgspec.Meta(ge=1)]
    feature_names: list[str] | None
    input_label: str | int | None = None
    input_columns: list[str | int] | None = None
    input_index_base: Annotated[int, msgspec.Meta(ge=0, le=1)] | None = None
    input_words: list[str] | None = None
    input_idf: list[float] | None = None
    classes: list[str | int | float | bool] | None = None
    class_type: str | None = None


def open_predictor(path: StrPath, threads: int = 1) -> Predictor:
    """Open a model of any kind for prediction."""
    with open_model(path, PACKAGE, *KINDS, migrate=migrate) as file:
        return replace(read_model(file).predictor, threads=threads)


def read_model(file: ModelFile) -> SavedModel:
    """Check and take a model file's contents, inside ``open_model``."""
    metadata = file.checked(_Metadata)
    n_features = metadata.n_features
    if n_features > file.size:
        raise ValueError(f"it is too small for {n_features} features")
    schema = Schema(_read_columns(metadata), metadata.input_label, metadata.input_index_base)
    if file.kind == "rdt-regressor":
        mean, deviation = file.array("target_frame", np.float64, (2,)).tolist()
        tree = Tree(TreeParameters.from_arrays(file.arrays, n_features), n_features, n_classes=1)
        predictor = Predictor(RegressionTree(tree), Numbers(mean, deviation), schema)
    elif file.kind == "rdt":
        classes = _read_classes(metadata)
        tree = Tree(TreeParameters.from_arrays(file.arrays, n_features), n_features, len(classes))
        beam = msgspec.convert(metadata.settings, _SearchSettings).beam
        predictor = ClassPredictor(ClassificationTree(tree, beam), classes, schema)
    else:
        classes = _read_classes(metadata)
        coder = Coder(CodeParameters.from_arrays(file.arrays, n_features, len(classes)))
        predictor = ClassPredictor(coder, classes, schema)
    return SavedModel(file.kind, metadata.settings, metadata.trained_on.rows, predictor)


def write_model(path: StrPath, model: SavedModel) -> None:
    predictor = model.predictor
    schema = predictor.schema
    arrays = dict(predictor.core.arrays)
    metadata = _Metadata(
        settings=model.arguments,
        trained_on=_TrainedOn(model.n_rows),
        n_features=schema.columns.n_features,
        feature_names=None,
        input_label=schema.label,
        input_index_base=schema.index_base,
    )
    _store_columns(schema.columns, metadata)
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


def _store_columns(columns: Columns, metadata: _Metadata) -> None:
    match columns:
        case TextColumn(words, idf):
            metadata.input_words = words
            metadata.input_idf = idf
        case NumberColumns(from_frame=True):
            metadata.feature_names = columns.names
        case NumberColumns():
            metadata.input_columns = list(columns.names or columns.positions or ()) or None


def _read_columns(metadata: _Metadata) -> Columns:
    n_features = metadata.n_features
    for entries in (metadata.feature_names, metadata.input_columns, metadata.input_words, metadata.input_idf):
        if entries is not None and len(entries) != n_features:
            raise ValueError("the vocabulary or the columns do not match the number of features")
    if metadata.input_words is not None:
        if metadata.input_idf is None or len(set(metadata.input_words)) != n_features:
            raise ValueError("the vocabulary lacks its weights, or repeats a word")
        return TextColumn(metadata.input_words, metadata.input_idf)
    if metadata.feature_names is not None:
        return NumberColumns(n_features, metadata.feature_names, from_frame=True)
    if metadata.input_columns is None:
        return NumberColumns(n_features)
    if isinstance(metadata.input_columns[0], str):
        return NumberColumns(n_features, names=msgspec.convert(metadata.input_columns, list[str]))
    return NumberColumns(n_features, positions=msgspec.convert(metadata.input_columns, list[int]))


def _read_classes(metadata: _Metadata) -> Classes:
    if not metadata.classes or metadata.class_type is None:
        raise ValueError("it lacks its classes")
    dtype = np.dtype(metadata.class_type)
    if dtype.kind not in "UObiuf":
        raise ValueError("its classes are neither text nor numbers")
    # Text takes the width that it needs, whatever the file claims.
    return Classes(np.array(metadata.classes, str if dtype.kind == "U" else dtype))
