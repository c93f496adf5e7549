"""What a BHNN is asked to do, and how it learns."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from rl_core import InputError
from rl_core.runtime.settings import check_settings
from rl_core.settings import OnPolicySettings

DEFAULT_STEPS = 1_000_000

_TRAINER_DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {
        "copies": 256,
        "rollout_steps": 32,
        "epochs": 3,
        "minibatches": 2,
        "learning_rate": 8e-3,
        "critic_speed": 1.0,
    },
    "a3c": {"copies": 64, "rollout_steps": 16, "learning_rate": 3e-3, "critic_speed": 3.0},
    "reinforce": {"copies": 64},
}


@dataclass(frozen=True)
class Settings:
    """Give either ``budget`` or ``cost``."""

    budget: float | None = None
    """The share of steps on which the agent may observe."""
    cost: float | None = None
    """The price λ of one observation, in units of reward."""
    free: list[str | int] | None = None
    """The Dict keys, or vector indices, that cost nothing. Without any, the agent is blind between looks."""
    critic: Literal["paid", "state"] = "paid"
    """What the critic sees in training: only what was paid for, or every observation (simulators only)."""
    algorithm: Literal["ppo", "reinforce", "a3c"] = "ppo"
    """The on-policy update."""
    hidden: int = 32
    """The size of an option, and of the actor's state."""
    discount: float = 0.99
    """γ."""
    copies: int | None = None
    """Environments stepped together: 256 for PPO, otherwise 64."""
    learning_rate: float | None = None
    """The first step size, if not the algorithm's default."""

    def __post_init__(self) -> None:
        if (self.budget is None) == (self.cost is None):
            raise InputError("give either a budget (the share of steps observed) or a cost, and not both")
        check_settings(self, budget=(1e-4, 1), cost=(0, math.inf), hidden=(1, 4096))
        self.for_trainer()

    def for_trainer(self) -> OnPolicySettings:
        own = {name: getattr(self, name) for name in ("discount", "copies", "learning_rate")}
        changes = {name: value for name, value in own.items() if value is not None}
        return OnPolicySettings.of(self.algorithm, **{**_TRAINER_DEFAULTS[self.algorithm], **changes})
