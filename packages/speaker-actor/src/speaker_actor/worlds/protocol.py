"""What the networks, the search, training and evaluation need of a world."""

import random
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from speaker_actor.worlds.features import Layout
from speaker_actor.worlds.routes import Action, Pose, Route


class Sight(NamedTuple):
    """What is seen from one pose. The world's ``Layout`` gives the number of columns.

    A column is one byte: 0 for no, 1 for yes, and otherwise a distance, whose inverse the networks see.

    Attributes:
        geometry: What is seen whatever the words are.
        things: The relations of each thing that is in sight.
        beside: The things that are near enough for a description to name them.
        heading: Degrees clockwise from north.
        stride: The length of a step forward, in the world's usual steps.
        marks: Whether this is one of what directions count: a way left, a way right, a junction, lights.
    """

    geometry: bytes
    things: Mapping[str, bytes]
    beside: Collection[str]
    heading: float = 0.0
    stride: float = 1.0
    marks: tuple[bool, bool, bool, bool] = (False, False, False, False)


class Navigable(Protocol):
    """A world that routes run through. It never changes, and it is hashed by its identity.

    A class that inherits from this one gets the methods that have a body here.
    """

    name: str
    layout: Layout

    def things(self) -> set[str]:
        """Return the landmarks that words can name, each as ``kind:name``."""

    def contents(self) -> list[object]:
        """Return JSON values that differ between any two worlds that differ."""

    def check_pose(self, pose: Pose) -> None:
        """Raise ``InputError`` unless this is one of the world's poses."""

    def move(self, pose: Pose, action: Action) -> Pose | None:
        """Return the pose after an action, or ``None`` if the action cannot be taken."""

    def look(self, pose: Pose) -> Sight:
        """Return what is seen from a pose."""

    def trace(self, path: Sequence[Pose]) -> Route:
        """Return the route along a path, from its first possible start, or raise ``InputError``."""

    def random_route(self, generator: random.Random) -> Route:
        """Return a route from a random pose to one nearby."""

    def place_of(self, pose: Pose) -> Hashable:
        """Return what all the poses at one place have in common."""
        return pose

    def possible_poses(self, pose: Pose) -> list[Pose]:
        """Return the poses that a recorded pose may stand for: several, if its heading is unknown."""
        return [pose]

    def arrives(self, pose: Pose, goal: Pose) -> bool:
        """Say whether a route that ends at this pose has done what one to ``goal`` does."""
        return pose in self.possible_poses(goal)

    def names_of(self, thing: str) -> Sequence[str]:
        """Return a thing's own names. Descriptions use the first."""
        return [thing.partition(":")[2]]

    def things_around(self, pose: Pose, steps: int) -> Collection[str]:
        """Return the things that a route of so many steps from a pose may come to, or more."""
        return self.things()

    def signpost(self, pose: Pose, thing: str) -> int | None:
        """Return the direction in which the way to a thing sets off, if the layout has signposts."""
        return None

    def route_to(self, pose: Pose, things: Collection[str]) -> Route | None:
        """Return the way to the nearest of some things, if the layout seeks and there is one."""
        return None

    def legs(self, route: Route) -> list[Route]:
        """Cut a route into the parts that one sentence each should describe."""
        return route.legs()

    def halves(self, leg: Route) -> list[Route]:
        """Cut a leg that one sentence failed to describe, or return nothing if it cannot be cut."""
        return leg.halves()


def things_in(worlds: Iterable[Navigable]) -> list[str]:
    """Return the sorted names, like ``floor:blue``, of all that these worlds hold."""
    return sorted({thing for world in worlds for thing in world.things()})


def things_beside(world: Navigable, poses: Iterable[Pose]) -> set[str]:
    """Return the things that are on or beside a route."""
    return {thing for pose in poses for thing in world.look(pose).beside}


def rows_by_world(worlds: Sequence[Navigable]) -> dict[Navigable, list[int]]:
    """Return the positions at which each world stands in a list, so that its work can be one batch."""
    rows: dict[Navigable, list[int]] = {}
    for row, world in enumerate(worlds):
        rows.setdefault(world, []).append(row)
    return rows
