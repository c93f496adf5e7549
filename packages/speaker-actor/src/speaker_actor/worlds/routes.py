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


# An actor that has learned from generated instructions has one more choice than the actions: to give up.
GIVE_UP = len(Action)
# In a world without signposts it has another: to seek what the sentence names, by the map's shortest way.
SEEK = GIVE_UP + 1


_COMPASS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")


def compass_point(heading: float) -> str:
    """Return the nearest of eight points to a heading, in degrees clockwise from north."""
    return _COMPASS[round(heading / 45) % 8]


@dataclass(frozen=True, eq=False)
class Route:
    """Poses, the start included, and the actions between them. On a grid, a pose is ``(x, y, degrees)``."""

    poses: list[Pose]
    actions: list[Action]

    def __eq__(self, other: object) -> bool:
        # An actor's answer is a route with more fields, and equals the plain route.
        return isinstance(other, Route) and (self.poses, self.actions) == (other.poses, other.actions)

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

    def halves(self) -> list["Route"]:
        """Cut a leg after its first turns, or else before its last ones, or else in the middle of its run.

        A leg that has no step, or only one action, cannot be cut, and has no halves.
        """
        n_steps = self.actions.count(Action.FORWARD)
        if n_steps == 0 or len(self.actions) == 1:
            return []
        first_step = self.actions.index(Action.FORWARD)
        if first_step > 0:
            cut = first_step
        elif n_steps < len(self.actions):
            cut = n_steps
        else:
            cut = n_steps // 2
        return [self.part(0, cut), self.part(cut, len(self.actions))]


class _HasPoses(Protocol):
    @property
    def poses(self) -> Sequence[object]: ...


def arrivals(wanted: Sequence[_HasPoses], taken: Sequence[_HasPoses]) -> list[bool]:
    """Say whether each route that was taken ends at the same pose as the one that was wanted."""
    return [goal.poses[-1] == route.poses[-1] for goal, route in zip(wanted, taken, strict=True)]
