"""The grid of halls as a world: routes through it, and what is seen along them."""

import random
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cached_property

from rl_core import InputError
from speaker_actor.worlds.features import AHEAD, BEHIND, GRID, LEFT, RIGHT
from speaker_actor.worlds.floor_plan import STEPS, UNKNOWN_HEADING, FloorPlan, Place, neighbour, things_on
from speaker_actor.worlds.grid_view import distances_from, sights_at
from speaker_actor.worlds.protocol import Navigable, Sight
from speaker_actor.worlds.routes import Action, Pose, Route

# The turns that change a heading by so many degrees.
_TURNS_BY = {0: [], 90: [Action.RIGHT], 180: [Action.RIGHT, Action.RIGHT], 270: [Action.LEFT]}


class World(FloorPlan, Navigable):
    """A grid of halls, whose poses are ``(x, y, degrees)``. North is 0°."""

    layout = GRID

    def __post_init__(self) -> None:
        super().__post_init__()
        # What is seen, and how far each thing is, are worked out where routes go, and kept.
        self._sights: dict[Place, dict[int, Sight]] = {}
        self._distances: dict[str, dict[Place, int]] = {}

    @cached_property
    def _places_of(self) -> dict[str, list[Place]]:
        """Where each object stands, and the ends of the halls that have each floor and picture."""
        places = defaultdict(list)
        for place in self.objects:
            for thing in self.things_at(place):
                places[thing].append(place)
        for ends, hall in self.halls.items():
            for thing in things_on(hall):
                places[thing] += ends
        return dict(places)

    def things(self) -> set[str]:
        return set(self._places_of)

    def contents(self) -> list[object]:
        halls = [[*sorted(ends), *hall] for ends, hall in self.halls.items()]
        return [self.name, list(self.objects.items()), halls]

    def look(self, pose: Pose) -> Sight:
        place = self.place_of(pose)
        if place not in self._sights:
            self._sights[place] = sights_at(self, place)
        return self._sights[place][pose[2]]

    def signpost(self, pose: Pose, thing: str) -> int | None:
        """Return ``AHEAD``, ``RIGHT``, ``BEHIND`` or ``LEFT``; ``None`` at the thing, or with no way."""
        if thing not in self._distances:
            self._distances[thing] = distances_from(self, self._places_of.get(thing, []))
        distances = self._distances[thing]
        place = self.place_of(pose)
        if not distances.get(place):
            return None
        for direction in (AHEAD, RIGHT, LEFT):
            other = neighbour(place, (pose[2] + 90 * direction) % 360)
            if other in self.neighbours[place] and distances[other] < distances[place]:
                return direction
        return BEHIND

    def check_pose(self, pose: Sequence[int]) -> None:
        if len(pose) != 3 or pose[2] not in STEPS:
            raise InputError(f"a pose is x, y and one of 0, 90, 180 or 270 degrees, not {tuple(pose)}")
        if (pose[0], pose[1]) not in self.objects:
            raise InputError(f"({pose[0]}, {pose[1]}) is not a place on the map {self.name}")

    def place_of(self, pose: Pose) -> Place:
        return pose[0], pose[1]

    def possible_poses(self, pose: Pose) -> list[Pose]:
        x, y, degrees = pose
        if degrees == UNKNOWN_HEADING:
            return [(x, y, heading) for heading in STEPS]
        return [(x, y, degrees)]

    def trace(self, path: Sequence[Pose]) -> Route:
        """Return the route along ``path``, with the turns that an unknown start or a half turn hides.

        An unknown heading at the start is taken to be 0°.
        """
        if not path or len(path[0]) != 3:
            raise InputError("a path is a list of poses (x, y, degrees), the start included")
        pose = self.possible_poses(path[0])[0]
        self.check_pose(pose)
        route = Route([pose], [])
        for goal in path[1:]:
            self.check_pose(goal)
            for action in self._actions_between(pose, goal):
                pose = self.move(pose, action) or pose
                route.poses.append(pose)
                route.actions.append(action)
        return route

    def _actions_between(self, pose: Pose, goal: Pose) -> list[Action]:
        if goal[:2] == pose[:2]:
            return _TURNS_BY[(goal[2] - pose[2]) % 360]
        if self.move(pose, Action.FORWARD) != goal:
            raise InputError(f"no single step leads from {pose} to {goal} on the map {self.name}")
        return [Action.FORWARD]

    def shortest_route(self, start: Pose, goal: Sequence[int]) -> Route:
        """Return a route of the fewest actions to ``(x, y)`` or ``(x, y, degrees)``."""
        start = tuple(start)
        goal = tuple(goal)
        self.check_pose(start)
        self.check_pose((*goal, 0) if len(goal) == 2 else goal)
        came_from: dict[Pose, Pose] = {start: start}
        frontier = deque([start])
        while frontier:
            pose = frontier.popleft()
            if pose[: len(goal)] == goal:
                return self.trace(_path_between(start, pose, came_from))
            for action in (Action.FORWARD, Action.RIGHT, Action.LEFT):
                after = self.move(pose, action)
                if after is not None and after not in came_from:
                    came_from[after] = pose
                    frontier.append(after)
        raise InputError(f"no halls lead from {start[:2]} to {goal[:2]} on the map {self.name}")

    def random_route(self, generator: random.Random) -> Route:
        start = generator.choice(self.places)
        # A random walk finds a goal that can be reached, and that is near however large the map is.
        goal = start
        for _ in range(generator.randint(2, 8)):
            in_sight = [place for degrees in STEPS for _, place in self.sight(goal, degrees)]
            goal = generator.choice([goal, *in_sight])
        start_heading = generator.choice(list(STEPS))
        goal_heading = generator.choice(list(STEPS))
        return self.shortest_route((*start, start_heading), (*goal, goal_heading))


def _path_between(start: Pose, end: Pose, came_from: dict[Pose, Pose]) -> list[Pose]:
    backwards = [end]
    while backwards[-1] != start:
        backwards.append(came_from[backwards[-1]])
    return backwards[::-1]
