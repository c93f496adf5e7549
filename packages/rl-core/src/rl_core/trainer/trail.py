"""Bringing environments back to where they were, which Gymnasium has no call for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from rl_core.envs.environments import Environments

# A trail ends once it is this long and each copy has played this many episodes, or at the limit.
_LEAST_STEPS, _LEAST_EPISODES, _MOST_STEPS = 4096, 10, 100_000


class Trail:
    """The actions taken since a seeded reset. Taking them again rebuilds the episodes in progress."""

    def __init__(self, environments: Environments, seed: int) -> None:
        self.environments, self.seed, self.episodes = environments, seed, 0
        environments.trail = []

    @property
    def is_long(self) -> bool:
        steps, episodes = len(self.environments.trail or ()), self.episodes / self.environments.copies
        return steps >= _MOST_STEPS or (steps >= _LEAST_STEPS and episodes >= _LEAST_EPISODES)

    def begin(self, seed: int) -> None:
        """Cut every episode short, and start a new one."""
        self.seed, self.episodes, self.environments.trail = seed, 0, []
        self.environments.reset(seed)

    def take_notes(self) -> dict[str, Any]:
        return {"trail": np.array(self.environments.trail), "trail_seed": self.seed}

    def retrace(self, notes: Mapping[str, Any]) -> None:
        self.begin(notes["trail_seed"])
        for choices in torch.tensor(notes["trail"]):
            self.environments.step(choices)
        self.episodes = len(self.environments.take_counts()[1])
