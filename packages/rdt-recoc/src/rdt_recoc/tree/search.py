"""Best-first search for a row's likeliest classes in a trained tree. ``walk`` defines its terms."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Float64Array, Int32Array
from rdt_recoc.compiled import inlined, inner_kernel, kernel
from rdt_recoc.tree.layout import Batch, Layout, has_units, standardise
from rdt_recoc.tree.parameters import FIRST_BRANCH
from rdt_recoc.tree.softmax import largest, softmax
from rdt_recoc.tree.walk import NEGLIGIBLE, Walk, descend_to_leaf, make_walk, pop_likeliest

# A linear leaf that gives the best class this probability ends the search.
_STOPPING_PROBABILITY = 0.9
# So does an open branch that could not win by giving this share of its mass to one class.
_STOPPING_SHARE = 0.7
# A class takes part in the decision where it has this share of the probability of its leaf's likeliest.
_DECISIVE_SHARE = 0.1
# The mass of the classes that the search did not meet, against at most 1 for those that it did.
_UNSEEN_MASS = 0.003
# The columns of ``_Scratch.candidates``, and those of ``_Scratch.masses``.
_CLASS = 0
_SLOT = 1
_TOTAL = 0
_DECISIVE = 1


class SearchResults(NamedTuple):
    """What the search found for each row.

    Attributes:
        classes: The best ones, ``[N, k]``, and then −1 if no more were met.
        scores: Their probabilities.
        leaves: The first leaf reached.
        operations: The dot products that the decision took.
    """

    classes: Int32Array
    scores: Float64Array
    leaves: Int32Array
    operations: Int32Array


class _Scratch(NamedTuple):
    """Space for the classes that one row's search meets.

    Attributes:
        candidates: Each class that was met, with its slot in ``candidate_table``.
        masses: Each candidate's total mass, and the part of it that counts towards the decision.
        candidate_table: A hash table from a class to its place among the candidates. It is never cleared.
    """

    candidates: Int32Array
    masses: Float64Array
    candidate_table: Int32Array


@inlined
def _add_candidate(scratch: _Scratch, n_candidates: int, label: int, mass: float, decisive: bool) -> int:
    """Add to a class's masses, and return its place among the candidates: the next one, if it is new."""
    decisive_mass = mass if decisive else np.float32(0)
    mask = len(scratch.candidate_table) - 1
    slot = label & mask
    place = scratch.candidate_table[slot]
    # An entry left by an earlier row points past the candidates, or to one that has another slot.
    while place < n_candidates and scratch.candidates[place, _SLOT] == slot:
        if scratch.candidates[place, _CLASS] == label:
            scratch.masses[place, _TOTAL] += mass
            scratch.masses[place, _DECISIVE] += decisive_mass
            return place
        slot = (slot + 1) & mask
        place = scratch.candidate_table[slot]
    scratch.candidate_table[slot] = n_candidates
    scratch.masses[n_candidates, _TOTAL] = mass
    scratch.masses[n_candidates, _DECISIVE] = decisive_mass
    scratch.candidates[n_candidates, _CLASS] = label
    scratch.candidates[n_candidates, _SLOT] = slot
    return n_candidates


@inlined
def _leaf_probabilities(tree: Layout, leaf: int, is_linear: bool, policy: Float32Array) -> int:
    """Put a leaf's probabilities in ``policy``, which holds a linear one's logits, and return how many."""
    first = tree.nodes[leaf, FIRST_BRANCH]
    count = tree.nodes[leaf + 1, FIRST_BRANCH] - first
    if is_linear:
        # However sure the leaf is of "none", its classes stay in order.
        policy[0] = min(policy[0], largest(policy, np.intp(1), count) + np.float32(20))
        softmax(policy, count)
    else:
        for branch in range(count):
            policy[branch] = tree.values[first + branch]
    return count


@inner_kernel
def _search_row(
    tree: Layout,
    batch: Batch,
    row: int,
    beam: int,
    min_leaves: int,
    budget: int,
    walk: Walk,
    scratch: _Scratch,
    results: SearchResults,
) -> None:
    """Search for one row's classes, and write its results."""
    masses = scratch.masses
    max_leaves = max(beam, min_leaves)
    # Leaves' unlikely classes are candidates only when a ranking is wanted.
    min_share = np.float32(NEGLIGIBLE if min_leaves > 1 else _DECISIVE_SHARE)
    # Given a literal 0, numba would compile each kernel below twice.
    node = n_open = n_candidates = best = int(np.int64(0))
    mass = np.float32(1)
    left = budget
    decided = False
    for descent in range(max_leaves):
        leaf, mass, n_open, left = descend_to_leaf(
            tree, batch, row, node, mass, max_leaves > 1, walk, n_open, left
        )
        if not decided:
            results.operations[row] = budget - left
        if leaf < 0:
            break
        if descent == 0:
            results.leaves[row] = leaf

        is_linear = has_units(tree, leaf)
        shares = walk.policy[: _leaf_probabilities(tree, leaf, is_linear, walk.policy)]
        classes = tree.branches[tree.nodes[leaf, FIRST_BRANCH] :]
        # A linear leaf's first branch is "none".
        first_class = int(is_linear)
        top = largest(shares, first_class, len(shares))
        is_sure = False
        for branch in range(np.uint64(first_class), np.uint64(len(shares))):
            if shares[branch] >= top * min_share:
                decisive = shares[branch] >= top * np.float32(_DECISIVE_SHARE)
                place = _add_candidate(
                    scratch, n_candidates, classes[branch], mass * shares[branch], decisive
                )
                n_candidates = max(n_candidates, place + 1)
                if decisive and not decided:
                    best = place if masses[place, _DECISIVE] > masses[best, _DECISIVE] else best
                    is_sure |= is_linear and shares[branch] > _STOPPING_PROBABILITY and place == best

        if n_open == 0:
            break
        node, mass = pop_likeliest(walk, n_open)
        n_open -= 1
        decided |= is_sure or descent + 1 >= beam or masses[best, _DECISIVE] > _STOPPING_SHARE * mass
        if decided and descent + 1 >= min_leaves:
            break
    _rank(scratch, n_candidates, best, results.classes[row], results.scores[row])


@inlined
def _rank(scratch: _Scratch, n_candidates: int, best: int, classes: Int32Array, scores: Float64Array) -> None:
    """Write the candidate ``best``, and after it the others by their mass, with their probabilities."""
    masses = scratch.masses[:, _TOTAL]
    total = _UNSEEN_MASS
    # Leaves visited after the decision may favour another class, but the decided one must stay first.
    best_mass = masses[best]
    for place in range(n_candidates):
        total += masses[place]
        if place != best:
            best_mass = max(best_mass, 1.001 * masses[place] + 1e-9)
    total += best_mass - masses[best]
    for rank in range(len(classes)):
        classes[rank] = -1
        scores[rank] = 0
    if not n_candidates:
        return
    classes[0] = scratch.candidates[best, _CLASS]
    scores[0] = best_mass / total
    if len(classes) == 1:
        return
    # An insertion sort that keeps k. The likeliest leaves come first, so most classes fall off at once.
    n_ranked = 1
    for place in range(n_candidates):
        score = masses[place] / total
        rank = min(n_ranked, len(classes) - 1)
        if place == best or (rank < n_ranked and score <= scores[rank]):
            continue
        n_ranked = rank + 1
        while rank > 1 and score > scores[rank - 1]:
            classes[rank] = classes[rank - 1]
            scores[rank] = scores[rank - 1]
            rank -= 1
        classes[rank] = scratch.candidates[place, _CLASS]
        scores[rank] = score


@kernel
def search(
    tree: Layout, batch: Batch, beam: int, min_leaves: int, budget: int, results: SearchResults
) -> int:
    """Classify each row. Return the first row that is not finite, or −1.

    The decision is taken after ``beam`` leaves, or sooner once it is clear. Going on to ``min_leaves``
    only ranks the other classes, so that every kind of prediction agrees on the first. Both end at the
    ``budget`` of dot products.
    """
    max_leaves = max(beam, min_leaves)
    walk = make_walk(tree, batch, max_leaves)
    max_candidates = min(max_leaves * tree.max_branches, len(tree.branches))
    table_size = 16
    while table_size < 2 * max_candidates:
        table_size *= 2
    scratch = _Scratch(
        candidates=np.empty((max_candidates, 2), np.int32),
        masses=np.empty((max_candidates, 2)),
        candidate_table=np.zeros(table_size, np.int32),
    )
    for row in range(len(results.leaves)):
        if len(walk.x) and not standardise(tree.standardisation, batch.dense[row], walk.x):
            return row
        _search_row(tree, batch, row, beam, min_leaves, budget, walk, scratch, results)
    return -1
