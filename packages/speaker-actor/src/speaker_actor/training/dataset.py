"""What the networks learn from: a corpus as numbers, and generated routes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.vocabulary import Vocabulary
from speaker_actor.nn.batches import Pair, TrainingPair, group_by_length, lengths_of
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import Observation
from speaker_actor.worlds.generator import random_map, random_routes
from speaker_actor.worlds.protocol import Navigable

_GENERATED_MAPS = 24
_ROUTES_PER_MAP = 120
# A plain command was said at this many poses with one meaning, which is this share of its uses.
_LEAST_POSES = 4
_LEAST_AGREEMENT = 0.75
# Batches of exactly one length would each teach when to stop, so lengths are blurred by this much.
_LENGTH_NOISE = 0.5


class PlainCommand(NamedTuple):
    """A sentence, such as "turn left", that means the same actions wherever it is said."""

    words: Sequence[int]
    actions: Sequence[int]


class Dataset:
    """A corpus's sentences over one table of poses.

    Args:
        generate_routes: Also make routes without sentences, on the corpus's maps and on random ones.

    Attributes:
        variants: For each sentence, a pair from each pose at which it may start. A sentence whose start
            heading is unknown holds for all four, and so teaches four routes.
    """

    def __init__(
        self,
        corpus: Corpus,
        vocabulary: Vocabulary,
        things: Sequence[str],
        observation: Observation,
        generate_routes: bool = False,
    ) -> None:
        route_counts = _route_counts(corpus.worlds, things) if generate_routes else {}
        self.table = PoseTable([*corpus.worlds, *route_counts], things, observation)
        self.generated_routes: list[Pair] = []
        for world, count in route_counts.items():
            for route in random_routes(world, count, legs=1):
                self.generated_routes.append(self.table.pair((), world, route))

        self.variants: list[list[TrainingPair]] = []
        for paragraph in corpus.paragraphs():
            previous = None
            for example in paragraph:
                pairs = self._pairs_of(example, vocabulary)
                self.variants.append([TrainingPair(pair, previous) for pair in pairs])
                # The variants take turns as the context of the next sentence.
                previous = pairs[len(self.variants) % len(pairs)]

    def _pairs_of(self, example: Example, vocabulary: Vocabulary) -> list[Pair]:
        world = example.world
        words = vocabulary.encode(example.text)
        routes = [world.trace([start, *example.path[1:]]) for start in world.possible_poses(example.path[0])]
        return [self.table.pair(words, world, route) for route in routes]

    def draw_epoch(self, generator: np.random.Generator) -> list[TrainingPair]:
        """Return each sentence once, in one of its variants."""
        # A sentence has one variant or four.
        draws = generator.integers(4, size=len(self.variants)).tolist()
        return [variants[draw % len(variants)] for variants, draw in zip(self.variants, draws, strict=True)]

    def draw_routes(self, count: int, generator: np.random.Generator) -> list[Pair]:
        return draw_pairs(self.generated_routes, count, generator)

    def plain_commands(self, links: NDArray[np.float32]) -> list[PlainCommand]:
        """Return the sentences without a name that mean the same actions wherever they were said."""
        uses_by_words = defaultdict(set)
        for variants in self.variants:
            if len(variants) == 1:
                pair = variants[0].pair
                uses_by_words[tuple(pair.words)].add((pair.poses[0], tuple(pair.actions)))
        commands = []
        for words, uses in uses_by_words.items():
            [(actions, count)] = Counter(actions for _, actions in uses).most_common(1)
            has_name = links[list(words)].any()
            if count >= max(_LEAST_POSES, _LEAST_AGREEMENT * len(uses)) and not has_name:
                commands.append(PlainCommand(words, actions[:-1]))
        return commands

    def draw_commands(
        self, commands: Sequence[PlainCommand], count: int, generator: np.random.Generator
    ) -> list[TrainingPair]:
        """Carry out ``count`` commands from random poses, and return those that meet no wall."""
        draws = generator.integers([len(commands), len(self.table.poses)], size=(count, 2)).tolist()
        examples = []
        for number, start in draws:
            pair = self.table.walk(commands[number].words, start, commands[number].actions)
            if all(before != after for before, after in pairwise(pair.poses)):
                examples.append(TrainingPair(pair))
        return examples


def _route_counts(corpus_worlds: Sequence[Navigable], things: Sequence[str]) -> dict[Navigable, int]:
    """Generate maps, and return how many routes each world gets. The corpus's get a quarter of them."""
    on_generated_maps = _GENERATED_MAPS * _ROUTES_PER_MAP
    counts = dict.fromkeys(corpus_worlds, on_generated_maps // (3 * len(corpus_worlds)) + 1)
    for seed in range(1, _GENERATED_MAPS + 1):
        counts[random_map(seed, things=things)] = _ROUTES_PER_MAP
    return counts


def draw_pairs(pairs: Sequence[Pair], count: int, generator: np.random.Generator) -> list[Pair]:
    """Draw with replacement."""
    return [pairs[index] for index in generator.integers(len(pairs), size=count)]


def shuffled_batches(
    examples: Sequence[TrainingPair], size: int, generator: np.random.Generator
) -> list[list[TrainingPair]]:
    """Return all the examples, in batches of roughly similar lengths so that little is padding."""
    lengths = lengths_of([example.pair for example in examples])
    groups = group_by_length(lengths * generator.lognormal(0, _LENGTH_NOISE, lengths.shape), size)
    return [[examples[row] for row in groups[number]] for number in generator.permutation(len(groups))]
