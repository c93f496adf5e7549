"""From a complete tree in training to the compact one that predicts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from rdt_recoc.arrays import BoolArray, FloatArray, IntArray, Matrix
from rdt_recoc.data.class_counts import ClassCounts
from rdt_recoc.data.dataset import stack_rows
from rdt_recoc.tree.losses import COUNTS, HINGE, LOG, REGRESSION, SQUARED
from rdt_recoc.tree.parameters import DenseWeights, SparseWeights, TreeParameters
from rdt_recoc.tree.training import TreeTrainer
from rdt_recoc.tree.units import weight_matrix

# At this inverse temperature, a node sends a row to its likeliest child alone.
_GREEDY = 1e4
# Sparse weights under this, in logits for a row of length 1, are dropped.
_MIN_WEIGHT = 0.25
# So are those that move a logit by less than this, on their feature's mean value.
_MIN_EFFECT = 0.12
# Sparse nodes fit their training rows almost perfectly, and would be too sure of new ones.
_SPARSE_NODE_GAIN = 0.6
# So would a leaf that has sought a margin. Its weights are many and small.
MARGIN_GAIN = 0.5
_MIN_MARGIN_WEIGHT = 0.2
_FILLED_RUN_SHARE = 0.25
# The gain and shift that turn outputs which aim at {0, 1} or at ±1 into logits of ±4.
_TO_LOGITS = {SQUARED: (8.0, -4.0), HINGE: (4.0, 0.0)}


class _KeptTree(NamedTuple):
    """The nodes and leaves that are kept, by their numbers in training.

    Attributes:
        children: The new numbers of each inner node's children, with −1 for a pruned one.
    """

    inner: IntArray
    children: IntArray
    leaves: IntArray


class _Part(NamedTuple):
    """What the inner nodes, or the leaves, add to the tree's parameters."""

    n_units: IntArray
    n_branches: IntArray
    branches: IntArray
    values: FloatArray
    weights: Matrix
    bias: FloatArray


def prune(trainer: TreeTrainer) -> TreeParameters:
    """Return the tree without the branches that the training rows do not use."""
    config = trainer.config
    noises = [0.0]
    if config.leaf_loss == COUNTS:
        # Noisy copies of the rows keep a leaf's class shares from being surer than new rows will bear out.
        noises += [trainer.noise] * 3
    counts = trainer.count_routes(_GREEDY, noises)
    kept = _kept_tree(_used_leaves(trainer, counts), config.width, config.n_nodes)
    inner = _inner_part(trainer, kept)
    if config.leaf == "linear":
        leaves = _linear_leaves(trainer, kept.leaves)
    else:
        leaves = _constant_leaves(trainer, kept.leaves, counts, no_weights=inner.weights[:0])
    first_units = np.r_[0, inner.n_units, leaves.n_units].cumsum()
    first_branches = np.r_[0, inner.n_branches, leaves.n_branches].cumsum()
    weights: DenseWeights | SparseWeights
    if config.is_sparse:
        weights = _sparse_weights(trainer, stack_rows(sparse.csr_array(inner.weights), leaves.weights))
    else:
        weights = _dense_weights(trainer, np.vstack([inner.weights, leaves.weights]))
    parameters = TreeParameters(
        nodes=np.stack([first_units, first_branches], 1).astype(np.int32),
        branches=np.r_[inner.branches, leaves.branches].astype(np.int32),
        values=np.r_[inner.values, leaves.values].astype(np.float32),
        bias=np.r_[inner.bias, leaves.bias].astype(np.float32),
        n_inner=len(kept.inner),
        weights=weights,
    )
    # A tree from training meets the same checks as one from a file.
    return TreeParameters.from_arrays(parameters.to_arrays(), trainer.data.n_features)


def _used_leaves(trainer: TreeTrainer, counts: ClassCounts) -> BoolArray:
    """Say which leaves have both rows and classes. At least one is used."""
    config = trainer.config
    used = counts.totals > 0.01
    if config.leaf_loss == LOG and config.leaf == "linear":
        # A beam can reach a class's home even if none of its rows goes straight there.
        used[trainer.rows.homes] = True
    if config.leaf_loss == COUNTS:
        used &= (counts.counts > 0).any(1)
    else:
        used &= (trainer.leaf_classes >= 0).any(1)
    if not used.any():
        used[counts.totals.argmax()] = True
    return used


def _kept_tree(used: BoolArray, width: int, n_nodes: int) -> _KeptTree:
    """Keep the ``used`` leaves, and the nodes that still have a choice among them."""
    # A node stands for itself if two children are in use, for its only such child, or for nothing (−1).
    stands_for = np.r_[np.full(n_nodes, -1), np.where(used, n_nodes + np.arange(len(used)), -1)]
    level_end = n_nodes
    while level_end:
        level_start = (level_end - 1) // width
        level = np.arange(level_start, level_end)
        children = stands_for[level[:, None] * width + 1 + np.arange(width)]
        has_choice = (children >= 0).sum(1) > 1
        stands_for[level] = np.where(has_choice, level, children.max(1))
        level_end = level_start
    kept = np.flatnonzero(stands_for == np.arange(len(stands_for)))
    inner = kept[kept < n_nodes]
    children = stands_for[inner[:, None] * width + 1 + np.arange(width)]
    renumbered = np.where(children >= 0, np.searchsorted(kept, children), -1)
    return _KeptTree(inner, renumbered, leaves=kept[len(inner) :] - n_nodes)


def _unit_numbers(groups: IntArray, is_kept: BoolArray) -> IntArray:
    """Return the rows of ``weight_matrix`` for the units ``[groups, O]`` that are kept."""
    n_outputs = is_kept.shape[1]
    return (groups[:, None] * n_outputs + np.arange(n_outputs))[is_kept]


def _inner_part(trainer: TreeTrainer, kept: _KeptTree) -> _Part:
    has_child = kept.children >= 0
    # In a binary node, only the second child has a unit.
    has_unit = has_child[:, -trainer.nodes.bias.shape[1] :]
    units = _unit_numbers(kept.inner, has_unit)
    gain = _SPARSE_NODE_GAIN if trainer.config.is_sparse else 1.0
    return _Part(
        n_units=has_unit.sum(1),
        n_branches=has_child.sum(1),
        branches=kept.children[has_child],
        values=np.zeros(has_child.sum()),
        weights=gain * weight_matrix(trainer.nodes, _MIN_WEIGHT)[units],
        bias=gain * trainer.nodes.bias.ravel()[units],
    )


def _linear_leaves(trainer: TreeTrainer, leaves: IntArray) -> _Part:
    classes = trainer.leaf_classes[leaves]
    has_class = classes >= 0
    gain, shift = _TO_LOGITS.get(trainer.config.leaf_loss, (1.0, 0.0))
    threshold = 0.0 if trainer.config.is_regression else _MIN_WEIGHT / gain
    if trainer.config.margin:
        gain = MARGIN_GAIN
        threshold = _MIN_MARGIN_WEIGHT
    # Each leaf's first branch is "none of these", which has no unit.
    classes_after_none = np.pad(classes, ((0, 0), (1, 0)), constant_values=-1)
    has_branch = np.pad(has_class, ((0, 0), (1, 0)), constant_values=True)
    return _Part(
        n_units=has_class.sum(1),
        n_branches=has_branch.sum(1),
        branches=classes_after_none[has_branch],
        values=np.zeros(has_branch.sum()),
        weights=gain * weight_matrix(trainer.leaves, threshold)[_unit_numbers(leaves, has_class)],
        bias=gain * trainer.leaves.bias[leaves][has_class] + shift,
    )


def _constant_leaves(
    trainer: TreeTrainer, leaves: IntArray, counts: ClassCounts, no_weights: Matrix
) -> _Part:
    """Return leaves whose values are their classes' probabilities or, for regression, the prediction."""
    loss = trainer.config.leaf_loss
    classes = trainer.leaf_classes[leaves]
    outputs = trainer.leaves.bias[leaves]
    if loss == REGRESSION:
        values = outputs
    elif loss == COUNTS:
        classes = np.where(counts.counts[leaves] > 0, counts.classes[leaves], -1)
        values = counts.counts[leaves] / counts.totals[leaves, None]
    else:
        gain, _ = _TO_LOGITS.get(loss, (1.0, 0.0))
        values = special.softmax(np.where(classes >= 0, gain * outputs, -np.inf), 1)
    has_class = classes >= 0
    return _Part(
        n_units=np.zeros(len(leaves), np.int64),
        n_branches=has_class.sum(1),
        branches=classes[has_class],
        values=values[has_class],
        weights=no_weights,
        bias=np.zeros(0),
    )


def _dense_weights(trainer: TreeTrainer, weights: FloatArray) -> DenseWeights:
    preprocessing = trainer.preprocessing
    return DenseWeights(
        standardisation=np.stack([preprocessing.centre, preprocessing.scale]),
        matrix=preprocessing.fold_rotation(weights).astype(np.float32),
    )


def _sparse_weights(trainer: TreeTrainer, weights: sparse.csr_array) -> SparseWeights:
    if not trainer.config.is_regression and not trainer.config.margin:
        _drop_weak_weights(weights, trainer.X)
    columns = sparse.csc_array(weights @ sparse.diags_array(trainer.preprocessing.scale))
    if trainer.config.depth == 0:
        columns = _with_long_runs_filled(columns)
    return SparseWeights.of(columns)


def _with_long_runs_filled(columns: sparse.csc_array) -> sparse.csc_array:
    """Give a feature that has a weight in many units one in all, which prediction adds several at a time."""
    n_units = columns.shape[0]
    features = np.flatnonzero(np.diff(columns.indptr) > _FILLED_RUN_SHARE * n_units)
    entries = columns.tocoo()
    units = np.r_[entries.row, np.tile(np.arange(n_units), len(features))]
    values = np.r_[entries.data, np.zeros(n_units * len(features))]
    return sparse.csc_array((values, (units, np.r_[entries.col, features.repeat(n_units)])), columns.shape)


def _drop_weak_weights(weights: sparse.csr_array, X: sparse.csr_array) -> None:
    """Remove the weights that hardly move a logit on their feature's mean value in ``X``.

    The commonest features have small values and the longest runs of weights, so this saves most there.
    """
    magnitudes = abs(X.data)
    occurrences = np.bincount(X.indices, minlength=X.shape[1])
    mean_values = np.bincount(X.indices, magnitudes, X.shape[1]) / occurrences.clip(min=1)
    # Rows with many features have smaller values, each of which counts for less.
    threshold = _MIN_EFFECT * min(1.0, magnitudes.mean() / 0.25) if X.nnz else 0.0
    effects = abs(weights.data) * mean_values[weights.indices]
    weights.data[effects <= threshold] = 0
    weights.eliminate_zeros()
