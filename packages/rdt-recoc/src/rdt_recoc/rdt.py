"""Reinforced decision trees as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import RegressorMixin

from rdt_recoc.compiled import Array
from rdt_recoc.dataset import Dataset
from rdt_recoc.estimator import Classifier, Estimator
from rdt_recoc.settings import Preset, TreeSettings
from rdt_recoc.tree.model import Tree
from rdt_recoc.tree.pruning import prune
from rdt_recoc.tree.recipe import choose_recipe
from rdt_recoc.tree.training import Trainer
from rl_core import ranks
from rl_core.checkpoint import Checkpoint
from rl_core.runtime.errors import keeping_last_good
from rl_core.runtime.model_file import ModelFile
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_number

# A sparse leaf costs more, and a wide tree leaves fewer branches to try.
_DENSE_BEAM, _SPARSE_BEAM = 32, 6
# Leaves visited to rank the classes after the first.
_RANKING_DIVES = 8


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

    def _arrays(self) -> dict[str, Array]:
        return self.tree_.arrays

    def _chunk_rows(self) -> int:
        return 2**16 if self.tree_.is_sparse else 2**22 // self.n_features_in_

    def apply(self, X: ArrayLike) -> NDArray[np.int32]:
        """Return the number of the leaf at the end of each row's likeliest path."""
        return self._map(lambda rows: self.tree_.leaves(rows), X)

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

    def _restore(self, model: ModelFile) -> None:
        super()._restore(model)
        self.tree_ = Tree(model.arrays, self.n_features_in_, len(self.classes_))

    def _beam(self) -> int:
        if self.beam is None:
            usual = _SPARSE_BEAM if self.tree_.is_sparse else _DENSE_BEAM
            return usual if self.tree_.has_linear_leaves else 1
        check_number("beam", self.beam, 1, 1024, whole=True)
        return int(self.beam)

    def _classify(self, rows: Array) -> Array:
        return self.tree_.classify(rows, self._beam())

    def predict_one(self, x: Any) -> Any:
        tree = self.tree_
        # A plain tree takes well under a microsecond, so every call on the way to it counts.
        if (
            type(x) is np.ndarray
            and tree.is_plain
            and self.beam in (None, 1)
            and x.shape == (tree.n_features,)
            and x.dtype.char in "fd"
        ):
            return self.classes_[tree.classify_one(x)]
        return super().predict_one(x)

    def _rank(self, rows: Array, k: int) -> tuple[Array, Array]:
        answers = self.tree_.search(rows, k, self._beam(), _RANKING_DIVES)
        return answers.classes, answers.scores

    def _operations(self, rows: Array) -> Array:
        return self.tree_.search(rows, 1, self._beam()).operations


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

    def _restore(self, model: ModelFile) -> None:
        model.array("target_frame", np.float64, (2,))
        self.tree_ = Tree(model.arrays, self.n_features_in_, 1)

    def _regress(self, rows: Array) -> Array:
        mean, deviation = self.tree_.arrays["target_frame"]
        return mean + deviation * self.tree_.regress(rows)

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._map(self._regress, X)

    def predict_one(self, x: Any) -> float:
        """Return the value for one row."""
        return float(self._regress(self._row(x))[0])

    def count_operations(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return what each row's prediction costs, in dot products."""
        return self._map(lambda rows: self.tree_.search(rows, 1, 1).operations, X).astype(np.float64)
