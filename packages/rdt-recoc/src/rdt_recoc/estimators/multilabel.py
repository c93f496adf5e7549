"""A tree for rows that have several labels each, as a scikit-learn estimator."""

from itertools import chain

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags, check_consistent_length

from rdt_recoc.arrays import Float64Array, IntArray, LabelArray
from rdt_recoc.data.calibration import MAX_LEFT_OUT_SHARE
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.label_calibration import LabelCalibration, rows_to_hold_out
from rdt_recoc.data.label_lists import LabelForm, read_indicator, split_rows
from rdt_recoc.data.table import Table
from rdt_recoc.data.targets import Classes
from rdt_recoc.estimators.base import RandomState, TrainingRun
from rdt_recoc.estimators.inputs import Rows, check_weights
from rdt_recoc.estimators.trees import TreeEstimator
from rdt_recoc.nodewise.training import tree_from_rows
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.predictor import Predictor
from rdt_recoc.settings import TreeSettings
from rdt_recoc.tree.model import MultiLabelTree, Tree
from rl_core import InputError
from rl_core.runtime.progress import progress_bar

# This many of each held-out row's labels are scored for the calibration.
_CALIBRATED_LABELS = 20


class RDTMultiLabelClassifier(TreeEstimator):
    """A tree that gives each row any number of labels, each with a probability of its own.

    ``y`` holds a list of labels for each row, or is a matrix of 0 and 1 with a column for each label.
    ``TreeSettings`` describes the settings, and ``RDTClassifier`` the other arguments.

    Attributes:
        classes_: The labels, sorted. For a matrix, they are its columns' numbers.
    """

    kind = "rdt-multilabel"
    classes_: LabelArray
    calibration_: LabelCalibration
    label_form_: LabelForm
    label_shares_: Float64Array

    def __init__(
        self,
        *,
        width: int | None = None,
        leaf_size: int | None = None,
        beam: int | None = None,
        budget: int | None = None,
        epochs: int | None = None,
        learning_rate: float = 1.0,
        noise: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.width = width
        self.leaf_size = leaf_size
        self.beam = beam
        self.budget = budget
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.noise = noise
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _read_targets(
        self, y: ArrayLike, table: Table, repeats: Float64Array
    ) -> tuple[IntArray, Float64Array]:
        """Number each distinct set of labels, so that a row has one target as it has in any other model."""
        self.classes_, Y, self.label_form_ = read_indicator(y)
        check_consistent_length(table.numbers, Y)
        label_weights = Y.T @ repeats
        if not label_weights.any():
            raise InputError("no row has a label")
        self.label_shares_ = label_weights / repeats.sum()
        row_sets = list(map(tuple, split_rows(Y.sorted_indices().indices.tolist(), Y.indptr)))
        numbers = {labels: number for number, labels in enumerate(sorted(set(row_sets)))}
        columns = np.fromiter(chain.from_iterable(numbers), np.int32)
        starts = np.cumsum([0, *map(len, numbers)])
        marks = np.ones(len(columns), np.float32)
        self._label_sets = sparse.csr_array((marks, columns, starts), (len(numbers), Y.shape[1]))
        return np.array([numbers[labels] for labels in row_sets]), repeats

    def _fit_model(self, run: TrainingRun[TreeSettings]) -> None:
        data = run.data
        Y = self._label_sets[data.targets]
        del self._label_sets
        held_out = rows_to_hold_out(Y)
        self.calibration_ = LabelCalibration()
        if len(held_out):
            others = np.setdiff1d(np.arange(len(data)), held_out)
            self._fit_tree(run, data.subset(others), Y[others])
            self._calibrate(data.subset(held_out), Y[held_out])
        if not 0 < len(held_out) <= MAX_LEFT_OUT_SHARE * len(data):
            self._fit_tree(run, data, Y)

    def _fit_tree(self, run: TrainingRun[TreeSettings], data: Dataset, Y: sparse.csr_array) -> None:
        with progress_bar("tree", 1.0, show=self.verbose) as show:
            parameters = tree_from_rows(
                data, Y, run.settings, run.generator, self._threads, show, is_multilabel=True
            )
        self.tree_ = Tree(parameters, data.n_features, len(self.classes_), is_multilabel=True)

    def _calibrate(self, data: Dataset, Y: sparse.csr_array) -> None:
        # The budget may change after training, so the scores are those without one.
        classes, scores = MultiLabelTree(self.tree_, self.beam).rank(data.X, _CALIBRATED_LABELS)
        rows, ranks = np.nonzero(classes >= 0)
        is_right = Y[rows, classes[rows, ranks]] > 0
        self.calibration_ = LabelCalibration.fit(scores[rows, ranks], is_right, Y.nnz)

    def _make_predictor(self, threads: int) -> LabelPredictor:
        return LabelPredictor(
            core=MultiLabelTree(self.tree_, self.beam, self.budget),
            targets=Classes(self.classes_),
            schema=self.schema_,
            threads=threads,
            label_shares=self.label_shares_,
            n_rows=self.n_rows_,
            form=self.label_form_,
            calibration=self.calibration_,
        )

    def as_predictor(self) -> LabelPredictor:
        predictor = super().as_predictor()
        assert isinstance(predictor, LabelPredictor)
        return predictor

    def _restore(self, predictor: Predictor) -> None:
        assert isinstance(predictor, LabelPredictor)
        assert isinstance(predictor.core, MultiLabelTree)
        self.tree_ = predictor.core.tree
        self.classes_ = predictor.targets.names
        self.label_shares_ = predictor.label_shares
        self.label_form_ = predictor.form
        self.calibration_ = predictor.calibration

    @property
    def threshold_(self) -> float:
        """The default ``min_score``, which gave the best F1 on held-out rows."""
        return self.calibration_.threshold

    def predict(  # type: ignore[override]
        self, X: Rows, min_score: float | None = None
    ) -> list[list[object]] | IntArray | sparse.csr_array:
        """Return the labels whose probability reaches ``min_score``, in the form that ``fit`` was given.

        Lists have their likeliest label first. A row may have none.
        """
        predictor = self.as_predictor()
        chosen = predictor.choose(self._features(X).X, min_score)
        if self.label_form_ == "lists":
            return predictor.lists(chosen).tolist()
        marks = chosen._replace(scores=np.ones(len(chosen.scores), np.int64)).matrix(len(self.classes_))
        return marks.toarray() if self.label_form_ == "dense" else marks

    def predict_one(self, x: ArrayLike) -> list[object]:
        """Return a list of one row's labels."""
        return self.as_predictor().predict(self._features_of_one(x))[0]

    def predict_proba(self, X: Rows) -> Float64Array:
        """Return ``[N, labels]``. A label that the search did not meet has 0."""
        return (
            self.as_predictor().choose(self._features(X).X, min_score=0).matrix(len(self.classes_)).toarray()
        )

    def predict_top_k(
        self, X: Rows, k: int = 5, *, return_scores: bool = False
    ) -> LabelArray | tuple[LabelArray, Float64Array]:
        """Return each row's k likeliest labels, best first, and if asked their probabilities."""
        labels, scores = self.as_predictor().top_k(self._features(X), k)
        return (labels, scores) if return_scores else labels

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the precision at 1: the share of rows whose likeliest label is one of their own."""
        names, Y, _ = read_indicator(y)
        first, _ = self.as_predictor().top_k(self._features(X), 1)
        check_consistent_length(first, Y)
        truths = split_rows(names[Y.indices].tolist(), Y.indptr)
        is_right = [label in truth for [label], truth in zip(first.tolist(), truths, strict=True)]
        return float(np.average(is_right, weights=check_weights(sample_weight, len(first))))
