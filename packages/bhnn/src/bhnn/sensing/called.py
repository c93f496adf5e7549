"""Costly observations that the environment offers as functions, to be called only when paid for."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from bhnn.sensing.layout import Channel, one_row
from rl_core import InputError
from rl_core.envs.making import Env, Vector
from rl_core.envs.observations import Numbers, Part, flat_dtype, observation_parts

# A function of the environment, or the name of one of its methods.
SensorFunction = Callable[[Any], Any] | str
# One such function, or one for each of several sensors.
SensorSource = SensorFunction | Mapping[str, SensorFunction]


class Sensed(gym.vector.VectorWrapper):
    """Offers ``read`` to the agent as ``info["sensor"]``."""

    def __init__(self, env: Vector, source: SensorSource) -> None:
        super().__init__(env)
        vector = env.unwrapped
        if not isinstance(vector, SyncVectorEnv) or vector.autoreset_mode != AutoresetMode.NEXT_STEP:
            raise InputError("a sensor reads one environment: the factory must not return a vector of them")
        for function in source.values() if isinstance(source, Mapping) else [source]:
            if isinstance(function, str) and not vector.envs[0].has_wrapper_attr(function):
                raise InputError(f"the environment has no method {function} to use as a sensor")
        self._singles = vector.envs
        self._source = source
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        observations, info = self.env.reset(seed=seed, options=options)
        self._ended[:] = False
        return observations, info | {"sensor": self.read}

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        self._ended = terminated | truncated
        return observations, rewards, terminated, truncated, info | {"sensor": self.read}

    def read(self, channel: Channel, copies: NDArray[np.integer], after_the_end: bool) -> Numbers:
        """Return one sensor's flat readings of these copies. A finished episode gets zeros, unpaid."""
        rows = np.zeros((len(copies), channel.width), flat_dtype(channel.parts))
        for row, copy in enumerate(copies):
            if after_the_end or not self._ended[copy]:
                rows[row] = one_row(channel.parts, self._sense(self._singles[copy], channel.name))
        return rows

    def find_parts(self) -> list[Part]:
        """Return the layout of the readings, which costs one of each sensor."""
        self.reset(seed=0)
        return list(observation_parts(_space_of(self._sense(self._singles[0], None))))

    def _sense(self, env: Env, name: str | int | None) -> Any:
        """Return the reading of the sensor with this name, or of all."""
        if not isinstance(self._source, Mapping):
            return _call(self._source, env)
        return {key: _call(function, env) for key, function in self._source.items() if name in (key, None)}


def _call(function: SensorFunction, env: Env) -> Any:
    return env.get_wrapper_attr(function)() if isinstance(function, str) else function(env)


def _space_of(reading: Any) -> gym.Space[Any]:
    if isinstance(reading, Mapping):
        return gym.spaces.Dict({key: _space_of(value) for key, value in reading.items()})
    array = np.asarray(reading)
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"a sensor must return numbers, an array or a dict of them, not {reading!r:.60}")
    if array.dtype == np.uint8:
        return gym.spaces.Box(0, 255, array.shape, np.uint8)
    return gym.spaces.Box(-np.inf, np.inf, array.shape, np.result_type(array, np.float32).type)
