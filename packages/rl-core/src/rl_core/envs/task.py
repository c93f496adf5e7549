"""What an agent is trained on: where its environments come from, and their spaces."""

import inspect
import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import gymnasium as gym
import msgspec

from rl_core.envs.actions import Actions
from rl_core.envs.atari import is_atari, make_atari
from rl_core.envs.making import EnvSource, Vector, make_vector_env
from rl_core.envs.observations import Part, observation_parts
from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import Count, check_number

# These say how copies are made and joined, which is the agent's business.
_NOT_FOR_THE_ENV = {"source", "copies", "max_episode_steps", *inspect.signature(gym.make_vec).parameters}


@dataclass
class _StoredTask:
    env: str | None
    max_episode_steps: Count | None
    observations: Annotated[list[Part], msgspec.Meta(min_length=1)]
    actions: Actions
    env_kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """An environment's source and spaces. A loaded agent's task may have no source.

    Attributes:
        env_kwargs: Keywords for the environment's constructor, or for the function that makes it.
        processes: Whether each copy of the environment has a process of its own.
    """

    source: EnvSource | None
    max_episode_steps: int | None
    parts: list[Part]
    actions: Actions
    env_kwargs: dict[str, Any] = field(default_factory=dict, kw_only=True)
    processes: bool = field(default=False, kw_only=True)

    atari_frame_side: ClassVar[int] = 84

    @classmethod
    def of(cls, env: "EnvSource | Self", max_episode_steps: int | None = None, **fields: Any) -> Self:
        """Make one environment to read its spaces, refusing those that are not supported."""
        if isinstance(env, Task):
            return env
        if max_episode_steps is not None:
            check_number("max_episode_steps", max_episode_steps, 1, whole=True)
        unread = cls(env, max_episode_steps, [], Actions.of(gym.spaces.Discrete(1)), **fields)
        return unread.probed()

    def probed(self) -> Self:
        """Return this task as one of its environments describes it."""
        with closing(replace(self, processes=False).make(1)) as probe:
            return self.described_by(probe)

    def described_by(self, probe: Vector) -> Self:
        """Return this task with the fields that its environment decides."""
        parts = list(observation_parts(probe.single_observation_space))
        if not any(part.width for part in parts):
            raise InputError("the observation space is empty")
        return replace(self, parts=parts, actions=Actions.of(probe.single_action_space))

    @property
    def clips_rewards(self) -> bool:
        """Whether learning sees rewards clipped to ±1, as is usual on Atari. Reported returns never are."""
        return is_atari(self.source)

    def make(self, copies: int, **options: Any) -> Vector:
        """Return a vector of environments. ``options`` go to ``gymnasium.make_vec``."""
        if self.source is None:
            raise InputError(
                "this agent was trained on a factory, an imported module's environment or objects in "
                "env_kwargs, which a model file cannot run: name it again with env= "
                "(--env on the command line)"
            )
        if misplaced := _NOT_FOR_THE_ENV & self.env_kwargs.keys():
            raise InputError(f"env_kwargs go to one environment, which takes no {min(misplaced)}")
        if not is_atari(self.source):
            return self._make_vector(self.source, copies, options)
        if options:
            raise InputError("an Atari game's preprocessed form has neither pictures nor a sensor")
        # A trained agent goes on seeing the frames that it knows.
        is_known = bool(self.parts) and self.parts[0].kind == "image"
        side = self.parts[0].shape[-1] if is_known else self.atari_frame_side
        return make_atari(str(self.source), copies, self.max_episode_steps, side, **self.env_kwargs)

    def _make_vector(self, source: EnvSource, copies: int, options: dict[str, Any]) -> Vector:
        if self.processes:
            options = {"vectorization_mode": "async"} | options
        if callable(source):
            return make_vector_env(
                partial(source, **self.env_kwargs), copies, self.max_episode_steps, **options
            )
        return make_vector_env(source, copies, self.max_episode_steps, **self.env_kwargs | options)

    def on(self, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> Self:
        """Return this task on an environment with the same spaces. Only its own keeps its keywords."""
        if env_kwargs is None:
            env_kwargs = self.env_kwargs if env == self.source else {}
        other = replace(self, source=env, env_kwargs=dict(env_kwargs)).probed()
        same_parts = [part.layout for part in other.parts] == [part.layout for part in self.parts]
        if not same_parts or other.actions.layout != self.actions.layout:
            raise InputError("this environment's spaces differ from those that the agent was trained on")
        return replace(other, parts=self.parts, actions=self.actions)

    def to_metadata(self) -> dict[str, Any]:
        stored = _StoredTask(None, self.max_episode_steps, self.parts, self.actions)
        if isinstance(self.source, str) and _survives_json(self.env_kwargs):
            stored = replace(stored, env=self.source, env_kwargs=self.env_kwargs)
        return asdict(stored)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        stored = msgspec.convert(metadata, _StoredTask)
        source = stored.env and stored.env.removeprefix("ale_py:")
        # Gymnasium imports the module in "module:Env-v0", and a file must not choose what is imported.
        if source is not None and ":" in source:
            source = None
        return cls(
            source,
            stored.max_episode_steps,
            stored.observations,
            stored.actions,
            env_kwargs=stored.env_kwargs,
        )


def _survives_json(value: object) -> bool:
    try:
        return json.loads(json.dumps(value, allow_nan=False)) == value
    except (TypeError, ValueError):
        return False
