"""A column of categories, with a feature for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from rdt_recoc.data.fields.field import Encoded
from rdt_recoc.data.table import name_key


@dataclass(frozen=True)
class CategoryField:
    """A gap is one of the ``levels`` if training met it. A category that it never met has no feature."""

    levels: list[str]

    @classmethod
    def fit(cls, cells: list[str]) -> "CategoryField":
        return cls([]).extended(cells)

    @property
    def n_features(self) -> int:
        return len(self.levels)

    def extended(self, cells: list[str]) -> "CategoryField":
        new_levels = set(map(name_key, set(cells))).difference(self.levels)
        return CategoryField(self.levels + sorted(new_levels))

    def encode(self, cells: list[str]) -> Encoded:
        number_of_cell = {cell: self._numbers.get(name_key(cell), -1) for cell in set(cells)}
        numbers = np.fromiter(map(number_of_cell.__getitem__, cells), np.int32, len(cells))
        has_feature = numbers >= 0
        indptr = np.r_[0, has_feature.cumsum()]
        ones = np.ones(indptr[-1], np.float32)
        X = sparse.csr_array((ones, numbers[has_feature], indptr), (len(cells), len(self.levels)))
        return Encoded(X, has_feature & (numbers != self._numbers.get("", -1)))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {level: number for number, level in enumerate(self.levels)}
