"""What one episode carries from step to step."""

from dataclasses import dataclass, field

import numpy as np

from bhnn.acting.layers import Row
from bhnn.sensing.users_controller import RunningController
from rl_core.envs.observations import Numbers


@dataclass(slots=True)
class Episode:
    """The lists have an entry for each sensor.

    Attributes:
        row: The GRU's input: the actor's state, the last action, the encoded free observation, and a 1.
            ``hidden``, ``action``, ``free`` and ``context`` (those last two together) are views of it.
        tokens: What is in the bucket. The next episode inherits it.
        looks: How many readings have been bought, which may not pass ``max_looks``.
        readings: This step's, with ``None`` for a sensor that was not read.
        random: For the gates' dither, if they have one. The next episode inherits it too.
        estimate: Of the sensors' readings, for a user's ``controller``.
    """

    row: Row
    hidden: Row
    action: Row
    free: Row
    context: Row
    option_memories: list[Row]
    ages: list[int]
    timers: list[float]
    tokens: float
    max_looks: int | None = None
    looks: int = 0
    is_starting: bool = True
    readings: list[Numbers | None] = field(default_factory=list)
    random: np.random.RandomState | None = None
    estimate: Numbers | None = None
    controller: RunningController | None = None

    @classmethod
    def of(cls, hidden: int, actions: int, free: int, option_memories: list[int], tokens: float) -> "Episode":
        """Return an episode at its start, given the sizes of its parts."""
        row = np.zeros(hidden + actions + free + 1, np.float32)
        row[-1] = 1
        return cls(
            row=row,
            hidden=row[:hidden],
            action=row[hidden : hidden + actions],
            free=row[hidden + actions : -1],
            context=row[hidden:-1],
            option_memories=[np.zeros(size, np.float32) for size in option_memories],
            ages=[0] * len(option_memories),
            timers=[0.0] * len(option_memories),
            tokens=tokens,
        )
