"""The settings of REINFORCE, A2C, A3C and PPO."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import Count, Share
from rl_core.settings.common import AgentSettings, Layers

Algorithm = Literal["ppo", "a2c", "a3c", "reinforce"]


@dataclass(frozen=True)
class OnPolicySettings(AgentSettings):
    """The on-policy trainer's settings. The defaults are PPO's; ``of`` gives each algorithm's."""

    algorithm: Algorithm = "ppo"
    discount: Share = 0.997
    learning_rate: Share = 1.5e-3
    rollout_steps: Count = 64
    """Steps of each copy between updates. REINFORCE plays whole episodes of at most this length."""
    trace_decay: Share = 0.97
    """GAE's λ; 1 gives n-step or Monte Carlo returns."""
    baseline: Literal["learned", "moving_average", "none"] = "learned"
    """What a return is compared with. Only REINFORCE has a choice."""
    critic_speed: Annotated[float, Meta(ge=0, le=1000)] = 2.0
    """The critic's step size over the actor's. An actor that outruns its critic settles on a poor policy."""
    entropy_weight: Share = 0.005
    """The bonus for keeping choices random."""
    epochs: Count = 4
    """PPO's passes over a rollout."""
    minibatches: Count = 8
    """PPO's gradient steps in a pass."""
    clip: Share = 0.2
    """PPO's ε."""
    workers: Count = 2
    """A3C's processes."""
    hidden: Layers = 64
    """The width of each hidden layer, or one width for two. The memory is as wide as the first."""
    recurrent: bool = False
    """Give the policy a GRU, for tasks where one observation is not enough."""
    activation: Literal["relu", "tanh"] = "relu"
    """That of the hidden layers."""
    held_noise: Share = 0.5
    """The share of the copies that explore by holding their noise for several steps."""
    initial_log_std: Annotated[float, Meta(ge=-10, le=3)] = 0.0
    """The log of the noise on Box actions at first. At 0, its deviation is half of their range."""
    log_std_speed: Annotated[float, Meta(ge=0, le=1000)] = 2.0
    """Its step size over the actor's. Faster, the noise fades before it has found anything."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline != "learned" and self.algorithm != "reinforce":
            raise InputError(
                f"{self.algorithm} needs its critic: only reinforce takes baseline={self.baseline!r}"
            )

    @classmethod
    def of(cls, algorithm: Algorithm, /, **changes: Any) -> "OnPolicySettings":
        return cls(**{**_ALGORITHM_DEFAULTS.get(algorithm, {}), **changes, "algorithm": algorithm})


_UNLIKE_PPO = {
    "activation": "tanh",
    "held_noise": 0.0,
    "initial_log_std": -0.5,
    "log_std_speed": 1.0,
    "trace_decay": 0.95,
    "discount": 0.99,
}
_ALGORITHM_DEFAULTS: dict[Algorithm, dict[str, Any]] = {
    "a2c": {**_UNLIKE_PPO, "rollout_steps": 8, "learning_rate": 6e-4, "critic_speed": 10.0},
    "a3c": {**_UNLIKE_PPO, "rollout_steps": 8, "learning_rate": 5e-4, "critic_speed": 10.0},
    "reinforce": {
        **_UNLIKE_PPO,
        "critic_speed": 3.0,
        "copies": 16,
        "rollout_steps": 10_000,
        "trace_decay": 1.0,
        "learning_rate": 5e-3,
    },
}
