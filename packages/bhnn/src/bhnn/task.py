"""An environment as a BHNN meets it: with any slip, sensor and Atari preprocessing."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv, VectorEnv

from bhnn.sensor import Sensed, Sensor
from bhnn.slip import VectorSlip
from rl_core import InputError
from rl_core.envs.spaces import Part
from rl_core.envs.task import Task, make_vector_env

# The thesis's four convolutions bring 42 × 42 pixels to 3 × 3.
_ATARI_OPTIONS = {"img_height": 42, "img_width": 42, "num_threads": 1}
_ATARI_FRAME_SKIP = 4


class _ShortSeeds(gym.vector.VectorWrapper):
    """ALE takes each copy's seed as a signed 32-bit integer."""

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        return self.env.reset(seed=None if seed is None else seed % 2**30, options=options)


@dataclass(frozen=True)
class SensingTask(Task):
    """A task whose costly observation y is the environment's own, or else a sensor's reading.

    Attributes:
        sensor_parts: The layout of the sensor's readings; empty if there is no sensor.
        offered_free: The environment's ``metadata["free"]``.
        is_batched: Whether it steps all its copies at once, which makes steps cheap.
    """

    slip: float = 0.0
    sensor: Sensor | None = None
    sensor_parts: list[Part] = field(default_factory=list)
    offered_free: list[str | int] = field(default_factory=list)
    is_batched: bool = False

    @property
    def paid_parts(self) -> list[Part]:
        return self.sensor_parts or self.parts

    @property
    def has_images(self) -> bool:
        return any(part.kind == "image" for part in self.paid_parts)

    def make(self, copies: int, **options: Any) -> VectorEnv[Any, Any, Any]:
        if self.sensor_parts and self.sensor is None:
            raise InputError(
                "this agent was trained with a sensor, which a model file cannot run: name it again with "
                "sensor= (--sensor on the command line)"
            )
        if self.sensor is not None:
            options["vectorization_mode"] = "sync"
        if isinstance(self.source, str) and self.source.startswith("ALE/"):
            vector = self._make_atari(self.source, copies, options)
        else:
            vector = super().make(copies, **options)
        if self.slip:
            vector = VectorSlip(vector, self.slip)
        return vector if self.sensor is None else Sensed(vector, self.sensor, self.sensor_parts)

    def _make_atari(self, game: str, copies: int, options: dict[str, Any]) -> VectorEnv[Any, Any, Any]:
        """Return ALE's vector environment, which skips, pools, shrinks and stacks the frames."""
        try:
            import ale_py
        except ImportError as error:
            raise InputError("Atari games need bhnn's extra atari: pip install ale-py") from error
        if options:
            raise InputError("an Atari game's preprocessed form has neither pictures nor a sensor")
        gym.register_envs(ale_py)
        steps = self.max_episode_steps
        limit = {} if steps is None else {"max_num_frames_per_episode": _ATARI_FRAME_SKIP * steps}
        return _ShortSeeds(make_vector_env(game, copies, None, **_ATARI_OPTIONS, **limit))

    def _read(self, probe: VectorEnv[Any, Any, Any]) -> dict[str, Any]:
        fields = super()._read(probe)
        if isinstance(probe, Sensed) and not self.sensor_parts:
            fields["sensor_parts"] = probe.find_parts()
        return fields | {
            "offered_free": list(probe.metadata.get("free", [])),
            "is_batched": not isinstance(probe.unwrapped, SyncVectorEnv),
        }

    def to_metadata(self) -> dict[str, Any]:
        return super().to_metadata() | {"slip": self.slip, "sensor": list(map(asdict, self.sensor_parts))}

    @classmethod
    def from_metadata(cls, stored: dict[str, Any]) -> Self:
        sensor_parts = [Part(**part) for part in stored["sensor"]]
        return replace(super().from_metadata(stored), slip=stored["slip"], sensor_parts=sensor_parts)
