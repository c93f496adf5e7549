"""What is seen from each pose of a grid: the shape of the halls, and where each thing is."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rl_core import InputError
from speaker_actor.settings import Observation
from speaker_actor.worlds.features import (
    ADJACENT,
    AHEAD,
    CROSSING,
    DIRECTION_SIZE,
    EXITS,
    GEOMETRY_SIZE,
    HERE,
    LEFT,
    N_JUNCTION_DISTANCES,
    N_LENGTHS,
    NEARNESS,
    RELATION_SIZE,
    RIGHT,
    SHAPE_SIZE,
    TOUCHING,
    VISIBLE,
    feature_size,
)
from speaker_actor.worlds.floor_plan import STEPS, FloorPlan, Place, things_on
from speaker_actor.worlds.protocol import BLOCKED, View
from speaker_actor.worlds.routes import Action, Pose

# How many steps along a hall can be seen.
SIGHT = 12
# The limit on places times things. A view takes 400 bytes for each.
MAX_VIEW_SIZE = 2_000_000
# For each of the four headings, which of them lie ahead of it, to its right, behind it and to its left.
_SURROUNDINGS = np.array([[0, 1, 2, 3], [1, 2, 3, 0], [2, 3, 0, 1], [3, 0, 1, 2]])


def view_of(plan: FloorPlan, things: Sequence[str], observation: Observation) -> View:
    """Return a grid's tables. Only the given things are seen."""
    if len(plan.places) * len(things) > MAX_VIEW_SIZE:
        size = f"{len(plan.places):,} places, times the model's {len(things):,} things"
        raise InputError(f"the map {plan.name} is too large: {size}, is over the limit of {MAX_VIEW_SIZE:,}")
    poses: list[Pose] = [(x, y, degrees) for x, y in plan.places for degrees in STEPS]
    geometry = np.zeros((len(poses), GEOMETRY_SIZE), np.float32)
    relations = np.zeros((len(poses), len(things), RELATION_SIZE), np.float32)
    thing_numbers = {thing: number for number, thing in enumerate(things)}
    for number, place in enumerate(plan.places):
        rows = slice(4 * number, 4 * number + 4)
        geometry[rows] = _geometry_at(plan, place)
        relations[rows] = _relations_at(plan, place, thing_numbers)
    features = geometry if observation == "grounded" else _thesis_features(geometry, relations, observation)
    return View(poses, _successors(plan, poses), features, relations)


def _successors(plan: FloorPlan, poses: list[Pose]) -> NDArray[np.int64]:
    rows = {pose: row for row, pose in enumerate(poses)}
    successors = []
    for pose in poses:
        for action in Action:
            after = plan.move(pose, action)
            successors.append(BLOCKED if after is None else rows[after])
    return np.array(successors, np.int64).reshape(len(poses), len(Action))


def _thesis_features(
    geometry: NDArray[np.float32], relations: NDArray[np.float32], observation: Observation
) -> NDArray[np.float32]:
    """Return which of three directions are open and, for the ``bag``, which things are in sight in each."""
    directions = np.array([AHEAD, RIGHT, LEFT])
    openings = geometry[:, directions * SHAPE_SIZE]
    bag = relations[:, :, directions * DIRECTION_SIZE + VISIBLE].reshape(len(openings), -1)
    size = feature_size(observation, n_things=relations.shape[1])
    return np.concatenate([openings, bag], 1)[:, :size]


def _geometry_at(plan: FloorPlan, place: Place) -> NDArray[np.float32]:
    """Return the geometry at a place's four poses."""
    shapes = np.array([_hall_shape(plan, place, degrees) for degrees in STEPS])
    n_exits = int(shapes[:, 0].sum())
    geometry = np.zeros((4, GEOMETRY_SIZE), np.float32)
    geometry[:, :EXITS] = shapes[_SURROUNDINGS].reshape(4, EXITS)
    geometry[:, EXITS + n_exits] = 1
    return geometry


def _hall_shape(plan: FloorPlan, place: Place, degrees: int) -> NDArray[np.float32]:
    line = [reached for _, reached in islice(plan.sight(place, degrees), SIGHT)]
    shape = np.zeros(SHAPE_SIZE, np.float32)
    shape[0] = bool(line)
    shape[1 + min(len(line), N_LENGTHS - 1)] = 1
    for distance, reached in enumerate(line):
        if any(plan.hall(reached, (degrees + turn) % 360) for turn in (90, 270)):
            shape[1 + N_LENGTHS + min(distance, N_JUNCTION_DISTANCES - 1)] = 1
            break
    return shape


def _relations_at(plan: FloorPlan, place: Place, thing_numbers: Mapping[str, int]) -> NDArray[np.float32]:
    """Return each thing's relations to a place's four poses."""

    def known(things: list[str]) -> list[int]:
        return [thing_numbers[thing] for thing in things if thing in thing_numbers]

    n_things = len(thing_numbers)
    relations = np.zeros((4, n_things, RELATION_SIZE), np.float32)
    seen = np.zeros((n_things, 4, DIRECTION_SIZE), np.float32)
    for heading, degrees in enumerate(STEPS):
        for things, offset, distance in _sightings(plan, place, degrees):
            for thing in known(things):
                # The nearest sighting comes first, and is the one that counts.
                if not seen[thing, heading, offset + VISIBLE]:
                    seen[thing, heading, offset + ADJACENT] = distance == 1
                    seen[thing, heading, offset + VISIBLE] = 1
                    seen[thing, heading, offset + NEARNESS] = 1 / distance
        relations[:, known(things_on(plan.hall(place, degrees))), TOUCHING] = 1
    relations[:, known(plan.things_at(place)), HERE] = 1
    relations[:, :, :HERE] = seen[:, _SURROUNDINGS].reshape(n_things, 4, HERE).swapaxes(0, 1)
    return relations


def _sightings(plan: FloorPlan, place: Place, degrees: int) -> Iterator[tuple[list[str], int, int]]:
    """Yield the things along one direction, with their columns' offset (0 or ``CROSSING``) and distance."""
    for distance, (hall, reached) in enumerate(islice(plan.sight(place, degrees), SIGHT), 1):
        yield things_on(hall) + plan.things_at(reached), 0, distance
        for turn in (90, 270):
            yield things_on(plan.hall(reached, (degrees + turn) % 360)), CROSSING, distance
