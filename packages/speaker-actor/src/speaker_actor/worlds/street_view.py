"""What is seen from a pose in the streets: the junctions around it, and where each landmark lies."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from speaker_actor.worlds.features import STREETS, one_hot
from speaker_actor.worlds.landmarks import LIGHTS, Landmark
from speaker_actor.worlds.protocol import Sight
from speaker_actor.worlds.street_graph import (
    STEP_METRES,
    STRAIGHT_DEGREES,
    Floats,
    StreetGraph,
    Stretch,
    angle_between,
    check_coordinates,
)

# A thing's relations are these columns. The first three tell its part in a route.
ON_THE_LEFT, ON_THE_RIGHT, FACED = range(3)
# A street may also leave this junction on either side, or cross at the next one.
_EXIT_LEFT, _EXIT_RIGHT, _CROSSES = range(3, 6)
# A landmark may be at the next junction: on the near left, near right, far left or far right corner.
_CORNERS = 6
# It may be down a side street, to the left or right, or within a few steps in any direction.
_SIDE_STREETS = 10
_CLOSE = 12
# Last come bands along the street, each with a left and a right side. These are their edges, in metres ahead.
_BANDS = 13
_BAND_EDGES = (-45, -25, -15, -5, 5, 15, 25, 35, 50, 70, 100)

# A landmark within this many metres of a route is beside it.
BESIDE_METRES = 35.0
_SIGHT_METRES = 110.0
_LEVEL_METRES = 8.0
_LIGHTS_METRES = 18.0
# Junctions that are closer than this many metres count as one, as people see them.
_ONE_JUNCTION_METRES = 24.0
_FARTHEST_JUNCTION = 400.0
_DISTANCE_EDGES = (1, 14, 24, 34, 46, 60, 80, 110, 150)
_TURN_EDGES = (55, 125, 160)
_BEND_DEGREES = 25.0


class StreetView:
    """Finds what is seen, given where the streets and the landmarks are."""

    def __init__(self, graph: StreetGraph, landmarks: Sequence[Landmark]) -> None:
        coordinates = np.array([landmark[:2] for landmark in landmarks], float).reshape(-1, 2)
        check_coordinates(coordinates)
        self.graph = graph
        self.positions = graph.project(coordinates)
        self.things = [landmark.things() for landmark in landmarks]
        self._tree = KDTree(self.positions)
        self._has_lights: dict[int, bool] = {}

    def landmarks_within(self, point: int, metres: float) -> list[int]:
        return self._tree.query_ball_point(self.graph.positions[point], metres)

    def has_lights(self, point: int) -> bool:
        """Say whether a point is a junction with traffic lights."""
        if point not in self._has_lights:
            near = self.landmarks_within(point, _LIGHTS_METRES) if self.graph.is_junction(point) else []
            self._has_lights[point] = any(LIGHTS in self.things[landmark] for landmark in near)
        return self._has_lights[point]

    def look(self, point: int, faced: int | None, heading: float) -> Sight:
        """Return what is seen from a point, facing a neighbour or, with ``None``, no street."""
        turns = self.exits(point, heading)
        ahead = self._stretch(point, faced)
        columns, beside = self._landmark_columns(point, heading, ahead)
        for thing, column in self._street_columns(point, faced, turns, ahead):
            columns[thing] |= 1 << column
            if column != _CROSSES:
                beside.add(thing)
        things = {thing: _unpacked(bits) for thing, bits in columns.items()}
        geometry = self._here(point, faced, turns) + self._block(point, faced, heading, ahead)
        stride = 0.0 if faced is None else self.graph.distance(point, faced) / STEP_METRES
        return Sight(geometry, things, tuple(beside), heading, stride, self._marks(point, faced, turns))

    def is_new(self, point: int, before: int) -> tuple[bool, bool]:
        """Say whether a step to a point reaches a junction, and lights, other than those just passed."""
        last = self.graph.stretch(point, before, _ONE_JUNCTION_METRES)
        is_the_same = self.graph.is_junction(last.end) and last.metres < _ONE_JUNCTION_METRES
        has_new_lights = self.has_lights(point) and not (is_the_same and self.has_lights(last.end))
        return self.graph.is_junction(point) and not is_the_same, has_new_lights

    def _marks(self, point: int, faced: int | None, turns: dict[int, float]) -> tuple[bool, bool, bool, bool]:
        if len(turns) < 3:
            return False, False, False, False
        behind = max(turns, key=lambda other: abs(turns[other]))
        sides = [turn for other, turn in turns.items() if other not in (faced, behind)]
        return min(sides) < 0, max(sides) > 0, *self.is_new(point, behind)

    def exits(self, point: int, heading: float) -> dict[int, float]:
        """Return the turn from a heading to the street through each of a point's neighbours."""
        graph = self.graph
        return {
            other: angle_between(heading, graph.direction(point, other)) for other in graph.neighbours(point)
        }

    def _stretch(self, point: int, towards: int | None) -> Stretch:
        if towards is None:
            return Stretch(point, point, 0.0)
        return self.graph.stretch(point, towards, _FARTHEST_JUNCTION)

    def _here(self, point: int, faced: int | None, turns: dict[int, float]) -> bytes:
        """Return the columns for the exits at this point, and for how far each action would turn."""
        others = [turn for other, turn in turns.items() if other != faced] or [180.0]
        to_the_left = min(-turn % 360 for turn in others)
        to_the_right = min(turn % 360 for turn in others)
        return (
            bytes([faced is None, self.has_lights(point)])
            + one_hot(len(turns) - 1, 5)
            + _sectors(list(turns.values()))
            + _binned(to_the_left, _TURN_EDGES)
            + _binned(to_the_right, _TURN_EDGES)
        )

    def _block(self, point: int, faced: int | None, heading: float, ahead: Stretch) -> bytes:
        """Return the columns for the junctions ahead and behind, and for the bends between them."""
        graph = self.graph
        around = graph.neighbours(point)
        behind = self._stretch(point, sum(around) - faced if len(around) == 2 and faced is not None else None)
        exits_ahead: list[float] = []
        bend = 0.0
        if faced is not None:
            arriving = graph.direction(ahead.end, ahead.before_end) + 180
            exits_ahead = list(self.exits(ahead.end, arriving).values())
            bend = angle_between(heading, arriving)
        bent = 0.0
        if behind.end != point:
            bent = angle_between(graph.direction(behind.end, behind.before_end), heading)
        return (
            _binned(ahead.metres, _DISTANCE_EDGES)
            + _binned(behind.metres, _DISTANCE_EDGES)
            + one_hot(int(10 * behind.metres / (behind.metres + ahead.metres + 1e-9)), 10)
            + _sectors(exits_ahead)
            + bytes([self.has_lights(ahead.end), self.has_lights(behind.end)])
            + bytes(
                [bend < -_BEND_DEGREES, bend > _BEND_DEGREES, bent < -_BEND_DEGREES, bent > _BEND_DEGREES]
            )
        )

    def _landmark_columns(
        self, point: int, heading: float, ahead: Stretch
    ) -> tuple[dict[str, int], set[str]]:
        """Return the columns of each landmark in sight, as the bits of a number, and which are beside."""
        near = self.landmarks_within(point, _SIGHT_METRES)
        offsets = in_frame(self.positions[near] - self.graph.positions[point], heading).tolist()
        junction = in_frame(np.array(self.graph.offset(point, ahead.end)), heading).tolist()
        columns: dict[str, int] = defaultdict(int)
        beside = set()
        for landmark, (along, across) in zip(near, offsets, strict=True):
            if bits := _relation_bits(along, across, junction):
                for thing in self.things[landmark]:
                    columns[thing] |= bits
                if math.hypot(along, across) <= BESIDE_METRES:
                    beside.update(self.things[landmark])
        return columns, beside

    def _street_columns(
        self, point: int, faced: int | None, turns: dict[int, float], ahead: Stretch
    ) -> list[tuple[str, int]]:
        """Return each named street at this point and at the next junction, with a column that it has."""
        graph = self.graph
        found = []
        for other, turn in turns.items():
            if other == faced:
                found.append((graph.street_name(point, other), FACED))
            elif abs(turn) < 180 - STRAIGHT_DEGREES / 2:
                found.append((graph.street_name(point, other), _EXIT_RIGHT if turn > 0 else _EXIT_LEFT))
        for other in graph.neighbours(ahead.end):
            if other != ahead.before_end:
                found.append((graph.street_name(ahead.end, other), _CROSSES))
        return [(f"street:{name}", column) for name, column in found if name]


def in_frame(offsets: Floats, heading: float) -> Floats:
    """Return metres ahead and to the right, for metres east and north."""
    sine = math.sin(math.radians(heading))
    cosine = math.cos(math.radians(heading))
    return offsets @ np.array([[sine, cosine], [cosine, -sine]])


def _relation_bits(along: float, across: float, junction: list[float]) -> int:
    is_right = across > 0
    bits = 0
    if abs(across) <= BESIDE_METRES:
        band = bisect(_BAND_EDGES, along) - 1
        if 0 <= band < len(_BAND_EDGES) - 1:
            bits |= 1 << (_BANDS + 2 * band + is_right)
        if abs(along) <= _LEVEL_METRES:
            bits |= 1 << (ON_THE_LEFT + is_right)
        if math.hypot(along, across) <= 2 * STEP_METRES:
            bits |= 1 << _CLOSE
    elif abs(along) <= BESIDE_METRES and abs(across) <= 2 * BESIDE_METRES:
        bits |= 1 << (_SIDE_STREETS + is_right)
    if math.hypot(along - junction[0], across - junction[1]) <= 1.2 * BESIDE_METRES:
        bits |= 1 << (_CORNERS + 2 * (along > junction[0]) + (across > junction[1]))
    return bits


@cache
def _unpacked(bits: int) -> bytes:
    return bytes(bits >> column & 1 for column in range(STREETS.relation_size))


def _binned(value: float, edges: Sequence[float]) -> bytes:
    return one_hot(bisect(edges, value), len(edges) + 1)


def _sectors(turns: list[float]) -> bytes:
    """Return which of eight directions, clockwise from ahead, have an exit."""
    taken = {round(turn / 45) % 8 for turn in turns}
    return bytes(sector in taken for sector in range(8))
