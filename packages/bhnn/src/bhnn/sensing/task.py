"""An environment as a BHNN meets it: with any slip, sensor functions and controller."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Self

import gymnasium as gym
import msgspec
import numpy as np
from gymnasium.vector import SyncVectorEnv

from bhnn.envs.slip import VectorSlip
from bhnn.sensing.called import Sensed, SensorSource
from bhnn.sensing.layout import Layout
from bhnn.sensing.users_controller import Controlled, ControllerSource, Estimates
from rl_core import InputError
from rl_core.envs.actions import Actions
from rl_core.envs.making import Vector
from rl_core.envs.observations import Part
from rl_core.envs.task import Task
from rl_core.runtime.settings import Share


@dataclass
class _Stored:
    slip: Share
    sensor: list[Part]
    has_controller: bool


@dataclass(frozen=True)
class SensingTask(Task):
    """A task whose costly observation y is the environment's own, or else what ``sensor`` returns.

    A loaded agent's task lacks its ``sensor`` and ``controller`` until they are given again.

    Attributes:
        sensor_parts: The layout of the sensor's readings; empty if there is no sensor.
        offered_free: The environment's ``metadata["free"]``, and likewise ``offered_prices``.
        is_batched: Whether it steps all its copies at once, which makes steps cheap.
    """

    slip: float = 0.0
    sensor: SensorSource | None = None
    sensor_parts: list[Part] = field(default_factory=list)
    controller: ControllerSource | None = None
    has_controller: bool = False
    offered_free: list[str | int] = field(default_factory=list)
    offered_prices: dict[str, float] | None = None
    is_batched: bool = False

    # The thesis's four convolutions bring 42 × 42 pixels to 3 × 3.
    atari_frame_side: ClassVar[int] = 42

    @property
    def has_images(self) -> bool:
        return any(part.kind == "image" for part in self.sensor_parts or self.parts)

    def make(self, copies: int, **options: Any) -> Vector:
        if self.sensor_parts and self.sensor is None:
            raise InputError(_name_again("sensor"))
        if self.sensor is not None:
            options["vectorization_mode"] = "sync"
        vector = super().make(copies, **options)
        if self.slip:
            vector = VectorSlip(vector, self.slip)
        return vector if self.sensor is None else Sensed(vector, self.sensor)

    def described_by(self, probe: Vector) -> Self:
        if Actions.of(probe.single_action_space).groups:
            space = probe.single_action_space
            raise InputError(f"the action space {space} is not supported; use Discrete or a Box of floats")
        sensor_parts = self.sensor_parts
        if isinstance(probe, Sensed) and not sensor_parts:
            sensor_parts = probe.find_parts()
        prices = probe.metadata.get("prices")
        return replace(
            super().described_by(probe),
            sensor_parts=sensor_parts,
            offered_free=list(probe.metadata.get("free", [])),
            offered_prices=dict(prices) if prices else None,
            is_batched=not isinstance(probe.unwrapped, SyncVectorEnv),
        )

    def given_controller(self) -> ControllerSource:
        if self.controller is None:
            raise InputError(_name_again("controller"))
        return self.controller

    def for_network(self, layout: Layout) -> Task:
        """Return the task that the network plays. With a controller, its "actions" are estimates of y."""
        if not self.has_controller:
            return self
        parts = [replace(part, path=[0, *part.path]) for part in self.parts]
        parts.append(Part([1], "numbers", [self.actions.size]))
        width = sum(channel.width for channel in layout.channels)
        estimates = Actions.of(gym.spaces.Box(-np.inf, np.inf, (width,), np.float64))
        return _ControlledTask(self.source, self.max_episode_steps, parts, estimates, self, layout)

    def to_metadata(self) -> dict[str, Any]:
        return super().to_metadata() | asdict(_Stored(self.slip, self.sensor_parts, self.has_controller))

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        stored = msgspec.convert(metadata, _Stored)
        task = super().from_metadata(metadata)
        return replace(
            task, slip=stored.slip, sensor_parts=stored.sensor, has_controller=stored.has_controller
        )


@dataclass(frozen=True)
class _ControlledTask(Task):
    inner: SensingTask
    layout: Layout

    def make(self, copies: int, **options: Any) -> Vector:
        inner = self.inner
        controller = inner.given_controller()
        estimates = Estimates(self.layout, inner.parts, inner.sensor_parts)
        return Controlled(inner.make(copies, **options), controller, inner.actions, estimates)


def _name_again(what: str) -> str:
    return (
        f"this agent was trained with a {what}, which a model file cannot run: name it again with "
        f"{what}= (--{what} on the command line)"
    )
