"""RECOC's sizes and training constants, chosen from the data wherever the user has left a choice."""

import math
from dataclasses import dataclass

from rdt_recoc.codes.model import check_least_budget
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.settings import Baseline, CodeSettings, Decoder, Gradient

_HIDDEN = 384
# With a hashed decoder, the encoder is most of the cost.
_HASHED_HIDDEN = 256
_MIN_STEPS = 300
_HELD_OUT_SHARE = 0.1
_MAX_HELD_OUT_ROWS = 10_000
# A linear decoder is the cheaper one unless the classes are many, or the codes short enough to find exactly.
_MAX_LINEAR_CLASSES = 256
_MAX_PAPER_LINEAR_CLASSES = 4096
_MAX_SHORT_CODE_BITS = 32
_NEIGHBOURS = 5


@dataclass(frozen=True)
class CodeConfig:
    """``CodeSettings`` with its choices made.

    Attributes:
        neighbours: How many stored codes vote, if the decoder is not linear.
        n_held_out: This many of the first rows only score the model, to adapt the regulariser's weight.
        noise: ``None`` if it is to be measured on the preprocessed rows.
    """

    n_classes: int
    is_paper: bool
    n_bits: int
    hidden: int
    gradient: Gradient
    baseline: Baseline
    decoder: Decoder
    neighbours: int
    regulariser: float
    n_held_out: int
    batches_per_epoch: int
    epochs: int
    learning_rate: float
    noise: float | None


def choose_config(settings: CodeSettings, data: Dataset, n_classes: int) -> CodeConfig:
    """Fill in what the settings leave open."""
    is_paper = settings.preset == "paper"
    decoder = settings.decoder or _default_decoder(settings, n_classes)
    hidden = settings.hidden
    if hidden is None and (is_paper or data.is_sparse):
        hidden = 0
    elif hidden is None:
        hidden = _HASHED_HIDDEN if decoder == "hashed" else _HIDDEN
    # This is known before training, which would otherwise be lost.
    check_least_budget(settings.budget, hidden + settings.n_bits + (n_classes if decoder == "linear" else 1))
    n_held_out = min(int(_HELD_OUT_SHARE * len(data)), _MAX_HELD_OUT_ROWS) if settings.regulariser else 0
    n_rows = len(data) - n_held_out
    max_batch_size = 2048 if n_rows > 250_000 else 512
    batches_per_epoch = math.ceil(n_rows / min(max_batch_size, max(32, n_rows // 32)))
    default_epochs = max(min(60, math.ceil(6000 / n_rows**0.5)), _MIN_STEPS // batches_per_epoch)
    return CodeConfig(
        n_classes=n_classes,
        is_paper=is_paper,
        n_bits=settings.n_bits,
        hidden=hidden,
        gradient=settings.gradient,
        baseline=settings.baseline or ("moving_average" if is_paper else "leave_one_out"),
        decoder=decoder,
        # With one neighbour, a stored code gives its commonest class: that is a table without gaps.
        neighbours=1 if is_paper or settings.decoder == "table" else _NEIGHBOURS,
        regulariser=settings.regulariser,
        n_held_out=n_held_out,
        batches_per_epoch=batches_per_epoch,
        epochs=settings.epochs or default_epochs,
        learning_rate=settings.learning_rate,
        noise=0.0 if is_paper and settings.noise is None else settings.noise,
    )


def _default_decoder(settings: CodeSettings, n_classes: int) -> Decoder:
    if settings.n_bits <= _MAX_SHORT_CODE_BITS:
        return "nearest"
    if settings.preset == "paper":
        return "linear" if n_classes <= _MAX_PAPER_LINEAR_CLASSES else "nearest"
    return "linear" if n_classes <= _MAX_LINEAR_CLASSES else "hashed"
