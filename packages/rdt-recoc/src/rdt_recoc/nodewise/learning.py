"""Fitting a hierarchy's units to rows, a level at a time.

A node learns from the rows that have a class under it, and from *strays*: rows that its parent would
wrongly send to it, which teach it to say that it has nothing for them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Float64Array, Int32Array, Int64Array, Matrix
from rdt_recoc.data.dataset import draw_by_weight
from rdt_recoc.nodewise.config import NodewiseConfig
from rdt_recoc.nodewise.hierarchy import Hierarchy
from rdt_recoc.nodewise.rows import kernel_rows, number_features
from rdt_recoc.nodewise.sgd import Learner, Lesson, large_weights, run_epoch
from rl_core import Diverged
from rl_core.runtime.parallel.threads import map_in_order

# The root has no other node beside it to keep threads busy, so its units are fitted this many at a time
# if each has a loss of its own.
_BLOCK_UNITS = 128


class _Task(NamedTuple):
    """Some of a node's ``units``, the ``rows`` that they learn from, and how many rivals each row notes."""

    node: int
    units: range
    rows: Int64Array
    n_rivals: int


class _Fitted(NamedTuple):
    """A task's weights as a sparse matrix's entries, its biases, and the rivals of each of its rows."""

    features: Int32Array
    units: Int32Array
    values: Float32Array
    bias: Float32Array
    rivals: Int32Array


@dataclass
class UnitFitter:
    """Fits units to preprocessed rows ``X``, whose classes or labels are marked in ``Y``.

    Attributes:
        seed: With a unit's number, it seeds that unit's task, so the order of the tasks plays no part.
    """

    hierarchy: Hierarchy
    X: Matrix
    Y: sparse.csr_array
    row_weights: Float64Array
    config: NodewiseConfig
    seed: int

    def __post_init__(self) -> None:
        self._rows = kernel_rows(self.X)
        self._longest_row = int(np.diff(self._rows.starts).max())
        # The rows for which each unit is right, ``[units, N]``.
        self._right_rows = sparse.csr_array(self.hierarchy.members @ self.Y.T)

    def fit(self, threads: int, report: Callable[[float], None]) -> tuple[sparse.coo_array, Float32Array]:
        """Return the weights ``[units, D]`` and the biases. ``report`` is told the share that is done."""
        hierarchy = self.hierarchy
        n_units = len(hierarchy.targets)
        n_levels = int(hierarchy.depths.max()) + 1
        rows_of_node = {0: np.arange(self.X.shape[0])}
        parts: dict[int, _Fitted] = {}
        for depth in range(n_levels):
            nodes = np.flatnonzero(hierarchy.depths == depth).tolist()
            tasks = [task for node in nodes for task in self._tasks(node, rows_of_node.pop(node))]
            for done, fitted in enumerate(map_in_order(self._fit_task, tasks, threads)):
                task = tasks[done]
                parts[task.units.start] = fitted
                if task.node < hierarchy.n_inner:
                    rows_of_node |= self._rows_of_children(task, fitted.rivals)
                report((depth + (done + 1) / len(tasks)) / n_levels)
        ordered = [parts.pop(first_unit)[:4] for first_unit in sorted(parts)]
        features, units, values, bias = map(np.concatenate, zip(*ordered, strict=True))
        return sparse.coo_array((values, (units, features)), (n_units, self.X.shape[1])), bias

    def _tasks(self, node: int, rows: Int64Array) -> list[_Task]:
        units = self.hierarchy.units_of(node)
        n_blocks = math.ceil(len(units) / _BLOCK_UNITS) if self.config.is_multilabel and node == 0 else 1
        n_rivals = math.ceil(self.config.n_rivals / n_blocks) if node < self.hierarchy.n_inner else 0
        # Whole numbers of vector registers, but for the last block.
        size = 8 * math.ceil(len(units) / n_blocks / 8)
        return [
            _Task(node, units[first : first + size], rows, n_rivals) for first in range(0, len(units), size)
        ]

    def _rows_of_children(self, task: _Task, rivals: Int32Array) -> dict[int, Int64Array]:
        right = self._right_rows[task.units.start : task.units.stop]
        places, ranks = np.nonzero(rivals >= 0)
        entries = (np.ones(len(places), np.float32), (rivals[places, ranks], task.rows[places]))
        both = sparse.csr_array(right + sparse.csr_array(entries, right.shape))
        both.sort_indices()
        children = self.hierarchy.targets[task.units.start : task.units.stop].tolist()
        return dict(zip(children, np.split(both.indices.astype(np.int64), both.indptr[1:-1]), strict=True))

    def _lesson(self, task: _Task) -> Lesson:
        right = self._right_rows[task.units.start : task.units.stop].tocoo()
        places = np.searchsorted(task.rows, right.col)
        by_row = sparse.csr_array((right.data, (places, right.row)), (len(task.rows), len(task.units)))
        return Lesson(task.rows, by_row.indptr.astype(np.int64), by_row.indices.astype(np.int64))

    def _fit_task(self, task: _Task) -> _Fitted:
        config = self.config
        generator = np.random.default_rng([self.seed, task.units.start])
        lesson = self._lesson(task)
        learner = self._learner(task, lesson, generator)
        is_inner = task.node < self.hierarchy.n_inner
        rule = config.inner_rule if is_inner else config.leaf_rule
        weights = self.row_weights[task.rows]
        for epoch in range(config.epochs if len(task.rows) else 0):
            order = draw_by_weight(weights / weights.mean(), generator)
            progress = (epoch + np.arange(len(order), dtype=np.float32) / len(order)) / config.epochs
            # The step is whole for half of training, and then falls to 0.
            run_epoch(self._rows, lesson, order, rule, np.minimum(1, 2 - 2 * progress), learner)
        if not np.isfinite(learner.bias).all():
            raise Diverged("the loss is not finite; lower learning_rate")
        features, units, values = large_weights(learner, config.min_weight)
        rivals = learner.rivals
        if task.node > 0:
            # Strays of strays would multiply with each level.
            rivals[np.diff(lesson.starts) == 0] = -1
        gain = np.float32(config.inner_gain if is_inner else config.leaf_gain)
        return _Fitted(features, units + task.units.start, gain * values, gain * learner.bias, rivals)

    def _learner(self, task: _Task, lesson: Lesson, generator: np.random.Generator) -> Learner:
        n_units = len(task.units)
        slots = np.zeros(self.X.shape[1], np.uint32)
        n_slots = 1 + number_features(self._rows, task.rows, slots)
        bias = np.zeros(n_units, np.float32)
        if self.config.is_multilabel:
            n_right = np.bincount(lesson.right_units, minlength=n_units)
            bias[:] = np.log((n_right + 1) / (len(task.rows) - n_right + 1))
        return Learner(
            slots=slots,
            weights=np.zeros((n_slots, n_units), np.float32),
            bias=bias,
            squared_gradients=np.zeros(n_slots, np.float32),
            rivals=np.full((len(task.rows), task.n_rivals), -1, np.int32),
            gradient=np.zeros(n_units + 1, np.float32),
            row_slots=np.zeros(self._longest_row, np.uint32),
            row_values=np.zeros(self._longest_row, np.float32),
            random_state=generator.integers(2**63, size=1, dtype=np.uint64),
        )
