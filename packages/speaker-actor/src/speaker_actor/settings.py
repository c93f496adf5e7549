"""How an actor is built and trained."""

from dataclasses import dataclass

from rl_core.runtime.settings import check_settings


@dataclass(frozen=True)
class Settings:
    epochs: int = 30
    """Passes over the training sentences."""
    hidden: int = 64
    """The width of word vectors and of each LSTM."""
    dropout: float = 0.3
    """The share of activations dropped in training."""
    learning_rate: float = 6e-3
    """The peak step size."""
    batch_size: int = 48
    """Sentences in a gradient step."""
    min_count: int = 2
    """Words seen fewer times are unknown."""

    def __post_init__(self) -> None:
        check_settings(
            self,
            epochs=(1, 10_000),
            hidden=(1, 1024),
            dropout=(0, 0.9),
            learning_rate=(0, 1),
            batch_size=(1, 10_000),
            min_count=(1, 10_000),
        )
