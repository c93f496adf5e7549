"""Random mazes, and random routes through any world."""

import random
from collections.abc import Sequence
from itertools import cycle, pairwise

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

    joined = _maze(places, generator, _LOOP_SHARE)
    return World(f"random-{seed}", objects, _halls(places, joined, floors, pictures, generator))


def _halls(
    places: list[Place],
    joined: set[frozenset[Place]],
    floors: Sequence[str],
    pictures: Sequence[str],
    generator: random.Random,
) -> dict[frozenset[Place], Hall]:
    """Give each straight hall a floor and a picture. The places must be in order."""
    halls: dict[frozenset[Place], Hall] = {}
    for place in places:
        for degrees in (90, 180):
            ends = frozenset((place, neighbour(place, degrees)))
            if ends in joined:
                behind = frozenset((place, neighbour(place, (degrees + 180) % 360)))
                halls[ends] = halls.get(behind) or Hall(generator.choice(floors), generator.choice(pictures))
    return halls


def made_up_word(generator: random.Random) -> str:
    return "".join(generator.choice("bdfgklmnprtvz") + generator.choice("aeiou") for _ in range(4))


def random_building(generator: random.Random, things: Sequence[str]) -> World:
    """Return a map of any shape: a maze, open rooms, or long corridors with halls off them.

    Args:
        things: What to furnish it with, named like ``object:sofa``.
    """
    width = generator.choice([3, 4, 5, 6, 7, 9, 14, 18, 22])
    height = generator.choice([3, 4, 5, 7])
    places = [(x, y) for x in range(width) for y in range(height)]
    joined = _maze(places, generator, generator.choice([0, 0.2, 0.4, 0.7, 1]))
    if generator.random() < 0.6:
        joined = _corridors(width, height, generator)
    if generator.random() < 0.5:
        joined = {frozenset((y, x) for x, y in ends) for ends in joined}
    places = sorted({place for ends in joined for place in ends})

    names = list(_names_of("object", things))
    generator.shuffle(names)
    furnished = generator.sample(places, max(2, round(len(places) * generator.uniform(0.1, 0.4))))
    objects = dict.fromkeys(places, "") | dict(zip(furnished, cycle(names)))
    halls = _halls(places, joined, _names_of("floor", things), _names_of("picture", things), generator)
    return World("building", objects, halls)


def _corridors(width: int, height: int, generator: random.Random) -> set[frozenset[Place]]:
    """Return a few corridors from wall to wall, a hall that joins them, and halls off them."""
    rows = generator.sample(range(height), generator.randint(1, 2))
    joined = {frozenset(((x, y), (x + 1, y))) for y in rows for x in range(width - 1)}
    joining = generator.randrange(width)
    side_share = generator.choice([0.25, 0.5, 0.7])
    for x in range(width):
        for top, bottom in pairwise(sorted({0, *rows, height - 1})):
            if x == joining or generator.random() < side_share:
                joined |= {frozenset(((x, y), (x, y + 1))) for y in range(top, bottom)}
    return joined


def _names_of(kind: str, things: Sequence[str] | None) -> Sequence[str]:
    """Return the names of the things of one kind, or only the empty name if there are none."""
    if things is None:
        return _SAIL_NAMES[kind]
    prefix = f"{kind}:"
    names = [thing.removeprefix(prefix) for thing in things if thing.startswith(prefix)]
    return names or [""]


def _maze(places: list[Place], generator: random.Random, loop_share: float) -> set[frozenset[Place]]:
    """Return the halls of a random spanning tree, and some more that make loops."""
    unvisited = set(places[1:])
    joined = set()
    for place in places:
        for degrees in (90, 180):
            other = neighbour(place, degrees)
            if other in unvisited and generator.random() < loop_share:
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
