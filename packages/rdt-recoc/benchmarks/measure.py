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
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }
