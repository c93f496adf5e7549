"""Predicting from a file, and scoring against one: what the commands do, from Python."""

import math
import time
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from rdt_recoc.arrays import Float64Array, LabelArray, Matrix
from rdt_recoc.io.reading import read_chunks
from rdt_recoc.io.source import Source, as_source
from rdt_recoc.prediction.predictor import ClassPredictor, Model
from rl_core import InputError
from rl_core.runtime.errors import StrPath

# Figures by the names under which they are printed.
Results: TypeAlias = dict[str, float | None]

_MIN_PROBABILITY = 1e-15


def predict_file(model: Model, file: Source | StrPath) -> Iterator[str | float]:
    """Yield each row's prediction, in order, holding only a chunk of the file at a time."""
    predictor = model.as_predictor()
    for chunk in read_chunks(as_source(file), predictor.schema, labelled=False):
        yield from predictor.predict(chunk.X).tolist()


def evaluate_file(model: Model, file: Source | StrPath) -> Results:
    """Return what a model scores on a labelled file, and what it spends on each row."""
    predictor = model.as_predictor()
    source = as_source(file)
    metrics = _ClassMetrics(predictor) if isinstance(predictor, ClassPredictor) else _RegressionMetrics()
    n_rows = 0
    seconds = 0.0
    operations = 0.0
    for chunk in read_chunks(source, predictor.schema, labelled=True):
        if n_rows == 0:
            # This loads the kernels, which is no part of a row's cost.
            predictor.predict(chunk.X[:1])
        start = time.process_time()
        predicted = predictor.predict(chunk.X)
        seconds += time.process_time() - start
        n_rows += len(predicted)
        operations += float(predictor.operations(chunk.X).sum())
        metrics.add(chunk.X, predicted, chunk.parse_labels(predictor.targets.parse, source.path))
    if n_rows == 0:
        raise InputError("there are no rows in it", source.path)
    return {
        **metrics.results(n_rows),
        "rows": n_rows,
        "operations_per_row": operations / n_rows,
        "microseconds_per_row": 1e6 * seconds / n_rows,
    }


class _ClassMetrics:
    """Accuracy and log loss, summed over chunks."""

    def __init__(self, predictor: ClassPredictor) -> None:
        self.predictor = predictor
        self.n_right = 0
        self.n_unseen = 0
        self.total_loss = 0.0

    def add(self, X: Matrix, predicted: LabelArray, labels: LabelArray) -> None:
        probabilities = self.predictor.probability_of(X, labels).clip(min=_MIN_PROBABILITY)
        self.total_loss -= float(np.log(probabilities).sum())
        self.n_right += int((predicted == labels).sum())
        self.n_unseen += int((self.predictor.targets.encode(labels) < 0).sum())

    def results(self, n_rows: int) -> Results:
        return {
            "accuracy": self.n_right / n_rows,
            "log_loss": self.total_loss / n_rows,
            "classes": len(self.predictor.targets),
            "rows_of_unseen_classes": self.n_unseen,
        }


class _RegressionMetrics:
    """R² and the root mean squared error, summed over chunks."""

    def __init__(self) -> None:
        self.values: list[Float64Array] = []
        self.total_squared_error = 0.0

    def add(self, X: Matrix, predicted: LabelArray, labels: LabelArray) -> None:
        values = labels.astype(np.float64)
        self.values.append(values)
        self.total_squared_error += float(np.square(predicted.astype(np.float64) - values).sum())

    def results(self, n_rows: int) -> Results:
        variance = float(np.concatenate(self.values).var())
        squared_error = self.total_squared_error / n_rows
        return {"r2": 1 - squared_error / variance if variance else None, "rmse": math.sqrt(squared_error)}
