"""A model's columns and its summary, as a model file holds them. See docs/model-format.md."""

from typing import Annotated

import msgspec
import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Matrix, StoredArrays
from rdt_recoc.data.columns import Columns, NumberColumns, TableColumns
from rdt_recoc.data.fields.categories import CategoryField
from rdt_recoc.data.fields.dates import DateOrder
from rdt_recoc.data.fields.field import Field
from rdt_recoc.data.fields.numbers import NumberFields
from rdt_recoc.data.fields.text import TextField
from rdt_recoc.data.fields.words import WordField
from rdt_recoc.data.summary import Summary
from rdt_recoc.data.table import Column
from rl_core.runtime.files.model_file import ModelFile

_Length = Annotated[int, msgspec.Meta(ge=0, le=8)]
# A sparse summary's shares are stored in one byte.
_SHARE_STEPS = 255


class _Categories(msgspec.Struct, tag="categories"):
    levels: list[str]


class _Terms(msgspec.Struct, tag="terms"):
    n_texts: Annotated[int, msgspec.Meta(ge=1)]
    shortest: _Length
    longest: _Length


class _Words(msgspec.Struct, tag="words"):
    words: list[str]
    idf: list[float]


class StoredColumns(msgspec.Struct, omit_defaults=True):
    """The attributes of ``TableColumns``, but for the arrays of its texts."""

    inputs: Annotated[list[Column], msgspec.Meta(min_length=1)]
    numbers: NumberFields
    date_orders: list[DateOrder]
    fields: list[_Categories | _Terms | _Words]
    knots: list[list[float]] | None = None


def store_columns(columns: Columns, arrays: StoredArrays) -> StoredColumns | None:
    """Return the columns' metadata, if they need any, and add their arrays."""
    if not isinstance(columns, TableColumns):
        return None
    fields: list[_Categories | _Terms | _Words] = []
    for number, field in enumerate(columns.fields):
        match field:
            case CategoryField(levels):
                fields.append(_Categories(levels))
            case WordField(words, idf):
                fields.append(_Words(words, idf))
            case TextField(keys, weights, n_texts, shortest, longest):
                fields.append(_Terms(n_texts, shortest, longest))
                arrays[f"field_{number}/keys"] = keys
                arrays[f"field_{number}/weights"] = weights
    return StoredColumns(columns.inputs, columns.numbers, columns.date_orders, fields, columns.knots)


def read_columns(file: ModelFile, stored: StoredColumns | None, n_features: int) -> Columns:
    if stored is None:
        return NumberColumns(n_features)
    fields: list[Field] = []
    for number, field in enumerate(stored.fields):
        match field:
            case _Categories(levels):
                fields.append(CategoryField(levels))
            case _Words(words, idf):
                fields.append(WordField(words, idf))
            case _Terms(n_texts, shortest, longest):
                keys = file.array(f"field_{number}/keys", np.uint64, (None,))
                weights = file.array(f"field_{number}/weights", np.float32, keys.shape)
                fields.append(TextField(keys, weights, n_texts, shortest, longest))
    columns = TableColumns(stored.inputs, stored.numbers, stored.date_orders, fields, stored.knots)
    if columns.n_features != n_features:
        raise ValueError("the vocabulary or the columns do not match the number of features")
    return columns


def store_summary(summary: Summary) -> StoredArrays:
    arrays: StoredArrays = {"summary/groups": np.stack([summary.targets, summary.sizes, summary.weights])}
    means = summary.means
    if isinstance(means, np.ndarray):
        return arrays | {"summary/means": means, "summary/spread": summary.spread}
    return arrays | {
        "summary/starts": means.indptr.astype(np.int64),
        "summary/features": means.indices.astype(np.int32),
        "summary/shares": np.round(_SHARE_STEPS * means.data).astype(np.uint8),
        "summary/spread": summary.spread.astype(np.float32),
    }


def read_summary(file: ModelFile, n_features: int, n_classes: int | None) -> Summary | None:
    if "summary/groups" not in file.arrays:
        return None
    targets, sizes, weights = file.array("summary/groups", np.float64, (3, None))
    are_classes = n_classes is None or ((targets >= 0) & (targets < n_classes)).all()
    if not (len(sizes) and (sizes >= 1).all() and (weights > 0).all() and are_classes):
        raise ValueError("the summary's groups make no sense")
    means: Matrix
    if "summary/means" in file.arrays:
        is_single = file.arrays["summary/means"].dtype == np.float32
        means = file.array("summary/means", np.float32 if is_single else np.float64, (len(sizes), n_features))
        return Summary(
            means, file.array("summary/spread", np.float64, (n_features,)), targets, sizes, weights
        )
    features = file.array("summary/features", np.int32, (None,), (0, n_features))
    starts = file.array("summary/starts", np.int64, (len(sizes) + 1,), (0, len(features) + 1))
    if (np.diff(starts) < 0).any():
        raise ValueError("the summary's groups are out of order")
    shares = file.array("summary/shares", np.uint8, features.shape) / np.float32(_SHARE_STEPS)
    means = sparse.csr_array((shares, features, starts), (len(sizes), n_features))
    return Summary(means, file.array("summary/spread", np.float32, (n_features,)), targets, sizes, weights)
