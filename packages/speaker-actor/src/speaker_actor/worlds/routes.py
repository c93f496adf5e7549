"""Poses, actions and routes, which are the same in every kind of world."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Protocol

# Where someone stands and which way they face. Each world gives the numbers their meaning.
Pose = tuple[int, ...]


class Action(IntEnum):
    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    STOP = 3


@dataclass(frozen=True)
class Route:
    """Poses, the start included, and the actions between them. On a grid, a pose is ``(x, y, degrees)``."""

    poses: list[Pose]
    actions: list[Action]

    def part(self, first: int, last: int) -> "Route":
        """Return the route from pose ``first`` to pose ``last``."""
        return Route(self.poses[first : last + 1], self.actions[first:last])

    def legs(self) -> list["Route"]:
        """Cut the route after each straight run but the last, so that each *leg* has one run at most."""
        run_ends = []
        for step, (action, following) in enumerate(pairwise([*self.actions, Action.STOP])):
            if action == Action.FORWARD and following != Action.FORWARD:
                run_ends.append(step + 1)
        cuts = [0, *run_ends[:-1], len(self.actions)]
        return [self.part(first, last) for first, last in pairwise(cuts)]


class _HasPoses(Protocol):
    @property
    def poses(self) -> Sequence[object]: ...


def arrivals(wanted: Sequence[_HasPoses], taken: Sequence[_HasPoses]) -> list[bool]:
    """Say whether each route that was taken ends at the same pose as the one that was wanted."""
    return [goal.poses[-1] == route.poses[-1] for goal, route in zip(wanted, taken, strict=True)]
