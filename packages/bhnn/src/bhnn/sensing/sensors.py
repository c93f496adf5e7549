"""How a network gets a costly observation y while it plays many episodes at once."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from bhnn.sensing.layout import Channel
from rl_core.policy import Observation


class Sensor(Protocol):
    """One source of costly readings. It has a gate, an encoder and an option model of its own."""

    @property
    def channel(self) -> Channel:
        """What it reads, and at what cost."""

    def read(self, observation: Observation, rows: Tensor | None, after_the_end: bool = False) -> Tensor:
        """Return the flat readings ``[N, width]`` of the episodes with these numbers, or of all.

        Args:
            after_the_end: Read an episode that has just ended too, for the value of its last state.
        """


@dataclass(frozen=True)
class ObservedSensor:
    """Reads part of the environment's own observation, which the agent is otherwise not shown."""

    channel: Channel

    def read(self, observation: Observation, rows: Tensor | None, after_the_end: bool = False) -> Tensor:
        readings = observation.features[:, self.channel.columns]
        return readings if rows is None else readings.index_select(0, rows)


@dataclass(frozen=True)
class CalledSensor:
    """Calls the user's function, through ``Sensed``, so that training too pays only for what it reads."""

    channel: Channel

    def read(self, observation: Observation, rows: Tensor | None, after_the_end: bool = False) -> Tensor:
        assert observation.sensor is not None
        copies = np.arange(len(observation.features)) if rows is None else rows.cpu().numpy()
        readings = observation.sensor(self.channel, copies, after_the_end)
        return torch.as_tensor(readings, device=observation.features.device)
