"""One pass of policy-gradient training over a complete tree (thesis, algorithm 3).

Nodes are numbered as in a heap. Each row is sent down several weighted paths, by one of two estimators:

- *expanded* follows every path whose probability is above a floor, and keeps a rarer one at random
  with the floor as its weight: exact where it matters, unbiased elsewhere;
- *sampled*, the thesis's, draws M paths of weight 1/M.

With U the weighted utility of the leaves reached under a node, the gradient of a child's logit is
U(child) − π(child)·U(node) in both cases.
"""

import math
from typing import NamedTuple

import numpy as np

from rdt_recoc.compiled import Array, inlined, inner_kernel
from rdt_recoc.tree.leaves import COUNTS, LOG, Tally, count, counted_share, judge
from rdt_recoc.tree.units import Pace, Row, Units, ascend, score, softmax

_NOISE_TABLE = 1 << 16
# The weight of teaching a leaf that a row is none of its classes.
_REJECTION = 0.5


class Rows(NamedTuple):
    """Training rows: ``dense`` ``[N, D]``, or, if that has no columns, CSR arrays.

    Attributes:
        targets: What the loss compares with: class numbers or, for regression, values.
        labels: What the tally counts: class numbers, or bins of the values.
        homes: The leaf that has served each row best. Its path is always followed.
    """

    dense: Array
    indptr: Array
    columns: Array
    values: Array
    targets: Array
    labels: Array
    homes: Array


class Plan(NamedTuple):
    """One epoch's settings.

    Attributes:
        paths: M for the sampled estimator, or 0 for the expanded one.
        baseline: Whether a path's loss is compared with the row's other paths'. One path has no others.
        noise: The deviation added to dense features, or the share of sparse ones dropped.
        sharpness: A factor on the nodes' logits.
        routed_share: The tally counts rows where they go (1), where they are best explained (0), or between.
        smoothing: Added to each class's share of a leaf, so that a class can move into a new one.
    """

    width: int
    depth: int
    loss: int
    paths: int
    floor: float
    node_pace: Pace
    leaf_pace: Pace
    noise: float
    sharpness: float
    smoothing: float
    routed_share: float
    baseline: bool


class Visits(NamedTuple):
    """Scratch space: one row's visited nodes, each after its parent."""

    node: Array
    parent: Array
    mass: Array
    utility: Array
    policy: Array
    child_utility: Array
    loss: Array
    descent: Array
    home_path: Array
    row: Row
    normals: Array
    random_state: Array


def make_visits(plan: Plan, rows: Rows, leaf_outputs: int, generator: np.random.Generator) -> Visits:
    paths = plan.paths or min(plan.width**plan.depth, round(4 / max(plan.floor, 1e-3)))
    room, longest = (
        (paths + 1) * (plan.depth + 1),
        max(rows.dense.shape[1], np.diff(rows.indptr).max(initial=0)),
    )
    return Visits(
        node=np.zeros(room, np.int64),
        parent=np.zeros(room, np.int64),
        mass=np.zeros(room),
        utility=np.zeros(room),
        policy=np.zeros((room, plan.width), np.float32),
        child_utility=np.zeros((room, plan.width), np.float32),
        loss=np.zeros(room),
        descent=np.zeros((room, leaf_outputs + 1), np.float32),
        home_path=np.zeros(plan.depth + 1, np.int64),
        row=Row(np.zeros(longest, np.float32), np.zeros(longest, np.int32)),
        normals=generator.standard_normal(_NOISE_TABLE + longest, np.float32),
        random_state=generator.integers(2**63, size=1, dtype=np.uint64),
    )


@inlined
def _uniform(state: Array) -> float:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inlined
def _draw_row(rows: Rows, number: int, noise: float, visits: Visits) -> int:
    """Put a noisy copy of a row in ``visits.row``, and return how many sparse entries it has."""
    row, size = visits.row, 0
    normals = visits.normals[int(_uniform(visits.random_state) * _NOISE_TABLE) :]
    for feature in range(rows.dense.shape[1]):
        row.values[feature] = rows.dense[number, feature] + np.float32(noise) * normals[feature]
    for entry in range(rows.indptr[number], rows.indptr[number + 1]):
        if _uniform(visits.random_state) >= noise:
            row.columns[size], row.values[size] = rows.columns[entry], rows.values[entry] / (1 - noise)
            size += 1
    return size


@inner_kernel
def _expand(nodes: Units, row: Row, plan: Plan, visits: Visits) -> tuple[int, int]:
    """Fill ``visits`` level by level, and return the range of it that holds the leaves."""
    width, first, end = plan.width, 0, max(plan.paths, 1)
    # A binary node has one unit: its first child's logit is 0.
    skip = width - nodes.bias.shape[1]
    for root in range(end):
        visits.node[root], visits.parent[root], visits.mass[root] = 0, -1, 1 / end
    for level in range(plan.depth):
        size, room = end, (level + 2) * (len(visits.node) // (plan.depth + 1)) - 1
        for visit in range(first, end):
            policy = visits.policy[visit]
            policy[0] = 0
            score(nodes, visits.node[visit], row, policy[skip:])
            for child in range(width):
                policy[child] *= np.float32(plan.sharpness)
                visits.child_utility[visit, child] = 0
            softmax(policy, width)
            # One draw serves all the children: each rare one takes its own stretch of [0, 1).
            draw = _uniform(visits.random_state)
            for child in range(width):
                node, mass = visits.node[visit] * width + 1 + child, visits.mass[visit] * policy[child]
                if plan.paths:
                    mass, draw = visits.mass[visit], draw - policy[child]
                    if draw >= 0 and child < width - 1:
                        continue
                elif node == visits.home_path[level + 1]:
                    mass = max(mass, 1e-4 * visits.mass[visit])
                elif size >= room:
                    continue
                elif mass < plan.floor:
                    mass, draw = plan.floor, draw - mass / plan.floor
                    if draw >= 0:
                        continue
                    draw += 1
                visits.node[size], visits.parent[size], visits.mass[size] = node, visit, mass
                size += 1
                if plan.paths:
                    break
        first, end = end, size
    return first, end


@inlined
def _weigh_leaves(plan: Plan, visits: Visits, first: int, end: int) -> float:
    """Turn the leaves' losses into weighted utilities, and return the row's loss.

    With the expanded estimator, a log loss is the log of the expected probability, and a utility is
    the leaf's share of that probability. Otherwise the objective is the thesis's expected loss.
    """
    if plan.paths == 0 and plan.loss <= LOG:
        likelihood = 1e-300
        for visit in range(first, end):
            visits.utility[visit] *= visits.mass[visit]
            likelihood += visits.utility[visit]
        for visit in range(first, end):
            visits.utility[visit] /= likelihood
        return -math.log(likelihood + 1e-6)
    expected = total_mass = 0.0
    for visit in range(first, end):
        if plan.loss <= LOG:
            visits.utility[visit] = -math.log(visits.utility[visit] + 1e-3)
        expected += visits.mass[visit] * visits.utility[visit]
        total_mass += visits.mass[visit]
    baseline = expected / total_mass if plan.baseline else 0.0
    # Sampled paths are compared with their own mean; this factor makes that the mean of the others.
    gain = plan.paths / (plan.paths - 1) if plan.baseline and plan.paths else 1.0
    for visit in range(first, end):
        visits.utility[visit] = gain * visits.mass[visit] * (baseline - visits.utility[visit])
    return expected / total_mass


@inlined
def _update_nodes(nodes: Units, row: Row, plan: Plan, visits: Visits, first_leaf: int, end: int) -> None:
    skip = plan.width - nodes.bias.shape[1]
    for visit in range(first_leaf):
        visits.utility[visit] = 0
    for visit in range(end - 1, -1, -1):
        node, parent, utility = visits.node[visit], visits.parent[visit], visits.utility[visit]
        if visit < first_leaf:
            gradient = visits.child_utility[visit]
            for child in range(plan.width):
                gradient[child] -= visits.policy[visit, child] * utility
            ascend(nodes, node, row, gradient[skip:], plan.node_pace, abs(utility) > 0.3 or plan.loss > LOG)
        if parent >= 0:
            visits.utility[parent] += utility
            visits.child_utility[parent, node - 1 - visits.node[parent] * plan.width] = utility


@inner_kernel
def _update_leaves(
    leaves: Units, tally: Tally, row: Row, label: int, plan: Plan, visits: Visits, first: int, end: int
) -> int:
    """Count the row in the leaves reached, step their units, and return the row's new home."""
    n_nodes, by_share = (plan.width**plan.depth - 1) // (plan.width - 1), plan.paths == 0 and plan.loss <= LOG
    best, home = 0.0, visits.home_path[plan.depth] - n_nodes
    for visit in range(first, end):
        leaf, mass = visits.node[visit] - n_nodes, visits.mass[visit]
        share = visits.utility[visit] if by_share else mass
        amount = share + plan.routed_share * (mass - share)
        if amount > best:
            best, home = amount, leaf
        if amount > 1e-3:
            count(tally, leaf, label, amount)
        if plan.loss != COUNTS and plan.leaf_pace.rate > 0:
            foreign = visits.loss[visit] == math.inf
            descent = visits.descent[visit]
            for output in range(len(descent)):
                descent[output] *= np.float32(_REJECTION * mass if foreign else max(share, mass))
            ascend(leaves, leaf, row, descent, plan.leaf_pace, not foreign and share > 0.3)
    return home


@inner_kernel
def run_epoch(
    rows: Rows,
    order: Array,
    nodes: Units,
    leaves: Units,
    members: Array,
    tally: Tally,
    plan: Plan,
    visits: Visits,
) -> float:
    """Learn from the rows in ``order``, one at a time, and return their mean loss."""
    n_nodes, total_loss = (plan.width**plan.depth - 1) // (plan.width - 1), 0.0
    for number in order:
        row = Row(visits.row.values, visits.row.columns[: _draw_row(rows, number, plan.noise, visits)])
        label, visits.home_path[plan.depth] = rows.labels[number], n_nodes + rows.homes[number]
        for level in range(plan.depth, 1, -1):
            visits.home_path[level - 1] = (visits.home_path[level] - 1) // plan.width
        first, end = _expand(nodes, row, plan, visits)
        for visit in range(first, end):
            leaf = visits.node[visit] - n_nodes
            if plan.loss == COUNTS:
                visits.utility[visit] = counted_share(tally, leaf, label, plan.smoothing)
            else:
                loss = judge(
                    leaves, members, leaf, row, rows.targets[number], plan.loss, visits.descent[visit]
                )
                visits.loss[visit], visits.utility[visit] = (
                    loss,
                    math.exp(-loss) if plan.loss == LOG else loss,
                )
        total_loss += _weigh_leaves(plan, visits, first, end)
        rows.homes[number] = _update_leaves(leaves, tally, row, label, plan, visits, first, end)
        if plan.node_pace.rate > 0:
            _update_nodes(nodes, row, plan, visits, first, end)
    return total_loss / len(order)
