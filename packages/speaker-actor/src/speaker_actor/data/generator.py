"""Random maps, and template sentences for routes on them: data that needs no download."""

import random
from collections.abc import Iterator, Sequence

from rl_core.runtime.settings import check_number
from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.worlds.grid import STEPS, Action, Hall, Place, Pose, Route, World, neighbour

_OBJECTS = ("barstool", "chair", "easel", "hatrack", "lamp", "sofa")
_FLOORS = ("blue", "brick", "concrete", "flower", "grass", "gravel", "wood", "yellow")
_PICTURES = ("butterfly", "fish", "tower")
_COUNTS = ("one step", "two steps", "three steps", "four steps")


def random_map(seed: int = 0, size: int = 6, things: Sequence[str] | None = None) -> World:
    """Return a connected maze of ``size`` × ``size`` places, with one floor along each straight hall.

    Args:
        things: What to furnish it with, named like ``object:sofa``. By default, SAIL's.
    """
    items, floors, pictures = (
        usual if things is None else [t.removeprefix(kind) for t in things if t.startswith(kind)] or [""]
        for kind, usual in (("object:", _OBJECTS), ("floor:", _FLOORS), ("picture:", _PICTURES))
    )
    check_number("size", size, 2, 100, whole=True)
    draw = random.Random(seed)
    places = [(x, y) for x in range(size) for y in range(size)]
    objects = {place: draw.choice(items) if draw.random() < 0.3 else "" for place in places}
    joined = _maze(places, draw)
    halls: dict[frozenset[Place], Hall] = {}
    for place in places:
        for degrees in (90, 180):
            if (ends := frozenset((place, neighbour(place, degrees)))) in joined:
                behind = halls.get(frozenset((place, neighbour(place, (degrees + 180) % 360))))
                halls[ends] = behind or Hall(draw.choice(floors), draw.choice(pictures))
    return World(f"random-{seed}", objects, halls)


def _maze(places: list[Place], draw: random.Random) -> set[frozenset[Place]]:
    """Return a random spanning tree's halls, and some more that make loops."""
    unvisited, trail = set(places[1:]), [places[0]]
    inner = [(place, neighbour(place, degrees)) for place in places for degrees in (90, 180)]
    joined = {frozenset(pair) for pair in inner if pair[1] in unvisited and draw.random() < 0.3}
    while trail:
        options = [place for degrees in STEPS if (place := neighbour(trail[-1], degrees)) in unvisited]
        if options:
            trail.append(draw.choice(options))
            unvisited.remove(trail[-1])
            joined.add(frozenset(trail[-2:]))
        else:
            trail.pop()
    return joined


def random_routes(world: World, count: int, seed: int = 0, legs: int | None = None) -> list[Route]:
    """Return shortest routes between random poses.

    Args:
        legs: Keep at most this many straight runs of each, with or without the turns before and after them.
    """
    draw, routes = random.Random(seed), []
    places = list(world.objects)
    for _ in range(count):
        start = goal = draw.choice(places)
        # A random walk finds a goal that can be reached, and is near however large the map.
        for _ in range(draw.randint(2, 8)):
            goal = draw.choice(
                [goal, *(place for degrees in STEPS for _, place in world.sight(goal, degrees))]
            )
        route = world.shortest_route((*start, draw.choice(list(STEPS))), (*goal, draw.choice(list(STEPS))))
        routes.append(route if legs is None else _shortened(route, legs, draw))
    return routes


def _shortened(route: Route, legs: int, draw: random.Random) -> Route:
    forward = [action == Action.FORWARD for action in route.actions]
    changes = [
        0,
        *(step for step in range(1, len(forward)) if forward[step] != forward[step - 1]),
        len(forward),
    ]
    first = draw.randrange(len(changes) - 1)
    # Stretches of turns and of steps alternate.
    most = 2 * legs + (not forward[changes[first]] if forward else 0)
    return route.part(changes[first], changes[min(first + draw.randint(1, most), len(changes) - 1)])


def _legs(world: World, pose: Pose) -> Iterator[tuple[str, list[Pose]]]:
    """Yield each unambiguous clause that can be followed from ``pose``, with the poses after it."""
    x, y, degrees = pose
    for side, turn in (("left", 270), ("right", 90), ("around", 180)):
        yield f"turn {side}", [(x, y, (degrees + turn) % 360)]
    floors = {heading: hall.floor for heading in STEPS if (hall := world.hall((x, y), heading))}
    for heading, floor in floors.items():
        if list(floors.values()).count(floor) == 1:
            yield f"face the {floor} hall", [(x, y, heading)]
    ahead = [(*place, degrees) for _, place in world.sight((x, y), degrees)]
    objects = [world.objects[x, y], *(world.objects[step[:2]] for step in ahead)]
    for steps in range(1, len(ahead) + 1):
        if steps <= len(_COUNTS):
            yield f"walk {_COUNTS[steps - 1]}", ahead[:steps]
        if objects[steps] and objects[steps] not in objects[:steps]:
            yield from ((f"{verb} to the {objects[steps]}", ahead[:steps]) for verb in ("go", "walk"))
    if ahead:
        yield "go to the end of the hall", ahead


def random_corpus(maps: int = 8, paragraphs: int = 60, seed: int = 0) -> Corpus:
    """Return ``paragraphs`` walks of four sentences on each of ``maps`` random maps."""
    draw, examples = random.Random(seed), []
    for world in [random_map(draw.randrange(2**32)) for _ in range(maps)]:
        for paragraph in range(paragraphs):
            path: list[Pose] = [(*draw.choice(list(world.objects)), draw.choice(list(STEPS)))]
            for _ in range(4):
                clauses, path = [], path[-1:]
                for _ in range(draw.randint(1, 2)):
                    clause, poses = draw.choice(list(_legs(world, path[-1])))
                    clauses.append(clause)
                    path += poses
                examples.append(Example(" and ".join(clauses), world, path, str(paragraph)))
    return Corpus(examples)
