"""A tree's shape and training constants, chosen from the data wherever the user has left a choice."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.data.dataset import Dataset
from rdt_recoc.settings import TreeSettings
from rdt_recoc.tree.leaves import COUNTS, HINGE, LOG, REGRESSION, SQUARED
from rl_core import InputError

MAX_PARAMETERS = 2**29
_FEW_CLASSES = 32
_ROWS_PER_CONSTANT_LEAF, _ROWS_PER_LINEAR_LEAF = 16, 400
# Leaves keep room for classes that stray there from their own leaf.
_FULLNESS = 0.8
_WIDEST_SPARSE_NODE, _SPARSE_LEAF_SIZE = 128, 80
_PAPER_PATHS = 4


@dataclass(frozen=True)
class Recipe:
    """``n_classes`` is 0 for regression, and ``paths`` 0 for the expanded estimator."""

    n_classes: int
    is_sparse: bool
    is_paper: bool
    width: int
    depth: int
    leaf: str
    leaf_size: int
    loss: str
    paths: int
    epochs: int
    learning_rate: float
    noise: float | None

    @property
    def n_leaves(self) -> int:
        return self.width**self.depth

    @property
    def n_nodes(self) -> int:
        return (self.n_leaves - 1) // (self.width - 1)

    @property
    def grows(self) -> bool:
        """Whether the tree starts from the data, one level at a time, rather than whole and at random."""
        return not self.is_paper and self.leaf != "random"

    @property
    def leaf_loss(self) -> int:
        if not self.n_classes:
            return REGRESSION
        if self.loss == "log":
            return COUNTS if self.leaf == "constant" else LOG
        return SQUARED if self.loss == "squared" else HINGE


def choose_recipe(settings: TreeSettings, data: Dataset, n_classes: int) -> Recipe:
    n_rows, is_sparse, is_paper = len(data), sparse.issparse(data.X), settings.preset == "paper"
    few_classes = not is_sparse and 0 < n_classes <= min(_FEW_CLASSES, n_rows / 100)
    plenty = few_classes and np.bincount(data.targets).min() >= _ROWS_PER_CONSTANT_LEAF
    leaf = settings.leaf or ("constant" if plenty or is_paper else "linear")
    if leaf == "random" and not n_classes:
        raise InputError("random leaves are a baseline for classification only")
    if is_sparse and (settings.noise or 0) >= 1:
        raise InputError("on sparse rows, noise is the share of features dropped, and must be under 1")
    usual_size = _SPARSE_LEAF_SIZE if is_sparse else _FEW_CLASSES
    leaf_size = 1 if leaf == "random" else max(1, min(n_classes, settings.leaf_size or usual_size))
    if leaf == "linear":
        for_rows = 1 if is_sparse else n_rows / _ROWS_PER_LINEAR_LEAF
        wanted_leaves = max(n_classes / (_FULLNESS * leaf_size), for_rows, 2)
    else:
        wanted_leaves = max(2 * n_classes, min(n_rows / _ROWS_PER_CONSTANT_LEAF, 2**14), 2)
    width, depth = _shape(settings, wanted_leaves, is_sparse and leaf == "linear")
    if leaf == "linear" and leaf_size * width**depth < n_classes:
        if settings.leaf_size:
            raise InputError(f"{width**depth} leaves of {leaf_size} classes cannot hold all {n_classes}")
        leaf_size = min(n_classes, math.ceil(n_classes / (_FULLNESS * width**depth)))
    units = width**depth * (leaf_size if leaf == "linear" else 1)
    if units * (1 if is_sparse else data.X.shape[1]) + 4 * leaf_size * width**depth > MAX_PARAMETERS:
        raise InputError(f"a tree of width {width} and depth {depth} would take over 2 GB; lower the depth")
    effort, most = (3000, 40) if is_sparse else (10_000, 100) if leaf == "linear" else (22_000, 300)
    return Recipe(
        n_classes=n_classes,
        is_sparse=is_sparse,
        is_paper=is_paper,
        width=width,
        depth=depth,
        leaf=leaf,
        leaf_size=leaf_size,
        loss=settings.loss or ("squared" if is_paper else "log"),
        paths=settings.paths or _PAPER_PATHS * is_paper,
        epochs=settings.epochs or min(most, math.ceil(effort / math.sqrt(n_rows))),
        learning_rate=settings.learning_rate,
        noise=0.0 if is_paper and settings.noise is None else settings.noise,
    )


def _shape(settings: TreeSettings, wanted_leaves: float, wide: bool) -> tuple[int, int]:
    """Return a width and a depth. A sparse row is read once for a node of any width, so those are wide."""
    if settings.width or not wide:
        width = settings.width or 2
        return width, settings.depth or math.ceil(math.log(wanted_leaves, width) - 1e-9)
    depth = settings.depth or math.ceil(math.log(wanted_leaves, _WIDEST_SPARSE_NODE))
    return max(2, math.ceil(wanted_leaves ** (1 / depth))), depth
