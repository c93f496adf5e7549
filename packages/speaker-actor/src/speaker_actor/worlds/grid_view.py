"""What is seen from each pose of a grid: the shape of the halls, where each thing is, and the way to it."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from speaker_actor.worlds.features import (
    ADJACENT,
    CROSSING,
    DIRECTION_SIZE,
    HERE,
    N_JUNCTION_DISTANCES,
    N_LENGTHS,
    NEARNESS,
    SHAPE_SIZE,
    VISIBLE,
    one_hot,
)
from speaker_actor.worlds.floor_plan import STEPS, FloorPlan, Place, neighbour, things_on
from speaker_actor.worlds.protocol import Sight

# How many steps along a hall can be seen.
SIGHT = 12


def sights_at(plan: FloorPlan, place: Place) -> dict[int, Sight]:
    """Return what is seen at a place, for each heading."""
    shapes = b"".join(_hall_shape(plan, place, degrees) for degrees in STEPS)
    exits = one_hot(sum(shapes[::SHAPE_SIZE]), 5)
    here = plan.things_at(place)
    touching = [thing for degrees in STEPS for thing in things_on(plan.hall(place, degrees))]
    joined = [neighbour(place, degrees) for degrees in STEPS if plan.hall(place, degrees)]
    beside = frozenset([*here, *touching, *(thing for other in joined for thing in plan.things_at(other))])
    seen = {thing: bytearray(HERE) for thing in here} | _sightings_around(plan, place)

    sights = {}
    for turns, degrees in enumerate(STEPS):
        things = {
            thing: _rotated(bytes(columns), turns * DIRECTION_SIZE)
            + bytes([thing in here, thing in touching])
            for thing, columns in seen.items()
        }
        left, right = (plan.hall(place, (degrees + turn) % 360) is not None for turn in (270, 90))
        geometry = _rotated(shapes, turns * SHAPE_SIZE) + exits
        sights[degrees] = Sight(geometry, things, beside, degrees, marks=(left, right, left or right, False))
    return sights


def _rotated(columns: bytes, first: int) -> bytes:
    return columns[first:] + columns[:first]


def _hall_shape(plan: FloorPlan, place: Place, degrees: int) -> bytes:
    line = [reached for _, reached in islice(plan.sight(place, degrees), SIGHT)]
    junction = bytes(N_JUNCTION_DISTANCES)
    for distance, reached in enumerate(line):
        if any(plan.hall(reached, (degrees + turn) % 360) for turn in (90, 270)):
            junction = one_hot(distance, N_JUNCTION_DISTANCES)
            break
    return bytes([bool(line)]) + one_hot(len(line), N_LENGTHS) + junction


def _sightings_around(plan: FloorPlan, place: Place) -> dict[str, bytearray]:
    """Return each thing's columns for north, east, south and west."""
    seen: dict[str, bytearray] = {}
    for direction, degrees in enumerate(STEPS):
        for things, offset, distance in _sightings(plan, place, degrees):
            first = direction * DIRECTION_SIZE + offset
            for thing in things:
                columns = seen.setdefault(thing, bytearray(HERE))
                # The nearest sighting comes first, and is the one that counts.
                if not columns[first + VISIBLE]:
                    columns[first + ADJACENT] = distance == 1
                    columns[first + VISIBLE] = 1
                    columns[first + NEARNESS] = distance
    return seen


def _sightings(plan: FloorPlan, place: Place, degrees: int) -> Iterator[tuple[list[str], int, int]]:
    """Yield the things along one direction, with their columns' offset (0 or ``CROSSING``) and distance."""
    for distance, (hall, reached) in enumerate(islice(plan.sight(place, degrees), SIGHT), 1):
        yield things_on(hall) + plan.things_at(reached), 0, distance
        for turn in (90, 270):
            yield things_on(plan.hall(reached, (degrees + turn) % 360)), CROSSING, distance


def distances_from(plan: FloorPlan, sources: list[Place]) -> dict[Place, int]:
    """Return the number of steps to the nearest source, from each place that halls join to one."""
    distances = dict.fromkeys(sources, 0)
    frontier = deque(sources)
    while frontier:
        place = frontier.popleft()
        for other in plan.neighbours[place]:
            if other not in distances:
                distances[other] = distances[place] + 1
                frontier.append(other)
    return distances
