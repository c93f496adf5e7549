"""What the networks learn from: a corpus as numbers, and generated routes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speaker_actor.data.corpus import Corpus
from speaker_actor.data.generator import random_map, random_routes
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.nn.pose_table import Atlas, Pair, similar
from speaker_actor.worlds.grid import STEPS, UNKNOWN_HEADING

_GENERATED_MAPS, _ROUTES_PER_MAP = 24, 120
# A plain command was said at this many poses with one meaning, which is this share of its uses.
_LEAST_PLACES, _LEAST_AGREEMENT = 4, 0.75
# Batches of exactly one length would each teach when to stop.
_LENGTH_NOISE = 0.5


class Lesson(NamedTuple):
    """A pair, and the one before it in its paragraph."""

    pair: Pair
    previous: Pair | None = None


class Lessons:
    """A corpus, and with ``generates`` some routes on its maps and on random ones, over one atlas."""

    def __init__(
        self, corpus: Corpus, vocabulary: Vocabulary, things: Sequence[str], observation: str, generates: bool
    ) -> None:
        worlds = corpus.worlds
        generated = (
            [random_map(seed, things=things) for seed in range(1, _GENERATED_MAPS + 1)] if generates else []
        )
        self.atlas = atlas = Atlas([*worlds, *generated], things, observation)
        # The corpus's own maps get a quarter of the routes.
        shares = [
            (w, _GENERATED_MAPS * _ROUTES_PER_MAP // (3 * len(worlds)) + 1) for w in worlds if generates
        ]
        self.routes = [
            atlas.pair((), world, route)
            for world, count in [*shares, *((world, _ROUTES_PER_MAP) for world in generated)]
            for route in random_routes(world, count, legs=1)
        ]
        # A sentence whose start heading is unknown holds for all four, and so teaches four routes.
        self.variants: list[list[Lesson]] = []
        for paragraph in corpus.paragraphs():
            previous = None
            for example in paragraph:
                world, words = example.world, vocabulary.encode(example.text)
                headings = list(STEPS) if example.path[0][2] == UNKNOWN_HEADING else [0]
                pairs = [atlas.pair(words, world, world.trace(example.path, heading)) for heading in headings]
                self.variants.append([Lesson(pair, previous) for pair in pairs])
                previous = pairs[len(self.variants) % len(pairs)]

    def draw(self, generator: np.random.Generator) -> list[Lesson]:
        """Return each sentence once."""
        draws = generator.integers(len(STEPS), size=len(self.variants)).tolist()
        return [variants[draw % len(variants)] for variants, draw in zip(self.variants, draws, strict=True)]

    def plain_commands(self, links: NDArray[np.float32]) -> list[Pair]:
        """Return the sentences without a name that mean the same actions wherever they were said."""
        uses = defaultdict(set)
        for pair in (variants[0].pair for variants in self.variants if len(variants) == 1):
            uses[tuple(pair.words)].add((pair.poses[0], tuple(pair.actions)))
        commands = []
        for words, own in uses.items():
            [(actions, count)] = Counter(actions for _, actions in own).most_common(1)
            if count >= max(_LEAST_PLACES, _LEAST_AGREEMENT * len(own)) and not links[list(words)].any():
                commands.append(Pair(words, (), actions[:-1]))
        return commands

    def drills(self, commands: Sequence[Pair], count: int, generator: np.random.Generator) -> list[Lesson]:
        """Return up to ``count`` commands, carried out from random poses."""
        draws = generator.integers([len(commands), len(self.atlas.poses)], size=(count, 2)).tolist()
        pairs = (
            self.atlas.walk(commands[number].words, start, commands[number].actions)
            for number, start in draws
        )
        return [Lesson(pair) for pair in pairs if all(a != b for a, b in pairwise(pair.poses))]

    def draw_routes(self, count: int, generator: np.random.Generator) -> list[Pair]:
        return [self.routes[index] for index in generator.integers(len(self.routes), size=count)]


def batches(lessons: Sequence[Lesson], size: int, generator: np.random.Generator) -> Iterator[list[Lesson]]:
    """Yield all lessons, in batches of roughly similar lengths so that little is padding."""
    lengths = np.array([(len(lesson.pair.words), len(lesson.pair.poses)) for lesson in lessons])
    groups = similar(lengths * generator.lognormal(0, _LENGTH_NOISE, lengths.shape), size)
    for number in generator.permutation(len(groups)):
        yield [lessons[row] for row in groups[number]]
