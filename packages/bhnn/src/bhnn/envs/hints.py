"""Rare events, and a free sensor that hints at them through its noise."""

import numpy as np
from gymnasium import spaces

from bhnn.envs.adapters import Flags, Floats, Indices
from rl_core.runtime.settings import check_number

# An event adds this to the signal, which then halves at each step. The noise has a deviation of 1 by default.
_PEAK = 4.0
_FADING = 0.5


class Hint:
    """Events that come with probability ``chance`` at each step of each copy, and the noisy ``reading``."""

    def __init__(self, copies: int, chance: float, noise: float) -> None:
        check_number("the chance of an event", chance, 0, 1)
        check_number("noise", noise, 0)
        self.chance = chance
        self.noise = noise
        self.space = spaces.Box(-np.inf, np.inf, (1,))
        self._signal = np.zeros(copies)
        self._reading = np.zeros(copies)

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        self._signal[copies] = 0
        self._reading[copies] = generator.normal(0, self.noise, len(copies))

    def advance(self, generator: np.random.Generator) -> Flags:
        """Take a step, and return the copies in which an event has happened."""
        events = generator.random(len(self._signal)) < self.chance
        self._signal = _FADING * self._signal + np.where(events, _PEAK, 0.0)
        self._reading = self._signal + generator.normal(0, self.noise, len(self._signal))
        return events

    @property
    def reading(self) -> Floats:
        return self._reading[:, None].astype(np.float32)
