"""What the estimators are given, checked as scikit-learn expects, and turned into tables."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import assert_all_finite, validate_data

from rdt_recoc.arrays import Float64Array, LabelArray
from rdt_recoc.data import frames
from rdt_recoc.data.labels import label_array
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.table import Table
from rl_core import InputError

# A matrix, a list of strings, a data frame, or what a file's reader gave.
Rows: TypeAlias = ArrayLike | frames.DataFrame | Table

_FLOAT_TYPES = [np.float64, np.float32]


def training_table(estimator: BaseEstimator, X: Rows) -> Table:
    """Return a first fit's rows, and set the estimator's ``n_features_in_`` and any ``feature_names_in_``."""
    if frames.is_data_frame(X):
        validate_data(estimator, X, skip_check_array=True)
        if 0 in (len(X), len(X.columns)):
            raise InputError("the data frame has no rows, or no columns")
        return frames.training_table(X)
    if frames.is_texts(X):
        X = frames.table_of_texts(X)
    if not isinstance(X, Table):
        return Table(validate_data(estimator, X, accept_sparse="csr", dtype=_FLOAT_TYPES))
    vars(estimator).pop("feature_names_in_", None)
    estimator.n_features_in_ = X.numbers.shape[1] + len(X.strings)
    return X


def later_table(estimator: BaseEstimator, X: Rows, schema: Schema) -> Table:
    """Return rows for a fitted estimator."""
    columns = schema.columns
    if isinstance(X, Table):
        return X
    if frames.is_data_frame(X):
        if schema.conventions.frame_names is not None:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        return frames.table_for(X, columns.inputs)
    roles = [] if columns.is_plain else [column.role for column in columns.inputs]
    if roles not in ([], ["number"]) and len(roles) == 1 and frames.is_texts(X, if_all_gaps=True):
        return frames.table_of_texts(X)
    if any(role != "number" for role in roles):
        wanted = "a list of strings" if len(roles) == 1 else "a data frame"
        raise InputError(f"the model was trained on more than numbers, so X must be {wanted}")
    # The kernels notice NaN as they read each row, which saves a pass.
    checks = {"accept_sparse": "csr", "dtype": _FLOAT_TYPES, "ensure_all_finite": not columns.is_plain}
    rows = validate_data(estimator, X, reset=False, **checks)
    if rows.shape[1] != columns.n_inputs:
        raise InputError("the model leaves out some of its frame's columns, so X must be a data frame")
    return Table(sparse.csr_array(rows) if sparse.issparse(rows) and not columns.is_plain else rows)


def check_labels(estimator: BaseEstimator, y: ArrayLike, table: Table) -> LabelArray:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    labels = column_or_1d(label_array(y) if isinstance(y, list | tuple) else y, warn=True)
    if labels.dtype.kind == "O" and frames.has_gaps(labels):
        raise InputError("y has gaps; leave out the rows that have no label")
    assert_all_finite(labels, input_name="y")
    check_consistent_length(table.numbers, labels)
    return labels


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
