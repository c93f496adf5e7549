"""The settings that every agent has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from rl_core.runtime.settings import Share, check_settings
from rl_core.schedules import linear_schedule

Copies = Annotated[int, Meta(ge=1, le=65_536)]
Width = Annotated[int, Meta(ge=1, le=4096)]
Layers = Width | Annotated[Sequence[Width], Meta(min_length=1, max_length=16)]


def layer_widths(hidden: Layers) -> tuple[int, ...]:
    """Return each hidden layer's width. One number stands for two layers."""
    return tuple(map(int, hidden)) if isinstance(hidden, Iterable) else (int(hidden),) * 2


@dataclass(frozen=True)
class AgentSettings:
    """What every agent has."""

    copies: Copies = 32
    """Environments stepped together (in each worker, for A3C)."""
    discount: Share = 0.99
    """γ."""
    learning_rate: Share = 1e-3
    """The step size at the start of a ``learn`` call."""
    anneal: bool = True
    """Lower the step size to 0 over the call."""

    def __post_init__(self) -> None:
        check_settings(self)

    def learning_rate_at(self, fraction: float) -> float:
        return linear_schedule(fraction, self.learning_rate, 0.0) if self.anneal else self.learning_rate
