"""Training a tree: growth one level at a time, then all nodes and leaves together."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import IntArray, Matrix, NumberArray
from rdt_recoc.data.class_counts import ClassCounts, decay_counts, empty_counts
from rdt_recoc.data.dataset import Dataset, group_means, quantile_bins, stack_rows
from rdt_recoc.data.preprocessing import Preprocessing, neighbour_noise
from rdt_recoc.tree import growth
from rdt_recoc.tree.config import TreeConfig
from rdt_recoc.tree.epoch import EpochSettings, TrainingRows, make_visits, run_epoch
from rdt_recoc.tree.losses import COUNTS, LOG, REGRESSION
from rdt_recoc.tree.units import StepSize, Units, decay_weights, make_units
from rl_core import Diverged
from rl_core.schedules import linear_schedule

# Called after each epoch with the share of training that is done, and the loss.
Report = Callable[[float, float], None]

_EMPTY_SLOT_LOGIT = -30.0
# The epochs given to each level as the tree grows, as a share of those given to the whole tree.
_GROWTH_EPOCH_SHARE = 0.05
# The part of the progress bar that growth takes.
_GROWTH_PROGRESS = 0.3
# What an epoch keeps of the earlier ones' class counts and squared gradients.
_STATISTICS_DECAY = 0.5
_WEIGHT_DECAY = 0.005
# Noise shrinks a regression's slopes, which costs more than it does a boundary.
_REGRESSION_NOISE_FACTOR = 0.3
# Sampled paths give a noisier gradient.
_SAMPLED_STEP_FACTOR = 0.4
# With a margin, nearly every row gives a whole gradient, so the step does not adapt to their sum.
_MARGIN_STEP = StepSize(rate=1e6, maximum=1.0, bias_factor=0.01)
# Late rows get these shares of the full step size in turn, each time among this many other rows for each.
_LATE_RATE_FACTORS = (1.0,) * 8 + (0.5, 0.3, 0.2, 0.1)
_OTHERS_PER_LATE_ROW = 2
# Steps without a margin are longer, and would unsettle what the other rows have taught.
_LATE_FACTOR_WITHOUT_MARGIN = 0.25


class TreeTrainer:
    """A complete tree in training. Regression targets must be standardised.

    Training is a series of rounds: one for each level that is grown, and then one for each epoch.
    """

    def __init__(self, data: Dataset, config: TreeConfig, generator: np.random.Generator) -> None:
        self.data = data
        self.config = config
        self.generator = generator
        self.labels = quantile_bins(data.targets) if config.is_regression else data.targets.astype(np.int64)
        self.n_labels = int(self.labels.max()) + 1
        self.preprocessing = Preprocessing.fit(data, self.labels, whiten=not config.is_paper)
        self.X = self.preprocessing.apply(data.X)
        self.rows = _training_rows(self.X, data.targets, self.labels)
        self.noise = self._choose_noise()
        values = self.rows.values if config.is_sparse else self.rows.dense.ravel()
        self.mean_squared_norm = max(float(values @ values) / len(data), 1.0)
        self.nodes, self.leaves = self._make_units()
        self.leaf_classes = np.zeros(self.leaves.bias.shape, np.int32)
        self.n_count_slots = min(self.n_labels, max(2 * config.leaf_size, 32))
        self.counts = self._count_at_homes(depth=0)
        self.n_growth_rounds = config.depth if config.grows else 0
        self.n_rounds = self.n_growth_rounds + config.epochs

    def train_round(self, number: int, report: Report) -> None:
        if number < self.n_growth_rounds:
            self._grow(number + 1, report)
        else:
            self._train_whole_tree(number - self.n_growth_rounds, report)

    def add_late_rows(self, late: Dataset) -> None:
        """Learn briefly from rows of known classes that were held out, and keep them among the others."""
        n_early = len(self.data)
        main_homes = growth.main_homes(self.rows, self.data.weights, self.config.n_leaves)
        homes = np.r_[self.rows.homes, main_homes[late.targets.astype(np.intp)]]
        self.data = self.data.joined(late)
        self.labels = self.data.targets.astype(np.int64)
        self.X = stack_rows(self.X, self.preprocessing.apply(late.X))
        self.rows = _training_rows(self.X, self.data.targets, self.labels)._replace(homes=homes)
        scale = 1.0 if self.config.margin else _LATE_FACTOR_WITHOUT_MARGIN
        # A dense row's step moves the answer to every other row, so those are only counted in the leaves.
        for rate_factor in _LATE_RATE_FACTORS if self.config.is_sparse else ():
            settings = self._epoch_settings(
                self.config.depth, self.config.leaf_loss, scale * rate_factor, 1.0
            )
            others = self.generator.integers(n_early, size=_OTHERS_PER_LATE_ROW * len(late))
            order = self.generator.permutation(np.r_[others, n_early : len(self.data)])
            self._run(settings, self.counts, self.rows, order)

    def count_routes(self, inverse_temperature: float, noises: list[float]) -> ClassCounts:
        """Count where the rows go, in one pass with each of the ``noises``, without learning."""
        counts = empty_counts(*self.counts.classes.shape)
        settings = self._epoch_settings(self.config.depth, COUNTS, 0.0, inverse_temperature)
        for noise in noises:
            rows = self.rows._replace(homes=self.rows.homes.copy())
            self._run(settings._replace(routed_share=1.0, paths=0, noise=noise), counts, rows)
        return counts

    def _choose_noise(self) -> float:
        if self.config.noise is not None:
            return float(self.config.noise)
        noise = neighbour_noise(self.X, self.labels, self.data.is_lookup_table)
        return noise * _REGRESSION_NOISE_FACTOR if self.config.is_regression else noise

    def _make_units(self) -> tuple[Units, Units]:
        """Return the units of the nodes, and those of the leaves."""
        config = self.config
        n_features = self.X.shape[1]
        blocks_per_level = 2 * len(self.rows.values) + 1 if config.is_sparse else 0
        pivoted = config.grows and not config.is_sparse and self._classes_are_far_apart()
        node_outputs = 1 if config.width == 2 else config.width
        nodes = make_units(config.n_nodes, node_outputs, n_features, blocks_per_level * config.depth, pivoted)
        leaf_outputs = 1 if config.leaf_loss == COUNTS else config.leaf_size
        if config.leaf != "linear":
            return nodes, make_units(config.n_leaves, leaf_outputs, n_features=0)
        return nodes, make_units(config.n_leaves, leaf_outputs, n_features, blocks_per_level, pivoted)

    def _classes_are_far_apart(self) -> bool:
        """Say whether steps about the origin would sweep a boundary past neighbouring classes."""
        centroids, class_weights = group_means(self.X, self.labels, self.data.weights, self.n_labels)
        between_classes = class_weights @ np.square(centroids).sum(1)
        return bool(between_classes > 0.8 * self.mean_squared_norm * len(self.data))

    def _count_at_homes(self, depth: int) -> ClassCounts:
        n_leaves = self.config.width**depth
        return growth.count_at_homes(self.rows, self.data.weights, n_leaves, self.n_count_slots)

    def _grow(self, depth: int, report: Report) -> None:
        config = self.config
        rows = self.rows
        if config.is_lookup_table:
            # A class's rows need not be near one another there, so each moves by itself.
            rows = rows._replace(labels=np.arange(len(self.data), dtype=np.int32))
        growth.split_leaves(self.X, rows, self.data.weights, self.nodes, config, depth, self.generator)
        self.counts = self._count_at_homes(depth)
        # Until a leaf can count all its classes, the clustering alone shapes the tree.
        if self.counts.counts.sum() > 0.99 * len(self.data) or depth == config.depth:
            for _ in range(math.ceil(_GROWTH_EPOCH_SHARE * config.epochs)):
                loss = self._train_epoch(depth, COUNTS, rate_factor=1.0, inverse_temperature=1.0)
                report(_GROWTH_PROGRESS * depth / config.depth, loss)

    def _train_whole_tree(self, epoch: int, report: Report) -> None:
        config = self.config
        if epoch == 0 and not config.grows:
            self._initialise_at_random()
        if epoch == 0 and config.leaf_loss != COUNTS:
            self._initialise_leaves()
        progress = (epoch + 0.5) / config.epochs
        rate_factor = linear_schedule(progress, 1.0, 0.0, after=0.5)
        # Sharper nodes towards the end bring training near to prediction, which follows one path.
        final_inverse_temperature = 2.0 if config.grows and config.leaf == "constant" else 1.0
        inverse_temperature = linear_schedule(progress, 1.0, final_inverse_temperature, after=0.5)
        loss = self._train_epoch(config.depth, config.leaf_loss, rate_factor, inverse_temperature)
        report(_GROWTH_PROGRESS + (1 - _GROWTH_PROGRESS) * progress, loss)

    def _initialise_at_random(self) -> None:
        """Start as the thesis does, from random nodes. Classes too many for one leaf are dealt out."""
        n_leaves = self.config.n_leaves
        deviation = self.mean_squared_norm**-0.5
        self.nodes.weights[:] = self.generator.normal(0, deviation, self.nodes.weights.shape)
        if self.n_labels > self.config.leaf_size:
            leaf_of_class = self.generator.permutation(max(self.n_labels, n_leaves)) % n_leaves
            self.rows.homes[:] = leaf_of_class[self.labels]
        else:
            self.rows.homes[:] = self.generator.integers(n_leaves, size=len(self.labels))
        self.counts = self._count_at_homes(self.config.depth)

    def _initialise_leaves(self) -> None:
        config = self.config
        weights = self.data.weights
        if config.leaf_loss == REGRESSION:
            means, _ = group_means(self.rows.targets[:, None], self.rows.homes, weights, config.n_leaves)
            self.leaves.bias[:] = means
            return
        if config.leaf == "random":
            dealt = self.generator.permutation(max(config.n_leaves, config.n_classes))[: config.n_leaves]
            self.leaf_classes[:, 0] = dealt % config.n_classes
            self.leaves.bias[:] = 4.0 if config.loss == "log" else 1.0
            return
        if config.depth == 0:
            self.leaf_classes[:] = np.arange(config.n_classes)
            return
        if config.leaf == "constant" and config.n_classes <= config.leaf_size:
            self.leaf_classes[:] = np.arange(config.n_classes)
        else:
            routed = self.count_routes(inverse_temperature=1.0, noises=[self.noise])
            self.leaf_classes = growth.choose_leaf_classes(routed, self.rows, weights, config.leaf_size)
        self.leaves.bias[:] = np.where(self.leaf_classes < 0, _EMPTY_SLOT_LOGIT, 0.0)
        if config.leaf == "constant":
            growth.initialise_constant_leaves(self.leaves, self.leaf_classes, self.counts)
        elif config.leaf_loss == LOG and not config.is_sparse:
            growth.initialise_linear_leaves(self.leaves, self.leaf_classes, self.X, self.labels, weights)

    def _step_sizes(self) -> tuple[StepSize, StepSize]:
        """Return the nodes' and the leaves' full step sizes. A step moves a logit by about step × |x|²."""
        config = self.config
        squared_norm = self.mean_squared_norm
        if config.is_sparse:
            # The bias is in every row and a word in few, so the bias moves less.
            node = StepSize(rate=70.0, maximum=4.0, bias_factor=0.01)
        else:
            node = StepSize(rate=3.5 / math.sqrt(squared_norm), maximum=20 / squared_norm, bias_factor=1.0)
        if config.leaf == "random":
            return node, StepSize(rate=0.0, maximum=0.0, bias_factor=1.0)
        if config.leaf == "constant":
            return node, StepSize(rate=0.3, maximum=0.1, bias_factor=1.0)
        if config.leaf_loss != LOG:
            # Unlike a softmax's, the other losses' gradients do not saturate, and need short steps.
            return node, node._replace(maximum=0.1 / squared_norm)
        if config.is_sparse:
            return node, _MARGIN_STEP if config.margin else node
        return node, node._replace(rate=3 * node.rate)

    def _epoch_settings(
        self, depth: int, loss: int, rate_factor: float, inverse_temperature: float
    ) -> EpochSettings:
        config = self.config
        node_step, leaf_step = self._step_sizes()
        step_factor = rate_factor * config.learning_rate
        if config.paths:
            step_factor *= _SAMPLED_STEP_FACTOR
        return EpochSettings(
            width=config.width,
            depth=depth,
            loss=loss,
            paths=config.paths if depth == config.depth else 0,
            floor=0.05 if config.is_sparse else 0.02,
            node_step=node_step.scaled(step_factor).scaled(1 / inverse_temperature),
            leaf_step=leaf_step.scaled(step_factor),
            noise=self.noise,
            inverse_temperature=inverse_temperature,
            smoothing=0.03 / self.n_count_slots,
            routed_share=0.4 if config.leaf == "constant" else 0.1,
            baseline=config.paths != 1 and not config.is_paper,
            margin=config.margin,
        )

    def _train_epoch(self, depth: int, loss: int, rate_factor: float, inverse_temperature: float) -> float:
        decay_counts(self.counts, _STATISTICS_DECAY)
        for units in (self.nodes, self.leaves):
            units.squared_gradients[:] *= _STATISTICS_DECAY
            if not (self.config.is_paper or self.config.is_lookup_table):
                decay_weights(units, rate_factor * _WEIGHT_DECAY)
        settings = self._epoch_settings(depth, loss, rate_factor, inverse_temperature)
        mean_loss = self._run(settings, self.counts, self.rows)
        if not math.isfinite(mean_loss + self.nodes.bias.sum() + self.leaves.bias.sum()):
            raise Diverged("the loss is not finite; lower learning_rate")
        return mean_loss

    def _run(
        self, settings: EpochSettings, counts: ClassCounts, rows: TrainingRows, order: IntArray | None = None
    ) -> float:
        visits = make_visits(settings, rows, self.leaves.bias.shape[1], self.generator)
        if order is None:
            order = self.data.draw_epoch(self.generator)
        return run_epoch(rows, order, self.nodes, self.leaves, self.leaf_classes, counts, settings, visits)


def _training_rows(X: Matrix, targets: NumberArray, labels: IntArray) -> TrainingRows:
    if isinstance(X, np.ndarray):
        dense = X.astype(np.float32, copy=False)
        csr = sparse.csr_array(X.shape, dtype=np.float32)
    else:
        dense = np.zeros((X.shape[0], 0), np.float32)
        csr = X
    return TrainingRows(
        dense=dense,
        indptr=csr.indptr.astype(np.int64),
        columns=csr.indices.astype(np.int32),
        values=csr.data,
        targets=targets.astype(np.float64),
        labels=labels.astype(np.int32),
        homes=np.zeros(len(labels), np.int64),
    )
