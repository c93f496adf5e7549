"""A trained tree, and the cores that predict with it: of classes, of labels, and of numbers."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import (
    Float32Array,
    Float64Array,
    FloatArray,
    Int32Array,
    Int64Array,
    IntArray,
    Matrix,
    StoredArrays,
)
from rdt_recoc.core import COUNTED_LABELS, Ranking, checked_budget
from rdt_recoc.data.dataset import to_dense
from rdt_recoc.settings import MAX_BEAM, MAX_BUDGET
from rdt_recoc.tree.greedy import descend, descend_one, leaf_values
from rdt_recoc.tree.label_search import search_labels
from rdt_recoc.tree.layout import Batch, lay_out
from rdt_recoc.tree.parameters import FIRST_BRANCH, FIRST_UNIT, SparseWeights, TreeParameters
from rdt_recoc.tree.search import SearchResults, search
from rl_core import InputError
from rl_core.runtime.settings import check_number

_DENSE_BEAM = 32
# A tree from class means knows when it has not found the class, so only such rows pay for more leaves.
_CENTROID_BEAM = 128
# A sparse leaf costs more, and a wide tree leaves fewer branches to try.
_SPARSE_BEAM = 6
# Further leaves seldom change a row's first five labels, and each costs as much as the first.
_MULTILABEL_BEAM = 5
# The leaves that are visited to rank the classes after the first.
_RANKING_LEAVES = 8
_MAX_DEPTH = 64
_MAX_CHUNK_ROWS = 2**16
_MAX_CHUNK_VALUES = 2**22
_NOT_FINITE = "X contains NaN, infinity or a value too large for float32"
_NO_ROWS = Batch(np.zeros((0, 0)), np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


class Tree:
    """Checked ``TreeParameters``, and the calls into the kernels that read them.

    A regression tree has one class.

    Attributes:
        is_binary: Whether each inner node has two children and dense floats, so that ``descend`` serves.
        is_plain: Whether it is binary, and its leaves are constant.
    """

    def __init__(
        self, parameters: TreeParameters, n_features: int, n_classes: int, is_multilabel: bool = False
    ) -> None:
        parameters.check_structure(n_classes)
        if is_multilabel and not parameters.unit_counts.all():
            raise ValueError("a leaf of a multi-label tree has no units")
        self.parameters = parameters
        self.arrays = parameters.to_arrays()
        self.n_features = n_features
        self.parents = parameters.parents()
        self.depths = _depths(self.parents)
        self.layout = lay_out(parameters, int(self.depths.max()), is_multilabel)
        self.n_leaves = parameters.n_nodes - parameters.n_inner
        self.is_sparse = isinstance(parameters.weights, SparseWeights)
        n_inner_units = int(parameters.nodes[parameters.n_inner, FIRST_UNIT])
        self.has_linear_leaves = len(parameters.bias) > n_inner_units
        has_floats = not self.is_sparse and not len(self.layout.unit_scales)
        self.is_binary = has_floats and n_inner_units == parameters.n_inner
        self.is_plain = self.is_binary and not self.has_linear_leaves
        self.chunk_rows = _MAX_CHUNK_ROWS
        if not self.is_sparse:
            self.chunk_rows = min(_MAX_CHUNK_ROWS, _MAX_CHUNK_VALUES // n_features + 1)

    def branches_of(self, node: int) -> slice:
        first_branches = self.layout.nodes[:, FIRST_BRANCH]
        return slice(first_branches[node], first_branches[node + 1])

    @cached_property
    def best_classes(self) -> Int32Array:
        """Each node's first class of highest value, which is the answer at a constant leaf."""
        tree = self.parameters
        node_of_branch = np.repeat(np.arange(tree.n_nodes), tree.branch_counts)
        by_node_and_value = np.lexsort((-tree.values, node_of_branch))
        return tree.branches[by_node_and_value[tree.nodes[:-1, FIRST_BRANCH]]]

    @cached_property
    def _binary_layout(self) -> tuple[Float64Array, Float32Array, Int32Array, int]:
        """The first four arguments of ``descend``."""
        layout = self.layout
        n_inner = layout.n_inner
        n_nodes = self.parameters.n_nodes
        hyperplanes = np.zeros((n_nodes, self.n_features + 1), np.float32)
        hyperplanes[:n_inner, :-1] = layout.weights[:n_inner]
        hyperplanes[:n_inner, -1] = layout.bias[:n_inner]
        children = np.repeat(np.arange(n_nodes, dtype=np.int32), 2).reshape(-1, 2)
        children[:n_inner] = layout.branches[: 2 * n_inner].reshape(-1, 2)
        return layout.standardisation, hyperplanes, children, layout.depth

    def _batch(self, X: Matrix) -> Batch:
        if X.shape[1] != self.n_features:
            raise InputError(f"X has {X.shape[1]} features, but the tree takes {self.n_features}")
        if not self.is_sparse:
            return Batch(to_dense(X), _NO_ROWS.indptr, _NO_ROWS.columns, _NO_ROWS.values)
        rows = sparse.csr_array(X) if isinstance(X, np.ndarray) else X
        if rows.nnz and not 0 <= rows.indices.min() <= rows.indices.max() < self.n_features:
            raise InputError("X holds a column index outside its own shape")
        values = rows.data.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise InputError(_NOT_FINITE)
        columns = rows.indices.astype(np.int32, copy=False)
        return Batch(_NO_ROWS.dense, rows.indptr.astype(np.int64), columns, values)

    def search(
        self, X: Matrix, k: int, beam: int, min_leaves: int = 1, budget: int = MAX_BUDGET
    ) -> SearchResults:
        """Return each row's k best classes or labels. The kernel ``search`` explains the limits."""
        n_rows = X.shape[0]
        results = SearchResults(
            np.empty((n_rows, k), np.int32),
            np.empty((n_rows, k)),
            np.empty(n_rows, np.int32),
            np.empty(n_rows, np.int32),
        )
        beam = min(beam, self.n_leaves)
        min_leaves = min(min_leaves, self.n_leaves)
        if self.layout.is_multilabel:
            bad_row = search_labels(self.layout, self._batch(X), beam, budget, results)
        else:
            bad_row = search(self.layout, self._batch(X), beam, min_leaves, budget, results)
        if bad_row >= 0:
            raise InputError(_NOT_FINITE)
        return results

    def leaves(self, X: Matrix) -> Int32Array:
        """Return the node at the end of each row's likeliest path."""
        if not self.is_binary:
            return self.search(X, k=1, beam=1).leaves
        leaves = np.empty(X.shape[0], np.int32)
        bad_row = descend(*self._binary_layout, self._batch(X).dense, leaves)
        if bad_row >= 0:
            raise InputError(_NOT_FINITE)
        return leaves

    def classify_one(self, x: FloatArray) -> int:
        """Return the class of one dense row, for a plain tree and a beam of 1."""
        leaf = descend_one(*self._binary_layout, x)
        if leaf < 0:
            raise InputError(_NOT_FINITE)
        return self.best_classes[leaf]

    def regress(self, X: Matrix) -> Float64Array:
        return leaf_values(self.layout, self._batch(X), self.leaves(X))

    def paths(self, leaves: IntArray) -> sparse.csr_matrix:
        """Return an indicator ``[N, nodes]`` of the nodes from the root to each leaf."""
        ancestors = [leaves]
        for _ in range(self.layout.depth):
            ancestors.append(_step_up(self.parents, ancestors[-1]))
        nodes = np.stack(ancestors[::-1], 1)
        indptr = np.r_[0, np.cumsum(self.depths[leaves] + 1)]
        ones = np.ones(indptr[-1], np.int64)
        return sparse.csr_matrix((ones, nodes[nodes >= 0], indptr), (len(leaves), len(self.parents)))


class SearchedTree:
    """A tree with the limits of its search, which can change without training.

    Args:
        beam: The most leaves that a decision may visit. If there is a budget, that alone decides by default.
        budget: The most dot products that a row may take.
    """

    least_budget = 1

    def __init__(self, tree: Tree, beam: int | None, budget: int | None = None) -> None:
        self._given_beam = beam
        if beam is None:
            beam = _default_beam(tree) if budget is None else MAX_BEAM
        elif beam != 1:
            check_number("beam", beam, 1, MAX_BEAM, whole=True)
        self.tree = tree
        self.beam = int(beam)
        self.budget = checked_budget(budget)
        self.arrays: StoredArrays = tree.arrays
        self.chunk_rows = tree.chunk_rows

    def with_budget(self, budget: int | None) -> Self:
        return type(self)(self.tree, self._given_beam, budget)

    def _search(self, X: Matrix, k: int, min_leaves: int = 1) -> SearchResults:
        return self.tree.search(X, k, self.beam, min_leaves, self.budget)


class ClassificationTree(SearchedTree):
    """A ``RankingCore`` of one class for each row."""

    def predict(self, X: Matrix) -> Int32Array:
        if self.tree.is_plain and self.beam == 1 and self.budget >= self.tree.layout.depth:
            return self.tree.best_classes[self.tree.leaves(X)]
        return self._search(X, 1).classes[:, 0]

    def rank(self, X: Matrix, k: int) -> Ranking:
        results = self._search(X, k, _RANKING_LEAVES)
        return Ranking(results.classes, results.scores)

    def operations(self, X: Matrix) -> Int32Array:
        return self._search(X, 1).operations


class MultiLabelTree(SearchedTree):
    """A ``RankingCore`` of several labels for each row, whose probabilities need not add up to 1."""

    def predict(self, X: Matrix) -> Int32Array:
        """Return each row's likeliest label."""
        return self._search(X, 1).classes[:, 0]

    def rank(self, X: Matrix, k: int) -> Ranking:
        results = self._search(X, k)
        return Ranking(results.classes, results.scores)

    def operations(self, X: Matrix) -> Int32Array:
        return self._search(X, COUNTED_LABELS).operations


class RegressionTree:
    """A ``Core`` that answers from the leaf at the end of each row's likeliest path."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.arrays: StoredArrays = tree.arrays
        self.chunk_rows = tree.chunk_rows

    def predict(self, X: Matrix) -> Float64Array:
        return self.tree.regress(X)

    def operations(self, X: Matrix) -> Int32Array:
        return self.tree.search(X, k=1, beam=1).operations


def _default_beam(tree: Tree) -> int:
    if tree.layout.is_multilabel:
        return _MULTILABEL_BEAM
    if not tree.has_linear_leaves:
        return 1
    if len(tree.layout.unit_scales):
        return _CENTROID_BEAM
    return _SPARSE_BEAM if tree.is_sparse else _DENSE_BEAM


def _step_up(parents: Int64Array, nodes: IntArray) -> Int64Array:
    """Return the nodes' parents. Above the root, all is −1."""
    return np.where(nodes > 0, parents[nodes], -1)


def _depths(parents: Int64Array) -> Int64Array:
    depths = np.zeros(len(parents), np.int64)
    ancestors = parents
    while (ancestors >= 0).any():
        if depths.max() >= _MAX_DEPTH:
            raise ValueError(f"the tree is over {_MAX_DEPTH} levels deep")
        depths[ancestors >= 0] += 1
        ancestors = _step_up(parents, ancestors)
    return depths
