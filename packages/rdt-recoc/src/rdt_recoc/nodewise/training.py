"""From training rows to a node-wise tree's parameters."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float64Array, Matrix
from rdt_recoc.data.dataset import Dataset, group_means
from rdt_recoc.data.preprocessing import Preprocessing, rarity_scale
from rdt_recoc.nodewise.centroids import ClassShape, centroid_tree
from rdt_recoc.nodewise.config import CENTROID_LEAF_SIZE, CENTROID_WIDTH, choose_config
from rdt_recoc.nodewise.hierarchy import grow_hierarchy
from rdt_recoc.nodewise.learning import UnitFitter
from rdt_recoc.settings import TreeSettings
from rdt_recoc.tree.parameters import DenseWeights, SparseWeights, TreeParameters

# Told the share of training that is done.
Report = Callable[[float], None]

# A sparse centroid keeps this many of its largest features for the clustering, which is then far faster.
_CENTROID_FEATURES = 128


def tree_from_means(
    data: Dataset,
    n_classes: int,
    shape: ClassShape,
    settings: TreeSettings,
    generator: np.random.Generator,
    threads: int,
) -> TreeParameters:
    """Return a tree over the means of dense classes."""
    means, class_weights = group_means(data.X, data.targets.astype(np.intp), data.weights, n_classes)
    preprocessing = shape.preprocessing
    means = Preprocessing(preprocessing.centre, preprocessing.scale).apply(means)
    assert isinstance(means, np.ndarray)
    width = settings.width or CENTROID_WIDTH
    leaf_size = settings.leaf_size or CENTROID_LEAF_SIZE
    hierarchy = grow_hierarchy(
        preprocessing.rotate(means), class_weights, width, leaf_size, generator, threads
    )
    return centroid_tree(hierarchy, means, shape, threads)


def tree_from_rows(
    data: Dataset,
    Y: sparse.csr_array,
    settings: TreeSettings,
    generator: np.random.Generator,
    threads: int,
    report: Report,
    is_multilabel: bool = False,
) -> TreeParameters:
    """Return a tree whose units are learned from the rows. ``Y`` ``[N, classes]`` marks what each has."""
    config = choose_config(settings, data, Y.shape[1], is_multilabel)
    preprocessing = _preprocessing(data)
    X = preprocessing.apply(data.X)
    centroids, class_weights = _centroids(X, Y, data.weights)
    hierarchy = grow_hierarchy(centroids, class_weights, config.width, config.leaf_size, generator, threads)
    del centroids
    fitter = UnitFitter(hierarchy, X, Y, data.weights, config, seed=int(generator.integers(2**63)))
    entries, bias = fitter.fit(threads, report)
    return hierarchy.with_weights(_folded(entries, preprocessing), bias)


def _preprocessing(data: Dataset) -> Preprocessing:
    """Return a map after which the rows' mean squared norm is about 1."""
    if not isinstance(data.X, np.ndarray):
        return Preprocessing(np.zeros(0), rarity_scale(data.X))
    standardising = Preprocessing.fit(data, np.zeros(len(data), np.intp), whiten=False)
    X = standardising.apply(data.X)
    mean_squared_norm = np.einsum("nd,nd->", X, X, dtype=np.float64) / len(data)
    return Preprocessing(standardising.centre, standardising.scale / np.sqrt(mean_squared_norm + 1e-12))


def _centroids(X: Matrix, Y: sparse.csr_array, row_weights: Float64Array) -> tuple[Matrix, Float64Array]:
    """Return each class's mean row, with the length 1 if it is sparse, and each class's total weight."""
    weighted = sparse.csr_array(Y.T * row_weights.astype(np.float32))
    class_weights = weighted.sum(1, dtype=np.float64)
    sums = weighted @ X
    if isinstance(sums, np.ndarray):
        return sums / (class_weights[:, None] + 1e-12).astype(np.float32), class_weights
    sums = _largest_entries(sparse.csr_array(sums))
    lengths = np.sqrt(sums.power(2).sum(1))
    sums.data /= np.repeat(lengths, np.diff(sums.indptr))
    return sums, class_weights


def _largest_entries(rows: sparse.csr_array) -> sparse.csr_array:
    for row in np.flatnonzero(np.diff(rows.indptr) > _CENTROID_FEATURES):
        values = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        values[np.argpartition(-abs(values), _CENTROID_FEATURES)[_CENTROID_FEATURES:]] = 0
    rows.eliminate_zeros()
    return rows


def _folded(entries: sparse.coo_array, preprocessing: Preprocessing) -> DenseWeights | SparseWeights:
    """Return weights on preprocessed rows as the weights that a model keeps."""
    if len(preprocessing.centre):
        return DenseWeights(np.stack([preprocessing.centre, preprocessing.scale]), entries.toarray())
    columns = entries.tocsc()
    columns.data *= np.repeat(preprocessing.scale.astype(np.float32), np.diff(columns.indptr))
    return SparseWeights.of(columns)
