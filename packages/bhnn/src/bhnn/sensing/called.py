"""A costly observation that the environment offers as a function, to be called only when paid for."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rl_core import InputError
from rl_core.envs.observations import Part, flat_dtype, flatten_observations, observation_parts

# A function of the environment, or the name of one of its methods.
Sensor = Callable[[Any], Any] | str


class Sensed(gym.vector.VectorWrapper):
    """Offers ``read`` to the agent as ``info["sensor"]``."""

    def __init__(self, env: VectorEnv[Any, Any, Any], sensor: Sensor, parts: list[Part]) -> None:
        super().__init__(env)
        vector = env.unwrapped
        if (
            not isinstance(vector, SyncVectorEnv)
            or vector.autoreset_mode != gym.vector.AutoresetMode.NEXT_STEP
        ):
            raise InputError("a sensor reads one environment: the factory must not return a vector of them")
        if isinstance(sensor, str) and not vector.envs[0].has_wrapper_attr(sensor):
            raise InputError(f"the environment has no method {sensor} to use as a sensor")
        self._singles, self._sensor, self._parts = vector.envs, sensor, parts
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        observations, info = self.env.reset(seed=seed, options=options)
        self._ended[:] = False
        return observations, info | {"sensor": self.read}

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._ended = terminated | truncated
        return observations, rewards, terminated, truncated, info | {"sensor": self.read}

    def sense(self, copy: int) -> Any:
        single = self._singles[copy]
        return (
            single.get_wrapper_attr(self._sensor)() if isinstance(self._sensor, str) else self._sensor(single)
        )

    def read(self, wanted: torch.Tensor, after_the_end: bool = False) -> torch.Tensor:
        """Return the wanted copies' flat readings. A finished episode pays for none, and gets zeros."""
        copies = wanted.nonzero()[:, 0].tolist()
        width = sum(part.width for part in self._parts)
        rows = torch.from_numpy(np.zeros((len(copies), width), flat_dtype(self._parts)))
        for row, copy in enumerate(copies):
            if after_the_end or not self._ended[copy]:
                rows[row] = one_row(self._parts, self.sense(copy))[0]
        return rows

    def find_parts(self) -> list[Part]:
        """Return the layout of the sensor's readings, which costs one."""
        self.reset(seed=0)
        return list(observation_parts(_space_of(self.sense(0))))


def _space_of(reading: Any) -> gym.Space[Any]:
    if isinstance(reading, Mapping):
        return gym.spaces.Dict({key: _space_of(value) for key, value in reading.items()})
    array = np.asarray(reading)
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"a sensor must return numbers, an array or a dict of them, not {reading!r:.60}")
    if array.dtype == np.uint8:
        return gym.spaces.Box(0, 255, array.shape, np.uint8)
    return gym.spaces.Box(-np.inf, np.inf, array.shape, np.result_type(array, np.float32).type)


def one_row(parts: list[Part], observation: Any) -> torch.Tensor:
    """Flatten a single observation to ``[1, width]``."""
    rows = flatten_observations(parts, observation)
    if len(rows) != 1:
        raise InputError(f"expected one observation, not a batch of {len(rows)}")
    return torch.from_numpy(rows)
