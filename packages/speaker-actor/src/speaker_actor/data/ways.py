"""What the readers of OpenStreetMap and GeoJSON share: which ways are streets, and joining them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from speaker_actor.worlds.landmarks import Landmark
from speaker_actor.worlds.streets import Streets

# Nodes of an extract may be a metre apart, so being one node from the goal is too strict a rule there.
_TOLERANCE_METRES = 12.0
_NO_WALKING = (
    "motorway",
    "motorway_link",
    "construction",
    "proposed",
    "abandoned",
    "razed",
    "raceway",
    "busway",
)
_NOT_A_STREET = ("platform", "bus_stop", "corridor", "elevator", "bus_guideway", "services", "rest_area")


def is_walkable(tags: Mapping[str, object]) -> bool:
    """Say whether a way is a street or a path. A pavement is none: directions name the street beside it."""
    if tags.get("highway") in (None, *_NO_WALKING, *_NOT_A_STREET) or tags.get("foot") == "no":
        return False
    is_closed = tags.get("access") in ("no", "private") and tags.get("foot") not in (
        "yes",
        "designated",
        "permissive",
    )
    is_pavement = tags.get("footway") in ("sidewalk", "crossing", "traffic_island")
    is_driveway = tags.get("service") in ("driveway", "parking_aisle", "drive-through")
    return not (is_closed or is_pavement or is_driveway)


class Ways:
    """Collects lines of nodes."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._coordinates: list[tuple[float, float]] = []
        self._links: list[tuple[int, int]] = []
        self._street_names: list[str] = []

    def add(self, name: str, nodes: Iterable[tuple[int, float, float]]) -> None:
        """Add a street through some nodes, each an id, a latitude and a longitude."""
        numbers = []
        for node, latitude, longitude in nodes:
            numbers.append(self._numbers.setdefault(node, len(self._numbers)))
            if numbers[-1] == len(self._coordinates):
                self._coordinates.append((latitude, longitude))
        self._links += pairwise(numbers)
        self._street_names += [name] * (len(numbers) - 1)

    def streets(self, path: StrPath, landmarks: Sequence[Landmark]) -> Streets:
        """Return the map, named after its file."""
        name = Path(path).name.partition(".")[0]
        nodes = list(self._numbers)
        try:
            return Streets(
                name, nodes, self._coordinates, self._links, landmarks, self._street_names, _TOLERANCE_METRES
            )
        except InputError as error:
            raise InputError(str(error), path) from error
