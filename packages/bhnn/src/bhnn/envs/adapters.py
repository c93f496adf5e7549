"""A ``World`` as one Gymnasium environment, or as a vector of them.

Both take ``free``, the observation's keys that cost nothing, and offer it as ``metadata["free"]``.
Other keywords go to the world.
"""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bhnn.grids.world import MOVES, Array, World

_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 6}


class GridEnv(gym.Env[dict[str, Any], Any]):
    metadata = _METADATA
    rules: Callable[..., World]

    def __init__(self, free: Sequence[str] = (), render_mode: str | None = None, **options: Any) -> None:
        self.world, self.render_mode = self.rules(1, **options), render_mode
        self.metadata = {**_METADATA, "free": list(free)}
        self.observation_space = self.world.observation_space
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self.world.restart(np.arange(1), self.np_random)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        rewards, arrived = self.world.move(np.array([action]))
        return self._observe(), float(rewards[0]), bool(arrived[0]), False, {}

    def _observe(self) -> dict[str, Any]:
        return {key: values[0] for key, values in self.world.observe().items()}

    def render(self) -> Any:
        return self.world.picture(0) if self.render_mode else None


class GridVectorEnv(VectorEnv[dict[str, Array], Array, Array]):
    rules: Callable[..., World]

    def __init__(
        self,
        num_envs: int,
        max_episode_steps: int,
        free: Sequence[str] = (),
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.world, self.num_envs, self.render_mode = self.rules(num_envs, **options), num_envs, render_mode
        self.metadata = {**_METADATA, "free": list(free), "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = self.world.observation_space
        self.single_action_space = gym.spaces.Discrete(len(MOVES))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.max_episode_steps = max_episode_steps
        self._steps, self._ended = np.zeros(num_envs, np.int64), np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        super().reset(seed=seed)
        self.world.restart(np.arange(self.num_envs), self.np_random)
        self._steps[:], self._ended[:] = 0, False
        return self.world.observe(), {}

    def step(self, actions: Array) -> tuple[dict[str, Array], Array, Array, Array, dict[str, Any]]:
        rewards, arrived = self.world.move(np.asarray(actions))
        self._steps += 1
        if len(ended := np.flatnonzero(self._ended)):
            self.world.restart(ended, self.np_random)
            rewards[ended], arrived[ended], self._steps[ended] = 0, False, 0
        truncated = self._steps >= self.max_episode_steps
        self._ended = arrived | truncated
        return self.world.observe(), rewards, arrived, truncated, {}

    def render(self) -> Any:
        return tuple(map(self.world.picture, range(self.num_envs))) if self.render_mode else None
