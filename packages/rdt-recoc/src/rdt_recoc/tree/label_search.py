"""Best-first search for a row's likeliest labels in a multi-label tree.

Each branch there has a probability of its own: that the row has a label under it, given that it has one
under the node. A label is in one leaf, and its mass is never above that of a branch on the way to it.
"""

import numpy as np

from rdt_recoc.arrays import Float64Array, Int32Array
from rdt_recoc.compiled import inlined, inner_kernel, kernel
from rdt_recoc.tree.layout import Batch, Layout, standardise
from rdt_recoc.tree.parameters import FIRST_BRANCH
from rdt_recoc.tree.search import SearchResults
from rdt_recoc.tree.softmax import sigmoid
from rdt_recoc.tree.walk import Walk, descend_to_leaf, make_walk, pop_likeliest


@inlined
def _insert(labels: Int32Array, masses: Float64Array, label: int, mass: float) -> None:
    """Put a label among the sorted best, in place of the last."""
    rank = len(labels) - 1
    while rank > 0 and mass > masses[rank - 1]:
        labels[rank] = labels[rank - 1]
        masses[rank] = masses[rank - 1]
        rank -= 1
    labels[rank] = label
    masses[rank] = mass


@inner_kernel
def _search_row(
    tree: Layout, batch: Batch, row: int, beam: int, budget: int, walk: Walk, results: SearchResults
) -> None:
    labels = results.classes[row]
    masses = results.scores[row]
    for rank in range(len(labels)):
        labels[rank] = -1
        masses[rank] = 0
    # Given a literal 0, numba would compile each kernel below twice.
    node = n_open = int(np.int64(0))
    mass = np.float32(1)
    left = budget
    for descent in range(beam):
        leaf, mass, n_open, left = descend_to_leaf(tree, batch, row, node, mass, beam > 1, walk, n_open, left)
        if leaf < 0:
            break
        if descent == 0:
            results.leaves[row] = leaf
        first = tree.nodes[leaf, FIRST_BRANCH]
        count = tree.nodes[leaf + 1, FIRST_BRANCH] - first
        sigmoid(walk.policy, count)
        # A leaf's first branch is "none".
        for branch in range(1, count):
            label_mass = np.float64(mass) * walk.policy[branch]
            if label_mass > masses[-1]:
                _insert(labels, masses, tree.branches[first + branch], label_mass)
        if n_open == 0:
            break
        node, mass = pop_likeliest(walk, n_open)
        n_open -= 1
        if mass <= masses[-1]:
            break
    results.operations[row] = budget - left


@kernel
def search_labels(tree: Layout, batch: Batch, beam: int, budget: int, results: SearchResults) -> int:
    """Rank each row's labels. Return the first row that is not finite, or −1.

    The search ends once no open branch could change the ranking, after ``beam`` leaves, or at the ``budget``.
    """
    walk = make_walk(tree, batch, beam)
    for row in range(len(results.leaves)):
        if len(walk.x) and not standardise(tree.standardisation, batch.dense[row], walk.x):
            return row
        _search_row(tree, batch, row, beam, budget, walk, results)
    return -1
