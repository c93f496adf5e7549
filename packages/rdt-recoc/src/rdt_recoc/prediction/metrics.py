"""What a model scores on labelled rows, gathered a chunk at a time."""

import math
from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from rdt_recoc.arrays import BoolArray, Float64Array, LabelArray
from rdt_recoc.data.columns import Features
from rdt_recoc.data.labels import RawLabels, parse_numbers
from rdt_recoc.prediction.predictor import ClassPredictor

# Figures, and tables of them, by the names under which they are printed.
Results: TypeAlias = dict[str, Any]

_MIN_PROBABILITY = 1e-15
_CALIBRATION_BINS = 15
_MIN_SCORES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_LISTED = 10


def calibration_error(scores: Float64Array, is_right: BoolArray) -> float:
    """Return the mean gap between score and accuracy, over rows in 15 bins of equal width."""
    bins = (scores * _CALIBRATION_BINS).astype(np.intp).clip(max=_CALIBRATION_BINS - 1)
    return float(abs(np.bincount(bins, scores - is_right)).sum() / len(scores))


class ClassMetrics:
    """Accuracy, log loss and calibration; with ``per_class``, also where the mistakes are."""

    def __init__(self, predictor: ClassPredictor, per_class: bool) -> None:
        self.predictor = predictor
        self.per_class = per_class
        self.scores: list[Float64Array] = []
        self.are_right: list[BoolArray] = []
        self.n_unseen = 0
        self.total_loss = 0.0
        self.pairs: Counter[tuple[Any, Any]] = Counter()

    def add(self, rows: Features, predicted: LabelArray, raw_labels: RawLabels) -> None:
        labels = self.predictor.targets.parse(raw_labels)
        of_first, of_label = self.predictor.scores_beside(rows, labels)
        self.total_loss -= float(np.log(of_label.clip(min=_MIN_PROBABILITY)).sum())
        self.scores.append(of_first)
        self.are_right.append(predicted == labels)
        self.n_unseen += int((self.predictor.targets.encode(labels) < 0).sum())
        if self.per_class:
            self.pairs.update(zip(labels.tolist(), predicted.tolist(), strict=True))

    def results(self) -> Results:
        scores = np.concatenate(self.scores)
        is_right = np.concatenate(self.are_right)
        results = {
            "accuracy": float(is_right.mean()),
            "log_loss": self.total_loss / len(scores),
            "calibration_error": calibration_error(scores, is_right),
            "mean_score": float(scores.mean()),
            "classes": len(self.predictor.targets),
            "rows_of_unseen_classes": self.n_unseen,
            "coverage": [_answered(scores, is_right, min_score) for min_score in _MIN_SCORES],
        }
        if self.per_class:
            results["weakest_classes"] = self._weakest_classes()
            results["confusions"] = self._confusions()
        return results

    def _weakest_classes(self) -> list[Results]:
        """Return the classes of lowest F1, the harmonic mean of recall and precision."""
        n_rows: Counter[Any] = Counter()
        n_predicted: Counter[Any] = Counter()
        for (label, predicted), count in self.pairs.items():
            n_rows[label] += count
            n_predicted[predicted] += count
        classes: list[Results] = []
        for label, count in n_rows.most_common():
            n_right = self.pairs[label, label]
            classes.append(
                {
                    "class": _shown(label),
                    "rows": count,
                    "recall": n_right / count,
                    "precision": n_right / n_predicted[label] if n_predicted[label] else None,
                    "f1": 2 * n_right / (count + n_predicted[label]),
                }
            )
        return sorted(classes, key=lambda entry: entry["f1"])[:_LISTED]

    def _confusions(self) -> list[Results]:
        mistakes = [(pair, count) for pair, count in self.pairs.most_common() if pair[0] != pair[1]]
        return [
            {"class": _shown(label), "predicted": predicted, "rows": count}
            for (label, predicted), count in mistakes[:_LISTED]
        ]


def _shown(label: object) -> object:
    """A file's labels are read as floats to compare with classes that are numbers."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _answered(scores: Float64Array, is_right: BoolArray, min_score: float) -> Results:
    is_answered = scores >= min_score
    accuracy = float(is_right[is_answered].mean()) if is_answered.any() else None
    return {"min_score": min_score, "answered": float(is_answered.mean()), "accuracy": accuracy}


class RegressionMetrics:
    """R² and the root mean squared error."""

    def __init__(self) -> None:
        self.values: list[Float64Array] = []
        self.total_squared_error = 0.0

    def add(self, rows: Features, predicted: LabelArray, raw_labels: RawLabels) -> None:
        values = parse_numbers(raw_labels)
        self.values.append(values)
        self.total_squared_error += float(np.square(predicted.astype(np.float64) - values).sum())

    def results(self) -> Results:
        values = np.concatenate(self.values)
        variance = float(values.var())
        squared_error = self.total_squared_error / len(values)
        return {"r2": 1 - squared_error / variance if variance else None, "rmse": math.sqrt(squared_error)}
