"""Training a tree: growth one level at a time, then all nodes and leaves together."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset, group_means
from rdt_recoc.data.preprocessing import Frame, neighbour_noise
from rdt_recoc.tree import growth
from rdt_recoc.tree.config import Recipe
from rdt_recoc.tree.epoch import Plan, Rows, make_visits, run_epoch
from rdt_recoc.tree.leaves import COUNTS, LOG, REGRESSION, Tally
from rdt_recoc.tree.units import Pace, decay, make_units
from rl_core import Diverged
from rl_core.checkpoint import Checkpoint
from rl_core.schedules import linear_schedule

Report = Callable[[float, float], None]

# The logit of a leaf's empty slot.
_ABSENT = -30.0
# The epochs given to each level as the tree grows, as a share of those given to the whole tree.
_GROWTH_SHARE = 0.05
# What an epoch keeps of the earlier ones' class counts and squared gradients.
_MEMORY = 0.5
_WEIGHT_DECAY = 0.005
# Noise shrinks a regression's slopes, which costs more than it does a boundary.
_REGRESSION_NOISE = 0.3


class Trainer:
    """A complete tree in training. Regression targets must be standardised."""

    def __init__(self, data: Dataset, recipe: Recipe, generator: np.random.Generator) -> None:
        self.data, self.recipe, self.generator = data, recipe, generator
        self.labels = data.targets.astype(np.int64) if recipe.n_classes else _bins(data.targets)
        self.frame = Frame.fit(data, self.labels, whiten=not recipe.is_paper)
        self.X = self.frame.apply(data.X)
        self.rows = _rows(self.X, data.targets, self.labels)
        self.noise = recipe.noise
        if self.noise is None:
            self.noise = neighbour_noise(self.X, self.labels) * (1 if recipe.n_classes else _REGRESSION_NOISE)
        values, n_features = self.X.data if recipe.is_sparse else self.X.ravel(), self.X.shape[1]
        self.row_energy = max(float(values @ values) / len(data), 1.0)
        blocks, linear = 2 * len(values) + 1 if recipe.is_sparse else 0, recipe.leaf == "linear"
        outputs, slots = (
            1 if recipe.width == 2 else recipe.width,
            1 if recipe.leaf_loss == COUNTS else recipe.leaf_size,
        )
        pivoted = recipe.grows and not recipe.is_sparse and self._classes_are_far_apart()
        self.nodes = make_units(recipe.n_nodes, outputs, n_features, blocks * recipe.depth, pivoted)
        self.leaves = make_units(recipe.n_leaves, slots, n_features * linear, blocks * linear, pivoted)
        self.members = np.zeros((recipe.n_leaves, slots), np.int32)
        self.tally_slots = min(int(self.labels.max()) + 1, max(2 * recipe.leaf_size, 32))
        self.tally = self._tally_homes(0)

    def _classes_are_far_apart(self) -> bool:
        """Say whether steps about the origin would sweep a boundary past neighbouring classes."""
        means, totals = group_means(self.X, self.labels, self.data.weights, self.labels.max() + 1)
        return bool(totals @ np.square(means).sum(1) > 0.8 * self.row_energy * len(self.data))

    def train(self, report: Report, keeper: Checkpoint | None = None) -> None:
        """Train, calling ``report(share done, loss)`` after each epoch."""
        keeper, recipe = keeper or Checkpoint(None, "", {}), self.recipe
        levels = recipe.depth * recipe.grows
        self._take_notes_from(keeper)
        for done in keeper.count(levels + recipe.epochs, self._live()):
            if done < levels:
                self._grow(done + 1, report)
            else:
                self._refine(done - levels, report)
            # Unlike the rest, these are replaced as the tree grows.
            keeper.notes |= {"members": self.members, **self.tally._asdict()}

    def _live(self) -> dict[str, Any]:
        units = {"nodes": self.nodes, "leaves": self.leaves}
        arrays = {
            f"{side}/{name}": getattr(own, name) for side, own in units.items() for name in own._fields[:-1]
        }
        return arrays | {"homes": self.rows.homes, "generator": self.generator}

    def _take_notes_from(self, keeper: Checkpoint) -> None:
        if keeper.notes:
            self.members = keeper.notes["members"].copy()
            self.tally = Tally(*(keeper.notes[name].copy() for name in Tally._fields))

    def go_back(self, keeper: Checkpoint) -> bool:
        """Return to the last checkpoint, and say whether there is one of the whole tree."""
        saved = keeper.reopened()
        if saved.notes.get("rounds", 0) <= self.recipe.depth * self.recipe.grows:
            return False
        saved.restore(self._live())
        self._take_notes_from(saved)
        return True

    def _refine(self, epoch: int, report: Report) -> None:
        recipe, done = self.recipe, (epoch + 0.5) / self.recipe.epochs
        if epoch == 0 and not recipe.grows:
            self._scatter()
        if epoch == 0 and recipe.leaf_loss != COUNTS:
            self._start_leaves()
        # Sharper nodes towards the end bring training near to prediction, which follows one path.
        final_sharpness = 2.0 if recipe.grows and recipe.leaf == "constant" else 1.0
        speed, sharpness = (linear_schedule(done, 1.0, end, after=0.5) for end in (0.0, final_sharpness))
        report(0.3 + 0.7 * done, self._epoch(recipe.depth, recipe.leaf_loss, speed, sharpness))

    def count_routes(self, sharpness: float, noisy_passes: int, clean_pass: bool) -> Tally:
        """Count where the rows go, without learning."""
        tally = Tally(np.full_like(self.tally.classes, -1), *map(np.zeros_like, self.tally[1:]))
        plan = self._plan(self.recipe.depth, COUNTS, 0.0, sharpness)._replace(routed_share=1.0, paths=0)
        for noise in [0.0] * clean_pass + [plan.noise] * noisy_passes:
            self._run(plan._replace(noise=noise), tally, self.rows._replace(homes=self.rows.homes.copy()))
        return tally

    def _tally_homes(self, depth: int) -> Tally:
        n_leaves = self.recipe.width**depth
        return growth.tally_homes(self.labels, self.data.weights, self.rows.homes, n_leaves, self.tally_slots)

    def _grow(self, depth: int, report: Report) -> None:
        recipe = self.recipe
        growth.split_leaves(self.X, self.rows, self.data.weights, self.nodes, recipe, depth, self.generator)
        self.tally = self._tally_homes(depth)
        # Until a leaf can count all its classes, the clustering alone shapes the tree.
        if self.tally.counts.sum() > 0.99 * len(self.data) or depth == recipe.depth:
            for _ in range(math.ceil(_GROWTH_SHARE * recipe.epochs)):
                report(0.3 * depth / recipe.depth, self._epoch(depth, COUNTS, 1.0, 1.0))

    def _scatter(self) -> None:
        """Start as the thesis does, from random nodes; classes too many for one leaf are dealt out."""
        recipe, generator, n_labels = self.recipe, self.generator, int(self.labels.max()) + 1
        self.nodes.weights[:] = generator.normal(0, self.row_energy**-0.5, self.nodes.weights.shape)
        if n_labels > recipe.leaf_size:
            self.rows.homes[:] = (
                generator.permutation(max(n_labels, recipe.n_leaves))[self.labels] % recipe.n_leaves
            )
        else:
            self.rows.homes[:] = generator.integers(recipe.n_leaves, size=len(self.labels))
        self.tally = self._tally_homes(recipe.depth)

    def _start_leaves(self) -> None:
        recipe, labels, weights, homes = self.recipe, self.labels, self.data.weights, self.rows.homes
        if recipe.leaf_loss == REGRESSION:
            self.leaves.bias[:] = group_means(self.data.targets[:, None], homes, weights, recipe.n_leaves)[0]
            return
        if recipe.leaf == "random":
            dealt = self.generator.permutation(max(recipe.n_leaves, recipe.n_classes))[: recipe.n_leaves]
            self.members[:, 0], self.leaves.bias[:] = (
                dealt % recipe.n_classes,
                4.0 if recipe.loss == "log" else 1.0,
            )
            return
        if recipe.leaf == "constant" and recipe.n_classes <= recipe.leaf_size:
            self.members[:] = np.arange(recipe.n_classes)
        else:
            routed = self.count_routes(1.0, noisy_passes=1, clean_pass=False)
            self.members = growth.choose_members(routed, labels, weights, homes, recipe.leaf_size)
        self.leaves.bias[:] = np.where(self.members < 0, _ABSENT, 0.0)
        if recipe.leaf == "constant":
            growth.start_constant_leaves(self.leaves, self.members, self.tally)
        elif recipe.leaf_loss == LOG and not recipe.is_sparse:
            growth.start_linear_leaves(self.leaves, self.members, self.X, labels, weights)

    def _paces(self, speed: float) -> tuple[Pace, Pace]:
        """Return the nodes' and the leaves' paces. A step moves a logit by about step × |x|²."""
        recipe, energy = self.recipe, self.row_energy
        # In sparse rows the bias is in every row and a word in few, so the bias moves less.
        node = Pace(70.0, 4.0, 0.01) if recipe.is_sparse else Pace(3.5 / math.sqrt(energy), 20 / energy, 1.0)
        if recipe.leaf != "linear":
            leaf = Pace(0.3 * (recipe.leaf != "random"), 0.1, 1.0)
        elif recipe.leaf_loss == LOG:
            leaf = node if recipe.is_sparse else node._replace(rate=3 * node.rate)
        else:
            # Unlike a softmax's, the other losses' gradients do not saturate, and need short steps.
            leaf = node._replace(longest=0.1 / energy)
        # Sampled paths give a noisier gradient.
        factor = speed * recipe.learning_rate * (0.4 if recipe.paths else 1)
        return node.times(factor), leaf.times(factor)

    def _plan(self, depth: int, loss: int, speed: float, sharpness: float) -> Plan:
        recipe, (node_pace, leaf_pace) = self.recipe, self._paces(speed)
        return Plan(
            width=recipe.width,
            depth=depth,
            loss=loss,
            paths=recipe.paths * (depth == recipe.depth),
            floor=0.05 if recipe.is_sparse else 0.02,
            node_pace=node_pace.times(1 / sharpness),
            leaf_pace=leaf_pace,
            noise=float(self.noise or 0.0),
            sharpness=sharpness,
            smoothing=0.03 / self.tally_slots,
            routed_share=0.4 if recipe.leaf == "constant" else 0.1,
            baseline=recipe.paths != 1 and not recipe.is_paper,
        )

    def _run(self, plan: Plan, tally: Tally, rows: Rows) -> float:
        visits = make_visits(plan, rows, self.leaves.bias.shape[1], self.generator)
        order = self.data.draw_epoch(self.generator)
        return run_epoch(rows, order, self.nodes, self.leaves, self.members, tally, plan, visits)

    def _epoch(self, depth: int, loss: int, speed: float, sharpness: float) -> float:
        for memory in (self.tally.counts, self.tally.totals, self.nodes.energy, self.leaves.energy):
            memory *= _MEMORY
        for units in (self.nodes, self.leaves) if not self.recipe.is_paper else ():
            decay(units, speed * _WEIGHT_DECAY)
        mean_loss = self._run(self._plan(depth, loss, speed, sharpness), self.tally, self.rows)
        if not math.isfinite(mean_loss + self.nodes.bias.sum() + self.leaves.bias.sum()):
            raise Diverged("the loss is not finite; lower learning_rate")
        return mean_loss


def _bins(values: Array) -> Array:
    """Return each value's quantile: the classes by which a regression tree is first shaped."""
    edges = np.quantile(values, np.linspace(0, 1, min(16, 2 + len(values) // 50) + 1)[1:-1])
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def _rows(X: Array, targets: Array, labels: Array) -> Rows:
    csr = X if sparse.issparse(X) else sparse.csr_array(X.shape, dtype=np.float32)
    return Rows(
        dense=np.zeros((X.shape[0], 0), np.float32) if sparse.issparse(X) else X,
        indptr=csr.indptr.astype(np.int64),
        columns=csr.indices.astype(np.int32),
        values=csr.data,
        targets=targets.astype(np.float64),
        labels=labels.astype(np.int32),
        homes=np.zeros(len(labels), np.int64),
    )
