"""Action spaces, described in plain values that a model file can hold."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rl_core.envs.observations import MAX_WIDTH
from rl_core.runtime.errors import InputError
from rl_core.runtime.settings import check_number

# Environments write a bound this large, or their type's largest number, when they mean none.
_AS_GOOD_AS_INFINITE = 1e15


@dataclass(frozen=True)
class Actions:
    """An action space. A network chooses indices, or numbers around ±1 that are scaled to a Box.

    Attributes:
        size: How many actions (Discrete), alternatives in all (with ``groups``) or numbers (Box) there are.
        low: A Box's bounds, flattened, with ``None`` where there is none.
        centre: The action for a choice of 0. A choice of 1 adds ``scale`` to it.
        groups: For MultiDiscrete and MultiBinary, how many alternatives each of an action's parts has.
        group_starts: The first alternative of each.
    """

    discrete: bool
    size: int
    start: int
    shape: list[int]
    dtype: str
    low: list[float | None] = field(default_factory=list)
    high: list[float | None] = field(default_factory=list)
    centre: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    group_starts: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_number("the number of actions", self.size, 1, MAX_WIDTH, whole=True)
        check_number("the first action", self.start, -(2**62), 2**62, whole=True)
        if self.groups:
            fits = (
                self.discrete
                and np.dtype(self.dtype).kind in "iu"
                and len(self.groups) == len(self.group_starts) == math.prod(self.shape)
                and min(self.groups + self.shape) > 0
                and max(map(abs, self.group_starts)) < 2**62
                and sum(self.groups) == self.size
            )
        elif self.discrete:
            fits = np.dtype(self.dtype).kind in "iu"
        else:
            lengths = {
                math.prod(self.shape),
                len(self.low),
                len(self.high),
                len(self.centre),
                len(self.scale),
            }
            fits = (
                np.dtype(self.dtype).kind == "f" and lengths == {self.size} and min(self.shape, default=1) > 0
            )
        if not fits:
            raise InputError("the description of the actions contradicts itself")

    @classmethod
    def of(cls, space: spaces.Space[Any]) -> "Actions":
        if isinstance(space, spaces.Discrete):
            return cls(True, int(space.n), int(space.start), [], str(space.dtype))
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2), np.int8)
        if isinstance(space, spaces.MultiDiscrete):
            groups = space.nvec.ravel().tolist()
            starts = space.start.ravel().tolist()
            return cls(
                True, sum(groups), 0, list(space.shape), str(space.dtype), groups=groups, group_starts=starts
            )
        if not (isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)):
            supported = "Discrete, MultiDiscrete, MultiBinary or a Box of floats"
            raise InputError(f"the action space {space} is not supported; use {supported}")
        low = space.low.ravel().tolist()
        high = space.high.ravel().tolist()
        limit = min(_AS_GOOD_AS_INFINITE, float(np.finfo(space.low.dtype).max))
        scalings = [_centre_and_scale(*bounds, limit) for bounds in zip(low, high, strict=True)]
        return cls(
            discrete=False,
            size=len(low),
            start=0,
            shape=list(space.shape),
            dtype=str(space.dtype),
            low=[bound if math.isfinite(bound) else None for bound in low],
            high=[bound if math.isfinite(bound) else None for bound in high],
            centre=[centre for centre, _ in scalings],
            scale=[scale for _, scale in scalings],
        )

    @property
    def layout(self) -> tuple[object, ...]:
        """What the space decides, apart from how an agent scales its choices."""
        alternatives = (self.size, self.start, self.groups, self.group_starts)
        return self.discrete, alternatives, self.shape, self.dtype, self.low, self.high

    @cached_property
    def _box(self) -> list[NDArray[np.float64]]:
        # A missing bound becomes NaN, which fmax and fmin pass over.
        return list(np.array([self.low, self.high, self.centre, self.scale], np.float64))

    def to_env(self, choices: NDArray[Any]) -> NDArray[Any]:
        """Turn a batch of a network's choices into actions that the space contains."""
        if self.groups:
            return (choices + self.group_starts).astype(self.dtype).reshape(-1, *self.shape)
        if self.discrete:
            return (choices + self.start).astype(self.dtype, copy=False)
        _, _, centre, scale = self._box
        return self.clipped(centre + scale * choices)

    def clipped(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return a batch of Box actions within their bounds."""
        low, high, _, _ = self._box
        within = np.fmin(np.fmax(actions.reshape(-1, self.size), low), high)
        return within.astype(self.dtype).reshape(-1, *self.shape)

    def to_choices(self, actions: NDArray[Any]) -> NDArray[np.float64]:
        """Return the choices ``[B, size]`` that give a batch of Box actions."""
        _, _, centre, scale = self._box
        return (actions.reshape(-1, self.size) - centre) / np.where(scale == 0, 1.0, scale)

    def to_single(self, choices: NDArray[Any]) -> int | NDArray[Any]:
        """Turn a batch of one choice into one action."""
        action = self.to_env(choices)[0]
        return int(action) if self.discrete and not self.groups else action


def _centre_and_scale(low: float, high: float, limit: float) -> tuple[float, float]:
    has_low = abs(low) < limit
    has_high = abs(high) < limit
    if has_low and has_high:
        return (low + high) / 2, (high - low) / 2
    # An untrained network chooses around 0. Were all of that clipped to a bound, no choice would be better.
    if has_low:
        return max(0.0, low + 1), 1.0
    if has_high:
        return min(0.0, high - 1), 1.0
    return 0.0, 1.0
