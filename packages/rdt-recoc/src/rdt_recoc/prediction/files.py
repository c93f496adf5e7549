"""Training on, predicting from and scoring against files: what the command line does, from Python."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from rdt_recoc.io.labels import as_classes, as_numbers, like_classes
from rdt_recoc.io.reading import read_chunks, read_training
from rdt_recoc.io.source import Chunk, Source, Wanted
from rdt_recoc.prediction.predictor import Predictor, as_predictor
from rl_core import InputError
from rl_core.runtime.errors import StrPath


def _source(file: Source | StrPath) -> Source:
    return file if isinstance(file, Source) else Source(file)


def fit_file(model: Any, file: Source | StrPath, **options: Any) -> Any:
    """Fit an estimator to a labelled file, and return it. It remembers how to read others like it.

    ``options`` go to ``fit``.
    """
    from sklearn.base import is_regressor

    source = _source(file)
    rows, schema = read_training(source)
    targets = (as_numbers if is_regressor(model) else as_classes)(rows, source.path)
    try:
        return model.fit(rows.X, targets, **options)
    finally:
        # Also for the model that a diverged run leaves.
        model.schema_ = schema


def read_for(model: Predictor, file: Source | StrPath, labelled: bool) -> Iterator[Chunk]:
    """Yield a file's rows in chunks, with the model's columns in the model's order."""
    return read_chunks(_source(file), model.schema, Wanted(model.core.n_features, labelled))


def predict_file(model: Any, file: Source | StrPath) -> Iterator[Any]:
    """Yield each row's prediction, in order, holding only a chunk of the file at a time."""
    model = as_predictor(model)
    for chunk in read_for(model, file, labelled=False):
        yield from model.predict(chunk.X).tolist()


def evaluate_file(model: Any, file: Source | StrPath) -> dict[str, Any]:
    """Return what a model scores on a labelled file, and what it spends on each row."""
    model, path, targets = as_predictor(model), _source(file).path, []
    totals: Any = Counter()
    for chunk in read_for(model, file, labelled=True):
        if not totals:
            # Loads the kernels, which is no part of a row's cost.
            model.predict(chunk.X[:1])
        start = time.process_time()
        predicted = model.predict(chunk.X)
        totals.update(
            seconds=time.process_time() - start,
            rows=len(predicted),
            operations=model.operations(chunk.X).sum(),
        )
        if model.classes is None:
            targets.append(as_numbers(chunk, path))
            totals.update(squares=np.square(predicted - targets[-1]).sum())
        else:
            labels = like_classes(chunk, model.classes, path)
            losses = -np.log(model.probability_of(chunk.X, labels).clip(min=1e-15))
            totals.update(
                right=(predicted == labels).sum(),
                loss=losses.sum(),
                unseen=(~np.isin(labels, model.classes)).sum(),
            )
    if not (rows := totals["rows"]):
        raise InputError("there are no rows in it", path)
    if model.classes is None:
        variance, error = np.concatenate(targets).var(), float(totals["squares"] / rows)
        scores = {"r2": float(1 - error / variance) if variance else None, "rmse": error**0.5}
    else:
        scores = {
            "accuracy": float(totals["right"] / rows),
            "log_loss": float(totals["loss"] / rows),
            "classes": len(model.classes),
            "rows_of_unseen_classes": int(totals["unseen"]),
        }
    spent = {
        "operations_per_row": float(totals["operations"] / rows),
        "microseconds_per_row": 1e6 * totals["seconds"] / rows,
    }
    return scores | {"rows": rows} | spent
