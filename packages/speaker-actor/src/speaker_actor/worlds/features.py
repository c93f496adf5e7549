"""The columns of what the networks see.

A *thing* is whatever words can name: an object, a floor, a shop. All of a world's things are described by the
same *relations* to a pose, so what is learned about "until the sofa" holds for "until the lamp".
The grid's columns are laid out here, and those of streets in ``street_view``.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speaker_actor.settings import WorldKind
from speaker_actor.worlds.landmarks import LIGHTS
from speaker_actor.worlds.routes import Action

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
FACED_AT_THE_END = 3 * RELATION_SIZE + VISIBLE


class Layout(NamedTuple):
    """What sets the networks of one kind of world apart from those of another.

    Attributes:
        kinds: The kinds of thing.
        on_the_way: The three columns of relations that tell a thing's part in a whole route. The last
            counts only before a step forward.
        compass_points: How many headings a network with bearings tells apart.
        signposts: How many directions the way to a thing may set off in. 0 if the world does not tell it.
        longest_count: The most steps in a straight run that a network with bearings counts.
        has_clauses: Its generated sentences say where their clauses begin.
        is_dense: Things are too many to learn a lexicon of, or to weigh all in sight for a description.
            Poses are so close that many routes arrive at one goal.
        synonyms: Words that name a thing in every world of this kind.
        closing_words: They tell a walker that the route is over, so only a last sentence may have them.
        commonplace: Things that are everywhere, so that a description earns nothing by naming them.
        seeks: An actor with bearings may ask the world for the whole way to a thing.
    """

    name: WorldKind
    kinds: tuple[str, ...]
    geometry_size: int
    relation_size: int
    on_the_way: tuple[int, int, int]
    compass_points: int
    signposts: int
    longest_count: int
    has_clauses: bool
    is_dense: bool
    synonyms: Mapping[str, tuple[str, ...]]
    closing_words: tuple[str, ...] = ()
    commonplace: frozenset[str] = frozenset()
    seeks: bool = False

    @property
    def role_size(self) -> int:
        return 4 * self.relation_size + len(self.on_the_way)

    def kind_of(self, thing: str) -> int:
        return self.kinds.index(thing.partition(":")[0])


GRID = Layout(
    name="grid",
    kinds=("object", "floor", "picture"),
    geometry_size=GEOMETRY_SIZE,
    relation_size=RELATION_SIZE,
    on_the_way=(HERE, TOUCHING, ADJACENT),
    compass_points=4,
    signposts=4,
    longest_count=21,
    has_clauses=True,
    is_dense=False,
    synonyms={},
)
STREETS = Layout(
    name="streets",
    kinds=("name", "kind", "street", "signal"),
    geometry_size=79,
    relation_size=33,
    on_the_way=(0, 1, 2),
    compass_points=16,
    signposts=0,
    longest_count=40,
    has_clauses=False,
    is_dense=True,
    synonyms={LIGHTS: ("light", "lights", "stoplight", "stoplights", "signal", "signals")},
    closing_words=("stop", "stopping", "destination", "arrived", "finish", "wait", "goal"),
    commonplace=frozenset([LIGHTS]),
    seeks=True,
)
LAYOUTS = {layout.name: layout for layout in (GRID, STREETS)}


@cache
def one_hot(index: int, size: int) -> bytes:
    """Return ``size`` columns with one set. The last stands for any higher index too."""
    return bytes(column == min(index, size - 1) for column in range(size))


def roles(relations: NDArray[np.float32], actions: NDArray[np.int64], layout: Layout) -> NDArray[np.float32]:
    """Return the role of each thing in each of B routes, ``[B, things, role_size]``.

    The four poses are the first, those from which the route sets off and at which it arrives, and the last.

    Args:
        relations: At each pose, ``[T, B, things, relation_size]``, padded with the last.
        actions: The action at each, ``[T, B]``, padded with STOP.
    """
    is_forward = actions == Action.FORWARD
    moves = is_forward.any(0)
    last = len(actions) - 1
    after_last_step = len(actions) - is_forward[::-1].argmax(0)
    departure = np.where(moves, is_forward.argmax(0), last)
    arrival = np.where(moves, np.minimum(after_last_step, last), last)
    routes = np.arange(actions.shape[1])
    at_four_poses = [relations[step, routes] for step in (0, departure, arrival, last)]

    on_the_way = relations[..., list(layout.on_the_way)]
    # What lies just ahead is walked on only if the action is a step forward.
    on_the_way[~is_forward, :, 2] = 0
    return np.concatenate([*at_four_poses, on_the_way.max(0)], -1)
