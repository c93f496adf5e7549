"""Template sentences for walks on random maps: a corpus that needs no download."""

import random
from collections.abc import Iterator

from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.worlds.floor_plan import STEPS
from speaker_actor.worlds.generator import random_map, seeded_generator
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.routes import Pose

_COUNTS = ("one step", "two steps", "three steps", "four steps")
_SENTENCES_PER_PARAGRAPH = 4

# A clause's words, and the poses that following it leads through.
_Clause = tuple[str, list[Pose]]


def random_corpus(maps: int = 8, paragraphs: int = 60, seed: int = 0) -> Corpus:
    """Return ``paragraphs`` walks of four sentences on each of ``maps`` random maps."""
    generator = seeded_generator(seed)
    worlds = [random_map(generator.randrange(2**32)) for _ in range(maps)]
    examples = []
    for world in worlds:
        for paragraph in range(paragraphs):
            x, y = generator.choice(world.places)
            pose: Pose = (x, y, generator.choice(list(STEPS)))
            for _ in range(_SENTENCES_PER_PARAGRAPH):
                text, path = _random_sentence(world, pose, generator)
                examples.append(Example(text, world, path, str(paragraph)))
                pose = path[-1]
    return Corpus(examples)


def _random_sentence(world: World, start: Pose, generator: random.Random) -> tuple[str, list[Pose]]:
    """Return a sentence of one or two clauses, and its path."""
    clauses = []
    path = [start]
    for _ in range(generator.randint(1, 2)):
        options = [*_turning_clauses(world, path[-1]), *_walking_clauses(world, path[-1])]
        clause, poses = generator.choice(options)
        clauses.append(clause)
        path += poses
    return " and ".join(clauses), path


def _turning_clauses(world: World, pose: Pose) -> Iterator[_Clause]:
    """Yield each unambiguous clause that turns on the spot."""
    x, y, degrees = pose
    for side, turn in (("left", 270), ("right", 90), ("around", 180)):
        yield f"turn {side}", [(x, y, (degrees + turn) % 360)]
    halls = {heading: world.hall((x, y), heading) for heading in STEPS}
    floors = [hall.floor for hall in halls.values() if hall is not None]
    for heading, hall in halls.items():
        if hall is not None and floors.count(hall.floor) == 1:
            yield f"face the {hall.floor} hall", [(x, y, heading)]


def _walking_clauses(world: World, pose: Pose) -> Iterator[_Clause]:
    """Yield each unambiguous clause that walks straight ahead."""
    x, y, degrees = pose
    places = [place for _, place in world.sight((x, y), degrees)]
    ahead: list[Pose] = [(*place, degrees) for place in places]
    objects_met = {world.objects[x, y]}
    for steps, place in enumerate(places, 1):
        if steps <= len(_COUNTS):
            yield f"walk {_COUNTS[steps - 1]}", ahead[:steps]
        name = world.objects[place]
        if name and name not in objects_met:
            yield f"go to the {name}", ahead[:steps]
            yield f"walk to the {name}", ahead[:steps]
        objects_met.add(name)
    if ahead:
        yield "go to the end of the hall", ahead
