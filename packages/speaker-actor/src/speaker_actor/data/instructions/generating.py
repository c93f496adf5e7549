"""Generating many instructions, on many maps."""

import random
from collections.abc import Sequence

from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.instructions.clauses import Instruction
from speaker_actor.data.instructions.in_halls import HallWriter, random_things
from speaker_actor.data.instructions.wording import Split, Wording
from speaker_actor.settings import WorldKind
from speaker_actor.worlds.generator import random_building, seeded_generator

_SENTENCES_PER_BUILDING = 120
_SENTENCES_PER_TOWN = 2000


def generate_instructions(
    world: WorldKind, count: int, seed: int = 0, things: Sequence[str] = (), split: Split = "training"
) -> list[Instruction]:
    """Return sentences with their routes, on generated maps with made-up names. Some cannot be carried out.

    Args:
        things: Some of the grids are furnished with these instead.
        split: Which wordings to use.
    """
    generator = seeded_generator(seed)
    instructions: list[Instruction] = []
    while len(instructions) < count:
        if world == "streets":
            wanted = min(_SENTENCES_PER_TOWN, count - len(instructions))
            instructions += [own for walk in _walks(generator, wanted, split, True) for own in walk]
        else:
            building = random_building(generator, random_things(generator, things))
            writer = HallWriter(building, Wording("halls", generator, split), generator, split == "training")
            instructions += [writer.instruction() for _ in range(_SENTENCES_PER_BUILDING)]
    generator.shuffle(instructions)
    return instructions[:count]


def _walks(
    generator: random.Random, n_sentences: int, split: Split, may_fail: bool
) -> list[list[Instruction]]:
    """Return walks through one new town, with at least so many sentences in all."""
    # Only streets need scipy.
    from speaker_actor.data.instructions.in_streets import StreetWriter
    from speaker_actor.worlds.towns import random_town

    writer = StreetWriter(
        random_town(generator.randrange(2**32)), Wording("streets", generator, split), generator
    )
    walks = []
    while n_sentences > 0:
        walks.append(writer.directions(may_fail))
        n_sentences -= len(walks[-1])
    return walks


def random_directions(towns: int = 4, sentences: int = 600, seed: int = 0) -> Corpus:
    """Return walking directions of a few sentences each, about ``sentences`` in each of some random towns."""
    generator = seeded_generator(seed)
    examples = []
    for _ in range(towns):
        for number, walk in enumerate(_walks(generator, sentences, "training", may_fail=False)):
            examples += [Example(own.text, own.world, own.route.poses, str(number)) for own in walk]
    return Corpus(examples)
