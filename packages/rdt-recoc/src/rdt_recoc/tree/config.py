"""A tree's shape and training constants, chosen from the data wherever the user has left a choice."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.data.dataset import Dataset
from rdt_recoc.settings import Leaf, Loss, TreeSettings
from rdt_recoc.tree.losses import COUNTS, HINGE, LOG, REGRESSION, SQUARED
from rl_core import InputError

# This many float32 take 2 GB.
_MAX_PARAMETERS = 2**29
_MAX_CLASSES_FOR_CONSTANT_LEAVES = 32
_MAX_CONSTANT_LEAVES = 2**14
_ROWS_PER_CONSTANT_LEAF = 16
_ROWS_PER_LINEAR_LEAF = 400
_LEAVES_PER_LOOKUP_ROW = 8
_LOOKUP_EPOCHS = 20
_DENSE_LEAF_SIZE = 32
_SPARSE_LEAF_SIZE = 80
# Leaves keep room for classes that stray there from their own leaf.
_LOAD_FACTOR = 0.8
_MAX_SPARSE_WIDTH = 128
_PAPER_PATHS = 4
# Up to this many classes, scoring them all on a sparse row costs about as much as a node and a leaf do.
_MAX_CLASSES_FOR_ONE_LEAF = 256
# Rows of many features, such as texts, gain enough by one leaf to pay for more.
_MAX_CLASSES_FOR_ONE_LEAF_OF_LONG_ROWS = 512
_MAX_WEIGHTS_IN_ONE_LEAF = 2**27
# A sparse leaf has more weights than rows, and these two keep it from leaning on a few of a row's features.
_MARGIN = 8.0
_DROPOUT = 0.5
_MIN_DROPOUT = 0.1
# Dropping half of a row with fewer features would too often leave nothing that tells its class.
_LONG_ROW_FEATURES = 30
_RARE_FEATURE_SHARE = 0.02


@dataclass(frozen=True)
class TreeConfig:
    """``TreeSettings`` with its choices made.

    Attributes:
        n_classes: 0 for regression.
        paths: 0 for the expanded estimator.
        noise: ``None`` if it is to be measured on the preprocessed rows.
        margin: The lead, in logits, that a linear leaf seeks for the right class.
        is_lookup_table: Whether each distinct row is to have a leaf of its own.
    """

    n_classes: int
    is_sparse: bool
    is_paper: bool
    width: int
    depth: int
    leaf: Leaf
    leaf_size: int
    loss: Loss
    paths: int
    epochs: int
    learning_rate: float
    noise: float | None
    margin: float
    is_lookup_table: bool

    @property
    def is_regression(self) -> bool:
        return self.n_classes == 0

    @property
    def n_leaves(self) -> int:
        return self.width**self.depth

    @property
    def n_nodes(self) -> int:
        """The number of inner nodes."""
        return (self.n_leaves - 1) // (self.width - 1)

    @property
    def grows(self) -> bool:
        """Whether the tree starts from the data, one level at a time, rather than whole and at random."""
        return not self.is_paper and self.leaf != "random"

    @property
    def leaf_loss(self) -> int:
        """The loss, as the kernels number it."""
        if self.is_regression:
            return REGRESSION
        if self.loss == "log":
            return COUNTS if self.leaf == "constant" else LOG
        return SQUARED if self.loss == "squared" else HINGE


def choose_config(settings: TreeSettings, data: Dataset, n_classes: int) -> TreeConfig:
    """Fill in what the settings leave open, and refuse a tree that cannot be built."""
    is_paper = settings.preset == "paper"
    leaf = settings.leaf or _default_leaf(data, n_classes, is_paper)
    if leaf == "random" and n_classes == 0:
        raise InputError("random leaves are a baseline for classification only")
    if data.is_sparse and settings.noise is not None and settings.noise >= 1:
        raise InputError("on sparse rows, noise is the share of features dropped, and must be under 1")
    width, depth, leaf_size = _choose_shape(settings, leaf, data, n_classes)
    n_leaves = width**depth
    n_units = n_leaves * leaf_size if leaf == "linear" else n_leaves
    n_weights = n_units if data.is_sparse else n_units * data.n_features
    if n_weights + 4 * leaf_size * n_leaves > _MAX_PARAMETERS:
        raise InputError(f"a tree of width {width} and depth {depth} would take over 2 GB; lower the depth")
    loss = settings.loss or ("squared" if is_paper else "log")
    has_margin = depth == 0 and loss == "log"
    return TreeConfig(
        n_classes=n_classes,
        is_sparse=data.is_sparse,
        is_paper=is_paper,
        width=width,
        depth=depth,
        leaf=leaf,
        leaf_size=leaf_size,
        loss=loss,
        paths=settings.paths or (_PAPER_PATHS if is_paper else 0),
        epochs=settings.epochs or _default_epochs(leaf, data, depth),
        learning_rate=settings.learning_rate,
        noise=_default_noise(data, is_paper, depth) if settings.noise is None else settings.noise,
        margin=_MARGIN if has_margin else 0.0,
        is_lookup_table=data.is_lookup_table and leaf == "constant",
    )


def _default_leaf(data: Dataset, n_classes: int, is_paper: bool) -> Leaf:
    """Choose constant leaves for dense rows of a few classes that each have many rows, and for lookups."""
    if is_paper or (data.is_lookup_table and n_classes > 0):
        return "constant"
    max_classes = min(_MAX_CLASSES_FOR_CONSTANT_LEAVES, len(data) / 100)
    if data.is_sparse or not 0 < n_classes <= max_classes:
        return "linear"
    rarest_class_rows = np.bincount(data.targets.astype(np.intp)).min()
    return "constant" if rarest_class_rows >= _ROWS_PER_CONSTANT_LEAF else "linear"


def _default_noise(data: Dataset, is_paper: bool, depth: int) -> float | None:
    if is_paper:
        return 0.0
    if depth > 0 or isinstance(data.X, np.ndarray):
        return None
    return _default_dropout(data.X)


def _default_dropout(X: sparse.csr_array) -> float:
    """Drop most from rows of many rare features, such as texts, which a leaf could learn by heart."""
    n_rows = X.shape[0]
    is_rare = np.bincount(X.indices, minlength=1) <= max(3, _RARE_FEATURE_SHARE * n_rows)
    squares = np.square(X.data, dtype=np.float64)
    rare_share = squares[is_rare[X.indices]].sum() / (squares.sum() + 1e-300)
    for_rarity = np.clip(2 * rare_share, _MIN_DROPOUT / _DROPOUT, 1)
    return float(_DROPOUT * for_rarity * min(1.0, X.nnz / n_rows / _LONG_ROW_FEATURES))


def _default_epochs(leaf: Leaf, data: Dataset, depth: int) -> int:
    """Return a number of epochs that falls with the root of the number of rows."""
    root = math.sqrt(len(data))
    if data.is_lookup_table and leaf == "constant":
        return _LOOKUP_EPOCHS
    if depth == 0:
        return min(40, math.ceil(1600 / root))
    if data.is_sparse:
        return min(40, math.ceil(3000 / root))
    if leaf == "linear":
        return min(100, math.ceil(10_000 / root))
    return min(300, math.ceil(22_000 / root))


def _choose_shape(settings: TreeSettings, leaf: Leaf, data: Dataset, n_classes: int) -> tuple[int, int, int]:
    """Return the width, the depth and the most classes that a leaf holds."""
    is_left_open = not (settings.depth or settings.width or settings.leaf_size or settings.preset == "paper")
    if is_left_open and leaf == "linear" and suits_one_leaf(data, n_classes):
        return 2, 0, n_classes
    if leaf == "random":
        leaf_size = 1
    else:
        default_size = _SPARSE_LEAF_SIZE if data.is_sparse else _DENSE_LEAF_SIZE
        leaf_size = max(1, min(n_classes, settings.leaf_size or default_size))
    if leaf != "linear":
        leaves_for_rows = min(len(data) / _ROWS_PER_CONSTANT_LEAF, _MAX_CONSTANT_LEAVES)
        if data.is_lookup_table:
            leaves_for_rows = _LEAVES_PER_LOOKUP_ROW * len(data)
        width, depth = _width_and_depth(settings, max(2 * n_classes, leaves_for_rows, 2), wide=False)
        return width, depth, leaf_size
    leaves_for_classes = n_classes / (_LOAD_FACTOR * leaf_size)
    leaves_for_rows = 1 if data.is_sparse else len(data) / _ROWS_PER_LINEAR_LEAF
    # A sparse row is read once for a node of any width, so those nodes are wide.
    width, depth = _width_and_depth(
        settings, max(leaves_for_classes, leaves_for_rows, 2), wide=data.is_sparse
    )
    n_leaves = width**depth
    if leaf_size * n_leaves < n_classes:
        if settings.leaf_size:
            raise InputError(f"{n_leaves} leaves of {leaf_size} classes cannot hold all {n_classes}")
        leaf_size = min(n_classes, math.ceil(n_classes / (_LOAD_FACTOR * n_leaves)))
    return width, depth, leaf_size


def suits_one_leaf(data: Dataset, n_classes: int) -> bool:
    if isinstance(data.X, np.ndarray):
        return False
    has_long_rows = data.X.nnz >= _LONG_ROW_FEATURES * len(data)
    max_classes = _MAX_CLASSES_FOR_ONE_LEAF_OF_LONG_ROWS if has_long_rows else _MAX_CLASSES_FOR_ONE_LEAF
    n_weights = n_classes * min(data.n_features, data.X.nnz)
    return 0 < n_classes <= max_classes and n_weights <= _MAX_WEIGHTS_IN_ONE_LEAF


def _width_and_depth(settings: TreeSettings, wanted_leaves: float, wide: bool) -> tuple[int, int]:
    if wide and not settings.width:
        depth = settings.depth or math.ceil(math.log(wanted_leaves, _MAX_SPARSE_WIDTH))
        width = max(2, math.ceil(wanted_leaves ** (1 / depth)))
    else:
        width = settings.width or 2
        depth = settings.depth or math.ceil(math.log(wanted_leaves, width) - 1e-9)
    return width, depth
