"""Which classes lie under which node: like ones together, by k-means from the root down."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float64Array, Int64Array, Matrix
from rdt_recoc.nodewise.k_means import k_means
from rdt_recoc.nodewise.rows import KernelRows, kernel_rows
from rdt_recoc.tree.parameters import DenseWeights, SparseWeights, TreeParameters
from rl_core.runtime.parallel.threads import map_in_order

# A child of sparse classes may take this many even shares. Leaves are planned to be this much under full.
_MAX_IMBALANCE = 2
# Dense rows go to the nearest centre, so a class must be free to as well. This only bounds the depth.
_MAX_DENSE_SHARE = 0.75


@dataclass(frozen=True)
class Hierarchy:
    """A tree without weights. The inner nodes come first, level by level, and each branch has one unit.

    Attributes:
        first_units: Where each node's units start, and where the last one's end.
        targets: The node that each unit's branch leads to or, from a leaf, its class.
        members: The classes under each unit's branch, ``[units, classes]``.
        depths: Each node's.
    """

    n_inner: int
    first_units: Int64Array
    targets: Int64Array
    members: sparse.csr_array
    depths: Int64Array

    def units_of(self, node: int) -> range:
        return range(self.first_units[node], self.first_units[node + 1])

    def with_weights(self, weights: DenseWeights | SparseWeights, bias: np.ndarray) -> TreeParameters:
        """Return the tree that predicts. Each leaf gains a first branch, for none of its classes."""
        leaves_before = (np.arange(len(self.first_units)) - self.n_inner).clip(min=0)
        branches = np.insert(self.targets, self.first_units[self.n_inner : -1], -1)
        return TreeParameters(
            nodes=np.stack([self.first_units, self.first_units + leaves_before], 1).astype(np.int32),
            branches=branches.astype(np.int32),
            values=np.zeros(len(branches), np.float32),
            bias=bias.astype(np.float32),
            n_inner=self.n_inner,
            weights=weights,
        )


def grow_hierarchy(
    centroids: Matrix,
    class_weights: Float64Array,
    width: int,
    leaf_size: int,
    generator: np.random.Generator,
    threads: int,
) -> Hierarchy:
    """Split the classes until they fit in leaves. A node's commonest branches come first.

    That order is for a tight budget, which scores only the first.
    """
    n_classes, n_features = centroids.shape
    split = partial(_split, kernel_rows(centroids), n_features, class_weights, width, leaf_size)
    # The classes under each node, in the order in which the nodes are made.
    nodes = [generator.permutation(n_classes)]
    depths = [0]
    children: dict[int, range] = {}
    level = range(1)
    while level:
        to_split = [node for node in level if len(nodes[node]) > leaf_size]
        splits = map_in_order(split, [nodes[node] for node in to_split], threads)
        for node, groups in zip(to_split, splits, strict=True):
            children[node] = range(len(nodes), len(nodes) + len(groups))
            nodes += groups
            depths += [depths[node] + 1] * len(groups)
        level = range(level.stop, len(nodes))
    return _flattened(nodes, children, np.array(depths), class_weights)


def _split(
    centroids: KernelRows,
    n_features: int,
    class_weights: Float64Array,
    width: int,
    leaf_size: int,
    classes: Int64Array,
) -> list[Int64Array]:
    """Share a node's classes out among its children, of which the levels to come all have about as many."""
    n_leaves = min(len(classes), _MAX_IMBALANCE * len(classes) / leaf_size)
    n_levels = math.ceil(math.log(n_leaves, width) - 1e-9)
    k = min(width, math.ceil(n_leaves ** (1 / n_levels)))
    capacity = math.ceil(_MAX_DENSE_SHARE * len(classes))
    if not centroids.is_dense:
        capacity = min(capacity, _MAX_IMBALANCE * len(classes) // k)
    clusters = k_means(centroids, n_features, classes, k, capacity)
    grouped = classes[np.argsort(clusters, kind="stable")]
    groups = np.split(grouped, np.bincount(clusters).cumsum()[:-1])
    cluster_weights = np.bincount(clusters, class_weights[classes])
    return [groups[cluster] for cluster in np.argsort(-cluster_weights, kind="stable")]


def _flattened(
    nodes: list[Int64Array], children: dict[int, range], depths: Int64Array, class_weights: Float64Array
) -> Hierarchy:
    inner = list(children)
    leaves = [node for node in range(len(nodes)) if node not in children]
    numbers = np.argsort(inner + leaves)
    leaf_sizes = [len(nodes[leaf]) for leaf in leaves]
    classes = np.concatenate([nodes[leaf] for leaf in leaves])
    leaf_of_class = np.repeat(np.arange(len(leaves)), leaf_sizes)
    classes = classes[np.lexsort((-class_weights[classes], leaf_of_class))]

    # Every node but the root was made as the next branch of an inner node.
    member_counts = np.r_[0, [len(own) for own in nodes[1:]], np.ones(len(classes))].astype(np.int64)
    member_classes = np.concatenate([*nodes[1:], classes])
    members = sparse.csr_array(
        (np.ones(len(member_classes), np.float32), member_classes, member_counts.cumsum())
    )
    unit_counts = [len(children[node]) for node in inner] + leaf_sizes
    return Hierarchy(
        n_inner=len(inner),
        first_units=np.cumsum([0, *unit_counts]),
        targets=np.r_[numbers[1:], classes],
        members=members,
        depths=depths[inner + leaves],
    )
