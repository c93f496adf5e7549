"""What the estimators that are trees share."""

from numpy.typing import ArrayLike
from scipy import sparse
from threadpoolctl import threadpool_limits

from rdt_recoc.arrays import Int32Array
from rdt_recoc.estimators.base import Change, Estimator
from rdt_recoc.settings import TreeSettings
from rdt_recoc.tree.model import Tree
from rl_core.runtime.training import refuse_ranks


class TreeEstimator(Estimator[TreeSettings]):
    settings_class = TreeSettings
    tree_: Tree

    def _all_or_nothing(self, change: Change) -> None:
        refuse_ranks("a tree, unlike RECOC,")
        # The rounding of BLAS depends on its number of threads, and a tree must not.
        with threadpool_limits(1, "blas"):
            super()._all_or_nothing(change)

    def apply(self, X: ArrayLike) -> Int32Array:
        """Return the number of the leaf at the end of each row's likeliest path."""
        return self.as_predictor().map_chunks(self.tree_.leaves, self._features(X).X)

    def decision_path(self, X: ArrayLike) -> sparse.csr_matrix:
        """Return an indicator ``[N, nodes]`` of the nodes on each row's likeliest path."""
        leaves = self.apply(X)
        return self.tree_.paths(leaves)
