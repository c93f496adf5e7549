"""Places on a grid, the halls between them, and the rules for moving along those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rl_core import InputError
from speaker_actor.worlds.routes import Action, Pose

MAX_PLACES = 10_000
# The step that each heading takes. Degrees run clockwise, and y grows downward.
STEPS = {0: (0, -1), 90: (1, 0), 180: (0, 1), 270: (-1, 0)}
UNKNOWN_HEADING = -1
_TURNS = {Action.LEFT: -90, Action.RIGHT: 90, Action.STOP: 0}

Place = tuple[int, int]


class Hall(NamedTuple):
    """One step's stretch of hall: its floor and the picture on its wall, or empty strings."""

    floor: str
    picture: str


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """Places, each with an object or an empty string, and the halls that join neighbouring ones."""

    name: str
    objects: Mapping[Place, str]
    halls: Mapping[frozenset[Place], Hall]

    def __post_init__(self) -> None:
        if not 0 < len(self.objects) <= MAX_PLACES:
            raise InputError(f"a map needs from 1 to {MAX_PLACES:,} places, not {len(self.objects):,}")
        for ends in self.halls:
            check_hall(ends, self.objects)

    @cached_property
    def places(self) -> list[Place]:
        return list(self.objects)

    @cached_property
    def neighbours(self) -> dict[Place, list[Place]]:
        """The places that a hall joins to each."""
        joined: dict[Place, list[Place]] = {place: [] for place in self.objects}
        for one, other in self.halls:
            joined[one].append(other)
            joined[other].append(one)
        return joined

    def hall(self, place: Place, degrees: int) -> Hall | None:
        return self.halls.get(frozenset((place, neighbour(place, degrees))))

    def sight(self, place: Place, degrees: int) -> Iterator[tuple[Hall, Place]]:
        """Yield each hall in a straight, unbroken line, with the place at its far end."""
        hall = self.hall(place, degrees)
        while hall is not None:
            place = neighbour(place, degrees)
            yield hall, place
            hall = self.hall(place, degrees)

    def move(self, pose: Pose, action: Action) -> Pose | None:
        """Return the pose after an action, or ``None`` if a wall is in the way."""
        x, y, degrees = pose
        if action != Action.FORWARD:
            return x, y, (degrees + _TURNS[action]) % 360
        if self.hall((x, y), degrees) is None:
            return None
        return *neighbour((x, y), degrees), degrees

    def things_at(self, place: Place) -> list[str]:
        """Return the name of the place's object, like ``object:sofa``, if it has one."""
        name = self.objects[place]
        return [f"object:{name}"] if name else []


def things_on(hall: Hall | None) -> list[str]:
    """Return the names of a hall's floor and picture, like ``floor:blue``, if it has them."""
    things = []
    if hall is not None and hall.floor:
        things.append(f"floor:{hall.floor}")
    if hall is not None and hall.picture:
        things.append(f"picture:{hall.picture}")
    return things


def neighbour(place: Place, degrees: int) -> Place:
    dx, dy = STEPS[degrees]
    return place[0] + dx, place[1] + dy


def check_hall(ends: frozenset[Place], places: Mapping[Place, str]) -> None:
    missing = [end for end in ends if end not in places]
    if missing:
        raise InputError(f"a hall ends at {min(missing)}, which is not a place on the map")
    if not any(neighbour(min(ends), degrees) in ends for degrees in STEPS):
        raise InputError(f"a hall must join two places one step apart, not {sorted(ends)}")
