"""From a complete tree in training to the compact one that predicts."""

import numpy as np
from scipy import sparse, special

from rdt_recoc.compiled import Array
from rdt_recoc.tree.leaves import COUNTS, HINGE, LOG, REGRESSION, SQUARED, Tally
from rdt_recoc.tree.training import Trainer
from rdt_recoc.tree.units import weight_matrix

_HARD = 1e4
# Sparse weights under this, in logits for a row of length 1, are dropped.
_SMALLEST_WEIGHT = 0.25
# So are those that move a logit by less than this, on their feature's mean value.
_SMALLEST_EFFECT = 0.12
# Sparse nodes fit their training rows almost perfectly, and would be too sure of new ones.
_SPARSE_NODE_GAIN = 0.6


def prune(trainer: Trainer) -> dict[str, Array]:
    """Return the arrays of a ``Tree``, without the branches that training rows do not use."""
    recipe = trainer.recipe
    # Noisy copies of the rows keep a leaf's class shares from being surer than new rows will bear out.
    tally = trainer.count_routes(_HARD, noisy_passes=3 * (recipe.leaf_loss == COUNTS), clean_pass=True)
    used = tally.totals > 0.01
    if recipe.leaf_loss == LOG and recipe.leaf == "linear":
        # A beam can reach a class's home even if none of its rows goes straight there.
        used[trainer.rows.homes] = True
    used &= (tally.counts > 0).any(1) if recipe.leaf_loss == COUNTS else (trainer.members >= 0).any(1)
    used[tally.totals.argmax()] |= not used.any()
    inner, children, leaves = _skeleton(used, recipe.width, recipe.n_nodes)
    branches, values, units = _leaf_tables(trainer, tally, leaves)
    node_units, node_sizes = _node_units(trainer, inner, children)
    kept = np.concatenate([np.ones((len(leaves), 1), bool), branches[:, 1:] >= 0], 1)
    kept[:, 0] = units is not None or recipe.leaf_loss == REGRESSION
    leaf_sizes = kept.sum(1) - 1 if units is not None else np.zeros(len(leaves), np.int64)
    weights, bias = node_units if units is None else _stack(node_units, units)
    sizes = np.stack([np.r_[0, node_sizes, leaf_sizes], np.r_[0, (children >= 0).sum(1), kept.sum(1)]], 1)
    arrays = {
        "nodes": sizes.cumsum(0).astype(np.int32),
        "branches": np.r_[children[children >= 0], branches[kept]].astype(np.int32),
        "values": np.r_[np.zeros((children >= 0).sum()), values[kept]].astype(np.float32),
        "bias": bias.astype(np.float32),
        "n_inner": np.array(len(inner), np.int32),
    }
    frame = trainer.frame
    if not recipe.is_sparse:
        return arrays | {
            "frame": np.stack([frame.centre, frame.scale]),
            "weights": frame.fold(weights).astype(np.float32),
        }
    return arrays | _sparse_columns(trainer, sparse.csr_array(weights))


def _sparse_columns(trainer: Trainer, weights: Array) -> dict[str, Array]:
    totals, rows = (
        np.bincount(trainer.X.indices, w, trainer.X.shape[1]) for w in (abs(trainer.X.data), None)
    )
    if trainer.recipe.n_classes:
        # Rows with many features have smaller values, each of which counts for less.
        smallest = _SMALLEST_EFFECT * min(1.0, abs(trainer.X.data).mean() / 0.25) if trainer.X.nnz else 0.0
        # The commonest features have small values and the longest runs of weights, so this saves most.
        weights.data *= abs(weights.data) * (totals / rows.clip(min=1))[weights.indices] > smallest
        weights.eliminate_zeros()
    columns = sparse.csc_array(weights @ sparse.diags_array(trainer.frame.scale))
    columns.sort_indices()
    return {
        "feature_starts": columns.indptr.astype(np.int64),
        "feature_units": columns.indices.astype(np.int32),
        "feature_weights": columns.data.astype(np.float32),
    }


def _skeleton(used: Array, width: int, n_nodes: int) -> tuple[Array, Array, Array]:
    """Return the nodes that still choose, their children's new numbers (−1: pruned), and the leaves."""
    # Each node stands for itself if two children are in use, for its only such child, or for nothing.
    stands_for = np.r_[np.full(n_nodes, -1), np.where(used, n_nodes + np.arange(len(used)), -1)]
    end = n_nodes
    while end:
        level = np.arange((end - 1) // width, end)
        below = stands_for[level[:, None] * width + 1 + np.arange(width)]
        stands_for[level], end = np.where((below >= 0).sum(1) > 1, level, below.max(1)), level[0]
    kept = np.flatnonzero(stands_for == np.arange(len(stands_for)))
    inner = kept[kept < n_nodes]
    below = stands_for[inner[:, None] * width + 1 + np.arange(width)]
    return inner, np.where(below >= 0, np.searchsorted(kept, below), -1), kept[len(inner) :] - n_nodes


def _node_units(trainer: Trainer, inner: Array, children: Array) -> tuple[tuple[Array, Array], Array]:
    outputs = trainer.nodes.bias.shape[1]
    kept = (children >= 0)[:, -outputs:]
    units = (inner[:, None] * outputs + np.arange(outputs))[kept]
    gain = _SPARSE_NODE_GAIN if trainer.recipe.is_sparse else 1.0
    return (
        gain * weight_matrix(trainer.nodes, _SMALLEST_WEIGHT)[units],
        gain * trainer.nodes.bias.ravel()[units],
    ), kept.sum(1)


def _leaf_tables(
    trainer: Trainer, tally: Tally, leaves: Array
) -> tuple[Array, Array, tuple[Array, Array] | None]:
    """Return ``[leaves, 1 + slots]`` classes and values, after a column for "none", and any units."""
    recipe, none = trainer.recipe, ((0, 0), (1, 0))
    members, bias = trainer.members[leaves], trainer.leaves.bias[leaves]
    # Outputs that aim at {0, 1} or ±1 become logits of ±4.
    gain, shift = {SQUARED: (8.0, -4.0), HINGE: (4.0, 0.0)}.get(recipe.leaf_loss, (1.0, 0.0))
    if recipe.leaf == "linear":
        units = (leaves[:, None] * members.shape[1] + np.arange(members.shape[1]))[members >= 0]
        linear = (
            gain
            * weight_matrix(trainer.leaves, _SMALLEST_WEIGHT * (recipe.leaf_loss != REGRESSION) / gain)[
                units
            ],
            gain * bias[members >= 0] + shift,
        )
        return np.pad(members, none, constant_values=-1), np.pad(0 * bias, none), linear
    if recipe.leaf_loss == REGRESSION:
        return members, bias, None
    if recipe.leaf_loss == COUNTS:
        counts = tally.counts[leaves]
        members, shares = np.where(counts > 0, tally.classes[leaves], -1), counts / tally.totals[leaves, None]
    else:
        shares = special.softmax(np.where(members >= 0, gain * bias, -np.inf), 1)
    return np.pad(members, none, constant_values=-1), np.pad(shares, none), None


def _stack(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    stack = sparse.vstack if sparse.issparse(first[0]) else np.vstack
    return stack([first[0], second[0]]), np.r_[first[1], second[1]]
