"""What a model keeps for one column of strings."""

from typing import NamedTuple, Protocol, Self

from rdt_recoc.arrays import BoolArray, Matrix


class Encoded(NamedTuple):
    """Some of the rows' features, and whether each row had anything there that the model knows."""

    X: Matrix
    is_known: BoolArray


class Field(Protocol):
    @property
    def n_features(self) -> int: ...

    def encode(self, cells: list[str]) -> Encoded:
        """Return the cells' features, or raise ``RowError``."""

    def extended(self, cells: list[str]) -> Self:
        """Return a field with the same first features, and more for what is new in these cells."""
