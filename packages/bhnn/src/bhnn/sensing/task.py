"""An environment as a BHNN meets it: with any slip, sensor and Atari preprocessing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Self

import msgspec
from gymnasium.vector import SyncVectorEnv, VectorEnv

from bhnn.envs.slip import VectorSlip
from bhnn.sensing.called import Sensed, Sensor
from rl_core import InputError
from rl_core.envs.observations import Part
from rl_core.envs.task import Task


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

    # The thesis's four convolutions bring 42 × 42 pixels to 3 × 3.
    atari_frame_side: ClassVar[int] = 42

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
        vector = super().make(copies, **options)
        if self.slip:
            vector = VectorSlip(vector, self.slip)
        return vector if self.sensor is None else Sensed(vector, self.sensor, self.sensor_parts)

    def described_by(self, probe: VectorEnv[Any, Any, Any]) -> Self:
        sensor_parts = self.sensor_parts
        if isinstance(probe, Sensed) and not sensor_parts:
            sensor_parts = probe.find_parts()
        return replace(
            super().described_by(probe),
            sensor_parts=sensor_parts,
            offered_free=list(probe.metadata.get("free", [])),
            is_batched=not isinstance(probe.unwrapped, SyncVectorEnv),
        )

    def to_metadata(self) -> dict[str, Any]:
        return super().to_metadata() | {"slip": self.slip, "sensor": list(map(asdict, self.sensor_parts))}

    @classmethod
    def from_metadata(cls, stored: Mapping[str, Any]) -> Self:
        sensor_parts = msgspec.convert(stored["sensor"], list[Part])
        return replace(super().from_metadata(stored), slip=stored["slip"], sensor_parts=sensor_parts)
