"""What the networks, the search, training and evaluation need of a world."""

import random
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from speaker_actor.settings import Observation
from speaker_actor.worlds.routes import Pose, Route

# The successor of an action that cannot be taken, such as a step into a wall.
BLOCKED = -1


class View(NamedTuple):
    """A world as tables, with a row for each pose. ``worlds.features`` lays out their columns.

    Attributes:
        successors: The row that each action leads to, or ``BLOCKED``, ``[poses, actions]``.
        features: What is seen whatever the words are, ``[poses, feature_size]``.
        relations: Where each thing is, ``[poses, things, RELATION_SIZE]``.
    """

    poses: list[Pose]
    successors: NDArray[np.int64]
    features: NDArray[np.float32]
    relations: NDArray[np.float32]


class Navigable(Protocol):
    """A world that routes run through. It never changes, and it is hashed by its identity."""

    @property
    def name(self) -> str: ...

    def things(self) -> set[str]:
        """Return the landmarks that words can name, each as ``kind:name``."""

    def contents(self) -> list[object]:
        """Return JSON values that differ between any two worlds that differ."""

    def view(self, things: Sequence[str], observation: Observation) -> View:
        """Return the world as a model that knows only these things sees it."""

    def check_pose(self, pose: Pose) -> None:
        """Raise ``InputError`` unless this is one of the world's poses."""

    def place_of(self, pose: Pose) -> Hashable:
        """Return what all the poses at one place have in common."""

    def possible_poses(self, pose: Pose) -> list[Pose]:
        """Return the poses that a recorded pose may stand for: several, if its heading is unknown."""

    def trace(self, path: Sequence[Pose]) -> Route:
        """Return the route along a path, from its first possible start, or raise ``InputError``."""

    def random_route(self, generator: random.Random) -> Route:
        """Return a shortest route from a random pose to one nearby."""


def things_in(worlds: Iterable[Navigable]) -> list[str]:
    """Return the sorted names, like ``floor:blue``, of all that these worlds hold."""
    return sorted({thing for world in worlds for thing in world.things()})


def rows_by_world(worlds: Sequence[Navigable]) -> dict[Navigable, list[int]]:
    """Return the positions at which each world stands in a list, so that its work can be one batch."""
    rows: dict[Navigable, list[int]] = {}
    for row, world in enumerate(worlds):
        rows.setdefault(world, []).append(row)
    return rows
