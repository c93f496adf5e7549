"""Walking down a trained tree, likeliest branch first, within a budget of dot products.

A *descent* follows likeliest children down to a leaf, and leaves the branches that it passes *open*. The
next one starts from the likeliest open branch. The *mass* of a node, or of a class, is the probability of
the paths to it.
"""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Int32Array
from rdt_recoc.compiled import inlined, kernel
from rdt_recoc.tree.layout import Batch, Layout, has_units, make_spans, node_logits
from rdt_recoc.tree.parameters import FIRST_BRANCH
from rdt_recoc.tree.softmax import argmax, sigmoid, softmax

# Less likely paths and classes are not worth keeping.
NEGLIGIBLE = 1e-4


class Walk(NamedTuple):
    """Space for one row's descents.

    Attributes:
        x: The standardised row. It and ``spans`` are for ``node_logits``.
        policy: The logits, and then the probabilities, of the present node's branches.
    """

    x: Float32Array
    spans: Int32Array
    policy: Float32Array
    open_nodes: Int32Array
    open_masses: Float32Array


@kernel
def make_walk(tree: Layout, batch: Batch, max_leaves: int) -> Walk:
    max_open = min(max_leaves * tree.max_branches * tree.depth, len(tree.nodes))
    return Walk(
        x=np.empty(tree.weights.shape[1], np.float32),
        spans=make_spans(batch),
        policy=np.empty(tree.max_branches, np.float32),
        open_nodes=np.empty(max_open, np.int32),
        open_masses=np.empty(max_open, np.float32),
    )


@inlined
def _choose_child(
    tree: Layout, node: int, mass: np.float32, open_others: bool, walk: Walk, n_open: int
) -> tuple[int, np.float32, int]:
    """From a node's logits, return its likeliest child, that child's mass, and how many branches are open."""
    policy = walk.policy
    first = tree.nodes[node, FIRST_BRANCH]
    count = tree.nodes[node + 1, FIRST_BRANCH] - first
    taken = int(policy[1] > policy[0]) if count == 2 else argmax(policy, count)
    if tree.is_multilabel:
        sigmoid(policy, count)
    elif open_others:
        softmax(policy, count)
    else:
        return tree.branches[first + taken], mass, n_open
    children = tree.branches[first : first + count]
    for branch in range(count):
        if branch != taken and mass * policy[branch] > NEGLIGIBLE:
            walk.open_nodes[n_open] = children[branch]
            walk.open_masses[n_open] = mass * policy[branch]
            n_open += 1
    return tree.branches[first + taken], mass * policy[taken], n_open


@inlined
def descend_to_leaf(
    tree: Layout,
    batch: Batch,
    row: int,
    node: int,
    mass: np.float32,
    open_others: bool,
    walk: Walk,
    n_open: int,
    budget: int,
) -> tuple[int, np.float32, int, int]:
    """Go down from a node, and leave a linear leaf's logits in ``walk.policy``.

    An inner node may spend half of the ``budget`` that is left, and the leaf all of it.

    Returns:
        The leaf, its mass, how many branches are open, and the budget that is left. The leaf is −1 if the
        budget ran out above it, unless the descent began at the root: every row needs an answer.
    """
    is_first = node == 0
    while True:
        is_leaf = node >= tree.n_inner
        is_constant_leaf = is_leaf and not has_units(tree, node)
        if is_constant_leaf:
            return node, mass, n_open, budget
        if budget == 0 and not is_first:
            return -1, mass, n_open, budget
        limit = budget if is_leaf else (budget + 1) // 2
        budget -= node_logits(tree, node, batch, row, walk.x, walk.spans, limit, walk.policy)
        if is_leaf:
            return node, mass, n_open, budget
        node, mass, n_open = _choose_child(tree, node, mass, open_others, walk, n_open)


@inlined
def pop_likeliest(walk: Walk, n_open: int) -> tuple[int, np.float32]:
    """Remove the likeliest of the open branches, and return its node and mass."""
    place = argmax(walk.open_masses, n_open)
    node = walk.open_nodes[place]
    mass = walk.open_masses[place]
    walk.open_nodes[place] = walk.open_nodes[n_open - 1]
    walk.open_masses[place] = walk.open_masses[n_open - 1]
    return node, mass
