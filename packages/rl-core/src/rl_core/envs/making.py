"""Making a vector of environments from an id or from a user's function."""

import copy
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rl_core.envs.observations import observation_parts
from rl_core.runtime.errors import InputError

Env = gym.Env[Any, Any]
Vector = VectorEnv[Any, Any, Any]
EnvSource = str | Callable[..., Env | Vector]

_FROM_SB3 = (
    "Stable-Baselines3's vector environments do not follow Gymnasium's interface: "
    "give a function that makes one plain environment, and set copies= for their number"
)


def make_vector_env(source: EnvSource, copies: int, max_episode_steps: int | None, **options: Any) -> Vector:
    """Return ``copies`` environments in one: the native vector form where one is registered.

    A factory that returns a vector environment chooses the number of copies itself. ``options`` go to
    ``gymnasium.make_vec``, with an id. A factory heeds only their ``vectorization_mode``.
    """
    if isinstance(source, str):
        if max_episode_steps is not None:
            options["max_episode_steps"] = max_episode_steps
        try:
            return gym.make_vec(source, copies, **options)
        except (gym.error.Error, ModuleNotFoundError, TypeError) as error:
            raise InputError(f"cannot make the environment {source}: {error}") from error
    if not callable(source):
        _refuse_sb3(source)
        raise InputError("give an environment's id, or a function that makes a new one at each call")
    first = source()
    if isinstance(first, VectorEnv):
        if max_episode_steps is not None:
            raise InputError("max_episode_steps cannot be imposed on a factory's vector environment")
        return _with_true_final_observations(first)
    if not isinstance(first, gym.Env):
        _refuse_sb3(first)
        raise InputError(f"the factory must return a Gymnasium environment, not {type(first).__name__}")
    if options.get("vectorization_mode") == "async":
        first.close()
        return AsyncVectorEnv([lambda: _with_time_limit(source(), max_episode_steps)] * copies)
    singles: list[Any] = [first, *(source() for _ in range(copies - 1))]
    if len({id(env.unwrapped) for env in singles}) < copies:
        raise InputError("the environment factory must make a new environment at each call")
    return SyncVectorEnv([partial(_with_time_limit, env, max_episode_steps) for env in singles])


def _with_time_limit(env: Any, max_episode_steps: int | None) -> Env:
    if max_episode_steps is None:
        return env
    return gym.wrappers.TimeLimit(_without_time_limit(env), max_episode_steps)


def autoreset_mode(vector: Vector) -> AutoresetMode:
    return AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def _refuse_sb3(env: object) -> None:
    if hasattr(env, "env_method"):
        raise InputError(_FROM_SB3)


def _without_time_limit(env: Env) -> Env:
    """Take out the limit that ``gymnasium.make`` adds, which would otherwise cut a longer one short."""
    if isinstance(env, gym.wrappers.TimeLimit):
        return _without_time_limit(env.env)
    if isinstance(env, gym.Wrapper):
        env.env = _without_time_limit(env.env)
    return env


class _CopyAtTheEnd(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, info = copy.deepcopy((observation, info))
        return observation, reward, terminated, truncated, info


def _with_true_final_observations(vector: Vector) -> Vector:
    """Under ``SAME_STEP``, keep a reset from overwriting the final observation in a buffer that it reuses."""
    if autoreset_mode(vector) != AutoresetMode.SAME_STEP:
        return vector
    inner = vector.unwrapped
    if isinstance(inner, SyncVectorEnv):
        inner.envs = [_CopyAtTheEnd(env) for env in inner.envs]
    elif isinstance(inner, AsyncVectorEnv) and _reuses_its_buffer(inner.env_fns[0]):
        vector.close()
        raise InputError(
            "the environment reuses its observation's memory, so with SAME_STEP a reset overwrites each "
            "episode's final observation; use NEXT_STEP, or return a copy"
        )
    return vector


def _reuses_its_buffer(make: Callable[[], Env]) -> bool:
    with closing(make()) as env:
        first, _ = env.reset(seed=0)
        second, _ = env.reset()
        parts = observation_parts(env.observation_space)
        is_same_container = first is second and isinstance(first, dict | list)
        return is_same_container or any(
            np.shares_memory(part.pick(first), part.pick(second)) for part in parts
        )
