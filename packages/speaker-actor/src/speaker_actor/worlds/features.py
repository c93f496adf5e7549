"""The columns of what the networks see.

A *thing* is an object, a floor or a picture. All things are described by the same *relations* to a pose,
so what is learned about "until the sofa" holds for "until the lamp".
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speaker_actor.settings import Observation
from speaker_actor.worlds.routes import Action

KINDS = ("object", "floor", "picture")

# The four directions, in the order of their columns.
AHEAD, RIGHT, BEHIND, LEFT = range(4)

# A hall's shape is whether it is open, its length (one-hot), and how far its first junction is (one-hot).
N_LENGTHS = 5
N_JUNCTION_DISTANCES = 3
SHAPE_SIZE = 1 + N_LENGTHS + N_JUNCTION_DISTANCES
# A pose's geometry is the shape in each direction, and then the number of exits (one-hot).
EXITS = 4 * SHAPE_SIZE
GEOMETRY_SIZE = EXITS + 5

# In each direction, a thing may be on the first hall or place, and in sight, and has 1 / its distance.
ADJACENT, VISIBLE, NEARNESS = range(3)
# The same three columns follow for a thing on a hall that crosses the line of sight.
CROSSING = 3
DIRECTION_SIZE = 6
# After the four directions come an object at this place, and a hall that touches this place.
HERE = 4 * DIRECTION_SIZE
TOUCHING = HERE + 1
RELATION_SIZE = TOUCHING + 1

# A thing's *role* in a route is its relations to four of the route's poses, and then these three columns.
PASSED = 4 * RELATION_SIZE
TOUCHED = PASSED + 1
WALKED_ON = PASSED + 2
ROLE_SIZE = PASSED + 3
FACED_AT_THE_END = 3 * RELATION_SIZE + VISIBLE


def feature_size(observation: Observation, n_things: int) -> int:
    """Return the width of a view's ``features``."""
    sizes = {"grounded": GEOMETRY_SIZE, "bag": 3 + 3 * n_things, "walls": 3, "none": 0}
    return sizes[observation]


def kinds_of(things: Sequence[str]) -> NDArray[np.float32]:
    """Return each thing's kind, one-hot."""
    numbers = [KINDS.index(thing.partition(":")[0]) for thing in things]
    return np.eye(len(KINDS), dtype=np.float32)[numbers]


def roles(
    relations: NDArray[np.float32], poses: NDArray[np.int64], actions: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return the role of each thing in each of B routes, ``[B, things, ROLE_SIZE]``.

    The four poses are the first, those from which the route sets off and at which it arrives, and the last.

    Args:
        poses: Rows of ``relations``, ``[T, B]``, padded with the last.
        actions: The action at each, padded with STOP.
    """
    is_forward = actions == Action.FORWARD
    moves = is_forward.any(0)
    last = len(poses) - 1
    after_last_step = len(poses) - is_forward[::-1].argmax(0)
    departure = np.where(moves, is_forward.argmax(0), last)
    arrival = np.where(moves, np.minimum(after_last_step, last), last)
    routes = np.arange(poses.shape[1])
    at_four_poses = [relations[poses[step, routes]] for step in (0, departure, arrival, last)]

    on_the_way = relations[..., [HERE, TOUCHING, ADJACENT]][poses]
    # What lies just ahead is walked on only if the action is a step forward.
    on_the_way[~is_forward, :, 2] = 0
    return np.concatenate([*at_four_poses, on_the_way.max(0)], -1)
