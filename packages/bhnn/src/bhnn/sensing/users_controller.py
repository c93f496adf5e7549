"""A user's own controller, which chooses the actions from bhnn's estimate of the observation."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from bhnn.sensing.layout import Layout, reading_columns
from rl_core import InputError
from rl_core.envs.actions import Actions
from rl_core.envs.making import Vector, autoreset_mode
from rl_core.envs.observations import Numbers, Part, flatten_observations


class _Predicting(Protocol):
    def predict(self, observation: Any, *arguments: Any, **keywords: Any) -> Any: ...


# A function from an observation to an action, or a policy of Stable-Baselines3 or rl-core.
ControllerSource = Callable[[Any], Any] | _Predicting


class Estimates:
    """Turns the network's flat estimates into observations in the environment's own form.

    Args:
        parts: The environment's. With ``sensor_parts``, an estimate has the form of the sensor's reading.
    """

    def __init__(self, layout: Layout, parts: list[Part], sensor_parts: list[Part]) -> None:
        self._layout = layout
        self._observed = parts
        self._is_sensed = bool(sensor_parts)
        self._parts = sensor_parts or parts
        self._width = sum(part.width for part in self._parts)
        self._columns = reading_columns(layout, self._width)

    def free_rows(self, batch: Any) -> Numbers:
        """Return the flat free parts of the environment's observations."""
        return flatten_observations(self._observed, batch)[:, self._layout.free_columns]

    def observations(self, estimates: Numbers, free: Numbers) -> Any:
        """Return one observation for estimates ``[width]``, or a batch of them for ``[B, width]``."""
        flat = np.empty((*estimates.shape[:-1], self._width))
        flat[..., self._columns] = estimates
        if not self._is_sensed:
            flat[..., self._layout.free_columns] = free
            return _unflattened(self._parts, flat)
        reading = _unflattened(self._parts, flat)
        if isinstance(reading, dict) and self._layout.free_parts and self._layout.free_parts[0].path:
            return _unflattened(self._layout.free_parts, free) | reading
        return reading


def _unflattened(parts: list[Part], flat: Numbers) -> Any:
    tree: dict[Any, Any] = {}
    start = 0
    for part in parts:
        values = _values_of(part, flat[..., start : start + part.width])
        start += part.width
        if not part.path:
            return values
        branch = tree
        for key in part.path[:-1]:
            branch = branch.setdefault(key, {})
        branch[part.path[-1]] = values
    return _with_tuples(tree)


def _values_of(part: Part, flat: Numbers) -> Any:
    shape = (*flat.shape[:-1], *part.shape)
    if part.kind != "categories":
        return flat.astype(np.float64 if part.is_double else np.float32).reshape(shape)
    blocks = np.split(flat, np.cumsum(part.sizes)[:-1], axis=-1)
    likeliest = np.stack([block.argmax(-1) for block in blocks], -1) + part.starts
    return likeliest.reshape(shape)[()]


def _with_tuples(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    children = {key: _with_tuples(child) for key, child in tree.items()}
    return tuple(children.values()) if 0 in children else children


def _row_of(batch: Any, row: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _row_of(values, row) for key, values in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_row_of(values, row) for values in batch)
    return batch[row]


def check_controller(source: object) -> None:
    if not (hasattr(source, "predict") or callable(source)):
        raise InputError("a controller is a function of the observation, or a policy with a method predict")


class RunningController:
    """A user's controller through the episodes of one environment or, for a policy, of a batch of them."""

    def __init__(self, source: ControllerSource) -> None:
        check_controller(source)
        self._source = cast(Any, source)
        self.is_policy = hasattr(source, "predict")
        # Stable-Baselines3 hands a recurrent policy's memory back to its caller.
        self._returns_state = self.is_policy and "state" in inspect.signature(self._source.predict).parameters
        self._state = None

    def choose(self, observation: Any, starting: bool | NDArray[np.bool_]) -> Any:
        if not self.is_policy:
            if starting and hasattr(self._source, "reset"):
                self._source.reset()
            return self._source(observation)
        if not self._returns_state:
            return self._source.predict(observation, episode_start=starting)
        action, self._state = self._source.predict(observation, self._state, np.atleast_1d(starting), True)
        return action


def checked_actions(actions: Actions, given: Any, rows: int) -> Numbers:
    """Return a controller's actions as ``[rows, ...]`` in the action space, clipped to its bounds."""
    try:
        values = np.array(given, np.float64).reshape(rows, *actions.shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"the controller must return an action of shape {tuple(actions.shape)}") from error
    if not np.isfinite(values).all():
        raise InputError("the controller returned NaN or an infinity")
    if not actions.discrete:
        return actions.clipped(values)
    if ((values % 1 != 0) | (values < actions.start) | (values >= actions.start + actions.size)).any():
        raise InputError(
            f"the controller must return one of the {actions.size} actions, from {actions.start}"
        )
    return values.astype(actions.dtype)


def as_context(actions: Actions, taken: Numbers) -> NDArray[np.float32]:
    """Return actions ``[B, ...]`` as a network remembers its own: one-hot, or scaled to ±1."""
    if actions.discrete:
        return (taken[:, None] == actions.start + np.arange(actions.size)).astype(np.float32)
    return actions.to_choices(taken).clip(-1, 1).astype(np.float32)


class Controlled(gym.vector.VectorWrapper):
    """Takes an estimate of the observation for an action, and has the user's controller act on it.

    Its observation is a pair: the environment's own, and the last action as ``as_context`` gives it.
    """

    def __init__(self, env: Vector, source: ControllerSource, actions: Actions, estimates: Estimates) -> None:
        super().__init__(env)
        if autoreset_mode(env) != gym.vector.AutoresetMode.NEXT_STEP:
            raise InputError("with a controller, a vector environment must reset on the NEXT_STEP")
        self._source = source
        self._actions = actions
        self._estimates = estimates
        self._controllers = [RunningController(source) for _ in range(self.num_envs)]
        context_space = gym.spaces.Box(-1, 1, (actions.size,))
        self.single_observation_space = gym.spaces.Tuple([env.single_observation_space, context_space])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self._observations, info = self.env.reset(seed=seed, options=options)
        self._starting = np.ones(self.num_envs, bool)
        self._ended = np.zeros(self.num_envs, bool)
        return (self._observations, np.zeros((self.num_envs, self._actions.size), np.float32)), info

    def step(self, estimates: Any) -> Any:
        free = self._estimates.free_rows(self._observations)
        chosen = self._choose(self._estimates.observations(estimates, free))
        taken = checked_actions(self._actions, chosen, self.num_envs)
        self._observations, rewards, terminated, truncated, info = self.env.step(taken)
        self._starting = self._ended
        self._ended = terminated | truncated
        context = as_context(self._actions, taken)
        context[self._starting] = 0
        return (self._observations, context), rewards, terminated, truncated, info

    def _choose(self, batch: Any) -> Any:
        if self._controllers[0].is_policy:
            return self._controllers[0].choose(batch, self._starting)
        # A controller may have a memory, as a PID's integral is, so each episode has a copy of its own.
        for row in np.flatnonzero(self._starting):
            self._controllers[row] = RunningController(copy.deepcopy(self._source))
        episodes = enumerate(zip(self._controllers, self._starting.tolist(), strict=True))
        return [controller.choose(_row_of(batch, row), starting) for row, (controller, starting) in episodes]
