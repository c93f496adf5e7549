import numpy as np
import pytest
from scipy import sparse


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
