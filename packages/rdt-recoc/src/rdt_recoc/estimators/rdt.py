"""Reinforced decision trees as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import RegressorMixin

from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.estimators.base import Classifier, Estimator
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import Preset, TreeSettings
from rdt_recoc.tree.config import choose_recipe
from rdt_recoc.tree.model import Tree, TreeSearch
from rdt_recoc.tree.pruning import prune
from rdt_recoc.tree.training import Trainer
from rl_core import ranks
from rl_core.checkpoint import Checkpoint
from rl_core.runtime.errors import keeping_last_good
from rl_core.runtime.progress import progress_bar


class _TreeEstimator(Estimator):
    settings_class = TreeSettings
    verbose: bool
    tree_: Tree

    def _train(
        self,
        data: Dataset,
        settings: TreeSettings,
        n_classes: int,
        generator: np.random.Generator,
        keeper: Checkpoint,
        more: dict[str, Array],
    ) -> None:
        ranks.refuse("a tree, unlike RECOC,")
        trainer = Trainer(data, choose_recipe(settings, data, n_classes), generator)

        def finish() -> Any:
            self.tree_ = Tree(prune(trainer) | more, self.n_features_in_, n_classes or 1)
            return self

        with (
            progress_bar("tree", 1.0, show=self.verbose) as show,
            keeping_last_good(lambda: finish() if trainer.go_back(keeper) else None),
        ):
            trainer.train(lambda done, loss: show(done, loss=loss), keeper)
        finish()

    def apply(self, X: ArrayLike) -> NDArray[np.int32]:
        """Return the number of the leaf at the end of each row's likeliest path."""
        return self._predictor().map(self.tree_.leaves, self._rows(X))

    def decision_path(self, X: ArrayLike) -> sparse.csr_matrix:
        """Return an indicator ``[N, nodes]`` of the nodes on that path."""
        leaves = self.apply(X)
        return self.tree_.paths(leaves)


class RDTClassifier(_TreeEstimator, Classifier):
    """A tree of linear policies, trained as a whole by policy gradient (thesis, section 3.2).

    Settings left at ``None`` are chosen from the data. ``TreeSettings`` describes them.

    Args:
        beam: The most leaves that a decision may visit. It can be changed after fitting.
        class_weight: ``"balanced"``, or a weight for each class.
        n_jobs: Threads for prediction. Training uses one, so that a seed gives one result.
        verbose: Draw a progress bar if stderr is a terminal.
    """

    kind = "rdt"

    def __init__(
        self,
        *,
        depth: int | None = None,
        width: int | None = None,
        leaf: str | None = None,
        leaf_size: int | None = None,
        loss: str | None = None,
        paths: int | None = None,
        beam: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.depth, self.width, self.leaf, self.leaf_size = depth, width, leaf, leaf_size
        self.loss, self.paths, self.beam, self.epochs = loss, paths, beam, epochs
        self.learning_rate, self.noise, self.preset = learning_rate, noise, preset
        self.class_weight, self.n_jobs, self.random_state, self.verbose = (
            class_weight,
            n_jobs,
            random_state,
            verbose,
        )

    def _fit(
        self, data: Dataset, settings: TreeSettings, generator: np.random.Generator, keeper: Checkpoint
    ) -> None:
        self._train(data, settings, len(self.classes_), generator, keeper, {})

    def _core(self) -> TreeSearch:
        return TreeSearch(self.tree_, self.beam)

    def _restore(self, predictor: Predictor) -> None:
        super()._restore(predictor)
        self.tree_ = predictor.core.tree

    def predict_one(self, x: Any) -> Any:
        tree = getattr(self, "tree_", None)
        # A plain tree takes well under a microsecond, so every call on the way to it counts.
        if (
            type(x) is np.ndarray
            and tree is not None
            and tree.is_plain
            and self.beam in (None, 1)
            and x.shape == (tree.n_features,)
            and x.dtype.char in "fd"
        ):
            return self.classes_[tree.classify_one(x)]
        return super().predict_one(x)


class RDTRegressor(RegressorMixin, _TreeEstimator):
    """The same tree under the squared error, for one numeric target. See ``RDTClassifier``."""

    kind = "rdt-regressor"

    def __init__(
        self,
        *,
        depth: int | None = None,
        width: int | None = None,
        leaf: str | None = None,
        paths: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        preset: Preset = "default",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.depth, self.width, self.leaf, self.paths, self.epochs = depth, width, leaf, paths, epochs
        self.learning_rate, self.noise, self.preset = learning_rate, noise, preset
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        return y.astype(np.float64), weights

    def _fit(
        self, data: Dataset, settings: TreeSettings, generator: np.random.Generator, keeper: Checkpoint
    ) -> None:
        mean = np.average(data.targets, weights=data.weights)
        deviation = np.sqrt(np.average(np.square(data.targets - mean), weights=data.weights))
        standard = Dataset(data.X, (data.targets - mean) / (deviation or 1.0), data.weights)
        self._train(standard, settings, 0, generator, keeper, {"target_frame": np.array([mean, deviation])})

    def _core(self) -> TreeSearch:
        return TreeSearch(self.tree_, 1)

    def _restore(self, predictor: Predictor) -> None:
        self.tree_ = predictor.core.tree

    def predict_one(self, x: Any) -> float:
        """Return the value for one row."""
        row = self._row(x)
        return float(self._core().regress(row)[0])
