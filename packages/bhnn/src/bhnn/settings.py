"""What a BHNN is asked to do, and how it learns."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from rl_core import InputError
from rl_core.runtime.settings import Count, Share, check_settings
from rl_core.settings import OnPolicySettings
from rl_core.settings.common import Copies, Width

_DEFAULT_STEPS = 3_000_000
_DEFAULT_STEPS_WITH_CONTROLLER = 300_000
_PPO_TRACE_DECAY = 0.95
_TRAINER_FIELDS = (
    "discount",
    "copies",
    "rollout_steps",
    "epochs",
    "minibatches",
    "learning_rate",
    "entropy_weight",
)

Kind = Literal["bhnn", "discrete", "rpg", "figar", "periodic"]
Price = Annotated[float, Meta(ge=1e-9, le=1e9)]


@dataclass(frozen=True)
class Settings:
    """Give either ``budget`` or ``cost``. Settings left at ``None`` are chosen for the environment."""

    budget: Annotated[float, Meta(ge=1e-4, le=1)] | None = None
    """The most that the agent may spend, as a share of reading every sensor at every step."""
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
    """How an option remembers the last: by default with a GRU, or for images an LSTM."""
    options: Width = 9
    """K, for discrete options."""
    max_repeats: Width = 10
    """The longest that figar may hold an action."""
    hidden: Width | None = None
    """The size of an option, and of the actor's state: 32 to 64 by the observation's, and 256 for images."""
    prediction: Annotated[float, Meta(ge=0, le=1000)] | None = None
    """The weight of teaching the actor's state to predict the observation."""
    discount: Share = 0.99
    """γ."""
    copies: Copies | None = None
    """Environments stepped together."""
    rollout_steps: Count | None = None
    """Steps of each copy between updates."""
    epochs: Count | None = None
    """PPO's passes over a rollout."""
    learning_rate: Share | None = None
    """The first step size."""
    entropy_weight: Share | None = None
    """The bonus for keeping choices random."""
    workers: Count = 2
    """A3C's processes."""
    prices: dict[str, Price] | None = None
    """A price for each Dict key that is not free, each of which is then a sensor with its own gate."""
    burst: Annotated[float, Meta(ge=2, le=1000)] = 5.0
    """How many looks the agent may save up, and so by how many any stretch of steps may pass its budget."""
    budget_spread: Annotated[float, Meta(ge=1, le=100)] | None = None
    """Training also covers budgets this many times smaller and larger, which can be set afterwards."""
    uncertainty: Annotated[float, Meta(ge=0, le=1000)] | None = None
    """The weight of learning how wrong the prediction will be, which the gate then sees."""
    minibatches: Count | None = None
    """PPO's gradient steps in a pass."""
    dither: Share = 0.0
    """In use, varies the gate's threshold at random by this share, so that looks keep no rhythm."""

    def __post_init__(self) -> None:
        check_settings(self)
        is_optional = self.agent in ("rpg", "figar")
        has_both = self.budget is not None and self.cost is not None
        if has_both or (self.budget is None and self.cost is None and not is_optional):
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

    @property
    def has_bucket(self) -> bool:
        """Whether a budget limits the looks."""
        return self.budget is not None and self.agent != "rpg"

    def for_trainer(self) -> OnPolicySettings:
        own = {name: getattr(self, name) for name in _TRAINER_FIELDS if getattr(self, name) is not None}
        algorithm = self.algorithm or "ppo"
        fixed = {"critic_speed": 1.0, "workers": self.workers}
        if algorithm == "ppo":
            fixed["trace_decay"] = _PPO_TRACE_DECAY
        return OnPolicySettings.of(algorithm, **own, **fixed)


def steps_to_train(steps: int | None, minutes: float | None, has_controller: bool) -> int | None:
    """Return a run's limit in steps: the default, unless either limit is given."""
    if steps is not None or minutes is not None:
        return steps
    return _DEFAULT_STEPS_WITH_CONTROLLER if has_controller else _DEFAULT_STEPS
