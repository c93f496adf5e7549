"""The benchmarks' data, each as (X, y, X_test, y_test) with classes numbered from 0."""

from functools import cache

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from rdt_recoc import Source
from rdt_recoc.data.columns import NumberColumns
from rdt_recoc.data.dataset import chunks_of, is_sparse_problem
from rdt_recoc.data.schema import Schema
from rdt_recoc.io.chunk import join_chunks
from rdt_recoc.io.reading import read_chunks, read_training


@cache
def real(data, name):
    folder = data / "classification" / name
    file = min(path.name for path in folder.glob("train.*"))
    read = read_training(Source(folder / file))
    rows = read.rows
    schema = Schema(NumberColumns(rows.table.numbers.shape[1]), read.conventions)
    test = join_chunks(read_chunks(Source(folder / file.replace("train", "test")), schema, "classes"), file)
    X, X_test = (sparse.csr_matrix(part.table.numbers, dtype=np.float32) for part in (rows, test))
    if not is_sparse_problem(X):
        X, X_test = X.toarray(), X_test.toarray()
    classes, y = np.unique(rows.labels, return_inverse=True)
    return X, y, X_test, np.searchsorted(classes, test.labels)


@cache
def multilabel_set(data, name):
    """Return rows, which are texts or a matrix, and indicator matrices, for training and for testing."""
    paths = [min((data / "multilabel" / name).glob(f"{split}.*")) for split in ("train", "test")]
    train, test = (read_training(Source(path), "lists").rows for path in paths)
    binariser = MultiLabelBinarizer(sparse_output=True)
    Y = binariser.fit_transform([*train.labels, *test.labels]).astype(np.float32)
    # Labels that only the test rows have can never be given, and so play no part in a precision.
    Y = Y[:, Y[: len(train.labels)].getnnz(0) > 0]
    X, X_test = (
        part.table.strings[0] if part.table.strings else part.table.numbers for part in (train, test)
    )
    return X, Y[: len(train.labels)], X_test, Y[len(train.labels) :]


def gaussians(n_classes, seed, rows_per_class=8):
    """Return classes in 128 dimensions, with noise 0.3 of the centres' spread."""
    generator = np.random.default_rng(seed)
    centres = generator.standard_normal((n_classes, 128), np.float32)
    y = np.r_[np.repeat(np.arange(n_classes), rows_per_class), generator.integers(n_classes, size=10_000)]
    X = generator.standard_normal((len(y), 128), np.float32)
    for rows in chunks_of(len(y)):
        X[rows] = centres[y[rows]] + 0.3 * X[rows]
    return X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:]


def toy(n_classes, seed):
    """Return the thesis's 2-D classes (section 3.4.1). It does not give the deviations' range."""
    generator = np.random.default_rng(seed)
    centres, deviations = (
        generator.uniform(-1, 1, (n_classes, 2)),
        generator.uniform(0.04, 0.14, (n_classes, 2)),
    )
    y = np.tile(np.arange(n_classes), 100)
    X, half = generator.normal(centres[y], deviations[y]), 50 * n_classes
    return X[:half], y[:half], X[half:], y[half:]
