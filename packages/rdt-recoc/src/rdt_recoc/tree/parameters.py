"""A trained tree's arrays: what they mean, their names in a model file, and the checks on them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Float64Array, Int8Array, Int32Array, Int64Array, StoredArrays
from rl_core.runtime.files.model_file import ModelFile

# The columns of ``TreeParameters.nodes``.
FIRST_UNIT = 0
FIRST_BRANCH = 1


@dataclass(frozen=True)
class DenseWeights:
    """A ``matrix`` ``[units, D]`` for features taken as (x − standardisation[0]) × standardisation[1].

    With ``unit_scales``, it holds bytes, and each unit's are to be multiplied by its scale.
    """

    standardisation: Float64Array
    matrix: Float32Array | Int8Array
    unit_scales: Float32Array | None = None


@dataclass(frozen=True)
class SparseWeights:
    """A CSC matrix ``[units, D]``: where each feature's entries start, and their units and values."""

    starts: Int64Array
    units: Int32Array
    values: Float32Array

    @classmethod
    def of(cls, columns: sparse.csc_array) -> "SparseWeights":
        columns.sort_indices()
        return cls(
            starts=columns.indptr.astype(np.int64),
            units=columns.indices.astype(np.int32, copy=False),
            values=columns.data.astype(np.float32, copy=False),
        )


@dataclass(frozen=True)
class TreeParameters:
    """A tree as flat arrays. The ``n_inner`` inner nodes come first, each before its children.

    A node owns a run of linear units and a run of branches. With one unit fewer than branches, the first
    branch has the logit 0. With no unit, the branches' ``values`` are the answer.

    Attributes:
        nodes: Where each node's two runs start, and a last row for where they end, ``[nodes + 1, 2]``.
        branches: The node that each leads to or, from a leaf, its class. A linear leaf's first branch
            is −1, for none of its classes.
        bias: Each unit's.
    """

    nodes: Int32Array
    branches: Int32Array
    values: Float32Array
    bias: Float32Array
    n_inner: int
    weights: DenseWeights | SparseWeights

    @classmethod
    def from_arrays(cls, arrays: StoredArrays, n_features: int) -> "TreeParameters":
        """Take a model file's arrays, checking their types, shapes and ranges."""
        take = ModelFile({}, arrays).array
        bias = take("bias", np.float32, (None,))
        branches = take("branches", np.int32, (None,))
        weights: DenseWeights | SparseWeights
        if "weights" in arrays:
            has_bytes = "unit_scales" in arrays
            weights = DenseWeights(
                standardisation=take("frame", np.float64, (2, n_features)),
                matrix=take("weights", np.int8 if has_bytes else np.float32, (len(bias), n_features)),
                unit_scales=take("unit_scales", np.float32, bias.shape) if has_bytes else None,
            )
        else:
            units = take("feature_units", np.int32, (None,), (0, len(bias)))
            starts = take("feature_starts", np.int64, (n_features + 1,), (0, len(units) + 1))
            values = take("feature_weights", np.float32, units.shape)
            if not sparse.csc_array((values, units, starts), (len(bias), n_features)).has_canonical_format:
                raise ValueError("the sparse weights are out of order")
            weights = SparseWeights(starts, units, values)
        return cls(
            nodes=take("nodes", np.int32, (None, 2)),
            branches=branches,
            values=take("values", np.float32, branches.shape),
            bias=bias,
            n_inner=int(take("n_inner", np.int32, ())),
            weights=weights,
        )

    def to_arrays(self) -> StoredArrays:
        arrays: StoredArrays = {
            "nodes": self.nodes,
            "branches": self.branches,
            "values": self.values,
            "bias": self.bias,
            "n_inner": np.array(self.n_inner, np.int32),
        }
        if isinstance(self.weights, DenseWeights):
            arrays["frame"] = self.weights.standardisation
            arrays["weights"] = self.weights.matrix
            if self.weights.unit_scales is not None:
                arrays["unit_scales"] = self.weights.unit_scales
        else:
            arrays["feature_starts"] = self.weights.starts
            arrays["feature_units"] = self.weights.units
            arrays["feature_weights"] = self.weights.values
        return arrays

    @property
    def n_nodes(self) -> int:
        """The number of inner nodes and leaves together."""
        return len(self.nodes) - 1

    @property
    def unit_counts(self) -> Int32Array:
        return np.diff(self.nodes[:, FIRST_UNIT])

    @property
    def branch_counts(self) -> Int32Array:
        return np.diff(self.nodes[:, FIRST_BRANCH])

    def check_structure(self, n_classes: int) -> None:
        """Refuse nodes and branches that would send a kernel outside an array."""
        n_inner = self.n_inner
        ends = [len(self.bias), len(self.branches)]
        if not 0 <= n_inner < self.n_nodes or self.nodes[0].any() or self.nodes[-1].tolist() != ends:
            raise ValueError("the nodes do not cover the units and branches")
        n_units = self.unit_counts
        n_branches = self.branch_counts
        one_unit_fewer = n_units == n_branches - 1
        fits_inner = (n_branches >= 2) & (one_unit_fewer | (n_units == n_branches))
        fits_leaf = np.where(n_units > 0, one_unit_fewer, (n_units == 0) & (n_branches > 0))
        if not (fits_inner[:n_inner].all() and fits_leaf[n_inner:].all()):
            raise ValueError("a node's units do not match its branches")
        children, parents = self._edges()
        if not np.array_equal(np.sort(children), np.arange(1, self.n_nodes)) or (children <= parents).any():
            raise ValueError("the branches do not form a tree")
        none_branches = self.nodes[n_inner:-1, FIRST_BRANCH][n_units[n_inner:] > 0]
        classes = np.delete(self.branches, none_branches)[len(children) :]
        if ((classes < 0) | (classes >= n_classes)).any():
            raise ValueError("a leaf names a class that does not exist")

    def parents(self) -> Int64Array:
        """Return each node's parent, and −1 for the root."""
        children, parents = self._edges()
        return np.r_[-1, parents[np.argsort(children)]]

    def _edges(self) -> tuple[Int32Array, Int64Array]:
        """Return the child and the parent of each branch of an inner node."""
        children = self.branches[: self.nodes[self.n_inner, FIRST_BRANCH]]
        parents = np.repeat(np.arange(self.n_inner), self.branch_counts[: self.n_inner])
        return children, parents
