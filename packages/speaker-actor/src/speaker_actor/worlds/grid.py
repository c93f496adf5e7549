"""A map of halls on a grid, and the rules for moving through it."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from rl_core import InputError

MAX_PLACES = 10_000
# Degrees run clockwise, and y grows downward.
STEPS = {0: (0, -1), 90: (1, 0), 180: (0, 1), 270: (-1, 0)}
UNKNOWN_HEADING = -1

Place = tuple[int, int]
Pose = tuple[int, int, int]


class Action(IntEnum):
    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    STOP = 3


class Hall(NamedTuple):
    """One step's stretch of hall: its floor and the picture on its wall, or empty strings."""

    floor: str
    picture: str


@dataclass(frozen=True)
class Route:
    """Poses ``(x, y, degrees)``, the start included, and the actions between them."""

    poses: list[Pose]
    actions: list[Action]

    def part(self, first: int, last: int) -> "Route":
        """Return the route from pose ``first`` to pose ``last``."""
        return Route(self.poses[first : last + 1], self.actions[first:last])

    def legs(self) -> list["Route"]:
        """Cut the route after each straight run but the last."""
        runs = [
            step + 1
            for step, (action, following) in enumerate(pairwise([*self.actions, Action.STOP]))
            if action == Action.FORWARD != following
        ]
        return [self.part(*ends) for ends in pairwise([0, *runs[:-1], len(self.actions)])]


@dataclass(frozen=True, eq=False)
class World:
    """Places, each with an object or an empty string, and the halls that join neighbouring ones."""

    name: str
    objects: Mapping[Place, str]
    halls: Mapping[frozenset[Place], Hall]

    def __post_init__(self) -> None:
        if not 0 < len(self.objects) <= MAX_PLACES:
            raise InputError(f"a map needs from 1 to {MAX_PLACES:,} places, not {len(self.objects):,}")
        for ends in self.halls:
            check_hall(ends, self.objects)

    def hall(self, place: Place, degrees: int) -> Hall | None:
        return self.halls.get(frozenset((place, neighbour(place, degrees))))

    def sight(self, place: Place, degrees: int) -> Iterator[tuple[Hall, Place]]:
        """Yield each hall in a straight, unbroken line, with the place at its far end."""
        while (hall := self.hall(place, degrees)) is not None:
            place = neighbour(place, degrees)
            yield hall, place

    def move(self, pose: Pose, action: Action) -> Pose | None:
        """Return the pose after an action, or ``None`` if a wall is in the way."""
        x, y, degrees = pose
        if action == Action.FORWARD:
            return None if self.hall((x, y), degrees) is None else (*neighbour((x, y), degrees), degrees)
        return x, y, (degrees + {Action.LEFT: -90, Action.RIGHT: 90}.get(action, 0)) % 360

    def check_pose(self, pose: Sequence[int]) -> None:
        if len(pose) != 3 or pose[2] not in STEPS:
            raise InputError(f"a pose is x, y and one of 0, 90, 180 or 270 degrees, not {tuple(pose)}")
        if (pose[0], pose[1]) not in self.objects:
            raise InputError(f"({pose[0]}, {pose[1]}) is not a place on the map {self.name}")

    def shortest_route(self, start: Pose, goal: Sequence[int]) -> Route:
        """Return a route of the fewest actions to ``(x, y)`` or ``(x, y, degrees)``."""
        self.check_pose(start)
        self.check_pose((*goal, 0) if len(goal) == 2 else goal)
        first = (start[0], start[1], start[2])
        came_from: dict[Pose, Pose | None] = {first: None}
        frontier = deque([first])
        while frontier:
            pose: Pose | None = frontier.popleft()
            if pose and pose[: len(goal)] == tuple(goal):
                path = []
                while pose:
                    path.append(pose)
                    pose = came_from[pose]
                return self.trace(path[::-1])
            for action in (Action.FORWARD, Action.RIGHT, Action.LEFT):
                if pose and (after := self.move(pose, action)) and after not in came_from:
                    came_from[after] = pose
                    frontier.append(after)
        raise InputError(f"no halls lead from {first[:2]} to {tuple(goal[:2])} on the map {self.name}")

    def trace(self, path: Sequence[Pose], unknown_heading: int = 0) -> Route:
        """Return the route along ``path``, adding the turns that an unknown start or a half turn hides."""
        if not path or len(path[0]) != 3:
            raise InputError("a path is a list of poses (x, y, degrees), the start included")
        poses = [
            (x, y, unknown_heading if degrees == UNKNOWN_HEADING else degrees) for x, y, degrees in path[:1]
        ]
        actions: list[Action] = []
        self.check_pose(poses[0])
        for goal in path[1:]:
            self.check_pose(goal)
            turn = (goal[2] - poses[-1][2]) % 360
            moves = {0: [], 90: [Action.RIGHT], 180: [Action.RIGHT] * 2, 270: [Action.LEFT]}[turn]
            if goal[:2] != poses[-1][:2]:
                if self.move(poses[-1], Action.FORWARD) != goal:
                    raise InputError(
                        f"no single step leads from {poses[-1]} to {goal} on the map {self.name}"
                    )
                moves = [Action.FORWARD]
            for action in moves:
                poses.append(self.move(poses[-1], action) or goal)
                actions.append(action)
        return Route(poses, actions)


def neighbour(place: Place, degrees: int) -> Place:
    dx, dy = STEPS[degrees]
    return place[0] + dx, place[1] + dy


def check_hall(ends: frozenset[Place], places: Mapping[Place, str]) -> None:
    if missing := ends - places.keys():
        raise InputError(f"a hall ends at {min(missing)}, which is not a place on the map")
    if not any(neighbour(min(ends), degrees) in ends for degrees in STEPS):
        raise InputError(f"a hall must join two places one step apart, not {sorted(ends)}")
