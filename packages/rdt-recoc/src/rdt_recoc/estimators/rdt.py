"""Reinforced decision trees as scikit-learn estimators."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray, NumberArray
from rdt_recoc.data.calibration import MAX_LEFT_OUT_SHARE
from rdt_recoc.data.dataset import Dataset, quantile_bins
from rdt_recoc.data.targets import Classes, Numbers
from rdt_recoc.estimators.base import RandomState, TrainingRun
from rdt_recoc.estimators.classifier import AddLateRows, Classifier, ClassWeight
from rdt_recoc.estimators.growing import GrowingEstimator
from rdt_recoc.estimators.trees import TreeEstimator
from rdt_recoc.nodewise.choice import nodewise_trainer
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import Leaf, Loss, Method, Preset, TreeSettings
from rdt_recoc.tree import resuming
from rdt_recoc.tree.config import choose_config
from rdt_recoc.tree.model import ClassificationTree, RegressionTree, Tree
from rdt_recoc.tree.pruning import prune
from rdt_recoc.tree.training import TreeTrainer
from rdt_recoc.tree.warm_start import warm_start
from rl_core.runtime.errors import keeping_last_good
from rl_core.runtime.progress import progress_bar

_NATIVE_FLOATS = frozenset([np.dtype(np.float32), np.dtype(np.float64)])
# With more rows than these, a second tree is not trained for the calibration. Sparse trees train sooner.
_MAX_REHEARSED_DENSE_ROWS = 8000
_MAX_REHEARSED_SPARSE_ROWS = 20_000


class _JointTreeEstimator(TreeEstimator):
    """A tree whose nodes can all be trained together."""

    def _fit_jointly(self, run: TrainingRun[TreeSettings], n_classes: int) -> AddLateRows:
        """Set ``tree_``. For regression, ``n_classes`` is 0."""
        trainer = TreeTrainer(run.data, choose_config(run.settings, run.data, n_classes), run.generator)
        if run.earlier is not None:
            core, targets = run.earlier.predictor.core, run.earlier.predictor.targets
            if isinstance(core, ClassificationTree) and isinstance(targets, Classes):
                classes = Classes(self.classes_).encode(targets.names)
                warm_start(trainer, core.tree.parameters, classes, run.earlier.features)

        def keep_tree() -> None:
            self.tree_ = Tree(prune(trainer), run.data.n_features, max(n_classes, 1))

        def add_late_rows(late: Dataset) -> None:
            trainer.add_late_rows(late)
            keep_tree()

        def last_good() -> Self | None:
            if not resuming.roll_back(trainer, run.checkpoint):
                return None
            keep_tree()
            return self

        with progress_bar("tree", 1.0, show=self.verbose) as show, keeping_last_good(last_good):
            for number in resuming.rounds(trainer, run.checkpoint):
                trainer.train_round(number, lambda progress, loss: show(progress, loss=loss))
        keep_tree()
        return add_late_rows


class RDTClassifier(_JointTreeEstimator, Classifier[TreeSettings]):
    """A tree of linear policies, trained as a whole by policy gradient (thesis, section 3.2).

    With very many classes, it is trained one node at a time instead.

    Settings left at ``None`` are chosen from the data. ``TreeSettings`` describes them.

    Args:
        beam: The most leaves that a decision may visit. It can be changed after fitting.
        budget: The most dot products that a row may take. So can this.
        class_weight: ``"balanced"``, or a weight for each class.
        n_jobs: Threads for prediction and for node-wise training. The model is the same for any number.
        verbose: Draw a progress bar if stderr is a terminal.
    """

    kind = "rdt"

    def __init__(
        self,
        *,
        method: Method | None = None,
        depth: int | None = None,
        width: int | None = None,
        leaf: Leaf | None = None,
        leaf_size: int | None = None,
        loss: Loss | None = None,
        paths: int | None = None,
        beam: int | None = None,
        budget: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        summary: bool = True,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.depth = depth
        self.width = width
        self.leaf = leaf
        self.leaf_size = leaf_size
        self.loss = loss
        self.paths = paths
        self.beam = beam
        self.budget = budget
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.noise = noise
        self.preset = preset
        self.summary = summary
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_core(self, run: TrainingRun[TreeSettings]) -> AddLateRows:
        n_classes = len(self.classes_)
        train = nodewise_trainer(run.settings, run.data, n_classes, run.generator, self._threads)
        if train is None:
            return self._fit_jointly(run, n_classes)

        def fit(data: Dataset) -> None:
            with progress_bar("tree", 1.0, show=self.verbose) as show:
                self.tree_ = Tree(train(data, show), data.n_features, n_classes)

        def add_late_rows(late: Dataset) -> None:
            if len(late) > MAX_LEFT_OUT_SHARE * len(run.data):
                fit(run.data.joined(late))

        fit(run.data)
        return add_late_rows

    def _is_cheap_to_rehearse(self, data: Dataset) -> bool:
        return len(data) <= (_MAX_REHEARSED_SPARSE_ROWS if data.is_sparse else _MAX_REHEARSED_DENSE_ROWS)

    def _core(self) -> ClassificationTree:
        return ClassificationTree(self.tree_, self.beam, self.budget)

    def _restore(self, predictor: Predictor) -> None:
        super()._restore(predictor)
        assert isinstance(predictor.core, ClassificationTree)
        self.tree_ = predictor.core.tree

    def predict_one(self, x: ArrayLike) -> Hashable:
        """Return the class of one row, with as little overhead as can be."""
        tree = getattr(self, "tree_", None)
        # A plain tree takes well under a microsecond, so every call on the way to it counts.
        if (
            type(x) is np.ndarray
            and tree is not None
            and tree.is_plain
            and self.beam in (None, 1)
            and self.budget is None
            and x.shape == (tree.n_features,)
            and x.dtype in _NATIVE_FLOATS
            and self.schema_.columns.is_plain
        ):
            return self.classes_[tree.classify_one(x)]
        return super().predict_one(x)


class RDTRegressor(RegressorMixin, _JointTreeEstimator, GrowingEstimator[TreeSettings]):
    """The same tree under the squared error, for one numeric target. See ``RDTClassifier``."""

    kind = "rdt-regressor"

    def __init__(
        self,
        *,
        depth: int | None = None,
        width: int | None = None,
        leaf: Leaf | None = None,
        paths: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        summary: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.depth = depth
        self.width = width
        self.leaf = leaf
        self.paths = paths
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.noise = noise
        self.preset = preset
        self.summary = summary
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_targets(self, y: LabelArray, weights: Float64Array) -> tuple[Float64Array, Float64Array]:
        return y.astype(np.float64), weights

    def _grouping_labels(self, data: Dataset) -> IntArray:
        return quantile_bins(data.targets)

    def _labels_of(self, targets: NumberArray) -> LabelArray:
        return targets

    def _fit_model(self, run: TrainingRun[TreeSettings]) -> None:
        # The moments are those of the canonical rows, so they do not depend on the order of the given ones.
        self.targets_ = Numbers.fit(run.data.targets, run.data.weights)
        standardised = replace(run.data, targets=self.targets_.encode(run.data.targets))
        self._fit_jointly(replace(run, data=standardised), n_classes=0)

    def _make_predictor(self, threads: int) -> Predictor:
        return Predictor(RegressionTree(self.tree_), self.targets_, self.schema_, threads)

    def _restore(self, predictor: Predictor) -> None:
        assert isinstance(predictor.core, RegressionTree)
        assert isinstance(predictor.targets, Numbers)
        self.tree_ = predictor.core.tree
        self.targets_ = predictor.targets

    def predict_one(self, x: ArrayLike) -> float:
        """Return the value for one row."""
        row = self._features_of_one(x)
        return float(self.targets_.decode(self.tree_.regress(row))[0])
