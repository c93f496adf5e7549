"""Predicting from a file, and scoring against one: what the commands do, from Python."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rdt_recoc.arrays import Matrix
from rdt_recoc.data.columns import Features
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.reading import read_chunks
from rdt_recoc.io.source import Source, as_source
from rdt_recoc.prediction.label_metrics import LabelMetrics
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.metrics import ClassMetrics, RegressionMetrics, Results
from rdt_recoc.prediction.predictor import ClassPredictor, Model, Predictor
from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line


def label_kind_of(predictor: Predictor) -> LabelKind:
    if isinstance(predictor, LabelPredictor):
        return "lists"
    return "classes" if isinstance(predictor, ClassPredictor) else "numbers"


def features_of(chunk: Chunk, predictor: Predictor, source: Source) -> Features:
    with chunk.locating_errors(source.path):
        return predictor.schema.columns.encode(chunk.table)


@contextmanager
def locating_refusal(X: Matrix, chunk: Chunk, predictor: Predictor, source: Source) -> Iterator[None]:
    """If the core refuses these rows, as it does numbers that overflow, find the line of the first."""
    try:
        yield
    except InputError:
        for row, line in enumerate(chunk.lines):
            with at_line(source.path, line):
                predictor.predict(X[row : row + 1])
        raise


def predict_file(model: Model, file: Source | StrPath) -> Iterator[str | float | list[str]]:
    """Yield each row's prediction, in order, holding only a chunk of the file at a time."""
    predictor = model.as_predictor()
    source = as_source(file)
    for chunk in read_chunks(source, predictor.schema):
        X = features_of(chunk, predictor, source).X
        with locating_refusal(X, chunk, predictor, source):
            predicted = predictor.predict(X)
        yield from predicted.tolist()


def _metrics_of(predictor: Predictor, per_class: bool) -> ClassMetrics | LabelMetrics | RegressionMetrics:
    if isinstance(predictor, ClassPredictor):
        return ClassMetrics(predictor, per_class)
    if per_class:
        raise InputError("--per-class is for classifiers of one class a row")
    return LabelMetrics(predictor) if isinstance(predictor, LabelPredictor) else RegressionMetrics()


def evaluate_file(model: Model, file: Source | StrPath, per_class: bool = False) -> Results:
    """Return what a model scores on a labelled file, and what it spends on each row.

    Args:
        per_class: Also list the weakest classes, and the commonest confusions.
    """
    predictor = model.as_predictor()
    source = as_source(file)
    metrics = _metrics_of(predictor, per_class)
    n_rows = 0
    n_unlabelled = 0
    seconds = 0.0
    operations = 0.0
    for chunk in read_chunks(source, predictor.schema, label_kind_of(predictor)):
        n_unlabelled += chunk.n_unlabelled
        if not len(chunk.table):
            continue
        rows = features_of(chunk, predictor, source)
        with locating_refusal(rows.X, chunk, predictor, source):
            if n_rows == 0:
                # This loads the kernels, which is no part of a row's cost.
                predictor.predict(rows.X[:1])
            start = time.process_time()
            predicted = predictor.predict(rows.X)
            seconds += time.process_time() - start
        n_rows += len(predicted)
        operations += float(predictor.operations(rows.X).sum())
        with chunk.locating_errors(source.path):
            metrics.add(rows, predicted, chunk.labels)
    if n_rows == 0:
        raise InputError("there are no rows with a label in it", source.path)
    return {
        **metrics.results(),
        "rows": n_rows,
        **({"rows_without_label": n_unlabelled} if n_unlabelled else {}),
        "operations_per_row": operations / n_rows,
        "microseconds_per_row": 1e6 * seconds / n_rows,
    }
