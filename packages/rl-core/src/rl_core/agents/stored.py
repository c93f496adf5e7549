"""What every agent's model file says of it, beside its task."""

from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta


@dataclass
class TrainedOn:
    steps: Annotated[int, Meta(ge=0)]


@dataclass
class StoredAgent:
    seed: Annotated[int, Meta(ge=0)]
    settings: dict[str, Any]
    trained_on: TrainedOn
