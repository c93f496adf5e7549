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

from rdt_recoc.arrays import Float32Array, Float64Array, Int32Array, Int64Array, IntArray, UInt64Array
from rdt_recoc.compiled import inlined, inner_kernel
from rdt_recoc.data.class_counts import ClassCounts, add_count, class_frequency
from rdt_recoc.tree.losses import COUNTS, LOG, leaf_loss
from rdt_recoc.tree.softmax import softmax
from rdt_recoc.tree.units import Row, StepSize, Units, forward, gradient_step

# A row's noise is a run of a table of this many normal numbers, which is faster than drawing it.
_NOISE_TABLE_SIZE = 1 << 16
# The weight of teaching a leaf that a row is none of its classes.
_REJECTION_WEIGHT = 0.5
# Sparse units take a row's new features only on paths that have this much of its likelihood.
_MIN_SHARE_TO_ADD_FEATURES = 0.3


class TrainingRows(NamedTuple):
    """The rows are ``dense`` ``[N, D]`` or, if that has no columns, in the three CSR arrays.

    Attributes:
        targets: What the loss compares with: class numbers or, for regression, values.
        labels: What the leaves count: class numbers, or bins of the values.
        homes: Each row's *home*, the leaf that has served it best. Its path is always followed.
    """

    dense: Float32Array
    indptr: Int64Array
    columns: Int32Array
    values: Float32Array
    targets: Float64Array
    labels: Int32Array
    homes: Int64Array


class EpochSettings(NamedTuple):
    """The tree's shape in this epoch, and how it learns.

    Attributes:
        loss: One of the constants of ``losses``.
        paths: M for the sampled estimator, or 0 for the expanded one.
        floor: The probability above which the expanded estimator follows every path.
        noise: The deviation added to dense features, or the share of sparse ones dropped.
        inverse_temperature: A factor on the nodes' logits.
        smoothing: Added to each class's share of a leaf, so that a class can move into a new one.
        routed_share: Leaves count rows where they go (1), where they are best explained (0), or between.
        baseline: Whether a path's loss is compared with the row's other paths'. One path has no others.
        margin: The lead, in logits, that a linear leaf seeks for the right class under the log loss.
    """

    width: int
    depth: int
    loss: int
    paths: int
    floor: float
    node_step: StepSize
    leaf_step: StepSize
    noise: float
    inverse_temperature: float
    smoothing: float
    routed_share: float
    baseline: bool
    margin: float = 0.0


class Visits(NamedTuple):
    """Scratch space for one row. The first eight arrays have an entry for each node that it visits.

    Attributes:
        parent: The visit that led here, which comes earlier.
        mass: The weight of the path to the node.
        policy: The probabilities of the node's children.
        loss: A leaf's loss; ``leaf_gradient`` is its negative gradient.
        home_path: The nodes from the root to the row's home.
        row: The row with its noise.
    """

    node: Int64Array
    parent: Int64Array
    mass: Float64Array
    utility: Float64Array
    policy: Float32Array
    child_utility: Float32Array
    loss: Float64Array
    leaf_gradient: Float32Array
    home_path: Int64Array
    row: Row
    normals: Float32Array
    random_state: UInt64Array


def make_visits(
    settings: EpochSettings, rows: TrainingRows, n_leaf_outputs: int, generator: np.random.Generator
) -> Visits:
    max_paths = settings.paths
    if not max_paths:
        max_paths = min(settings.width**settings.depth, round(4 / max(settings.floor, 1e-3)))
    room = (max_paths + 1) * (settings.depth + 1)
    longest_row = max(rows.dense.shape[1], int(np.diff(rows.indptr).max(initial=0)))
    return Visits(
        node=np.zeros(room, np.int64),
        parent=np.zeros(room, np.int64),
        mass=np.zeros(room),
        utility=np.zeros(room),
        policy=np.zeros((room, settings.width), np.float32),
        child_utility=np.zeros((room, settings.width), np.float32),
        loss=np.zeros(room),
        leaf_gradient=np.zeros((room, n_leaf_outputs + 1), np.float32),
        home_path=np.zeros(settings.depth + 1, np.int64),
        row=Row(np.zeros(longest_row, np.float32), np.zeros(longest_row, np.int32)),
        normals=generator.standard_normal(_NOISE_TABLE_SIZE + longest_row, np.float32),
        random_state=generator.integers(2**63, size=1, dtype=np.uint64),
    )


@inlined
def uniform(state: UInt64Array) -> float:
    """Draw from [0, 1) with a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inlined
def _load_noisy_row(rows: TrainingRows, number: int, noise: float, visits: Visits) -> int:
    """Put a noisy copy of a row in ``visits.row``, and return how many sparse entries it has."""
    row = visits.row
    normals = visits.normals[int(uniform(visits.random_state) * _NOISE_TABLE_SIZE) :]
    for feature in range(rows.dense.shape[1]):
        row.values[feature] = rows.dense[number, feature] + np.float32(noise) * normals[feature]
    n_entries = 0
    for entry in range(rows.indptr[number], rows.indptr[number + 1]):
        if uniform(visits.random_state) >= noise:
            row.columns[n_entries] = rows.columns[entry]
            row.values[n_entries] = rows.values[entry] / (1 - noise)
            n_entries += 1
    return n_entries


@inlined
def _visit_children(settings: EpochSettings, visits: Visits, visit: int, level: int, n_visits: int) -> int:
    """Add the children that the estimator follows from a visit, and return the new number of visits."""
    # Each level has an equal part of the room, whose last place is kept for the path to the row's home.
    room = (level + 2) * (len(visits.node) // (settings.depth + 1)) - 1
    policy = visits.policy[visit]
    # One draw serves all the children: each takes its own stretch of [0, 1).
    draw = uniform(visits.random_state)
    for child in range(settings.width):
        node = visits.node[visit] * settings.width + 1 + child
        mass = visits.mass[visit] * policy[child]
        if settings.paths:
            mass = visits.mass[visit]
            draw -= policy[child]
            if draw >= 0 and child < settings.width - 1:
                continue
        elif node == visits.home_path[level + 1]:
            mass = max(mass, 1e-4 * visits.mass[visit])
        elif n_visits >= room:
            continue
        elif mass < settings.floor:
            draw -= mass / settings.floor
            if draw >= 0:
                continue
            draw += 1
            mass = settings.floor
        visits.node[n_visits] = node
        visits.parent[n_visits] = visit
        visits.mass[n_visits] = mass
        n_visits += 1
        if settings.paths:
            break
    return n_visits


@inner_kernel
def _visit_paths(nodes: Units, row: Row, settings: EpochSettings, visits: Visits) -> tuple[int, int]:
    """Fill ``visits`` level by level, and return the range of it that holds the leaves."""
    # A binary node has one unit: its first child's logit is 0.
    first_learned = settings.width - nodes.bias.shape[1]
    first = 0
    end = max(settings.paths, 1)
    for root in range(end):
        visits.node[root] = 0
        visits.parent[root] = -1
        visits.mass[root] = 1 / end
    for level in range(settings.depth):
        n_visits = end
        for visit in range(first, end):
            policy = visits.policy[visit]
            policy[0] = 0
            forward(nodes, visits.node[visit], row, policy[first_learned:])
            for child in range(settings.width):
                policy[child] *= np.float32(settings.inverse_temperature)
                visits.child_utility[visit, child] = 0
            softmax(policy, settings.width)
            n_visits = _visit_children(settings, visits, visit, level, n_visits)
        first = end
        end = n_visits
    return first, end


@inlined
def _weigh_leaves(settings: EpochSettings, visits: Visits, first: int, end: int) -> float:
    """Turn what the leaves scored into weighted utilities, and return the row's loss.

    With the expanded estimator, a log loss is the log of the expected probability, and a utility is
    the leaf's share of that probability. Otherwise the objective is the thesis's expected loss.
    """
    is_log_loss = settings.loss <= LOG
    if settings.paths == 0 and is_log_loss:
        likelihood = 1e-300
        for visit in range(first, end):
            visits.utility[visit] *= visits.mass[visit]
            likelihood += visits.utility[visit]
        for visit in range(first, end):
            visits.utility[visit] /= likelihood
        return -math.log(likelihood + 1e-6)
    total_loss = 0.0
    total_mass = 0.0
    for visit in range(first, end):
        if is_log_loss:
            visits.utility[visit] = -math.log(visits.utility[visit] + 1e-3)
        total_loss += visits.mass[visit] * visits.utility[visit]
        total_mass += visits.mass[visit]
    baseline = total_loss / total_mass if settings.baseline else 0.0
    # Sampled paths are compared with their own mean; this factor makes that the mean of the others.
    gain = settings.paths / (settings.paths - 1) if settings.baseline and settings.paths else 1.0
    for visit in range(first, end):
        visits.utility[visit] = gain * visits.mass[visit] * (baseline - visits.utility[visit])
    return total_loss / total_mass


@inlined
def _update_nodes(
    nodes: Units, row: Row, settings: EpochSettings, visits: Visits, first_leaf: int, end: int
) -> None:
    """Sum the utilities from the leaves up, and step each visited node along its policy gradient."""
    first_learned = settings.width - nodes.bias.shape[1]
    for visit in range(first_leaf):
        visits.utility[visit] = 0
    for visit in range(end - 1, -1, -1):
        node = visits.node[visit]
        parent = visits.parent[visit]
        utility = visits.utility[visit]
        if visit < first_leaf:
            gradient = visits.child_utility[visit]
            for child in range(settings.width):
                gradient[child] -= visits.policy[visit, child] * utility
            add_features = abs(utility) > _MIN_SHARE_TO_ADD_FEATURES or settings.loss > LOG
            gradient_step(nodes, node, row, gradient[first_learned:], settings.node_step, add_features)
        if parent >= 0:
            first_sibling = visits.node[parent] * settings.width + 1
            visits.utility[parent] += utility
            visits.child_utility[parent, node - first_sibling] = utility


@inner_kernel
def _update_leaves(
    leaves: Units,
    counts: ClassCounts,
    row: Row,
    label: int,
    settings: EpochSettings,
    visits: Visits,
    first: int,
    end: int,
) -> int:
    """Count the row in the leaves reached, step their units, and return the row's new home."""
    n_nodes = (settings.width**settings.depth - 1) // (settings.width - 1)
    utility_is_a_share = settings.paths == 0 and settings.loss <= LOG
    home = visits.home_path[settings.depth] - n_nodes
    amount_at_home = 0.0
    for visit in range(first, end):
        leaf = visits.node[visit] - n_nodes
        mass = visits.mass[visit]
        share = visits.utility[visit] if utility_is_a_share else mass
        amount = share + settings.routed_share * (mass - share)
        if amount > amount_at_home:
            amount_at_home = amount
            home = leaf
        if amount > 1e-3:
            add_count(counts, leaf, label, amount)
        if settings.loss != COUNTS and settings.leaf_step.rate > 0:
            lacks_class = visits.loss[visit] == math.inf
            weight = _REJECTION_WEIGHT * mass if lacks_class else max(share, mass)
            gradient = visits.leaf_gradient[visit]
            for output in range(len(gradient)):
                gradient[output] *= np.float32(weight)
            add_features = not lacks_class and share > _MIN_SHARE_TO_ADD_FEATURES
            gradient_step(leaves, leaf, row, gradient, settings.leaf_step, add_features)
    return home


@inner_kernel
def run_epoch(
    rows: TrainingRows,
    order: IntArray,
    nodes: Units,
    leaves: Units,
    leaf_classes: Int32Array,
    counts: ClassCounts,
    settings: EpochSettings,
    visits: Visits,
) -> float:
    """Learn from the rows in ``order``, one at a time, and return their mean loss."""
    n_nodes = (settings.width**settings.depth - 1) // (settings.width - 1)
    total_loss = 0.0
    for number in order:
        n_entries = _load_noisy_row(rows, number, settings.noise, visits)
        row = Row(visits.row.values, visits.row.columns[:n_entries])
        label = rows.labels[number]
        visits.home_path[settings.depth] = n_nodes + rows.homes[number]
        for level in range(settings.depth, 1, -1):
            visits.home_path[level - 1] = (visits.home_path[level] - 1) // settings.width
        first, end = _visit_paths(nodes, row, settings, visits)
        # Each leaf scores the row: by a probability under a log loss, and else by the loss itself.
        for visit in range(first, end):
            leaf = visits.node[visit] - n_nodes
            if settings.loss == COUNTS:
                visits.utility[visit] = class_frequency(counts, leaf, label, settings.smoothing)
            else:
                gradient = visits.leaf_gradient[visit]
                loss = leaf_loss(
                    leaves,
                    leaf_classes,
                    leaf,
                    row,
                    rows.targets[number],
                    settings.loss,
                    settings.margin,
                    gradient,
                )
                visits.loss[visit] = loss
                visits.utility[visit] = math.exp(-loss) if settings.loss == LOG else loss
        total_loss += _weigh_leaves(settings, visits, first, end)
        rows.homes[number] = _update_leaves(leaves, counts, row, label, settings, visits, first, end)
        if settings.node_step.rate > 0:
            _update_nodes(nodes, row, settings, visits, first, end)
    return total_loss / len(order)
