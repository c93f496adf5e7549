"""What a model predicts, and how the user's labels map to the numbers that it learns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, NumberArray
from rdt_recoc.data.labels import RawLabels, parse_like, parse_numbers


class Targets(Protocol):
    """One kind of answer. It is stored in the model."""

    def encode(self, labels: LabelArray) -> NumberArray:
        """Return the numbers that stand for these labels in a core."""

    def decode(self, outputs: NumberArray) -> LabelArray:
        """Return the labels that a core's outputs stand for."""

    def parse(self, labels: RawLabels) -> LabelArray:
        """Return a file's labels in a form that compares with ``decode``'s, or raise ``RowError``."""


@dataclass(slots=True)
class Classes:
    """One class for each row. A class's number is its place among the sorted ``names``."""

    names: LabelArray

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, labels: LabelArray) -> IntArray:
        """Return class numbers, and −1 for a label that is not a class."""
        places = np.searchsorted(self.names, labels).clip(max=len(self) - 1)
        return np.where(self.names[places] == labels, places, -1)

    def decode(self, outputs: NumberArray) -> LabelArray:
        return self.names[outputs.astype(np.intp, copy=False)]

    def parse(self, labels: RawLabels) -> LabelArray:
        return parse_like(labels, self.names)


@dataclass(slots=True)
class Numbers:
    """One number for each row, which the core learns standardised."""

    mean: float
    deviation: float

    @classmethod
    def fit(cls, labels: NumberArray, weights: Float64Array) -> "Numbers":
        values = labels.astype(np.float64)
        mean = np.average(values, weights=weights)
        variance = np.average(np.square(values - mean), weights=weights)
        return cls(float(mean), float(np.sqrt(variance)))

    def encode(self, labels: LabelArray) -> Float64Array:
        return (labels.astype(np.float64) - self.mean) / (self.deviation or 1.0)

    def decode(self, outputs: NumberArray) -> LabelArray:
        return self.mean + self.deviation * outputs

    def parse(self, labels: RawLabels) -> Float64Array:
        return parse_numbers(labels)
