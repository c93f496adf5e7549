"""Timing and scoring, the same way for every model. Needs numpy alone."""

import resource
import time

import numpy as np


def microseconds(function, rows, repeats=5):
    """Return the least CPU time per row, after a warm-up."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1e6 * min(times) / rows


def measure(fit, predict, predict_one, X, y, X_test, y_test):
    """Return accuracy (%), training CPU seconds, and µs for a row in a batch and on its own."""
    start = time.process_time()
    fit(X, y)
    seconds, singles = time.process_time() - start, [X_test[row : row + 1] for row in range(200)]
    return {
        "accuracy": 100 * float(np.mean(predict(X_test) == y_test)),
        "seconds": seconds,
        "batch": microseconds(lambda: predict(X_test), len(y_test), 3 if len(y_test) > 5000 else 20),
        "single": microseconds(lambda: [predict_one(row) for row in singles], len(singles), 3),
        "peak": _peak_gigabytes(),
    }


def label_lists(Y):
    """Return the columns that each row of a CSR matrix has."""
    return [columns.tolist() for columns in np.split(Y.indices, Y.indptr[1:-1])]


def precisions(ranked, Y):
    """Return the precision (%) of each row's first 1, 3 and 5 labels."""
    hits = np.zeros((len(ranked), 5))
    for row, (labels, truth) in enumerate(zip(ranked, label_lists(Y), strict=True)):
        hits[row, : len(labels)] = [label in truth for label in labels]
    return {f"P@{k}": 100 * hits[:, :k].mean() for k in (1, 3, 5)}


def measure_ranking(fit, rank, X_test, Y_test):
    """Return the precisions, training CPU seconds, and µs for a row's top five in a batch."""
    start = time.process_time()
    fit()
    seconds = time.process_time() - start
    timed = X_test[:2000]
    return precisions(rank(X_test, 5), Y_test) | {
        "seconds": seconds,
        "batch": microseconds(lambda: rank(timed, 5), 2000, 2),
        "peak": _peak_gigabytes(),
    }


def _peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
