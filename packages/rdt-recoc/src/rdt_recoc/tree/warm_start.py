"""Starting a tree of one sparse leaf from an earlier one, whose weights know more than a summary does."""

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import IntArray
from rdt_recoc.tree.parameters import SparseWeights, TreeParameters
from rdt_recoc.tree.pruning import MARGIN_GAIN
from rdt_recoc.tree.training import TreeTrainer
from rdt_recoc.tree.units import add_blocks


def warm_start(trainer: TreeTrainer, earlier: TreeParameters, classes: IntArray, features: IntArray) -> None:
    """Copy the earlier weights if both trees are one leaf, and else do nothing.

    Args:
        classes: The new number of each earlier class.
        features: The new place of each earlier feature.
    """
    weights = earlier.weights
    if not (trainer.config.margin and earlier.n_inner == 0 and isinstance(weights, SparseWeights)):
        return
    # The leaf's first branch is "none", which has no unit.
    slots = classes[earlier.branches[1:]]
    if len(slots) != len(earlier.bias):
        return
    shape = (len(features), trainer.config.n_classes)
    by_feature = sparse.csr_array((weights.values, slots[weights.units], weights.starts), shape)
    used = np.flatnonzero(np.diff(weights.starts))
    scale = MARGIN_GAIN * trainer.preprocessing.scale[features[used], None]
    blocks = by_feature[used].toarray()
    blocks /= scale
    add_blocks(trainer.leaves, features[used].astype(np.int64), blocks)
    trainer.leaves.bias[0, slots] = earlier.bias / MARGIN_GAIN
