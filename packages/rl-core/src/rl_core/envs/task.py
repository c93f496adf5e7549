"""What an agent is trained on: where its environments come from, and their spaces."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import gymnasium as gym
import msgspec

from rl_core.envs.actions import Actions
from rl_core.envs.atari import is_atari, make_atari
from rl_core.envs.making import EnvSource, Vector, make_vector_env
from rl_core.envs.observations import Part, observation_parts
from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import Count, check_number


@dataclass
class _StoredTask:
    env: str | None
    max_episode_steps: Count | None
    observations: Annotated[list[Part], msgspec.Meta(min_length=1)]
    actions: Actions


@dataclass(frozen=True)
class Task:
    """An environment's source and spaces. A loaded agent's task may have no source."""

    source: EnvSource | None
    max_episode_steps: int | None
    parts: list[Part]
    actions: Actions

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
        with closing(self.make(1)) as probe:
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
                "this agent was trained on a factory or an imported module's environment, which a model "
                "file cannot run: name it again with env= (--env on the command line)"
            )
        if not is_atari(self.source):
            return make_vector_env(self.source, copies, self.max_episode_steps, **options)
        if options:
            raise InputError("an Atari game's preprocessed form has neither pictures nor a sensor")
        # A trained agent goes on seeing the frames that it knows.
        is_known = bool(self.parts) and self.parts[0].kind == "image"
        side = self.parts[0].shape[-1] if is_known else self.atari_frame_side
        return make_atari(str(self.source), copies, self.max_episode_steps, side)

    def on(self, env: EnvSource) -> Self:
        """Return this task on another environment, which must have the same spaces."""
        other = replace(self, source=env).probed()
        same_parts = [part.layout for part in other.parts] == [part.layout for part in self.parts]
        if not same_parts or other.actions.layout != self.actions.layout:
            raise InputError("this environment's spaces differ from those that the agent was trained on")
        return replace(other, parts=self.parts, actions=self.actions)

    def to_metadata(self) -> dict[str, Any]:
        name = self.source if isinstance(self.source, str) else None
        return asdict(_StoredTask(name, self.max_episode_steps, self.parts, self.actions))

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        stored = msgspec.convert(metadata, _StoredTask)
        source = stored.env and stored.env.removeprefix("ale_py:")
        # Gymnasium imports the module in "module:Env-v0", and a file must not choose what is imported.
        if source is not None and ":" in source:
            source = None
        return cls(source, stored.max_episode_steps, stored.observations, stored.actions)
