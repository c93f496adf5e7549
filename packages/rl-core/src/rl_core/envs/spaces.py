"""Gymnasium spaces as flat arrays, described in plain values that a model file can hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

# Smaller arrays of bytes are grids of symbols rather than pictures.
_MIN_IMAGE_SIDE = 16
MAX_WIDTH = 2**24
_KINDS = ("numbers", "image", "categories")


@dataclass(frozen=True)
class Part:
    """One leaf of an observation space.

    Attributes:
        path: The Dict keys and Tuple positions that lead to it.
        kind: ``numbers``, ``image`` or ``categories``.
        sizes: For categories, how many values each entry takes, counted from its ``starts``.
    """

    path: list[Any]
    kind: str
    shape: list[int]
    sizes: list[int]
    starts: list[int]

    def __post_init__(self) -> None:
        for length in (*self.shape, *self.sizes):
            check_number("a side of the observation", length, 0, MAX_WIDTH, whole=True)
        check_number("the observation's width", self.width, 0, MAX_WIDTH)
        entries = math.prod(self.shape) if self.kind == "categories" else 0
        if self.kind not in _KINDS or not len(self.sizes) == len(self.starts) == entries:
            raise InputError("the description of the observation contradicts itself")
        for start in self.starts:
            check_number("a discrete space's start", start, -(2**62), 2**62, whole=True)

    @property
    def width(self) -> int:
        return sum(self.sizes) if self.kind == "categories" else math.prod(self.shape)

    def pick(self, observation: Any) -> NDArray[Any]:
        """Return this part of one observation or of a batch."""
        try:
            values = np.asarray(reduce(getitem, self.path, observation))
        except (LookupError, TypeError) as error:
            raise InputError(f"the observation has no part {self.path}") from error
        except ValueError as error:
            raise InputError("the observation has rows of different lengths") from error
        if values.dtype.kind not in "biuf":
            raise InputError("the observation holds something other than numbers")
        return values

    def rows(self, observation: Any) -> NDArray[Any]:
        """Return this part as ``[B, entries]``, with categories counted from 0."""
        values = self.pick(observation)
        if self.shape not in (list(values.shape), list(values.shape[1:])):
            name = f"observation part {self.path}" if self.path else "the observation"
            raise InputError(f"{name} has shape {values.shape}, not {tuple(self.shape)} or a batch of that")
        rows = values.reshape(-1, math.prod(self.shape))
        if self.kind != "categories":
            return rows
        rows = rows - np.array(self.starts)
        if ((rows < 0) | (rows >= self.sizes) | (rows % 1 != 0)).any():
            raise InputError("the observation holds a value outside its discrete space")
        return rows.astype(np.int64)


def observation_parts(space: spaces.Space[Any], path: tuple[Any, ...] = ()) -> Iterator[Part]:
    """Yield a space's leaves, or name the one that is not supported."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from observation_parts(child, (*path, key))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        shape = list(np.shape(sizes))
        yield Part(list(path), "categories", shape, np.ravel(sizes).tolist(), np.ravel(space.start).tolist())
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        shape = [int(side) for side in space.shape]
        is_image = space.dtype == np.uint8 and len(shape) in (2, 3) and sorted(shape)[-2] >= _MIN_IMAGE_SIDE
        yield Part(list(path), "image" if is_image else "numbers", shape, [], [])
    else:
        raise InputError(
            f"the observation space {type(space).__name__}{f' at {list(path)}' if path else ''} is not "
            "supported; use Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them"
        )


def flatten_observations(parts: list[Part], observation: Any) -> NDArray[Any]:
    """Return one observation or a batch as ``[B, width]``: categories one-hot, in bytes if possible."""
    blocks = []
    for part in parts:
        rows = part.rows(observation)
        if part.kind == "categories":
            one_hot = np.zeros((len(rows), part.width), np.uint8)
            np.put_along_axis(one_hot, rows + np.cumsum([0, *part.sizes[:-1]]), 1, axis=1)
            rows = one_hot
        blocks.append(rows)
    dtype = np.float32 if any(part.kind == "numbers" for part in parts) else np.uint8
    flat = np.concatenate(blocks, axis=1, dtype=dtype, casting="unsafe")
    if not np.isfinite(flat).all():
        raise InputError("the observation holds NaN or an infinity")
    return flat


@dataclass(frozen=True)
class Actions:
    """An action space. A network chooses an index, or numbers for which ±1 are the bounds.

    Attributes:
        size: How many actions (Discrete) or numbers (Box) there are.
        low: A Box's bounds, flattened, with ``None`` where there is none.
    """

    discrete: bool
    size: int
    start: int
    shape: list[int]
    dtype: str
    low: list[float | None]
    high: list[float | None]

    def __post_init__(self) -> None:
        check_number("the number of actions", self.size, 1, MAX_WIDTH, whole=True)
        check_number("the first action", self.start, -(2**62), 2**62, whole=True)
        bounds = np.array([self.low, self.high], np.float64)
        if not all(type(side) is int and side > 0 for side in self.shape):
            raise InputError("the actions' shape is not a list of lengths")
        fits = self.discrete or (bounds.shape == (2, self.size) and math.prod(self.shape) == self.size)
        if not fits or np.dtype(self.dtype).kind not in ("iu" if self.discrete else "f"):
            raise InputError("the description of the actions contradicts itself")

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "Actions":
        if isinstance(space, spaces.Discrete):
            return cls(True, int(space.n), int(space.start), [], str(space.dtype), [], [])
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            low, high = (
                [bound if math.isfinite(bound) else None for bound in side.ravel().tolist()]
                for side in (space.low, space.high)
            )
            return cls(False, len(low), 0, list(space.shape), str(space.dtype), low, high)
        raise InputError(f"the action space {space} is not supported; use Discrete or a Box of floats")

    def to_env(self, choices: NDArray[Any]) -> NDArray[Any]:
        """Turn a batch of a network's choices into actions that the space contains."""
        if self.discrete:
            return (choices + self.start).astype(self.dtype, copy=False)
        # A missing bound becomes NaN, which fmax and fmin pass over.
        low, high = np.array([self.low, self.high], dtype=np.float64)
        scaled = np.where(np.isnan(high - low), choices, low + (choices + 1) * (high - low) / 2)
        return np.fmin(np.fmax(scaled, low), high).astype(self.dtype).reshape(-1, *self.shape)

    def to_single(self, choices: NDArray[Any]) -> Any:
        """Turn a batch of one choice into one action."""
        action = self.to_env(choices)[0]
        return int(action) if self.discrete else action
