"""A ``Simulation`` as one Gymnasium environment, or as a vector of them.

Both take ``free``, the observation's keys that cost nothing, and offer it as ``metadata["free"]``.
Other keywords go to the simulation.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

Indices = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Observations = dict[str, NDArray[np.number]]


class Simulation(Protocol):
    """Many episodes at once.

    Attributes:
        prices: What each costly key of the observation costs, if they are separate sensors.
    """

    observation_space: gym.spaces.Dict
    action_space: gym.Space[Any]
    prices: Mapping[str, float] | None

    def restart(self, copies: Indices, generator: np.random.Generator) -> None:
        """Begin a new episode in the copies with these numbers."""

    def observe(self) -> Observations: ...

    def move(self, actions: NDArray[Any], generator: np.random.Generator) -> tuple[Floats, Flags]:
        """Step every copy, and return the rewards and which episodes have terminated."""

    def picture(self, copy: int) -> NDArray[np.uint8]:
        """Return one copy as an RGB image."""


def _metadata(world: Simulation, free: Sequence[str]) -> dict[str, Any]:
    return {**SimulationEnv.metadata, "free": list(free), "prices": world.prices}


class SimulationEnv(gym.Env[Any, Any]):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 6}  # noqa: RUF012
    rules: Callable[..., Simulation]

    def __init__(self, free: Sequence[str] = (), render_mode: str | None = None, **options: Any) -> None:
        self.world = self.rules(1, **options)
        self.render_mode = render_mode
        self.metadata = _metadata(self.world, free)
        self.observation_space = self.world.observation_space
        self.action_space = self.world.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        self.world.restart(np.arange(1), self.np_random)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, dict[str, Any]]:
        rewards, terminated = self.world.move(np.array([action]), self.np_random)
        return self._observe(), float(rewards[0]), bool(terminated[0]), False, {}

    def _observe(self) -> Observations:
        return {key: values[0] for key, values in self.world.observe().items()}

    def render(self) -> Any:
        return self.world.picture(0) if self.render_mode else None


class SimulationVectorEnv(VectorEnv[Observations, NDArray[Any], NDArray[Any]]):
    rules: Callable[..., Simulation]

    def __init__(
        self,
        num_envs: int,
        max_episode_steps: int,
        free: Sequence[str] = (),
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.world = self.rules(num_envs, **options)
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.max_episode_steps = max_episode_steps
        self.metadata = _metadata(self.world, free) | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = self.world.observation_space
        self.single_action_space = self.world.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._steps = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observations, dict[str, Any]]:
        super().reset(seed=seed)
        self.world.restart(np.arange(self.num_envs), self.np_random)
        self._steps[:] = 0
        self._ended[:] = False
        return self.world.observe(), {}

    def step(self, actions: NDArray[Any]) -> tuple[Observations, Floats, Flags, Flags, dict[str, Any]]:
        rewards, terminated = self.world.move(np.asarray(actions), self.np_random)
        self._steps += 1
        restarting = np.flatnonzero(self._ended)
        if len(restarting):
            self.world.restart(restarting, self.np_random)
            rewards[restarting] = 0
            terminated[restarting] = False
            self._steps[restarting] = 0
        truncated = self._steps >= self.max_episode_steps
        self._ended = terminated | truncated
        return self.world.observe(), rewards, terminated, truncated, {}

    def render(self) -> Any:
        return tuple(map(self.world.picture, range(self.num_envs))) if self.render_mode else None
