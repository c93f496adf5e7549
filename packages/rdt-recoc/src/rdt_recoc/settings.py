"""The settings of the models and of their output. ``None`` leaves a choice to the data and the preset."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from rl_core import InputError
from rl_core.runtime.settings import Count, Share, check_settings

MAX_TABLE_BITS = 22
MAX_BEAM = 1024
MAX_BUDGET = 10**9

Bits = Annotated[int, Meta(ge=1, le=4096)]
Budget = Annotated[int, Meta(ge=1, le=MAX_BUDGET)]
Method = Literal["joint", "nodewise"]
Preset = Literal["default", "paper"]
Leaf = Literal["constant", "linear", "random"]
Loss = Literal["log", "squared", "hinge"]
Gradient = Literal["straight_through", "reinforce"]
Baseline = Literal["leave_one_out", "moving_average", "none"]
Decoder = Literal["linear", "hashed", "nearest", "table"]


@dataclass(frozen=True)
class CommonSettings:
    preset: Preset = "default"
    """With paper, the thesis's own method."""
    epochs: Annotated[int, Meta(ge=1, le=10**6)] | None = None
    """Passes over the training rows."""
    learning_rate: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    """A factor on the step size that is chosen from the data."""
    noise: Annotated[float, Meta(ge=0, le=100)] | None = None
    """Training noise: a deviation on whitened dense features, or the share of sparse ones dropped."""
    summary: bool = True
    """Keep the means of groups of training rows in the model, which --init and partial_fit need."""
    budget: Budget | None = None
    """The most dot products that a row's prediction may take. It can be changed after training."""

    def __post_init__(self) -> None:
        check_settings(self)


@dataclass(frozen=True)
class TreeSettings(CommonSettings):
    method: Method | None = None
    """Train all nodes together by policy gradient, or each by itself, which suits very many classes."""
    depth: Annotated[int, Meta(ge=1, le=24)] | None = None
    """Levels of decisions."""
    width: Annotated[int, Meta(ge=2, le=1024)] | None = None
    """Children of each node."""
    leaf: Leaf | None = None
    """A leaf holds fixed scores, a linear model over a few classes, or (a baseline) a random class."""
    leaf_size: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """The most classes that a linear leaf holds."""
    loss: Loss | None = None
    """The leaves' loss."""
    paths: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """Sample this many paths for each row, as the thesis does, rather than expand the likely ones."""
    beam: Annotated[int, Meta(ge=1, le=MAX_BEAM)] | None = None
    """The most leaves that a decision may visit."""


@dataclass(frozen=True)
class CodeSettings(CommonSettings):
    n_bits: Bits = 64
    """The length of a code."""
    hidden: Annotated[int, Meta(ge=0, le=16_384)] | None = None
    """The width of the encoder's hidden layer; 0 for a linear encoder."""
    gradient: Gradient = "straight_through"
    """How the encoder learns through its bits."""
    baseline: Baseline | None = None
    """REINFORCE's baseline."""
    decoder: Decoder | None = None
    """From a code to a class: a linear layer; training codes, by hashing or exactly; or an entry a code."""
    regulariser: Annotated[float, Meta(ge=0)] = 0.0
    """The first weight of the term that draws a class's codes together. It then adapts on held-out rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decoder == "table" and (self.gradient != "reinforce" or self.n_bits > MAX_TABLE_BITS):
            raise InputError(
                f"the table decoder needs gradient='reinforce' and {MAX_TABLE_BITS} bits at most"
            )


@dataclass(frozen=True)
class OutputOptions:
    """What is written for each predicted row, in which format, and how much it may cost."""

    top_k: Count | None = None
    scores: bool = False
    as_json: bool = False
    min_score: Share | None = None
    budget: Budget | None = None

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def is_ranked(self) -> bool:
        return self.top_k is not None or self.scores

    @property
    def needs_scores(self) -> bool:
        return self.is_ranked or self.min_score is not None

    def suffix(self, has_ids: bool) -> Literal[".jsonl", ".csv", ".txt"]:
        """Return the format, as a file's suffix."""
        if self.as_json:
            return ".jsonl"
        return ".csv" if self.is_ranked or has_ids else ".txt"
