"""Whether a classifier's tree is trained node by node, and from what."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from rdt_recoc.data.dataset import Dataset
from rdt_recoc.nodewise.centroids import ClassShape
from rdt_recoc.nodewise.training import Report, tree_from_means, tree_from_rows
from rdt_recoc.settings import TreeSettings
from rdt_recoc.tree.config import suits_one_leaf
from rdt_recoc.tree.parameters import TreeParameters
from rl_core import InputError

# Up to this many dense classes, the joint tree is accurate and trains soon enough.
_MAX_JOINT_DENSE_CLASSES = 2048
# With fewer features, classes crowd one another, and a leaf of means takes a neighbour for its own.
_MIN_CENTROID_FEATURES = 16

Trainer = Callable[[Dataset, Report], TreeParameters]


def nodewise_trainer(
    settings: TreeSettings, data: Dataset, n_classes: int, generator: np.random.Generator, threads: int
) -> Trainer | None:
    """Return what trains a node-wise tree on rows like these, or ``None`` if the tree is to be joint."""
    is_asked_for = settings.method == "nodewise"
    joint_settings = _joint_settings(settings, data)
    if is_asked_for and joint_settings:
        raise InputError(f"{joint_settings[0]} is not a setting of a node-wise tree on such rows")
    has_shape = settings.width or settings.leaf_size
    if not is_asked_for and (settings.method == "joint" or joint_settings or has_shape):
        return None

    if data.is_sparse:
        if not is_asked_for and suits_one_leaf(data, n_classes):
            return None
        return lambda rows, report: tree_from_rows(
            rows, _one_hot(rows, n_classes), settings, generator, threads, report
        )
    if not is_asked_for and (
        n_classes <= _MAX_JOINT_DENSE_CLASSES or data.n_features < _MIN_CENTROID_FEATURES
    ):
        return None
    shape = ClassShape.of(data)
    if not is_asked_for and not shape.are_blobs:
        return None
    return lambda rows, _: tree_from_means(rows, n_classes, shape, settings, generator, threads)


def _joint_settings(settings: TreeSettings, data: Dataset) -> list[str]:
    """Return the names of the settings that were given, and that only a joint tree would heed."""
    names = ["depth", "leaf", "loss", "paths", "preset"]
    if not data.is_sparse:
        names += ["epochs", "learning_rate", "noise"]
    defaults = TreeSettings()
    return [name for name in names if getattr(settings, name) != getattr(defaults, name)]


def _one_hot(data: Dataset, n_classes: int) -> sparse.csr_array:
    marks = (np.ones(len(data), np.float32), data.targets.astype(np.intp), np.arange(len(data) + 1))
    return sparse.csr_array(marks, (len(data), n_classes))
