"""Which part of an observation costs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from rl_core import InputError
from rl_core.envs.observations import Part


def free_view(parts: list[Part], free: Sequence[str | int]) -> tuple[list[Part], list[int]]:
    """Return the layout of the free observation x, and its columns in the flat observation.

    ``free`` holds keys of a Dict observation, or indices into a vector.
    """
    if not free:
        return [], []
    names, first = [str(name) for name in free], parts[0]
    is_vector = not first.path and first.kind == "numbers" and len(first.shape) == 1
    known = map(str, range(first.width)) if is_vector else (str(part.path[0]) for part in parts if part.path)
    choices = list(dict.fromkeys(known))
    if unknown := [name for name in names if name not in choices]:
        offer = f"indices 0 to {first.width - 1}" if is_vector else ", ".join(choices) or "no separate parts"
        raise InputError(f"free names {unknown[0]!r}, but the observation has {offer}")
    if is_vector:
        return [replace(first, shape=[len(names)])], [int(name) for name in names]
    ends = accumulate(part.width for part in parts)
    chosen = [(part, end) for part, end in zip(parts, ends, strict=True) if str(part.path[0]) in names]
    return [part for part, _ in chosen], [
        column for part, end in chosen for column in range(end - part.width, end)
    ]


def with_free_parts(parts: list[Part], names: Sequence[str | int], reading: Any, free: Any) -> Any:
    """Return the whole observation, from a reading that may hold only its costly parts."""
    if isinstance(reading, Mapping) and isinstance(free, Mapping):
        return {**free, **reading}
    if parts[0].path:
        costly = {part.path[0] for part in parts if str(part.path[0]) not in map(str, names)}
        # The value of a Dict's one costly key needs no key.
        if isinstance(free, Mapping) and len(costly) == 1:
            return {**free, costly.pop(): reading}
        return reading
    free_columns = [int(name) for name in names]
    costly_columns = [column for column in range(parts[0].width) if column not in free_columns]
    values = parts[0].pick(reading)
    if values.ndim > 1 or values.size != len(costly_columns):
        return reading
    whole = np.empty(parts[0].width)
    whole[free_columns] = np.ravel(free)
    whole[costly_columns] = values
    return whole
