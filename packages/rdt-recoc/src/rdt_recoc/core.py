"""What prediction asks of a fitted model, whether it is a tree or a coder."""

from typing import NamedTuple, Protocol, Self

from rdt_recoc.arrays import Float64Array, IntArray, Matrix, NumberArray, StoredArrays
from rdt_recoc.settings import MAX_BUDGET
from rl_core.runtime.settings import check_number

# The cost of a multi-label prediction is counted for this many labels.
COUNTED_LABELS = 5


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

    @property
    def least_budget(self) -> int:
        """The smallest budget under which it can answer."""

    def with_budget(self, budget: int | None) -> Self:
        """Return the same model, held to this many dot products for each row."""


def checked_budget(budget: int | None) -> int:
    """Return a budget as the kernels take it. Without one, it is more than any row could spend."""
    if budget is None:
        return MAX_BUDGET
    check_number("budget", budget, 1, MAX_BUDGET, whole=True)
    return int(budget)
