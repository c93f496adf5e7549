"""Which parts of an observation are free, and which sensor reads each of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_core import InputError
from rl_core.envs.observations import Numbers, Part, flatten_observations


@dataclass(frozen=True)
class Channel:
    """What one sensor reads.

    Attributes:
        name: Its key in the observation, or ``None`` if it is the only sensor and reads everything.
        columns: Where its ``parts`` are in the flat costly observation.
        cost: Its share of the cost of reading all sensors.
    """

    name: str | int | None
    parts: list[Part]
    columns: slice
    cost: float

    @property
    def width(self) -> int:
        return self.columns.stop - self.columns.start


@dataclass(frozen=True)
class Layout:
    """The free observation x, which is some columns of the environment's flat one, and the sensors.

    Attributes:
        is_costly: For each column that the sensors read. An only sensor may read the free ones too.
    """

    free_parts: list[Part]
    free_columns: list[int]
    channels: list[Channel]
    is_costly: list[bool]

    @classmethod
    def of(
        cls,
        parts: list[Part],
        sensor_parts: list[Part],
        free: Sequence[str | int],
        prices: Mapping[str, float] | None,
    ) -> "Layout":
        """Lay out an environment's ``parts``. If there are ``sensor_parts``, those are the costly ones.

        Args:
            free: Keys of a Dict observation, or indices into a vector.
            prices: The costly keys that are separate sensors.
        """
        free_names = [str(name) for name in free]
        free_parts, free_columns = _free_view(parts, free_names)
        costly = sensor_parts or parts
        if prices:
            channels = _channels(costly, prices, [] if sensor_parts else free_names)
        else:
            channels = [Channel(None, costly, slice(0, sum(part.width for part in costly)), 1.0)]
        is_costly = [True] * sum(channel.width for channel in channels)
        if not (prices or sensor_parts):
            for column in free_columns:
                is_costly[column] = False
        return cls(free_parts, free_columns, channels, is_costly)

    @property
    def paid_parts(self) -> list[Part]:
        """What the sensors read, one after another."""
        return [part for channel in self.channels for part in channel.parts]


def _key_of(part: Part) -> str | None:
    return str(part.path[0]) if part.path else None


def _keys_of(parts: list[Part]) -> list[str]:
    return list(dict.fromkeys(key for key in map(_key_of, parts) if key is not None))


def _columns_of(parts: list[Part], keys: Sequence[str]) -> list[int]:
    columns: list[int] = []
    start = 0
    for part in parts:
        if _key_of(part) in keys:
            columns += range(start, start + part.width)
        start += part.width
    return columns


def _free_view(parts: list[Part], names: list[str]) -> tuple[list[Part], list[int]]:
    if not names:
        return [], []
    first = parts[0]
    is_vector = not first.path and first.kind == "numbers" and len(first.shape) == 1
    choices = list(map(str, range(first.width))) if is_vector else _keys_of(parts)
    for name in names:
        if name not in choices:
            offer = (
                f"indices 0 to {first.width - 1}" if is_vector else ", ".join(choices) or "no separate parts"
            )
            raise InputError(f"free names {name!r}, but the observation has {offer}")
    if is_vector:
        return [replace(first, shape=[len(names)])], [int(name) for name in names]
    return [part for part in parts if _key_of(part) in names], _columns_of(parts, names)


def _channels(parts: list[Part], prices: Mapping[str, float], free: list[str]) -> list[Channel]:
    costly_keys = [key for key in _keys_of(parts) if key not in free]
    if not costly_keys:
        raise InputError("prices need a Dict observation, or a dict of sensors, with a key for each sensor")
    if set(prices) != set(costly_keys):
        raise InputError(f"prices must name each key that is not free: {', '.join(costly_keys)}")
    channels = []
    for key in costly_keys:
        own = [part for part in parts if _key_of(part) == key]
        columns = _columns_of(parts, [key])
        cost = prices[key] / sum(prices.values())
        channels.append(Channel(own[0].path[0], own, slice(columns[0], columns[-1] + 1), cost))
    return channels


def one_row(parts: list[Part], observation: Any) -> Numbers:
    """Flatten a single observation to ``[width]``."""
    rows = flatten_observations(parts, observation)
    if len(rows) != 1:
        raise InputError(f"expected one observation, not a batch of {len(rows)}")
    return rows[0]


def with_free_parts(layout: Layout, reading: Any, free: Any) -> Any:
    """Return the whole observation, from an only sensor's reading that may hold just the costly parts."""
    parts = layout.channels[0].parts
    if isinstance(free, Mapping):
        if isinstance(reading, Mapping):
            return {**free, **reading}
        costly_keys = {part.path[0] for part in parts if part not in layout.free_parts}
        # The value of a Dict's one costly key needs no key.
        return {**free, costly_keys.pop(): reading} if len(costly_keys) == 1 else reading
    if parts[0].path:
        return reading
    values = parts[0].pick(reading)
    width = parts[0].width
    if values.ndim > 1 or values.size != width - len(layout.free_columns):
        return reading
    is_free = np.zeros(width, bool)
    is_free[layout.free_columns] = True
    whole = np.empty(width)
    whole[layout.free_columns] = np.ravel(free)
    whole[~is_free] = values
    return whole


def reading_columns(layout: Layout, width: int) -> NDArray[np.intp]:
    """Return where the sensors' readings, side by side, lie in a flat observation of this width."""
    return np.concatenate([np.arange(width)[channel.columns] for channel in layout.channels])
