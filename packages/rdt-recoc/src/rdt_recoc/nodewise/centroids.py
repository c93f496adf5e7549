"""A tree from class means alone, for dense classes that are each one blob.

Each node sends a row to the nearest of its children's centres. It is as sure of that as the spread of a
class's rows allows, which tells the search where to look next.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, FloatArray, Int8Array, IntArray
from rdt_recoc.data.dataset import Dataset, chunks_of, group_means
from rdt_recoc.data.preprocessing import Preprocessing, squared_distances
from rdt_recoc.nodewise.hierarchy import Hierarchy
from rdt_recoc.tree.parameters import DenseWeights, TreeParameters
from rl_core.runtime.parallel.threads import map_in_order

# The classes' shape is measured on whole classes, of about this many rows in all.
_SAMPLE_ROWS = 30_000
_SCORED_ROWS = 1000
# The nearest mean may be this much less accurate than the nearest row, for the classes to count as blobs.
_TOLERANCE = 0.01
# As shares of the spread of the means: the deviation of classes that have one row each, and the least of any.
_UNKNOWN_DEVIATION = 0.2
_MIN_DEVIATION = 0.05
# A sigmoid of 1.7 z is within 0.01 of the normal distribution function of z.
_PROBIT_GAIN = 1.7
# In its leaf, the logit of a typical class at its own mean, and how far above "none" that is.
_LEAF_LOGIT = 12.0
_NONE_LOGIT = 6.0
_CHUNK_NODES = 1024


@dataclass(frozen=True)
class ClassShape:
    """What a sample of the classes shows.

    Attributes:
        deviation: That of a new row from its class's mean, along a direction in which the classes differ.
        are_blobs: Whether a row's class is told as well by the nearest mean as by the nearest other row.
    """

    preprocessing: Preprocessing
    deviation: float
    are_blobs: bool

    @classmethod
    def of(cls, data: Dataset) -> "ClassShape":
        sample, labels = _sample_of_classes(data)
        preprocessing = Preprocessing.fit(sample, labels, whiten=True)
        X = preprocessing.apply(sample.X)
        assert isinstance(X, np.ndarray)
        means, sizes = group_means(X, labels, np.ones(len(X)), labels.max() + 1)
        spread = float(means.std()) + 1e-6
        scored = np.flatnonzero(sizes[labels] > 1)[:_SCORED_ROWS]
        if not len(scored):
            return cls(preprocessing, _UNKNOWN_DEVIATION * spread, are_blobs=True)

        # Each row is measured against the mean of its class's other rows, as a new one would be.
        own_sizes = sizes[labels[scored], None]
        residuals = (X[scored] - means[labels[scored]]) * own_sizes / (own_sizes - 1)
        directions = means[labels[scored] - 1]
        along = np.einsum("nd,nd->n", residuals, directions) / (np.linalg.norm(directions, axis=1) + 1e-9)
        deviation = max(float(along.std()), _MIN_DEVIATION * spread)

        places = np.arange(len(scored))
        to_means = squared_distances(X[scored], means)
        to_means[places, labels[scored]] = np.square(residuals).sum(1)
        to_rows = squared_distances(X[scored], X)
        to_rows[places, scored] = np.inf
        by_mean = np.mean(to_means.argmin(1) == labels[scored])
        by_row = np.mean(labels[to_rows.argmin(1)] == labels[scored])
        return cls(preprocessing, deviation, are_blobs=bool(by_mean >= by_row - _TOLERANCE))


def _sample_of_classes(data: Dataset) -> tuple[Dataset, IntArray]:
    """Return the rows of evenly spaced classes, with those numbered from 0."""
    stride = 1 + len(data) // _SAMPLE_ROWS
    _, classes = np.unique(data.targets, return_inverse=True)
    # One class may have most of the rows.
    rows = np.flatnonzero(classes % stride == 0)[: 2 * _SAMPLE_ROWS]
    return data.subset(rows), np.unique(classes[rows], return_inverse=True)[1]


def centroid_tree(hierarchy: Hierarchy, means: FloatArray, shape: ClassShape, threads: int) -> TreeParameters:
    """Return the tree for classes' ``means``, which are standardised but not rotated."""
    fit = partial(_fit_nodes, hierarchy, means, shape)
    parts = map_in_order(fit, chunks_of(len(hierarchy.depths), _CHUNK_NODES), threads)
    matrix, unit_scales, bias = map(np.concatenate, zip(*parts, strict=True))
    standardisation = np.stack([shape.preprocessing.centre, shape.preprocessing.scale])
    return hierarchy.with_weights(DenseWeights(standardisation, matrix, unit_scales), bias)


def _fit_nodes(
    hierarchy: Hierarchy, means: FloatArray, shape: ClassShape, nodes: slice
) -> tuple[Int8Array, Float32Array, FloatArray]:
    """Return some nodes' weights as bytes, their units' scales, and their biases.

    With o a centre's offset from its node's middle m, a logit is gain × (o·(x − m) − |o|²/2). That is largest
    for the nearest centre, and above 0 if the centre is nearer than the middle.
    """
    first_units = hierarchy.first_units[nodes.start : nodes.stop + 1]
    unit_counts = np.diff(first_units)
    node_of_unit = np.repeat(np.arange(len(unit_counts)), unit_counts)
    members = hierarchy.members[first_units[0] : first_units[-1]]
    centres = _row_means(members) @ means
    middles, _ = group_means(centres, node_of_unit, np.ones(len(centres)), len(unit_counts))
    # A lone class has no offset from its own middle, so it is compared with the middle of all.
    middles[unit_counts == 1] = 0
    offsets = shape.preprocessing.rotate(centres - middles[node_of_unit])
    squared_norms = np.einsum("ud,ud->u", offsets, offsets)
    typical = (np.bincount(node_of_unit, squared_norms) / unit_counts + 1e-9)[node_of_unit]

    is_in_leaf = nodes.start + node_of_unit >= hierarchy.n_inner
    # Two centres are about √(2 × typical) apart.
    node_gains = _PROBIT_GAIN / (shape.deviation * np.sqrt(2 * typical))
    gains = np.where(is_in_leaf, 2 * _LEAF_LOGIT / typical, node_gains)
    matrix, steps = _as_bytes(shape.preprocessing.fold_rotation(offsets))
    # The bias is that of the rounded weights, so that their error counts only from the middle on.
    at_middle = steps * np.einsum("ud,ud->u", matrix, middles[node_of_unit])
    bias = -gains * (at_middle + squared_norms / 2) - np.where(is_in_leaf, _NONE_LOGIT, 0)
    return matrix, (gains * steps).astype(np.float32), bias


def _row_means(members: sparse.csr_array) -> sparse.csr_array:
    """Return the matrix that averages each row's members."""
    counts = np.diff(members.indptr)
    shares = np.repeat(1 / counts, counts).astype(np.float32)
    return sparse.csr_array((shares, members.indices, members.indptr), members.shape)


def _as_bytes(weights: FloatArray) -> tuple[Int8Array, FloatArray]:
    """Round each unit's weights to multiples of its own step. Prediction mostly waits for them to be read."""
    steps = abs(weights).max(1) / 127 + 1e-30
    return np.rint(weights / steps[:, None]).astype(np.int8), steps
