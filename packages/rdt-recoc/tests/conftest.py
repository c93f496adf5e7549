import numpy as np
import pytest
from scipy import sparse

from rdt_recoc import Source
from rdt_recoc.data.columns import TableColumns
from rdt_recoc.data.fields.numbers import NumberFields
from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.data.table import Column


@pytest.fixture(scope="session")
def blobs():
    """Make Gaussian classes, as (X, y, X_test, y_test)."""

    def make(classes, rows_per_class, features=8, noise=0.2, seed=0):
        generator = np.random.default_rng(seed)
        centres = generator.normal(size=(classes, features))
        y = np.r_[np.repeat(np.arange(classes), rows_per_class), generator.integers(classes, size=500)]
        X = centres[y] + noise * generator.normal(size=(len(y), features))
        return X[:-500], y[:-500], X[-500:], y[-500:]

    return make


@pytest.fixture(scope="session")
def topics():
    """Make sparse rows: three of their class's five words, and three of any."""

    def make(classes, rows_per_class, features=5000):
        generator = np.random.default_rng(0)
        words = generator.integers(features, size=(classes, 5))
        y = np.r_[np.repeat(np.arange(classes), rows_per_class), generator.integers(classes, size=500)]
        own = generator.permuted(words[y], axis=1)[:, :3]
        columns = np.c_[own, generator.integers(features, size=(len(y), 3))]
        X = sparse.csr_array(
            (np.ones(columns.size), columns.ravel(), 6 * np.arange(len(y) + 1)), (len(y), features)
        )
        return X[:-500], y[:-500], X[-500:], y[-500:]

    return make


@pytest.fixture
def write(tmp_path):
    """Write a file, and return it as a Source."""

    def write(content, name="rows.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return Source(tmp_path / name, **options)

    return write


@pytest.fixture(scope="session")
def schema_of():
    """Make the schema of a model of numbers with these names or positions."""

    def make(*names, **conventions):
        inputs = [Column("number", n) if isinstance(n, str) else Column("number", position=n) for n in names]
        columns = TableColumns(inputs, NumberFields([0.0] * len(names), []), [], [])
        return Schema(columns, Conventions(**conventions))

    return make


@pytest.fixture(scope="session")
def sentences():
    """Make texts of made-up words: two of their class's six, and four of a hundred common ones."""

    def make(classes, rows_per_class, seed=0, own_share=1.0):
        letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (100 + 6 * classes, 6))
        words = np.array(["".join(word) for word in letters])
        generator = np.random.default_rng(seed)
        y = np.tile(np.arange(classes), rows_per_class)
        is_own = generator.random((len(y), 2)) < own_share
        topic = np.where(is_own, y[:, None], generator.integers(classes, size=is_own.shape))
        numbers = np.c_[
            100 + 6 * topic + generator.integers(6, size=topic.shape),
            generator.integers(100, size=(len(y), 4)),
        ]
        return [" ".join(row) for row in words[generator.permuted(numbers, axis=1)]], y

    return make
