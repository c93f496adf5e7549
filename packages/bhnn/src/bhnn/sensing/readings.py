"""What a user passes to ``act`` and ``predict``, as flat rows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bhnn.sensing.layout import Channel, Layout, one_row, with_free_parts
from bhnn.sensing.task import SensingTask
from rl_core import InputError
from rl_core.envs.observations import Numbers, flatten_given

# A function that returns the costly observation, or one for each sensor.
Sense = Callable[[], Any] | Mapping[Any, Callable[[], Any]]
_NOTHING = np.zeros(0, np.float32)


def free_row(layout: Layout, free: Any) -> Numbers:
    if not layout.free_parts:
        if free is not None:
            raise InputError("this agent is blind: give no free")
        return _NOTHING
    if free is None:
        raise InputError("give free at each step")
    return one_row(layout.free_parts, free)


def whole_row(task: SensingTask, observation: Any) -> Numbers | None:
    """Return one observation as a flat row, or ``None`` for a batch."""
    rows, is_batch = flatten_given(task.parts, observation)
    return None if is_batch else rows[0]


def reader_of(task: SensingTask, layout: Layout, sense: Sense, free: Any) -> Callable[[Channel], Numbers]:
    """Return a function that calls for one sensor's reading."""
    if not callable(sense):
        names = [channel.name for channel in layout.channels]
        if names == [None] or not isinstance(sense, Mapping) or not all(name in sense for name in names):
            several = "" if names == [None] else f", or a dict with one for each of {names}"
            raise InputError(f"sense must be a function that returns the reading{several}")
        return lambda channel: one_row(channel.parts, {channel.name: sense[channel.name]()})
    # One function may stand for several sensors. It is still called only once in a step.
    readings: list[Any] = []

    def read(channel: Channel) -> Numbers:
        if not readings:
            readings.append(sense())
        if channel.name is None and free is not None and not task.sensor_parts:
            return one_row(channel.parts, with_free_parts(layout, readings[0], free))
        return one_row(channel.parts, readings[0])

    return read
