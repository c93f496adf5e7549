"""What an agent is trained on: where its environments come from, and their spaces."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rl_core.envs.spaces import Actions, Part, observation_parts
from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

EnvSource = str | Callable[[], gym.Env[Any, Any] | VectorEnv[Any, Any, Any]]


def make_vector_env(
    source: EnvSource, copies: int, max_episode_steps: int | None, **options: Any
) -> VectorEnv[Any, Any, Any]:
    """Return ``copies`` environments in one: the native vector form where one is registered.

    A factory that returns a vector environment chooses the number of copies itself. ``options`` go to
    ``gymnasium.make_vec``, with an id.
    """
    if isinstance(source, str):
        limit: dict[str, Any] = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
        try:
            return gym.make_vec(source, copies, **limit, **options)
        except (gym.error.Error, ModuleNotFoundError) as error:
            raise InputError(f"cannot make the environment {source}: {error}") from error
    if not callable(source):
        raise InputError("give an environment's id, or a function that makes a new one at each call")
    first = source()
    if isinstance(first, VectorEnv):
        if max_episode_steps is not None:
            raise InputError("max_episode_steps cannot be imposed on a factory's vector environment")
        return first
    singles: list[Any] = [first, *(source() for _ in range(copies - 1))]
    if len({id(env.unwrapped) for env in singles}) < copies:
        raise InputError("the environment factory must make a new environment at each call")
    if max_episode_steps is not None:
        singles = [gym.wrappers.TimeLimit(env, max_episode_steps) for env in singles]
    return SyncVectorEnv([lambda env=env: env for env in singles])  # type: ignore[misc]


@dataclass(frozen=True)
class Task:
    """An environment's source and spaces. A loaded agent's task may have no source."""

    source: EnvSource | None
    max_episode_steps: int | None
    parts: list[Part]
    actions: Actions

    @classmethod
    def of(cls, env: "EnvSource | Task", max_episode_steps: int | None = None, **fields: Any) -> Any:
        """Make one environment to read its spaces, refusing those that are not supported."""
        if isinstance(env, Task):
            return env
        if max_episode_steps is not None:
            check_number("max_episode_steps", max_episode_steps, 1, whole=True)
        return cls(env, max_episode_steps, [], Actions.of(gym.spaces.Discrete(1)), **fields)._probed()

    def _probed(self) -> Self:
        with closing(self.make(1)) as probe:
            return replace(self, **self._read(probe))

    def _read(self, probe: VectorEnv[Any, Any, Any]) -> dict[str, Any]:
        """Return the fields that the environment decides."""
        parts = list(observation_parts(probe.single_observation_space))
        return {"parts": parts, "actions": Actions.of(probe.single_action_space)}

    def make(self, copies: int, **options: Any) -> VectorEnv[Any, Any, Any]:
        if self.source is None:
            raise InputError(
                "this agent was trained on a factory or an imported module's environment, which a model "
                "file cannot run: name it again with env= (--env on the command line)"
            )
        return make_vector_env(self.source, copies, self.max_episode_steps, **options)

    def to_metadata(self) -> dict[str, Any]:
        return {
            "env": self.source if isinstance(self.source, str) else None,
            "max_episode_steps": self.max_episode_steps,
            "observations": [asdict(part) for part in self.parts],
            "actions": asdict(self.actions),
        }

    @classmethod
    def from_metadata(cls, stored: dict[str, Any]) -> Self:
        # Gymnasium imports the module in "module:Env-v0", and a file must not choose what is imported.
        source = None if stored["env"] is None or ":" in stored["env"] else str(stored["env"])
        if stored["max_episode_steps"] is not None:
            check_number("max_episode_steps", stored["max_episode_steps"], 1, whole=True)
        parts = [Part(**part) for part in stored["observations"]]
        if not parts:
            raise ValueError("it has no observations")
        return cls(source, stored["max_episode_steps"], parts, Actions(**stored["actions"]))

    def on(self, env: EnvSource) -> Self:
        """Return this task on another environment, which must have the same spaces."""
        other = replace(self, source=env)._probed()
        if (other.parts, other.actions) != (self.parts, self.actions):
            raise InputError("this environment's spaces differ from those that the agent was trained on")
        return other
