"""A trained tree: checked arrays, and the calls into the kernels that read them."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array
from rdt_recoc.tree.search import (
    FIRST_BRANCH,
    FIRST_UNIT,
    Answers,
    Batch,
    Layout,
    descend,
    descend_one,
    regress,
    search,
)
from rl_core import InputError
from rl_core.runtime.model_file import ModelFile
from rl_core.runtime.settings import check_number

# A sparse leaf costs more, and a wide tree leaves fewer branches to try.
_DENSE_BEAM, _SPARSE_BEAM = 32, 6
# Leaves visited to rank the classes after the first.
_RANKING_DIVES = 8
_NO_ROWS = Batch(np.zeros((0, 0)), np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


class Tree:
    """The arrays are ``Layout``'s, but for sparse weights, which are stored as CSC ``[units, D]``.

    A regression tree has one class."""

    def __init__(self, arrays: dict[str, Array], n_features: int, n_classes: int) -> None:
        self.n_features, self.n_classes, self.is_sparse = n_features, n_classes, "weights" not in arrays
        take = ModelFile({}, arrays).array
        nodes, bias = take("nodes", np.int32, (None, 2)), take("bias", np.float32, (None,))
        branches, n_inner = take("branches", np.int32, (None,)), int(take("n_inner", np.int32, ()))
        self.parents = _check_structure(nodes, branches, n_inner, len(bias), n_classes)
        self.depths = _depths(self.parents)
        if self.is_sparse:
            units = take("feature_units", np.int32, (None,), (0, len(bias)))
            starts = take("feature_starts", np.int64, (n_features + 1,), (0, len(units) + 1))
            columns = starts, units, take("feature_weights", np.float32, units.shape)
            if not sparse.csc_array(columns[::-1], (len(bias), n_features)).has_canonical_format:
                raise ValueError("the sparse weights are out of order")
            runs = _index_runs(*columns, nodes)
            dense = np.zeros((2, 0)), np.zeros((len(bias), 0), np.float32)
        else:
            runs = np.zeros(1, np.int32), np.zeros((0, 2), np.int32), np.zeros(0, np.uint32), 0
            dense = (
                take("frame", np.float64, (2, n_features)),
                take("weights", np.float32, (len(bias), n_features)),
            )
        values, widest = (
            take("values", np.float32, branches.shape),
            int(np.diff(nodes[:, FIRST_BRANCH]).max()),
        )
        self.layout = Layout(
            nodes, branches, values, bias, *dense, *runs, n_inner, widest, int(self.depths.max())
        )
        self.arrays = arrays
        self.has_linear_leaves = bool(nodes[-1, FIRST_UNIT] > nodes[n_inner, FIRST_UNIT])
        # Binary, with no unit in the leaves.
        self.is_plain = not self.is_sparse and len(bias) == n_inner

    @cached_property
    def is_binary(self) -> bool:
        """Whether each node has one dense unit: the case that ``descend`` serves."""
        return (
            not self.is_sparse and self.layout.nodes[self.layout.n_inner, FIRST_UNIT] == self.layout.n_inner
        )

    @property
    def n_leaves(self) -> int:
        return len(self.parents) - self.layout.n_inner

    def branches_of(self, node: int) -> slice:
        return slice(*self.layout.nodes[node : node + 2, FIRST_BRANCH])

    @cached_property
    def favourites(self) -> Array:
        """Each node's first class of highest value: the answer, at a constant leaf."""
        layout = self.layout
        owners = np.repeat(np.arange(len(self.parents)), np.diff(layout.nodes[:, FIRST_BRANCH]))
        return layout.branches[np.lexsort((-layout.values, owners))[layout.nodes[:-1, FIRST_BRANCH]]]

    @cached_property
    def binary(self) -> tuple[Array, Array, Array, int]:
        """A binary tree as ``descend`` takes it."""
        layout, n_nodes = self.layout, len(self.parents)
        planes = np.zeros((n_nodes, self.n_features + 1), np.float32)
        planes[: layout.n_inner] = np.c_[layout.weights[: layout.n_inner], layout.bias[: layout.n_inner]]
        children = np.repeat(np.arange(n_nodes, dtype=np.int32), 2).reshape(-1, 2)
        children[: layout.n_inner] = layout.branches[: 2 * layout.n_inner].reshape(-1, 2)
        return layout.frame, planes, children, layout.depth

    def _batch(self, X: Array) -> Batch:
        if X.shape[1] != self.n_features:
            raise InputError(f"X has {X.shape[1]} features, but the tree takes {self.n_features}")
        if not self.is_sparse:
            return Batch(X.toarray() if sparse.issparse(X) else np.ascontiguousarray(X), *_NO_ROWS[1:])
        rows = X if sparse.issparse(X) else sparse.csr_array(X)
        if rows.nnz and not 0 <= rows.indices.min() <= rows.indices.max() < self.n_features:
            raise InputError("X holds a column index outside its own shape")
        values = rows.data.astype(np.float32, copy=False)
        _refuse_row(-1 if np.isfinite(values).all() else 0)
        return Batch(
            _NO_ROWS.dense, rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), values
        )

    def search(self, X: Array, k: int, beam: int, dives: int = 1) -> Answers:
        """Return the k best classes of float rows, dense or CSR. See ``_search_row`` for the limits."""
        n_rows = X.shape[0]
        answers = Answers(
            np.empty((n_rows, k), np.int32),
            np.empty((n_rows, k)),
            np.empty(n_rows, np.int32),
            np.empty(n_rows, np.int32),
        )
        _refuse_row(
            search(self.layout, self._batch(X), min(beam, self.n_leaves), min(dives, self.n_leaves), answers)
        )
        return answers

    def leaves(self, X: Array) -> Array:
        """Return the node at the end of each row's likeliest path."""
        if not self.is_binary:
            return self.search(X, 1, 1).leaves
        ends = np.empty(X.shape[0], np.int32)
        _refuse_row(descend(*self.binary, self._batch(X).dense, ends))
        return ends

    def classify_one(self, x: Array) -> int:
        """Return the class of one dense row, for a plain tree and a beam of 1."""
        end = descend_one(*self.binary, x)
        _refuse_row(0 if end < 0 else -1)
        return self.favourites[end]

    def regress(self, X: Array) -> Array:
        return regress(self.layout, self._batch(X), self.leaves(X))

    def paths(self, leaves: Array) -> Array:
        """Return a CSR indicator ``[N, nodes]`` of the nodes from the root to each leaf."""
        trail = [leaves]
        for _ in range(self.layout.depth):
            trail.append(np.where(trail[-1] > 0, self.parents[trail[-1]], -1))
        nodes = np.stack(trail[::-1], 1)
        indptr = np.r_[0, np.cumsum(self.depths[leaves] + 1)]
        return sparse.csr_matrix(
            (np.ones(indptr[-1], np.int64), nodes[nodes >= 0], indptr), (len(leaves), len(self.parents))
        )


class TreeSearch:
    """A tree with a limit on the leaves that a decision may visit: what a ``Predictor`` asks."""

    def __init__(self, tree: Tree, beam: int | None) -> None:
        if beam is None:
            beam = (_SPARSE_BEAM if tree.is_sparse else _DENSE_BEAM) if tree.has_linear_leaves else 1
        elif beam != 1:
            check_number("beam", beam, 1, 1024, whole=True)
        self.tree, self.beam, self.arrays, self.n_features = tree, int(beam), tree.arrays, tree.n_features
        self.chunk_rows = 2**16 if tree.is_sparse else min(2**16, 2**22 // tree.n_features + 1)

    def classify(self, X: Array) -> Array:
        if self.tree.is_plain and self.beam == 1:
            return self.tree.favourites[self.tree.leaves(X)]
        return self.tree.search(X, 1, self.beam).classes[:, 0]

    def rank(self, X: Array, k: int) -> tuple[Array, Array]:
        """Return ``[N, k]`` classes, best first and then −1, and their probabilities."""
        return self.tree.search(X, k, self.beam, _RANKING_DIVES)[:2]

    def regress(self, X: Array) -> Array:
        mean, deviation = self.arrays["target_frame"]
        return mean + deviation * self.tree.regress(X)

    def operations(self, X: Array) -> Array:
        return self.tree.search(X, 1, self.beam).operations


def _index_runs(starts: Array, units: Array, weights: Array, nodes: Array) -> tuple[Array, Array, Array, int]:
    """Turn CSC weights into ``Layout``'s runs, with spare ones at the end for the search to read past."""
    owners = np.repeat(np.arange(len(nodes) - 1, dtype=np.int32), np.diff(nodes[:, FIRST_UNIT]))[units]
    mask = np.uint32((1 << int(np.diff(nodes[:, FIRST_UNIT]).max()).bit_length()) - 1)
    entries, begins = np.zeros(len(units) + 1, np.uint32), np.ones(len(units) + 1, bool)
    entries[:-1] = weights.view(np.uint32) & ~mask | (units - nodes[owners, FIRST_UNIT]).astype(np.uint32)
    begins[1:-1] = owners[1:] != owners[:-1]
    begins[starts] = True
    firsts = np.r_[np.flatnonzero(begins), len(units)]
    runs = np.c_[np.r_[owners, -1][firsts], firsts].astype(np.int32)
    return np.searchsorted(firsts, starts).astype(np.int32), runs, entries, int(mask)


def _refuse_row(row: int) -> None:
    if row >= 0:
        raise InputError("X contains NaN, infinity or a value too large for float32")


def _check_structure(nodes: Array, branches: Array, n_inner: int, n_units: int, n_classes: int) -> Array:
    """Check all that the kernels rely on, and return each node's parent."""
    n_nodes, (units, sizes) = len(nodes) - 1, np.diff(nodes, axis=0).T
    if not 0 <= n_inner < n_nodes or nodes[0].any() or nodes[-1].tolist() != [n_units, len(branches)]:
        raise ValueError("the nodes do not cover the units and branches")
    spare, linear = sizes - units, units[n_inner:] > 0
    inner_fits = (sizes[:n_inner] >= 2) & ((spare[:n_inner] == 0) | (spare[:n_inner] == 1))
    leaf_fits = np.where(linear, spare[n_inner:] == 1, (units[n_inner:] == 0) & (sizes[n_inner:] > 0))
    if not (inner_fits.all() and leaf_fits.all()):
        raise ValueError("a node's units do not match its branches")
    children, owners = (
        branches[: nodes[n_inner, FIRST_BRANCH]],
        np.repeat(np.arange(n_inner), sizes[:n_inner]),
    )
    if not np.array_equal(np.sort(children), np.arange(1, n_nodes)) or (children <= owners).any():
        raise ValueError("the branches do not form a tree")
    classes = np.delete(branches, nodes[n_inner:-1, FIRST_BRANCH][linear])[len(children) :]
    if ((classes < 0) | (classes >= n_classes)).any():
        raise ValueError("a leaf names a class that does not exist")
    return np.r_[-1, owners[np.argsort(children)]]


def _depths(parents: Array) -> Array:
    depths, above = np.zeros(len(parents), np.int64), parents
    while (above >= 0).any():
        if depths.max() >= 64:
            raise ValueError("the tree is over 64 levels deep")
        depths, above = depths + (above >= 0), np.where(above > 0, parents[above], -1)
    return depths
