"""What an actor sees from a pose: the shape of the halls, and where each thing is.

A *thing* is an object, a floor or a picture. All things are described by the same relations, so what
is learned about "until the sofa" holds for "until the lamp".
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from speaker_actor.world import STEPS, Action, Hall, Place, Pose, World

SIGHT = 12
_LENGTHS, _JUNCTIONS, _EXITS = 5, 3, 5
GEOMETRY_SIZE = 4 * (1 + _LENGTHS + _JUNCTIONS) + _EXITS
# For each direction: on the first hall or place; in sight; 1 / distance; the same three for crossing halls.
ADJACENT, VISIBLE, NEARNESS, _CROSSING = 0, 1, 2, 3
_PER_DIRECTION = 6
# After the four directions (ahead, right, behind, left): an object here, a hall that touches here.
HERE, TOUCHING = 4 * _PER_DIRECTION, 4 * _PER_DIRECTION + 1
RELATION_SIZE = TOUCHING + 1
KINDS = ("object", "floor", "picture")


def _on_hall(hall: Hall | None) -> list[str]:
    return [f"{kind}:{name}" for kind, name in zip(KINDS[1:], hall or ("", ""), strict=True) if name]


def _at_place(world: World, place: Place) -> list[str]:
    return [f"object:{world.objects[place]}"] if world.objects[place] else []


def things_in(worlds: Iterable[World]) -> list[str]:
    """Return the sorted names, like ``floor:blue``, of all that these maps hold."""
    things: set[str] = set()
    for world in worlds:
        things.update(thing for hall in world.halls.values() for thing in _on_hall(hall))
        things.update(thing for place in world.objects for thing in _at_place(world, place))
    return sorted(things)


def _sightings(world: World, place: Place, degrees: int) -> Iterator[tuple[str, int, int]]:
    """Yield (thing, 0 or ``_CROSSING``, distance) along one direction."""
    for distance, (hall, reached) in enumerate(islice(world.sight(place, degrees), SIGHT), 1):
        yield from ((thing, 0, distance) for thing in _on_hall(hall) + _at_place(world, reached))
        for turn in (90, 270):
            crossing = world.hall(reached, (degrees + turn) % 360)
            yield from ((thing, _CROSSING, distance) for thing in _on_hall(crossing))


def _hall_shape(world: World, place: Place, degrees: int) -> NDArray[np.float32]:
    """Return: is it open; the hall's length, one-hot; the distance to its first junction, one-hot."""
    shape = np.zeros(1 + _LENGTHS + _JUNCTIONS, np.float32)
    line = [reached for _, reached in islice(world.sight(place, degrees), SIGHT)]
    shape[0], shape[1 + min(len(line), _LENGTHS - 1)] = bool(line), 1
    for distance, reached in enumerate(line):
        if any(world.hall(reached, (degrees + turn) % 360) for turn in (90, 270)):
            shape[1 + _LENGTHS + min(distance, _JUNCTIONS - 1)] = 1
            break
    return shape


class View:
    """One map's observations and moves, as tables over its numbered poses.

    Attributes:
        geometry: ``[poses, GEOMETRY_SIZE]``.
        relations: ``[poses, things, RELATION_SIZE]``, for the given things; others are not seen.
        successors: The pose after each action, or −1 at a wall, ``[poses, actions]``.
    """

    def __init__(self, world: World, things: Sequence[str]) -> None:
        self.poses: list[Pose] = [(x, y, degrees) for x, y in world.objects for degrees in STEPS]
        self.numbers = {pose: number for number, pose in enumerate(self.poses)}
        moves = ([world.move(pose, action) for action in Action] for pose in self.poses)
        self.successors = np.array([[self.numbers[pose] if pose else -1 for pose in row] for row in moves])
        self.geometry = np.zeros((len(self.poses), GEOMETRY_SIZE), np.float32)
        self.relations = np.zeros((len(self.poses), len(things), RELATION_SIZE), np.float32)
        rows = {thing: row for row, thing in enumerate(things)}
        for index, place in enumerate(world.objects):
            self._observe(world, place, rows, slice(4 * index, 4 * index + 4))

    def _observe(self, world: World, place: Place, rows: dict[str, int], poses: slice) -> None:
        shapes = np.array([_hall_shape(world, place, degrees) for degrees in STEPS])
        seen = np.zeros((len(rows), 4, _PER_DIRECTION), np.float32)
        geometry, relations = self.geometry[poses], self.relations[poses]
        for side, degrees in enumerate(STEPS):
            for thing, offset, distance in _sightings(world, place, degrees):
                if thing in rows and not seen[rows[thing], side, offset + VISIBLE]:
                    seen[rows[thing], side, offset : offset + 3] = distance == 1, 1, 1 / distance
            relations[:, [rows[t] for t in _on_hall(world.hall(place, degrees)) if t in rows], TOUCHING] = 1
        relations[:, [rows[thing] for thing in _at_place(world, place) if thing in rows], HERE] = 1
        for heading in range(4):
            geometry[heading, :-_EXITS] = np.roll(shapes, -heading, 0).ravel()
            relations[heading, :, :HERE] = np.roll(seen, -heading, 1).reshape(len(rows), HERE)
        geometry[:, GEOMETRY_SIZE - _EXITS + int(shapes[:, 0].sum())] = 1
