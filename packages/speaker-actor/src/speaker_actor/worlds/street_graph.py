"""Streets as points about ten metres apart, with the links between them and the directions that they take."""

import heapq
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_core import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

STEP_METRES = 10.0
MAX_POINTS = 10_000_000
# One flat projection serves the whole map, which is true enough over this many degrees of latitude.
_MAX_SPAN_DEGREES = 3.0
METRES_PER_DEGREE = 111_195.0
# A longer link gets points along it, so that a route can stop there.
_LONGEST_LINK = 20.0
# A street's direction is taken over this many metres, since single links are often askew.
_DIRECTION_METRES = 28.0
# A route is this many metres longer for each turn that it saves, which makes it easier to tell.
_TURN_METRES = 25.0
STRAIGHT_DEGREES = 45.0
# A coordinate is never moved to a scrap of street that is under this share of the largest network.
_LEAST_NETWORK_SHARE = 0.05


class Stretch(NamedTuple):
    """The last point of a walk that passes no junction, the point before that, and its length in metres."""

    end: int
    before_end: int
    metres: float


def angle_between(heading: float, other: float) -> float:
    """Return the turn from one heading to another, from −180 to 180 degrees. Right is positive."""
    return 180 - (heading - other + 180) % 360


def check_coordinates(coordinates: Floats) -> None:
    """Refuse rows of latitude and longitude that are not on the globe."""
    is_valid = (np.abs(coordinates) <= (90, 180)).all(1)
    if not is_valid.all():
        latitude, longitude = coordinates[is_valid.argmin()]
        raise InputError(f"latitude {latitude:g}, longitude {longitude:g} is not a place in degrees (WGS 84)")


class StreetGraph:
    """The given nodes come first among the points. Every link can be walked both ways.

    Args:
        coordinates: Each node's latitude and longitude, ``[nodes, 2]``.
        links: Pairs of nodes' numbers, ``[links, 2]``.
        street_names: Each link's street, or an empty string.

    Attributes:
        positions: Each point's metres east and north of the first node, ``[points, 2]``.
    """

    def __init__(self, coordinates: Floats, links: Indices, street_names: Sequence[str]) -> None:
        check_coordinates(coordinates)
        distinct = _distinct_links(links, len(coordinates))
        if len(distinct) == 0:
            raise InputError("there is no street in it")
        if np.ptp(coordinates[:, 0]) > _MAX_SPAN_DEGREES:
            raise InputError(f"a street map may span {_MAX_SPAN_DEGREES:g} degrees of latitude at most")
        self._origin = coordinates[0]
        shrinking = math.cos(math.radians(coordinates[:, 0].mean()))
        self._scale = METRES_PER_DEGREE * np.array([1, shrinking])
        self.positions, pieces, parents = _subdivided(self.project(coordinates), links[distinct])

        self._street_names = street_names
        self._neighbours: dict[int, list[int]] = {}
        self._directions: dict[tuple[int, int], float] = {}
        sources = pieces.T.ravel()
        order = sources.argsort(kind="stable")
        self._targets = pieces[:, ::-1].T.ravel()[order].astype(np.int32)
        self._links = np.tile(distinct[parents].astype(np.int32), 2)[order]
        self._offsets = np.append(0, np.bincount(sources, minlength=len(self.positions)).cumsum())

    def project(self, coordinates: Floats) -> Floats:
        """Return metres east and north for rows of latitude and longitude."""
        degrees = (coordinates - self._origin + 180) % 360 - 180
        return (degrees * self._scale)[..., ::-1].copy()

    def coordinates(self, points: Sequence[int]) -> Floats:
        """Return the points' latitudes and longitudes."""
        degrees = self.positions[list(points), ::-1] / self._scale + self._origin
        return ((degrees + 180) % 360 - 180).round(7)

    def segments(self) -> Indices:
        """Return each link once, as its two points."""
        sources = np.repeat(np.arange(len(self.positions)), np.diff(self._offsets))
        return np.column_stack([sources, self._targets])[sources < self._targets]

    def neighbours(self, point: int) -> list[int]:
        """Return the points that are linked to one. The list is kept, so it must not be changed."""
        if point not in self._neighbours:
            self._neighbours[point] = self._targets[self._offsets[point] : self._offsets[point + 1]].tolist()
        return self._neighbours[point]

    def is_junction(self, point: int) -> bool:
        return self._offsets.item(point + 1) - self._offsets.item(point) > 2

    def street_name(self, point: int, other: int) -> str:
        return self._street_names[self._links[self._offsets[point] + self.neighbours(point).index(other)]]

    def offset(self, point: int, other: int) -> tuple[float, float]:
        """Return how many metres east and north of one point another is."""
        at = self.positions.item
        return at(other, 0) - at(point, 0), at(other, 1) - at(point, 1)

    def distance(self, point: int, other: int) -> float:
        return math.hypot(*self.offset(point, other))

    def bearing(self, point: int, other: int) -> float:
        """Return the degrees clockwise from north of the straight line from one point to another."""
        return math.degrees(math.atan2(*self.offset(point, other))) % 360

    def stretch(self, point: int, towards: int, limit: float) -> Stretch:
        """Walk from a point through a neighbour, to a junction or a dead end, or for ``limit`` metres."""
        metres = self.distance(point, towards)
        while metres < limit and len(around := self.neighbours(towards)) == 2:
            point, towards = towards, sum(around) - point
            metres += self.distance(point, towards)
        return Stretch(towards, point, metres)

    def direction(self, point: int, towards: int) -> float:
        """Return the heading of the street that leaves a point through a neighbour."""
        if (point, towards) not in self._directions:
            self._directions[point, towards] = self._direction(point, towards)
        return self._directions[point, towards]

    def _direction(self, point: int, towards: int) -> float:
        around = self.neighbours(point)
        ahead = self.stretch(point, towards, _DIRECTION_METRES).end
        if len(around) == 2:
            point = self.stretch(point, sum(around) - towards, _DIRECTION_METRES).end
        return self.bearing(point, ahead)

    @cached_property
    def _networks(self) -> Indices:
        """A label for each point, which is the same for all that streets join."""
        from scipy.sparse import csgraph, csr_array

        size = len(self.positions)
        matrix = csr_array((np.ones(len(self._targets)), self._targets, self._offsets), (size, size))
        # Links run both ways, so strong components are the same, and need no transposed copy.
        return csgraph.connected_components(matrix, connection="strong")[1]

    def are_joined(self, point: int, other: int) -> bool:
        return self._networks.item(point) == self._networks.item(other)

    def nearest_point(self, position: Floats) -> tuple[int, float]:
        """Return the point of a sizeable network that is nearest to a position, and its distance."""
        sizes = np.bincount(self._networks)
        is_scrap = sizes < max(2, _LEAST_NETWORK_SHARE * sizes.max())
        offsets = self.positions - position
        squares = np.einsum("pd,pd->p", offsets, offsets)
        squares[is_scrap[self._networks]] = np.inf
        point = int(squares.argmin())
        return point, math.sqrt(squares[point])

    def shortest_path(self, start: int, goal: int) -> list[int]:
        """Return the points of a short way with few turns, by A* over directed links."""
        if not self.are_joined(start, goal):
            raise InputError("no streets lead from the start to the goal")
        came_from: dict[tuple[int, int], tuple[int, int]] = {}
        frontier = [(0.0, 0.0, (start, start), (start, start))]
        while True:
            _, metres, link, earlier = heapq.heappop(frontier)
            if link in came_from:
                continue
            came_from[link] = earlier
            before, point = link
            if point == goal:
                break
            for after in self.neighbours(point):
                if after != before:
                    cost = metres + self.distance(point, after) + self._turn_cost(before, point, after)
                    heapq.heappush(frontier, (cost + self.distance(after, goal), cost, (point, after), link))
        backwards = [goal]
        while link != (start, start):
            link = came_from[link]
            backwards.append(link[1])
        return backwards[::-1]

    def _turn_cost(self, before: int, point: int, after: int) -> float:
        if before == point or not self.is_junction(point):
            return 0.0
        turn = angle_between(self.bearing(before, point), self.bearing(point, after))
        return _TURN_METRES if abs(turn) > STRAIGHT_DEGREES else 0.0


def _distinct_links(links: Indices, n_nodes: int) -> Indices:
    """Return the rows that join two nodes for the first time."""
    _, firsts = np.unique(links.min(1) * n_nodes + links.max(1), return_index=True)
    return firsts[links[firsts, 0] != links[firsts, 1]]


def _subdivided(positions: Floats, links: Indices) -> tuple[Floats, Indices, Indices]:
    """Cut long links into steps. Return all the points, the pieces, and each piece's row of ``links``."""
    spans = positions[links[:, 1]] - positions[links[:, 0]]
    lengths = np.hypot(*spans.T)
    counts = np.where(lengths > _LONGEST_LINK, np.round(lengths / STEP_METRES), 1).astype(np.int64)
    if len(positions) + (counts - 1).sum() > MAX_POINTS:
        raise InputError(
            f"the streets make over {MAX_POINTS:,} points, ten metres apart; cut a smaller extract"
        )
    parents = np.repeat(np.arange(len(links)), counts)
    ranks = np.arange(len(parents)) - (counts.cumsum() - counts)[parents]
    # Each piece but its link's first starts at a new point, at which the piece before it ends.
    inner = np.flatnonzero(ranks)
    pieces = links[parents]
    pieces[inner, 0] = len(positions) + np.arange(len(inner))
    pieces[inner - 1, 1] = pieces[inner, 0]
    cut = parents[inner]
    added = positions[links[cut, 0]] + spans[cut] * (ranks[inner] / counts[cut])[:, None]
    return np.concatenate([positions, added]), pieces, parents
