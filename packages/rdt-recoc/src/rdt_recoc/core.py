"""What prediction asks of a fitted model, whether it is a tree or a coder."""

from typing import NamedTuple, Protocol

from rdt_recoc.arrays import Float64Array, IntArray, Matrix, NumberArray, StoredArrays


class Ranking(NamedTuple):
    """Each row's likeliest ``classes`` ``[N, k]``, best first, and their ``probabilities``.

    Where the model met fewer than k classes, the rest are −1.
    """

    classes: IntArray
    probabilities: Float64Array


class Core(Protocol):
    """A fitted model on rows of features. It knows nothing of columns, class names or files."""

    @property
    def chunk_rows(self) -> int:
        """The most rows that it should be given at a time, to keep its memory small."""

    @property
    def arrays(self) -> StoredArrays:
        """What a model file holds of it."""

    def predict(self, X: Matrix) -> NumberArray:
        """Return each row's class number or, for a regression, its standardised value."""

    def operations(self, X: Matrix) -> IntArray:
        """Return how many dot products each row's prediction takes."""


class RankingCore(Core, Protocol):
    """The core of a classifier."""

    def rank(self, X: Matrix, k: int) -> Ranking:
        """Return the k likeliest classes. The first is the one that ``predict`` gives."""
