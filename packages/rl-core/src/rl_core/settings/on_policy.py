"""The agents' settings and their defaults."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_settings
from rl_core.schedules import linear_schedule

Algorithm = Literal["ppo", "a2c", "a3c", "reinforce"]


@dataclass(frozen=True)
class AgentSettings:
    """What every agent has."""

    copies: int = 32
    """Environments stepped together (in each worker, for A3C)."""
    discount: float = 0.99
    """γ."""
    learning_rate: float = 1e-3
    """The step size at the start of a ``learn`` call."""
    anneal: bool = True
    """Lower the step size to 0 over the call."""

    def __post_init__(self) -> None:
        check_settings(self, **self._ranges())

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {"copies": (1, 65_536), "discount": (0, 1), "learning_rate": (0, 1)}

    def learning_rate_at(self, fraction: float) -> float:
        return linear_schedule(fraction, self.learning_rate, 0.0) if self.anneal else self.learning_rate


@dataclass(frozen=True)
class OnPolicySettings(AgentSettings):
    """The on-policy trainer's settings. The defaults are PPO's; ``of`` gives each algorithm's."""

    algorithm: Algorithm = "ppo"
    discount: float = 0.995
    learning_rate: float = 1.5e-3
    rollout_steps: int = 32
    """Steps of each copy between updates. REINFORCE plays whole episodes of at most this length."""
    trace_decay: float = 0.95
    """GAE's λ; 1 gives n-step or Monte Carlo returns."""
    baseline: Literal["learned", "moving_average", "none"] = "learned"
    critic_speed: float = 2.0
    """The critic's step size over the actor's. An actor that outruns its critic settles on a poor policy."""
    entropy_weight: float = 0.005
    epochs: int = 4
    """PPO's passes over a rollout."""
    minibatches: int = 4
    """PPO's gradient steps in a pass."""
    clip: float = 0.2
    """PPO's ε."""
    workers: int = 2
    """A3C's processes."""
    hidden: int = 64
    """The width of the two hidden layers, and of the memory."""
    recurrent: bool = False
    """Give the policy a GRU, for tasks where one observation is not enough."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline != "learned" and self.algorithm != "reinforce":
            raise InputError(
                f"{self.algorithm} needs its critic: only reinforce takes baseline={self.baseline!r}"
            )

    def _ranges(self) -> dict[str, tuple[float, float]]:
        counts = dict.fromkeys(("rollout_steps", "epochs", "minibatches", "workers"), (1, math.inf))
        shares = dict.fromkeys(("trace_decay", "entropy_weight", "clip"), (0, 1))
        return {**super()._ranges(), **counts, **shares, "critic_speed": (0, 1000), "hidden": (1, 4096)}

    @classmethod
    def of(cls, algorithm: Algorithm, /, **changes: Any) -> "OnPolicySettings":
        return cls(**{**_ALGORITHM_DEFAULTS.get(algorithm, {}), **changes, "algorithm": algorithm})


_ALGORITHM_DEFAULTS: dict[str, dict[str, Any]] = {
    "a2c": {"discount": 0.99, "rollout_steps": 8, "learning_rate": 6e-4, "critic_speed": 10.0},
    "a3c": {"discount": 0.99, "rollout_steps": 8, "learning_rate": 5e-4, "critic_speed": 10.0},
    "reinforce": {
        "discount": 0.99,
        "critic_speed": 3.0,
        "copies": 16,
        "rollout_steps": 10_000,
        "trace_decay": 1.0,
        "learning_rate": 5e-3,
    },
}


@dataclass(frozen=True)
class QSettings(AgentSettings):
    """What both Q-learners have."""

    final_epsilon: float = 0.05
    """The share of random actions once exploration has fallen from 1."""
    exploration_fraction: float = 0.1
    """The part of a ``learn`` call over which it falls."""

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {**super()._ranges(), "final_epsilon": (0, 1), "exploration_fraction": (0, 1)}

    def epsilon_at(self, fraction: float) -> float:
        return linear_schedule(fraction, 1.0, self.final_epsilon, self.exploration_fraction)


@dataclass(frozen=True)
class TabularSettings(QSettings):
    learning_rate: float = 0.5
    exploration_fraction: float = 0.5


@dataclass(frozen=True)
class DQNSettings(QSettings):
    copies: int = 16
    discount: float = 0.995
    learning_rate: float = 3e-3
    rollout_steps: int = 8
    """Steps of each copy between rounds of learning."""
    gradient_steps: int = 8
    """Batches learned from in each round."""
    batch_size: int = 128
    n_steps: int = 3
    """Rewards summed before a target bootstraps."""
    target_period: int = 1
    """Rounds between copies to the target network."""
    double_q: bool = True
    replay_size: int = 100_000
    hidden: int = 128

    def _ranges(self) -> dict[str, tuple[float, float]]:
        counts = ("rollout_steps", "gradient_steps", "batch_size", "n_steps", "target_period", "replay_size")
        return {**super()._ranges(), **dict.fromkeys(counts, (1, math.inf)), "hidden": (1, 4096)}
