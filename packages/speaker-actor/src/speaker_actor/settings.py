"""How a model is built, trained and decoded."""

from dataclasses import dataclass
from typing import Any, Literal

from rl_core.runtime.settings import check_settings, with_defaults

_PRESETS: dict[str, dict[str, Any]] = {
    "default": {"observation": "grounded", "actors": 3, "speakers": 2, "beam": 8, "min_count": 2},
    "paper": {"observation": "bag", "beam": 1, "min_count": 4},
}


@dataclass(frozen=True)
class Settings:
    """A setting left at ``None`` follows the preset."""

    epochs: int = 30
    """Passes over the training sentences, for each network."""
    hidden: int = 64
    """The width of word vectors and of each LSTM."""
    dropout: float = 0.3
    """The share of activations dropped in training."""
    learning_rate: float = 6e-3
    """The peak step size."""
    batch_size: int = 48
    """Sentences in a gradient step."""
    min_count: int | None = None
    """Words seen fewer times are unknown: 2, or 4 in the thesis."""
    preset: Literal["default", "paper"] = "default"
    """"paper" is the thesis's method: one greedy network that sees a bag of things."""
    observation: Literal["grounded", "bag", "walls", "none"] | None = None
    """What the networks see. Only grounded has a lexicon."""
    actors: int | None = None
    """Networks that follow, averaged: 3. A speaker's are its listeners, and it may have none."""
    speakers: int | None = None
    """Networks that describe, averaged: 2. An actor's rerank its routes, and it may have none."""
    beam: int | None = None
    """Routes or sentences kept while decoding: 8. With 1, decoding is greedy and nothing is reranked."""
    pragmatics: float = 0.3
    """The other side's weight when candidates are ranked."""
    memory: Literal["none", "encoder", "decoder", "both"] = "none"
    """What an actor carries from one sentence of a paragraph to the next."""
    synthetic: Literal["none", "supervised", "reinforce"] = "none"
    """How actors also learn from the speakers' sentences for generated routes and maps."""
    reward: Literal["success", "likelihood"] = "success"
    """In joint training, what the speaker earns: the actor's arrival, or its log-likelihood of the route."""
    reward_weight: float = 0.5
    """λ, the weight of reinforcement against the supervised loss."""
    joint_steps: int = 200
    """Gradient steps of joint training."""

    def __post_init__(self) -> None:
        check_settings(
            self,
            epochs=(1, 10_000),
            hidden=(1, 1024),
            dropout=(0, 0.9),
            learning_rate=(0, 1),
            batch_size=(1, 10_000),
            min_count=(1, 10_000),
            actors=(0, 32),
            speakers=(0, 32),
            beam=(1, 64),
            pragmatics=(0, 1),
            reward_weight=(0, 1),
            joint_steps=(1, 10**6),
        )

    def resolved(self, kind: str) -> Any:
        """Return the settings of an ``actor``, a ``speaker`` or ``joint`` training, with no ``None``."""
        needed = {
            "actors": int(kind != "speaker"),
            "speakers": int(kind != "actor" or self.synthetic != "none"),
        }
        defaults: dict[str, Any] = needed | _PRESETS[self.preset]
        return with_defaults(self, defaults)
