"""What an actor sees from a pose: the shape of the halls, and where each thing is.

A *thing* is an object, a floor or a picture. All things are described by the same relations, so what
is learned about "until the sofa" holds for "until the lamp".
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_core import InputError
from speaker_actor.worlds.grid import STEPS, Action, Hall, Place, Pose, World

SIGHT = 12
_LENGTHS, _JUNCTIONS, _EXITS = 5, 3, 5
_SHAPE_SIZE = 1 + _LENGTHS + _JUNCTIONS
GEOMETRY_SIZE = 4 * _SHAPE_SIZE + _EXITS
# For each direction: on the first hall or place; in sight; 1 / distance; the same three for crossing halls.
ADJACENT, VISIBLE, _CROSSING = 0, 1, 3
_PER_DIRECTION = 6
# After the four directions (ahead, right, behind, left): an object here, a hall that touches here.
HERE, TOUCHING = 4 * _PER_DIRECTION, 4 * _PER_DIRECTION + 1
RELATION_SIZE = TOUCHING + 1
KINDS = ("object", "floor", "picture")
# A thing's relations at four poses of a route, and whether the route passes it, touches it and walks on it.
PASSED, TOUCHED, WALKED_ON, ROLE_SIZE = range(4 * RELATION_SIZE, 4 * RELATION_SIZE + 4)
FACED_AT_THE_END = 3 * RELATION_SIZE + VISIBLE
# Places times things: a view takes 400 bytes for each.
MAX_VIEW_SIZE = 2_000_000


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


def kinds_of(things: Sequence[str]) -> NDArray[np.float32]:
    """Return each thing's kind, one-hot."""
    return np.eye(len(KINDS), dtype=np.float32)[[KINDS.index(thing.partition(":")[0]) for thing in things]]


def roles(relations: NDArray[np.float32], poses: NDArray[Any], actions: NDArray[Any]) -> NDArray[np.float32]:
    """Return the part that each thing plays in each of B routes, ``[B, things, ROLE_SIZE]``.

    The four poses are the first, the last, and those from which the route sets off and at which it arrives.

    Args:
        poses: Rows of ``relations``, ``[T, B]``, padded with the last.
        actions: The action at each, padded with STOP.
    """
    forward, columns = actions == Action.FORWARD, np.arange(poses.shape[1])
    moves, last = forward.any(0), len(poses) - 1
    departure = np.where(moves, forward.argmax(0), last)
    arrival = np.where(moves, np.minimum(len(poses) - forward[::-1].argmax(0), last), last)
    marked = [relations[poses[step, columns]] for step in (0, departure, arrival, last)]
    along = relations[..., [HERE, TOUCHING, ADJACENT]][poses]
    along[..., 2] *= forward[..., None]
    return np.concatenate([*marked, along.max(0)], -1)


def _sightings(world: World, place: Place, degrees: int) -> Iterator[tuple[str, int, int]]:
    """Yield (thing, 0 or ``_CROSSING``, distance) along one direction."""
    for distance, (hall, reached) in enumerate(islice(world.sight(place, degrees), SIGHT), 1):
        yield from ((thing, 0, distance) for thing in _on_hall(hall) + _at_place(world, reached))
        for turn in (90, 270):
            crossing = world.hall(reached, (degrees + turn) % 360)
            yield from ((thing, _CROSSING, distance) for thing in _on_hall(crossing))


def _hall_shape(world: World, place: Place, degrees: int) -> NDArray[np.float32]:
    """Return: is it open; the hall's length, one-hot; the distance to its first junction, one-hot."""
    shape = np.zeros(_SHAPE_SIZE, np.float32)
    line = [reached for _, reached in islice(world.sight(place, degrees), SIGHT)]
    shape[0], shape[1 + min(len(line), _LENGTHS - 1)] = bool(line), 1
    for distance, reached in enumerate(line):
        if any(world.hall(reached, (degrees + turn) % 360) for turn in (90, 270)):
            shape[1 + _LENGTHS + min(distance, _JUNCTIONS - 1)] = 1
            break
    return shape


def glance_size(observation: str, n_things: int) -> int:
    """Return the width of ``View.glances``."""
    return {"grounded": GEOMETRY_SIZE, "bag": 3 + 3 * n_things, "walls": 3, "none": 0}[observation]


class View:
    """One map's observations and moves, as tables over its numbered poses.

    Attributes:
        geometry: ``[poses, GEOMETRY_SIZE]``.
        relations: ``[poses, things, RELATION_SIZE]``, for the given things; others are not seen.
        successors: The pose after each action, or −1 at a wall, ``[poses, actions]``.
    """

    def __init__(self, world: World, things: Sequence[str]) -> None:
        if len(world.objects) * len(things) > MAX_VIEW_SIZE:
            size = f"{len(world.objects):,} places, times the model's {len(things):,} things"
            raise InputError(
                f"the map {world.name} is too large: {size}, is over the limit of {MAX_VIEW_SIZE:,}"
            )
        self.poses: list[Pose] = [(x, y, degrees) for x, y in world.objects for degrees in STEPS]
        self.numbers = {pose: number for number, pose in enumerate(self.poses)}
        moves = ([world.move(pose, action) for action in Action] for pose in self.poses)
        self.successors = np.array([[self.numbers[pose] if pose else -1 for pose in row] for row in moves])
        self.geometry = np.zeros((len(self.poses), GEOMETRY_SIZE), np.float32)
        self.relations = np.zeros((len(self.poses), len(things), RELATION_SIZE), np.float32)
        rows = {thing: row for row, thing in enumerate(things)}
        for index, place in enumerate(world.objects):
            self._observe(world, place, rows, slice(4 * index, 4 * index + 4))

    def glances(self, observation: str) -> NDArray[np.float32]:
        """Return what is seen whatever the words: the geometry, or one of the thesis's observations."""
        if observation == "grounded":
            return self.geometry
        ahead_right_left = np.array([0, 1, 3])
        openings = self.geometry[:, ahead_right_left * _SHAPE_SIZE]
        bag = self.relations[:, :, ahead_right_left * _PER_DIRECTION + VISIBLE].reshape(len(openings), -1)
        return np.concatenate([openings, bag], 1)[:, : glance_size(observation, self.relations.shape[1])]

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
