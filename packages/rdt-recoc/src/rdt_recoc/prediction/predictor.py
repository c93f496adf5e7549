"""A trained model on float rows in its own column order.

The estimators add scikit-learn's input checks to this. The commands use it alone, and start in half the time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rdt_recoc.codes.model import Coder
from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import chunks_of
from rdt_recoc.data.schema import Schema
from rdt_recoc.tree.model import Tree, TreeSearch
from rl_core.runtime.errors import StrPath
from rl_core.runtime.model_file import ModelFile, open_model
from rl_core.runtime.settings import check_number
from rl_core.runtime.threads import map_in_order

PACKAGE, KINDS = "rdt-recoc", ("rdt", "rdt-regressor", "recoc")
# Enough classes to hold all but a negligible part of a row's probability.
_CLASSES_WITH_MASS = 32


@dataclass(slots=True)
class Predictor:
    """
    Attributes:
        core: Gives class numbers: ``classify`` the best, and ``rank`` the k best with their probabilities.
        classes: Their names, or ``None`` for regression.
        schema: How files are read for this model.
    """

    core: Any
    classes: Array
    schema: Schema
    threads: int = 1

    @classmethod
    def from_file(cls, model: ModelFile) -> "Predictor":
        """Check and take a model file's contents, inside ``open_model``."""
        stored, classes = model.metadata, None
        check_number("n_features", n_features := stored["n_features"], 1, model.size, whole=True)
        schema = Schema.from_metadata(stored) or Schema()
        if stored["feature_names"] is not None:
            names = np.array(stored["feature_names"], object).reshape(n_features)
            schema = replace(schema, columns=names.tolist())
        if model.kind == "rdt-regressor":
            model.array("target_frame", np.float64, (2,))
        else:
            class_type = np.dtype(stored["class_type"])
            if class_type.kind not in "UObiuf" or not stored["classes"]:
                raise ValueError("its classes are neither text nor numbers")
            classes = np.array(stored["classes"], str if class_type.kind == "U" else class_type).ravel()
        n_classes = 1 if classes is None else len(classes)
        if model.kind == "recoc":
            return cls(Coder(model.arrays, n_features, n_classes), classes, schema)
        tree, beam = Tree(model.arrays, n_features, n_classes), stored["settings"].get("beam")
        return cls(TreeSearch(tree, 1 if classes is None else beam), classes, schema)

    def map(self, function: Callable[[Array], Array], rows: Array) -> Array:
        """Apply a function of rows chunk by chunk, on the threads."""
        size = max(256, min(self.core.chunk_rows, -(-rows.shape[0] // self.threads)))
        if rows.shape[0] <= size:
            return function(rows)
        chunks = (rows[chunk] for chunk in chunks_of(rows.shape[0], size))
        return np.concatenate(list(map_in_order(function, chunks, self.threads)))

    def predict(self, rows: Array) -> Array:
        if self.classes is None:
            return self.map(self.core.regress, rows)
        return self.classes[self.map(self.core.classify, rows)]

    def operations(self, rows: Array) -> Array:
        return self.map(self.core.operations, rows).astype(np.float64)

    def probabilities(self, rows: Array) -> Array:
        table = np.empty((rows.shape[0], len(self.classes)))

        def fill(chunk: slice) -> None:
            classes, scores, table[chunk] = self._ranking(rows[chunk], 1)
            met = classes >= 0
            table[chunk][np.nonzero(met)[0], classes[met]] = scores[met]

        list(map_in_order(fill, chunks_of(len(table), min(self.core.chunk_rows, 1024)), self.threads))
        return table

    def top_k(self, rows: Array, k: int) -> tuple[Array, Array]:
        """Return each row's k likeliest classes, and their probabilities."""
        check_number("k", k, 1, len(self.classes), whole=True)

        def top(rows: Array) -> Array:
            classes, scores, _ = self._ranking(rows, k)
            return np.stack([_fill_ranks(classes[:, :k]), scores[:, :k]], 1)

        classes, scores = self.map(top, rows).transpose(1, 0, 2)
        return self.classes[classes.astype(np.intp)], scores

    def probability_of(self, rows: Array, labels: Array) -> Array:
        places = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
        found = np.empty(len(labels))
        for chunk in chunks_of(len(labels), self.core.chunk_rows):
            classes, scores, floor = self._ranking(rows[chunk], 1)
            found[chunk] = np.max(np.where(classes == places[chunk, None], scores, floor), axis=1)
        return np.where(self.classes[places] == labels, found, 0.0)

    def _ranking(self, rows: Array, k: int) -> tuple[Array, Array, Array]:
        """Return at least k ranked classes, their probabilities, and that of any other, ``[N, 1]``."""
        classes, scores = self.core.rank(rows, max(k, _CLASSES_WITH_MASS))
        scores[:, _CLASSES_WITH_MASS:] = 0
        floor = (1 - scores.sum(1, keepdims=True)).clip(min=0) / len(self.classes)
        return classes, scores + floor, floor


def open_predictor(path: StrPath, threads: int = 1) -> Predictor:
    with open_model(path, PACKAGE, *KINDS) as model:
        return replace(Predictor.from_file(model), threads=threads)


def as_predictor(model: Any) -> Predictor:
    """Accept a fitted estimator too."""
    return model if isinstance(model, Predictor) else model._predictor()


def _fill_ranks(classes: Array) -> Array:
    """Replace each −1 in ``[N, k]`` by the lowest class that its row does not yet hold."""
    k, missing = classes.shape[1], classes < 0
    if not missing.any():
        return classes
    taken = np.zeros((len(classes), k + 1), bool)
    np.put_along_axis(taken, np.where(~missing & (classes < k), classes, k), True, axis=1)
    free = np.argsort(taken[:, :k], axis=1, kind="stable")
    return np.where(missing, np.take_along_axis(free, (missing.cumsum(1) - 1).clip(min=0), axis=1), classes)
