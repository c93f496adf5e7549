"""Random mazes, and random routes through any world."""

import random
from collections.abc import Sequence

from rl_core.runtime.settings import check_number, check_seed
from speaker_actor.worlds.floor_plan import STEPS, Hall, Place, neighbour
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Action, Route

_SAIL_NAMES = {
    "object": ("barstool", "chair", "easel", "hatrack", "lamp", "sofa"),
    "floor": ("blue", "brick", "concrete", "flower", "grass", "gravel", "wood", "yellow"),
    "picture": ("butterfly", "fish", "tower"),
}
# The shares of places that get an object, and of neighbours that are joined whatever the maze needs.
_OBJECT_SHARE = 0.3
_LOOP_SHARE = 0.3


def seeded_generator(seed: int) -> random.Random:
    """Return Python's generator. A negative seed is refused, since it would repeat the positive one."""
    check_seed(seed)
    return random.Random(int(seed))


def random_map(seed: int = 0, size: int = 6, things: Sequence[str] | None = None) -> World:
    """Return a connected maze of ``size`` × ``size`` places, with one floor along each straight hall.

    Args:
        things: What to furnish it with, named like ``object:sofa``. By default, SAIL's.
    """
    check_number("size", size, 2, 100, whole=True)
    generator = seeded_generator(seed)
    object_names = _names_of("object", things)
    floors = _names_of("floor", things)
    pictures = _names_of("picture", things)

    places = [(x, y) for x in range(size) for y in range(size)]
    objects = {}
    for place in places:
        objects[place] = generator.choice(object_names) if generator.random() < _OBJECT_SHARE else ""

    joined = _maze(places, generator)
    halls: dict[frozenset[Place], Hall] = {}
    for place in places:
        for degrees in (90, 180):
            ends = frozenset((place, neighbour(place, degrees)))
            if ends in joined:
                behind = frozenset((place, neighbour(place, (degrees + 180) % 360)))
                halls[ends] = halls.get(behind) or Hall(generator.choice(floors), generator.choice(pictures))
    return World(f"random-{seed}", objects, halls)


def _names_of(kind: str, things: Sequence[str] | None) -> Sequence[str]:
    """Return the names of the things of one kind, or only the empty name if there are none."""
    if things is None:
        return _SAIL_NAMES[kind]
    prefix = f"{kind}:"
    names = [thing.removeprefix(prefix) for thing in things if thing.startswith(prefix)]
    return names or [""]


def _maze(places: list[Place], generator: random.Random) -> set[frozenset[Place]]:
    """Return the halls of a random spanning tree, and some more that make loops."""
    unvisited = set(places[1:])
    joined = set()
    for place in places:
        for degrees in (90, 180):
            other = neighbour(place, degrees)
            if other in unvisited and generator.random() < _LOOP_SHARE:
                joined.add(frozenset((place, other)))

    trail = [places[0]]
    while trail:
        around = [neighbour(trail[-1], degrees) for degrees in STEPS]
        options = [place for place in around if place in unvisited]
        if options:
            trail.append(generator.choice(options))
            unvisited.remove(trail[-1])
            joined.add(frozenset(trail[-2:]))
        else:
            trail.pop()
    return joined


def random_routes(world: Navigable, count: int, seed: int = 0, legs: int | None = None) -> list[Route]:
    """Return shortest routes between random poses.

    Args:
        legs: Keep at most this many straight runs of each, with or without the turns before and after them.
    """
    generator = seeded_generator(seed)
    routes = []
    for _ in range(count):
        route = world.random_route(generator)
        routes.append(route if legs is None else _random_part(route, legs, generator))
    return routes


def _random_part(route: Route, legs: int, generator: random.Random) -> Route:
    """Return a few of a route's stretches, which are of turns and of steps alternately."""
    is_forward = [action == Action.FORWARD for action in route.actions]
    changes = [step for step in range(1, len(is_forward)) if is_forward[step] != is_forward[step - 1]]
    bounds = [0, *changes, len(is_forward)]
    first = generator.randrange(len(bounds) - 1)
    most_stretches = 2 * legs
    if is_forward and not is_forward[bounds[first]]:
        most_stretches += 1
    last = min(first + generator.randint(1, most_stretches), len(bounds) - 1)
    return route.part(bounds[first], bounds[last])
