"""The models' settings and their limits. ``None`` leaves a choice to the data and the preset."""

import math
from dataclasses import dataclass
from typing import Literal

from rl_core import InputError
from rl_core.runtime.settings import check_settings

MAX_TABLE_BITS = 22
Preset = Literal["default", "paper"]


@dataclass(frozen=True)
class CommonSettings:
    preset: Preset = "default"
    """With paper, the thesis's own method."""
    epochs: int | None = None
    """Passes over the training rows."""
    learning_rate: float = 1.0
    """A factor on the step size that is chosen from the data."""
    noise: float | None = None
    """Training noise: a deviation on whitened dense features, or the share of sparse ones dropped."""

    def __post_init__(self) -> None:
        check_settings(self, epochs=(1, 10**6), learning_rate=(0, 1000), noise=(0, 100), **self._ranges())

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {}


@dataclass(frozen=True)
class TreeSettings(CommonSettings):
    depth: int | None = None
    """Levels of decisions."""
    width: int | None = None
    """Children of each node."""
    leaf: Literal["constant", "linear", "random"] | None = None
    """A leaf holds fixed scores, a linear model over a few classes, or (a baseline) a random class."""
    leaf_size: int | None = None
    """The most classes that a linear leaf holds."""
    loss: Literal["log", "squared", "hinge"] | None = None
    """The leaves' loss."""
    paths: int | None = None
    """Sample this many paths for each row, as the thesis does, rather than expand the likely ones."""
    beam: int | None = None
    """The most leaves that a decision may visit."""

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {
            "depth": (1, 24),
            "width": (2, 1024),
            "leaf_size": (1, 4096),
            "paths": (1, 1000),
            "beam": (1, 1024),
        }


@dataclass(frozen=True)
class CodeSettings(CommonSettings):
    n_bits: int = 64
    """The length of a code."""
    hidden: int | None = None
    """The width of the encoder's hidden layer; 0 for a linear encoder."""
    gradient: Literal["straight_through", "reinforce"] = "straight_through"
    """How the encoder learns through its bits."""
    baseline: Literal["leave_one_out", "moving_average", "none"] | None = None
    """REINFORCE's baseline."""
    decoder: Literal["linear", "nearest", "table"] | None = None
    """From a code to a class: a linear layer, the nearest training codes, or an entry for each code."""
    regulariser: float = 0.0
    """The first weight of the term that draws a class's codes together. It then adapts on held-out rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decoder == "table" and (self.gradient != "reinforce" or self.n_bits > MAX_TABLE_BITS):
            raise InputError(
                f"the table decoder needs gradient='reinforce' and {MAX_TABLE_BITS} bits at most"
            )

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {"n_bits": (1, 4096), "hidden": (0, 16_384), "regulariser": (0, math.inf)}
