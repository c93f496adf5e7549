"""Streets as a world: any graph with coordinates, and landmarks with names and kinds."""

import random
import zlib
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rl_core import InputError
from speaker_actor.worlds.features import STREETS, one_hot
from speaker_actor.worlds.landmarks import EVERYDAY_NAMES, Landmark
from speaker_actor.worlds.protocol import Navigable, Sight
from speaker_actor.worlds.routes import Action, Pose, Route
from speaker_actor.worlds.street_graph import (
    STEP_METRES,
    STRAIGHT_DEGREES,
    StreetGraph,
    angle_between,
    check_coordinates,
)
from speaker_actor.worlds.street_view import BESIDE_METRES, StreetView

NodeId = int | str
# A node's id, or a latitude and a longitude.
Location: TypeAlias = NodeId | Sequence[float]

# Junctions and lights are counted up to this many.
MOST_COUNTED = 5
_FARTHEST_FROM_A_STREET = 300.0
_MOST_JUNCTIONS_IN_A_LEG = 3
_LEAST_STEPS_TO_CUT = 7
# What is seen is kept for this many poses.
_CACHE_SIZE = 200_000


class StreetPose(NamedTuple):
    """Standing at a point and facing a neighbour or, if ``is_blocked``, facing no street with it behind.

    Directions count from the last turn ("at the third light"), so a pose also holds how many junctions and
    lights have been reached since then.
    """

    point: int
    neighbour: int
    is_blocked: int = 0
    junctions: int = 0
    lights: int = 0


class Streets(Navigable):
    """A street map. FORWARD walks about ten metres, and LEFT and RIGHT turn to the next street on that side.

    Args:
        nodes: Each node's id.
        coordinates: Each node's latitude and longitude, ``[nodes, 2]``.
        links: Pairs of positions in ``nodes``. Each can be walked both ways.
        street_names: Each link's street, or an empty string.
        tolerance: A route arrives if it ends within this many metres of its goal, or one step from it.
    """

    layout = STREETS

    def __init__(
        self,
        name: str,
        nodes: Sequence[NodeId],
        coordinates: ArrayLike,
        links: ArrayLike,
        landmarks: Sequence[Landmark] = (),
        street_names: Sequence[str] | None = None,
        tolerance: float = 0.0,
    ) -> None:
        pairs = np.asarray(links, np.int64).reshape(-1, 2)
        degrees = np.asarray(coordinates, float).reshape(-1, 2)
        if len(degrees) != len(nodes) or ((pairs < 0) | (pairs >= len(nodes))).any():
            raise InputError("each node needs coordinates, and each link two positions in the list of nodes")
        self.name = name
        self.nodes = nodes
        self.landmarks = landmarks
        self.tolerance = tolerance
        self._street_names = [""] * len(pairs) if street_names is None else street_names
        self.graph = StreetGraph(degrees, pairs, self._street_names)
        self.view = StreetView(self.graph, landmarks)
        self._sights: dict[Pose, Sight] = {}
        self._moves: dict[Pose, tuple[StreetPose | None, ...]] = {}

    def things(self) -> set[str]:
        return self._things

    @cached_property
    def _things(self) -> set[str]:
        streets = {f"street:{name}" for name in set(self._street_names) if name}
        return streets.union(*self.view.things)

    def names_of(self, thing: str) -> Sequence[str]:
        kind, _, name = thing.partition(":")
        return EVERYDAY_NAMES.get(name, [name]) if kind == "kind" else [name]

    def things_around(self, pose: Pose, steps: int) -> Collection[str]:
        near = self.view.landmarks_within(pose[0], steps * STEP_METRES)
        return {thing for landmark in near for thing in self.view.things[landmark]}

    def contents(self) -> list[object]:
        checksums = [zlib.crc32(array.tobytes()) for array in (self.graph.positions, self.graph.segments())]
        return [self.name, checksums, sorted(set(self._street_names)), self.landmarks]

    def check_pose(self, pose: Pose) -> None:
        is_on_a_point = len(pose) == len(StreetPose._fields) and 0 <= pose[0] < len(self.graph.positions)
        if not (is_on_a_point and pose[1] in self.graph.neighbours(pose[0])):
            raise InputError(f"{tuple(pose)} is not a pose on the map {self.name}; get one from pose_at")

    def place_of(self, pose: Pose) -> int:
        return pose[0]

    def arrives(self, pose: Pose, goal: Pose) -> bool:
        is_near = self.graph.distance(pose[0], goal[0]) <= self.tolerance
        return is_near or pose[0] in self.graph.neighbours(goal[0])

    def heading(self, pose: Pose) -> float:
        """Return which way a pose faces, in degrees clockwise from north."""
        point, neighbour, is_blocked, *_ = pose
        return (self.graph.direction(point, neighbour) + 180 * is_blocked) % 360

    def look(self, pose: Pose) -> Sight:
        point, neighbour, is_blocked, junctions, lights = pose
        sight = self._sights.get(pose[:3])
        if sight is None:
            if len(self._sights) > _CACHE_SIZE:
                self._sights.clear()
            sight = self.view.look(point, None if is_blocked else neighbour, self.heading(pose))
            self._sights[pose[:3]] = sight
        counts = one_hot(junctions, MOST_COUNTED + 1) + one_hot(lights, MOST_COUNTED + 1)
        return Sight(sight.geometry + counts, *sight[1:])

    def move(self, pose: Pose, action: Action) -> Pose | None:
        if action == Action.STOP:
            return pose
        moves = self._moves.get(pose[:3])
        if moves is None:
            if len(self._moves) > _CACHE_SIZE:
                self._moves.clear()
            moves = self._moves_from(StreetPose(*pose[:3]))
            self._moves[pose[:3]] = moves
        after = moves[action]
        if after is None or action != Action.FORWARD:
            return after
        junctions = min(pose[3] + after.junctions, MOST_COUNTED)
        return StreetPose(*after[:3], junctions, min(pose[4] + after.lights, MOST_COUNTED))

    def _moves_from(self, pose: StreetPose) -> tuple[StreetPose | None, ...]:
        """Return the poses after FORWARD, LEFT and RIGHT, for a pose that has counted nothing."""
        turns = self.view.exits(pose.point, self.heading(pose))
        if not pose.is_blocked:
            del turns[pose.neighbour]
        forward = None if pose.is_blocked else self._arrival(pose.point, pose.neighbour)
        if not turns:
            return forward, None, None
        # Of two streets in the same direction, each must come before the other on one side only.
        right = min(turns, key=lambda other: (turns[other] + 1e-9 * (other - pose.neighbour)) % 360)
        left = max(turns, key=lambda other: (turns[other] + 1e-9 * (other - pose.neighbour)) % 360)
        return forward, StreetPose(pose.point, left), StreetPose(pose.point, right)

    def _arrival(self, before: int, point: int) -> StreetPose:
        """Return the pose on reaching a point: facing straight on if a street leads that way."""
        around = self.graph.neighbours(point)
        if len(around) == 2:
            return StreetPose(point, sum(around) - before)
        junctions, lights = map(int, self.view.is_new(point, before))
        turns = self.view.exits(point, self.graph.direction(point, before) + 180)
        straightest = min(turns, key=lambda other: abs(turns[other]))
        if abs(turns[straightest]) > STRAIGHT_DEGREES:
            return StreetPose(point, before, 1, junctions, lights)
        return StreetPose(point, straightest, 0, junctions, lights)

    def trace(self, path: Sequence[Pose]) -> Route:
        if not path:
            raise InputError("a path is a list of poses, the start included")
        self.check_pose(path[0])
        route = Route([tuple(pose) for pose in path], [])
        for pose, after in pairwise(route.poses):
            actions = [
                action for action in Action if action != Action.STOP and self.move(pose, action) == after
            ]
            if not actions:
                raise InputError(f"no single step leads from {pose} to {after} on the map {self.name}")
            route.actions.append(actions[0] if len(actions) == 1 else self._side_of(pose, after[1]))
        return route

    def _side_of(self, pose: Pose, neighbour: int) -> Action:
        """Return the turn towards a neighbour. A half turn is to the right."""
        turn = angle_between(self.heading(pose), self.graph.direction(pose[0], neighbour))
        return Action.LEFT if -179 < turn < 0 else Action.RIGHT

    def route_along(self, start: Pose, points: Sequence[int]) -> Route:
        """Return the route from a pose through each of these points, with the turns that it needs."""
        route = Route([start], [])
        for point in points:
            pose = route.poses[-1]
            side = self._side_of(pose, point) if pose[2] or pose[1] != point else Action.FORWARD
            while route.poses[-1][0] != point:
                _, faced, is_blocked, *_ = route.poses[-1]
                action = side if is_blocked or faced != point else Action.FORWARD
                after = self.move(route.poses[-1], action)
                assert after is not None
                route.poses.append(after)
                route.actions.append(action)
        return route

    @cached_property
    def _points(self) -> dict[str, int]:
        return {str(node): point for point, node in enumerate(self.nodes)}

    def point_at(self, location: Location) -> int:
        """Return the point of a node, or the one that is nearest to a latitude and a longitude."""
        if isinstance(location, int | str | np.integer):
            point = self._points.get(str(location))
            if point is None or not self.graph.neighbours(point):
                raise InputError(f"no street of the map {self.name} has the node {location!r}")
            return point
        if len(location) != 2:
            raise InputError(f"a place is a node, or a latitude and a longitude, not {location!r}")
        coordinates = np.array([location], float)
        check_coordinates(coordinates)
        point, metres = self.graph.nearest_point(self.graph.project(coordinates[0]))
        if metres > _FARTHEST_FROM_A_STREET:
            place = f"latitude {location[0]:g}, longitude {location[1]:g}"
            raise InputError(f"{place} is {metres:,.0f} m from the nearest street of the map {self.name}")
        return point

    def pose_at(self, location: Location, heading: float = 0.0) -> Pose:
        """Return the pose at a node or at ``(latitude, longitude)``, on the street nearest to a heading."""
        point = self.point_at(location)
        turns = self.view.exits(point, heading)
        return StreetPose(point, min(turns, key=lambda other: abs(turns[other])))

    def route_through(self, nodes: Sequence[NodeId], heading: float | None = None) -> Route:
        """Return the route through linked nodes. Without a heading, it starts facing its way."""
        if not nodes:
            raise InputError("a route needs at least one node")
        points = [self.point_at(nodes[0])]
        for before, node in pairwise(nodes):
            between = self._link(points[-1], self.point_at(node))
            if between is None:
                raise InputError(f"no link joins the nodes {before!r} and {node!r} on the map {self.name}")
            points += between
        return self._route_from(nodes[0], heading, points)

    def _link(self, point: int, goal: int) -> list[int] | None:
        """Return the points after one node up to the next, or ``None`` if no link joins them."""
        if point == goal:
            return []
        for first in self.graph.neighbours(point):
            points = [point, first]
            while points[-1] >= len(self.nodes):
                points.append(sum(self.graph.neighbours(points[-1])) - points[-2])
            if points[-1] == goal:
                return points[1:]
        return None

    def shortest_route(self, start: Location, goal: Location, heading: float | None = None) -> Route:
        """Return a short route with few turns. Without a heading, it starts facing its way."""
        points = self.graph.shortest_path(self.point_at(start), self.point_at(goal))
        return self._route_from(start, heading, points)

    def route_to(self, pose: Pose, things: Collection[str]) -> Route | None:
        """Return a short route to the landmark that is nearest as the crow flies."""
        wanted = set(things) - self.layout.commonplace
        rows = [row for row, own in enumerate(self.view.things) if not wanted.isdisjoint(own)]
        if not rows:
            return None
        offsets = self.view.positions[rows] - self.graph.positions[pose[0]]
        goal, metres = self.graph.nearest_point(self.view.positions[rows[np.hypot(*offsets.T).argmin()]])
        if metres > _FARTHEST_FROM_A_STREET or not self.graph.are_joined(pose[0], goal):
            return None
        return self.route_along(pose, self.graph.shortest_path(pose[0], goal)[1:])

    def _route_from(self, start: Location, heading: float | None, points: list[int]) -> Route:
        if heading is None and len(points) > 1:
            return self.route_along(StreetPose(points[0], points[1]), points[1:])
        return self.route_along(self.pose_at(start, heading or 0.0), points[1:])

    def random_route(self, generator: random.Random) -> Route:
        start = generator.randrange(len(self.graph.positions))
        while not self.graph.neighbours(start):
            start = generator.randrange(len(self.graph.positions))
        walk = [start, start]
        for _ in range(generator.randint(10, 50)):
            onward = [other for other in self.graph.neighbours(walk[-1]) if other != walk[-2]]
            walk += generator.sample(onward, min(1, len(onward)))
        points = self.graph.shortest_path(start, walk[-1])
        return self.route_along(StreetPose(start, walk[2]), points[1:])

    def nodes_of(self, route: Route) -> list[NodeId]:
        """Return the nodes that a route passes. It may start and end between two."""
        return [self.nodes[point] for point in points_of(route) if point < len(self.nodes)]

    def coordinates_of(self, route: Route) -> list[list[float]]:
        """Return the latitude and longitude of each point of a route."""
        return self.graph.coordinates(points_of(route)).tolist()

    def landmarks_along(self, route: Route, things: Collection[str]) -> list[tuple[str, Landmark]]:
        """Return the landmarks near a route that are one of these things, each with the thing."""
        near = {row for point in points_of(route) for row in self.view.landmarks_within(point, BESIDE_METRES)}
        found = []
        for row in sorted(near):
            named = [thing for thing in self.view.things[row] if thing in things]
            found += [(thing, self.landmarks[row]) for thing in named[:1]]
        return found

    def legs(self, route: Route) -> list[Route]:
        """Cut after each turn, as people do, and at every third junction between two turns."""
        cuts = [0]
        junctions = 0
        for step, (action, following) in enumerate(pairwise(route.actions), 1):
            _, _, is_new_junction, _ = self.look(route.poses[step]).marks
            junctions += is_new_junction and action == Action.FORWARD
            has_turned = action != Action.FORWARD
            if following == Action.FORWARD and (has_turned or junctions >= _MOST_JUNCTIONS_IN_A_LEG):
                cuts.append(step)
                junctions = 0
        return [route.part(first, last) for first, last in pairwise([*cuts, len(route.actions)])]

    def halves(self, leg: Route) -> list[Route]:
        """Cut at the last junction that a leg passes, or else before its turn."""
        steps = range(1, len(leg.actions))
        passed = [step for step in steps if self.graph.is_junction(leg.poses[step][0])]
        cuts = [step for step in passed if leg.actions[step] == Action.FORWARD] or passed[:1]
        if cuts:
            return [leg.part(0, cuts[-1]), leg.part(cuts[-1], len(leg.actions))]
        # A sentence for every step or two is easy for an actor, and of no use to a person.
        is_short_walk = set(leg.actions) == {Action.FORWARD} and len(leg.actions) < _LEAST_STEPS_TO_CUT
        return [] if is_short_walk else leg.halves()


def points_of(route: Route) -> list[int]:
    """Return the points of a route in the streets, without repeating those at which it turns."""
    return [point for point, _ in groupby(pose[0] for pose in route.poses)]
