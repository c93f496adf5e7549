"""Observation spaces as flat arrays, described in plain values that a model file can hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

MAX_WIDTH = 2**24
# Smaller arrays of bytes are grids of symbols rather than pictures.
_MIN_IMAGE_SIDE = 16

Numbers = NDArray[np.number | np.bool_]


@dataclass(frozen=True)
class Part:
    """One leaf of an observation space.

    Attributes:
        path: The Dict keys and Tuple positions that lead to it.
        sizes: For categories, how many values each entry takes, counted from its ``starts``.
        is_double: Whether its numbers need double precision until they are standardised, as a clock's do.
    """

    path: list[str | int]
    kind: Literal["numbers", "image", "categories"]
    shape: list[int]
    sizes: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    is_double: bool = False

    def __post_init__(self) -> None:
        for length in (*self.shape, *self.sizes):
            check_number("a side of the observation", length, 0, MAX_WIDTH, whole=True)
        check_number("the observation's width", self.width, 0, MAX_WIDTH)
        entries = math.prod(self.shape) if self.kind == "categories" else 0
        if not len(self.sizes) == len(self.starts) == entries:
            raise InputError("the description of the observation contradicts itself")
        for start in self.starts:
            check_number("a discrete space's start", start, -(2**62), 2**62, whole=True)

    @property
    def width(self) -> int:
        return sum(self.sizes) if self.kind == "categories" else math.prod(self.shape)

    @property
    def layout(self) -> tuple[object, ...]:
        """What the space decides, apart from how an agent chooses to read it."""
        return self.path, self.shape, self.sizes, self.starts

    def pick(self, observation: Any) -> Numbers:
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

    def rows(self, observation: Any) -> Numbers:
        """Return this part as ``[B, width]``, with categories one-hot."""
        values = self.pick(observation)
        if self.shape not in (list(values.shape), list(values.shape[1:])):
            name = f"observation part {self.path}" if self.path else "the observation"
            raise InputError(f"{name} has shape {values.shape}, not {tuple(self.shape)} or a batch of that")
        rows = values.reshape(-1, math.prod(self.shape))
        return self._one_hot(rows) if self.kind == "categories" else rows

    def _one_hot(self, rows: Numbers) -> NDArray[np.uint8]:
        indices = rows - np.array(self.starts)
        if ((indices < 0) | (indices >= self.sizes) | (indices % 1 != 0)).any():
            raise InputError("the observation holds a value outside its discrete space")
        first_columns = np.cumsum([0, *self.sizes[:-1]])
        one_hot = np.zeros((len(rows), self.width), np.uint8)
        np.put_along_axis(one_hot, indices.astype(np.int64) + first_columns, 1, axis=1)
        return one_hot


def observation_parts(space: spaces.Space[Any], path: tuple[str | int, ...] = ()) -> Iterator[Part]:
    """Yield a space's leaves, or name the one that is not supported."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from observation_parts(child, (*path, key))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        starts = np.ravel(space.start).tolist()
        yield Part(list(path), "categories", list(sizes.shape), sizes.ravel().tolist(), starts)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        shape = [int(side) for side in space.shape]
        if space.dtype == np.uint8 and _is_image(shape):
            yield Part(list(path), "image", shape)
        else:
            yield Part(
                list(path), "numbers", shape, is_double=not np.can_cast(np.dtype(space.dtype), np.float32)
            )
    else:
        place = f" at {list(path)}" if path else ""
        raise InputError(
            f"the observation space {type(space).__name__}{place} is not supported; "
            "use Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them"
        )


def _is_image(shape: list[int]) -> bool:
    """Return whether this is a picture, with or without channels, or a stack of pictures with channels."""
    frame = shape[1:] if len(shape) == 4 else shape
    return len(frame) in (2, 3) and sorted(frame)[-2] >= _MIN_IMAGE_SIDE


def flatten_observations(parts: list[Part], observation: Any) -> Numbers:
    """Return one observation, or a batch laid out as a vector environment's, as ``[B, width]``."""
    blocks = [part.rows(observation) for part in parts]
    if len({len(block) for block in blocks}) > 1:
        raise InputError("the observation's parts are batches of different sizes")
    flat = np.concatenate(blocks, axis=1, dtype=flat_dtype(parts), casting="unsafe")
    if not np.isfinite(flat).all():
        raise InputError("the observation holds NaN or an infinity")
    return flat


def flat_dtype(parts: list[Part]) -> type[np.number]:
    """Return the smallest type that holds these parts side by side."""
    if any(part.is_double for part in parts):
        return np.float64
    return np.float32 if any(part.kind == "numbers" for part in parts) else np.uint8


def flatten_given(parts: list[Part], given: Any) -> tuple[Numbers, bool]:
    """Return what a user passed as ``[B, width]``, and whether it was a batch.

    A batch may be laid out as a vector environment's, or be a list of observations.
    """
    if parts[0].path and _lists_observations(parts, given):
        return np.concatenate([flatten_observations(parts, single) for single in given]), True
    if parts[0].path and not _has_all_parts_only(parts, given):
        raise InputError(f"the observation has {len(given)} parts, which its Tuple space does not")
    return flatten_observations(parts, given), parts[0].pick(given).ndim > len(parts[0].shape)


def _lists_observations(parts: list[Part], given: Any) -> bool:
    if isinstance(given, Mapping) or not isinstance(given, Sequence | np.ndarray) or len(given) == 0:
        return False
    # A vector environment's batch of a Tuple space is a tuple too, but of arrays.
    if isinstance(given, tuple) and not isinstance(given[0], tuple | Mapping):
        return False
    return not _is_single(parts, given) and all(_is_single(parts, item) for item in given)


def _is_single(parts: list[Part], observation: Any) -> bool:
    try:
        fits = all(list(part.pick(observation).shape) == part.shape for part in parts)
    except InputError:
        return False
    return fits and _has_all_parts_only(parts, observation)


def _has_all_parts_only(parts: list[Part], observation: Any) -> bool:
    """Return False for a sequence of another length than its Tuple space. A Dict may have spare keys."""
    if not isinstance(observation, list | tuple | np.ndarray) or isinstance(parts[-1].path[0], str):
        return True
    return len(observation) == parts[-1].path[0] + 1
