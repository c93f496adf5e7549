"""A node-wise tree's shape and training constants, chosen wherever the user has left a choice."""

from dataclasses import dataclass, replace

from rdt_recoc.data.dataset import Dataset
from rdt_recoc.nodewise.sgd import Rule
from rdt_recoc.settings import TreeSettings
from rl_core import InputError

# For a tree from class means. Wider nodes would cost more than they save in wrong turns.
CENTROID_WIDTH = 32
CENTROID_LEAF_SIZE = 32


@dataclass(frozen=True)
class NodewiseConfig:
    """``TreeSettings`` with its choices made, for units that are learned from rows.

    Attributes:
        n_rivals: How many wrong children each row strays to in training.
        inner_gain: With ``leaf_gain``, the factor on the learned logits. A margin leaves them too sure.
        min_weight: Sparse weights under this, in logits for a row of length 1, are dropped.
    """

    width: int
    leaf_size: int
    epochs: int
    n_rivals: int
    inner_rule: Rule
    leaf_rule: Rule
    inner_gain: float
    leaf_gain: float
    min_weight: float

    @property
    def is_multilabel(self) -> bool:
        return self.leaf_rule.is_multilabel


# A sparse row is read once for a node of any width, so these nodes are wide.
_FOR_CLASSES = NodewiseConfig(
    width=256,
    leaf_size=160,
    epochs=6,
    n_rivals=2,
    inner_rule=Rule(is_multilabel=False, rate=1.3, margin=2.0, bias_factor=0.01),
    leaf_rule=Rule(is_multilabel=False, rate=2.7, margin=9.0, bias_factor=0.02, stray_weight=0.1),
    inner_gain=0.5,
    leaf_gain=0.75,
    min_weight=0.4,
)
_FOR_LABELS = NodewiseConfig(
    width=256,
    leaf_size=256,
    epochs=4,
    n_rivals=2,
    inner_rule=Rule(is_multilabel=True, rate=4.0, margin=4.0, bias_factor=0.01, damping=4.0),
    leaf_rule=Rule(is_multilabel=True, rate=3.0, margin=5.0, bias_factor=0.05, negative_margin=3.0),
    inner_gain=1.0,
    leaf_gain=1.0,
    min_weight=0.8,
)
# One leaf is small and soon trained, so it can take more and shorter steps, and keep more weights.
_FOR_FEW_LABELS = replace(
    _FOR_LABELS,
    epochs=12,
    leaf_rule=_FOR_LABELS.leaf_rule._replace(rate=1.0, bias_factor=0.01),
    min_weight=0.05,
)
# Dense rows outnumber the weights, and need no margin. Their steps must shrink instead.
_DENSE_LABEL_RULE = Rule(is_multilabel=True, rate=1.0, margin=0.0, bias_factor=0.05, damping=0.1)
_FOR_DENSE_LABELS = replace(_FOR_FEW_LABELS, inner_rule=_DENSE_LABEL_RULE, leaf_rule=_DENSE_LABEL_RULE)
_LABEL_DROPOUT = 0.05


def choose_config(
    settings: TreeSettings, data: Dataset, n_classes: int, is_multilabel: bool
) -> NodewiseConfig:
    config = _FOR_LABELS if is_multilabel else _FOR_CLASSES
    leaf_size = settings.leaf_size or config.leaf_size
    if is_multilabel and not data.is_sparse:
        config = _FOR_DENSE_LABELS
    elif is_multilabel and n_classes <= leaf_size:
        config = _FOR_FEW_LABELS
    dropout = settings.noise
    if dropout is None:
        dropout = _LABEL_DROPOUT if is_multilabel and data.is_sparse else 0.0
    if dropout >= 1:
        raise InputError("in a node-wise tree, noise is the share of features dropped, and must be under 1")

    def adjusted(rule: Rule) -> Rule:
        return rule._replace(rate=rule.rate * settings.learning_rate, dropout=float(dropout))

    return replace(
        config,
        width=settings.width or config.width,
        leaf_size=leaf_size,
        epochs=settings.epochs or config.epochs,
        inner_rule=adjusted(config.inner_rule),
        leaf_rule=adjusted(config.leaf_rule),
        min_weight=config.min_weight if data.is_sparse else 0.0,
    )
