"""What a BHNN is asked to do, and how it learns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from rl_core import InputError
from rl_core.runtime.settings import check_settings, with_defaults
from rl_core.settings import OnPolicySettings

if TYPE_CHECKING:
    from bhnn.sensing.task import SensingTask

_DEFAULT_STEPS = 3_000_000
Kind = Literal["bhnn", "discrete", "rpg", "figar", "periodic"]
_TRAINER_FIELDS = ("discount", "copies", "rollout_steps", "epochs", "learning_rate", "entropy_weight")


@dataclass(frozen=True)
class Settings:
    """Give either ``budget`` or ``cost``. Settings left at ``None`` are chosen for the environment."""

    budget: Annotated[float, Meta(ge=1e-4, le=1)] | None = None
    """The share of steps on which the agent may observe."""
    cost: Annotated[float, Meta(ge=0)] | None = None
    """The price λ of one observation, in units of reward."""
    agent: Kind = "bhnn"
    """Continuous or discrete options, or a baseline: always look, repeat actions, look at a fixed period."""
    free: list[str | int] | None = None
    """The Dict keys, or vector indices, that cost nothing. By default, the environment's metadata["free"]."""
    critic: Literal["paid", "state"] | None = None
    """What training sees: only what was paid for (the default with a sensor or images), or everything."""
    algorithm: Literal["ppo", "reinforce", "a3c"] | None = None
    """The on-policy update; PPO by default."""
    preset: Literal["default", "paper"] = "default"
    """"paper" is the thesis's method: REINFORCE or A3C on paid observations, with no clock or prediction."""
    option_memory: Literal["none", "gru", "lstm"] | None = None
    """How an option remembers the last. By default it does not, but rpg has a GRU and images an LSTM."""
    options: Annotated[int, Meta(ge=1, le=4096)] = 9
    """K, for discrete options."""
    max_repeats: Annotated[int, Meta(ge=1, le=4096)] = 10
    """The longest that figar may hold an action."""
    hidden: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """The size of an option, and of the actor's state: 32 to 64 by the observation's, and 256 for images."""
    prediction: Annotated[float, Meta(ge=0, le=1000)] | None = None
    """The weight of teaching the actor's state to predict the observation."""
    discount: float = 0.99
    """γ."""
    copies: int | None = None
    """Environments stepped together."""
    rollout_steps: int | None = None
    """Steps of each copy between updates."""
    epochs: int | None = None
    """PPO's passes over a rollout."""
    learning_rate: float | None = None
    """The first step size."""
    entropy_weight: float | None = None
    """The bonus for keeping choices random."""
    workers: int = 2
    """A3C's processes."""

    def __post_init__(self) -> None:
        check_settings(self)
        given = (self.budget is not None) + (self.cost is not None)
        if given > 1 or not (given or self.agent in ("rpg", "figar")):
            raise InputError("give either a budget (the share of steps observed) or a cost, and not both")
        if self.agent == "periodic" and self.budget is None:
            raise InputError("the periodic agent needs a budget: it has no choice to put a cost on")
        if self.agent == "rpg" and self.budget not in (None, 1):
            raise InputError("rpg observes every step, so it cannot keep to a budget")
        if self.agent == "figar" and (self.budget or 1) < 1 / self.max_repeats:
            raise InputError(
                f"figar cannot look less than once in {self.max_repeats} steps; raise max_repeats"
            )
        if self.agent == "discrete" and self.option_memory not in (None, "none"):
            raise InputError("discrete options have no memory")
        self.for_trainer()

    def for_trainer(self) -> OnPolicySettings:
        own = {name: value for name in _TRAINER_FIELDS if (value := getattr(self, name)) is not None}
        if self.algorithm in ("ppo", None):
            own["minibatches"] = 2
        return OnPolicySettings.of(self.algorithm or "ppo", **own, critic_speed=1.0, workers=self.workers)

    def resolved(self, task: "SensingTask") -> "Settings":
        """Return these settings with a choice in place of each ``None`` but the budget and the cost."""
        images, is_paper = task.has_images, self.preset == "paper"
        algorithm = self.algorithm or (("a3c" if images else "reinforce") if is_paper else "ppo")
        width = sum(part.width for part in task.paid_parts)
        memory = "lstm" if images else "gru" if self.agent == "rpg" else "none"
        defaults: dict[str, Any] = {
            "algorithm": algorithm,
            "free": task.offered_free,
            "critic": "paid" if images or is_paper or task.sensor_parts else "state",
            "option_memory": "none" if self.agent == "discrete" else memory,
            "hidden": 256 if images else 32 if width <= 4 else 64,
            "prediction": 0.0 if images or is_paper else 0.2,
            "entropy_weight": 0.01,
            **_training_defaults(algorithm, task),
        }
        return with_defaults(self, defaults)


def steps_to_train(steps: int | None, minutes: float | None) -> int | None:
    """Return a run's limit in steps: the default, unless either limit is given."""
    return _DEFAULT_STEPS if steps is None and minutes is None else steps


def _training_defaults(algorithm: str, task: "SensingTask") -> dict[str, Any]:
    if task.has_images:
        return {
            "copies": 16,
            "rollout_steps": 64 if algorithm == "ppo" else 20,
            "epochs": 3,
            "learning_rate": 8e-4,
        }
    if algorithm == "reinforce":
        return {"copies": 64, "rollout_steps": 10_000, "epochs": 1, "learning_rate": 5e-3}
    if algorithm == "a3c":
        return {"copies": 64, "rollout_steps": 32, "epochs": 1, "learning_rate": 2e-3}
    # Steps that are taken one environment at a time are dear, so each is learned from more often.
    if task.is_batched:
        return {"copies": 256, "rollout_steps": 48, "epochs": 2, "learning_rate": 6e-3}
    return {"copies": 64, "rollout_steps": 64, "epochs": 4, "learning_rate": 3e-3}
