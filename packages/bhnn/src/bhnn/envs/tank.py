"""A water tank whose demand changes now and then. A microphone is free, and the gauges are dear."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from bhnn.envs.adapters import Flags, Floats, Indices, Observations, SimulationEnv, SimulationVectorEnv
from bhnn.envs.hints import Hint

SPEEDS = 5
# The change of level in a step, for each speed by which the pump exceeds the demand.
FLOW = 0.1
_BRIM = 2.0
_RIPPLE = 0.003
_WATER, _AIR, _MARK = (31, 119, 180), (245, 245, 240), (214, 39, 40)


class Tank:
    """Choose one of five pump speeds, and lose the ``level``'s distance from 0 at each step.

    Args:
        chance: The probability at each step that the ``demand`` changes, which makes a ``sound``.
        noise: The deviation of the microphone's noise.
    """

    prices: Mapping[str, float] | None = None

    def __init__(self, copies: int, chance: float = 0.01, noise: float = 1.0) -> None:
        self.sound = Hint(copies, chance, noise)
        self.levels = np.zeros(copies)
        self.demands = np.zeros(copies, np.int64)
        self.action_space: spaces.Space[Any] = spaces.Discrete(SPEEDS)
        self.observation_space = spaces.Dict(
            level=spaces.Box(-_BRIM, _BRIM, (1,)),
            demand=spaces.Box(1, SPEEDS - 2, (1,)),
            sound=self.sound.space,
        )

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        self.levels[copies] = generator.uniform(-0.5, 0.5, len(copies))
        # The slowest speed is always too slow, and the fastest too fast, so the level can be mended.
        self.demands[copies] = generator.integers(1, SPEEDS - 1, len(copies))
        self.sound.restart(copies, generator)

    def move(self, actions: NDArray[Any], generator: np.random.Generator) -> tuple[Floats, Flags]:
        if actions.min() < 0 or actions.max() >= SPEEDS:
            raise ValueError(f"an action must be a pump speed from 0 to {SPEEDS - 1}")
        copies = len(self.levels)
        self.levels += FLOW * (actions - self.demands) + generator.normal(0, _RIPPLE, copies)
        self.levels.clip(-_BRIM, _BRIM, out=self.levels)
        kinds = SPEEDS - 2
        other_demands = 1 + (self.demands - 1 + generator.integers(1, kinds, copies)) % kinds
        self.demands = np.where(self.sound.advance(generator), other_demands, self.demands)
        return -np.abs(self.levels), np.zeros(copies, bool)

    def observe(self) -> Observations:
        return {
            "level": self.levels[:, None].astype(np.float32),
            "demand": self.demands[:, None].astype(np.float32),
            "sound": self.sound.reading,
        }

    def picture(self, copy: int) -> NDArray[np.uint8]:
        heights = np.linspace(_BRIM, -_BRIM, 201)
        column = np.where(heights[:, None] <= self.levels[copy], _WATER, _AIR).astype(np.uint8)
        column[len(heights) // 2] = _MARK
        return np.repeat(column[:, None], 100, axis=1)


class TankEnv(SimulationEnv):
    rules = Tank


class TankVectorEnv(SimulationVectorEnv):
    rules = Tank


def regulate(observation: Observations) -> int:
    """A controller for the tank: meet the demand, and mend the level as fast as the pump allows."""
    speed = round(float(observation["demand"][0] - observation["level"][0] / FLOW))
    return min(max(speed, 0), SPEEDS - 1)
