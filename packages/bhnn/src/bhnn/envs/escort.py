"""A drone that stays over an animal, with a cheap GPS for itself and a dear camera for the animal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from bhnn.envs.adapters import Flags, Floats, Indices, Observations, SimulationEnv, SimulationVectorEnv
from bhnn.envs.hints import Hint

# How far the drone flies in a step along each axis, at full speed.
SPEED = 0.2
_FENCE = 2.0
_DRIFT = 0.003
_GUST = 0.5
_FIELD, _ANIMAL, _DRONE = (245, 245, 240), (46, 160, 67), (31, 119, 180)
_PIXELS = 200


class Escort:
    """Choose a velocity, and lose the distance from the drone (``gps``) to the animal (``camera``).

    Args:
        gusts: The probability at each step that a gust throws the drone aside, which gives a ``jolt``.
        moves: The probability that the animal runs to a new place, which it does with a ``call``.
        noise: The deviation of the noise on both hints.
    """

    def __init__(self, copies: int, gusts: float = 0.02, moves: float = 0.005, noise: float = 1.0) -> None:
        self.prices: Mapping[str, float] | None = {"gps": 1.0, "camera": 8.0}
        self.jolt = Hint(copies, gusts, noise)
        self.call = Hint(copies, moves, noise)
        self.drones = np.zeros((copies, 2))
        self.animals = np.zeros((copies, 2))
        self.action_space: spaces.Space[Any] = spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Dict(
            gps=spaces.Box(-_FENCE, _FENCE, (2,)),
            camera=spaces.Box(-1, 1, (2,)),
            jolt=self.jolt.space,
            call=self.call.space,
        )

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        self.drones[copies] = generator.uniform(-1, 1, (len(copies), 2))
        self.animals[copies] = generator.uniform(-1, 1, (len(copies), 2))
        self.jolt.restart(copies, generator)
        self.call.restart(copies, generator)

    def move(self, actions: NDArray[Any], generator: np.random.Generator) -> tuple[Floats, Flags]:
        shape = self.drones.shape
        self.drones += SPEED * actions.clip(-1, 1) + generator.normal(0, _DRIFT, shape)
        rewards = -np.linalg.norm(self.drones - self.animals, axis=1)
        thrown = self.jolt.advance(generator)
        self.drones[thrown] += generator.normal(0, _GUST, (thrown.sum(), 2))
        self.drones.clip(-_FENCE, _FENCE, out=self.drones)
        running = self.call.advance(generator)
        self.animals[running] = generator.uniform(-1, 1, (running.sum(), 2))
        return rewards, np.zeros(len(rewards), bool)

    def observe(self) -> Observations:
        return {
            "gps": self.drones.astype(np.float32),
            "camera": self.animals.astype(np.float32),
            "jolt": self.jolt.reading,
            "call": self.call.reading,
        }

    def picture(self, copy: int) -> NDArray[np.uint8]:
        axis = np.linspace(-_FENCE, _FENCE, _PIXELS)
        image = np.full((_PIXELS, _PIXELS, 3), _FIELD, np.uint8)
        for (x, y), radius, colour in (
            (self.animals[copy], 0.14, _ANIMAL),
            (self.drones[copy], 0.08, _DRONE),
        ):
            image[np.hypot(axis[None, :] - x, axis[:, None] - y) < radius] = colour
        return image


class EscortEnv(SimulationEnv):
    rules = Escort


class EscortVectorEnv(SimulationVectorEnv):
    rules = Escort


def pursue(observation: Observations) -> Floats:
    """A controller for the drone: fly straight to the animal."""
    return np.subtract(observation["camera"], observation["gps"]) / SPEED
