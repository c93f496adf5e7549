"""What the networks learn from: a corpus as numbers, generated instructions, and routes without a text."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np

from speaker_actor.clause_network import CutSentence
from speaker_actor.data.corpus import Corpus, Example
from speaker_actor.data.instructions import Instruction
from speaker_actor.data.reading import Reader, Sentence
from speaker_actor.nn.batches import Pair, TrainingPair, group_by_length, lengths_of
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.training.alignment import Passage
from speaker_actor.worlds.generator import random_map, random_routes
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Action

_GENERATED_MAPS = 24
_ROUTES_PER_MAP = 120
# A plain command was said at this many poses with one meaning, which is this share of its uses.
_LEAST_POSES = 4
_LEAST_AGREEMENT = 0.75
# Batches of exactly one length would each teach when to stop, so lengths are blurred by this much.
_LENGTH_NOISE = 0.5
# Generated routes are long and many, so their padding costs more.
_LENGTH_NOISE_WITH_GENERATED = 0.15
# One paragraph in so many is held out to calibrate on, up to a number of them, if there are enough texts.
_HOLD_OUT_ONE_IN = 10
_MOST_HELD_OUT = 250
_LEAST_TEXTS_TO_CALIBRATE = 500
# A corpus that generated sentences far outnumber is repeated in each epoch, up to so many times.
_MOST_REPEATS = 8
_MOST_GENERATED_FOR_EACH = 4
_WHOLE_ONE_IN = 5


class PlainCommand(NamedTuple):
    """A sentence, such as "turn left", that means the same actions wherever it is said."""

    sentence: Sentence
    actions: Sequence[int]


class Texts:
    """Some paragraphs of a corpus, as pairs.

    Attributes:
        variants: For each text of one sentence, a pair from each pose at which it may start. A sentence
            whose start heading is unknown holds for all four, and so teaches four routes.
        passages: The texts of several sentences.
        ends: The step at which each of those sentences is taken to end, one passage after another.
    """

    def __init__(self, paragraphs: Sequence[Sequence[Example]], reader: Reader, table: PoseTable) -> None:
        self.paragraphs: list[list[Passage]] = []
        self.variants: list[list[TrainingPair]] = []
        self.passages: list[Passage] = []
        for paragraph in paragraphs:
            self.paragraphs.append([])
            previous = None
            for example in paragraph:
                previous = self._add(example, reader, table, previous)
        self.ends = np.array([end for passage in self.passages for end in passage.even_ends()], np.int64)

    def _add(self, example: Example, reader: Reader, table: PoseTable, previous: Pair | None) -> Pair | None:
        """Add a text, and return the pair that the next one follows."""
        world = example.world
        starts = world.possible_poses(example.path[0])
        sentences = reader.read(example.text, world, starts[0])
        pairs = [table.pair(sentences[0], world, world.trace([start, *example.path[1:]])) for start in starts]
        passage = Passage(sentences, pairs[0])
        self.paragraphs[-1].append(passage)
        if len(sentences) > 1:
            self.passages.append(passage)
            return None
        self.variants.append([TrainingPair(pair, previous) for pair in pairs])
        # The variants take turns as the context of the next sentence.
        return pairs[len(self.variants) % len(pairs)]

    def __len__(self) -> int:
        return len(self.variants) + len(self.ends)

    def aligned(self) -> list[TrainingPair]:
        """Return the passages' sentences, each with its part of the route."""
        ends = iter(self.ends.tolist())
        examples: list[TrainingPair] = []
        for passage in self.passages:
            pairs = passage.pairs(list(islice(ends, len(passage.sentences))))
            examples += map(TrainingPair, pairs, [None, *pairs])
        return examples

    def draw(self, generator: np.random.Generator) -> list[TrainingPair]:
        """Return each sentence once, in one of its variants."""
        # A sentence has one variant or four.
        draws = generator.integers(4, size=len(self.variants)).tolist()
        drawn = [variants[draw % len(variants)] for variants, draw in zip(self.variants, draws, strict=True)]
        return drawn + self.aligned()


class Dataset:
    """A corpus, and generated instructions, over one table of poses.

    Attributes:
        held_out: The paragraphs that confidence is calibrated on. The networks learn from them after that.
    """

    def __init__(
        self, corpus: Corpus, reader: Reader, table: PoseTable, instructions: Sequence[Instruction] = ()
    ) -> None:
        self.corpus = corpus
        self.table = table
        paragraphs = corpus.paragraphs()
        settings = table.settings
        held_out = range(0)
        if (
            settings.min_confidence > 0
            and settings.actors
            and len(corpus.examples) >= _LEAST_TEXTS_TO_CALIBRATE
        ):
            stride = max(_HOLD_OUT_ONE_IN, len(paragraphs) // _MOST_HELD_OUT)
            held_out = range(stride - 1, len(paragraphs), stride)
        self.training = Texts(
            [own for row, own in enumerate(paragraphs) if row not in held_out], reader, table
        )
        self.held_out = Texts([paragraphs[row] for row in held_out], reader, table)

        self.cut_sentences: list[CutSentence] = []
        self._for_actors = [pair for own in instructions for pair in self._pairs_of(own, reader)]
        if self.cut_sentences:
            # The actors learn people's sentences whole, so their like need no cuts.
            self.cut_sentences += [CutSentence(own[0].pair.sentence, ()) for own in self.training.variants]
        self._for_speakers = [pair for pair in self._for_actors if pair.actions[-1] == Action.STOP]
        wanted = settings.generated / _MOST_GENERATED_FOR_EACH / len(self.training)
        self.repeats = min(max(math.floor(wanted), 1), _MOST_REPEATS)

    def _pairs_of(self, instruction: Instruction, reader: Reader) -> list[Pair]:
        """Return the pairs of an instruction's clauses, and note where it is cut into them."""
        text, world, route, ending, clauses, is_reversed = instruction
        sentence = reader.read(text, world, route.poses[0])[0]
        if len(clauses) < 2:
            self.cut_sentences += [CutSentence(sentence, ())] * len(clauses)
            return [self.table.pair(sentence, world, route, ending)]
        pairs = [
            self.table.pair(reader.read(own.text, world, own.route.poses[0])[0], world, own.route, own.ending)
            for own in clauses
        ]
        cuts = list(accumulate(len(own.sentence.words) for own in pairs))
        self.cut_sentences.append(CutSentence(sentence, cuts, is_reversed))
        # The clause network misses some cuts, so the actors also meet some sentences whole.
        if len(clauses) == 2 and len(self.cut_sentences) % _WHOLE_ONE_IN == 0:
            pairs.append(self.table.pair(sentence, world, route, ending))
        return pairs

    def draw_epoch(self, generator: np.random.Generator) -> list[TrainingPair]:
        """Return the corpus's sentences for one epoch."""
        return [example for _ in range(self.repeats) for example in self.training.draw(generator)]

    def draw_generated(
        self, count: int, for_actor: bool, generator: np.random.Generator
    ) -> list[TrainingPair]:
        """Return generated instructions. Only an actor gets those that end in giving up or in seeking."""
        pairs = self._for_actors if for_actor else self._for_speakers
        return list(map(TrainingPair, draw_pairs(pairs, count, generator))) if count and pairs else []

    @cached_property
    def generated_routes(self) -> list[Pair]:
        """Routes of one leg without a text, on the corpus's maps and, for a grid, on random ones."""
        pairs = []
        for world, count in self._route_counts().items():
            routes = random_routes(world, count, legs=1)
            pairs += [self.table.pair(Sentence(), world, route) for route in routes]
        return pairs

    def _route_counts(self) -> dict[Navigable, int]:
        """Return how many routes each world gets. Beside random maps, the corpus's get a quarter of them."""
        worlds = self.corpus.worlds
        on_generated_maps = _GENERATED_MAPS * _ROUTES_PER_MAP
        if self.table.layout.is_dense:
            return dict.fromkeys(worlds, on_generated_maps // len(worlds) + 1)
        counts = dict.fromkeys(worlds, on_generated_maps // (3 * len(worlds)) + 1)
        for seed in range(1, _GENERATED_MAPS + 1):
            counts[random_map(seed, things=self.table.things)] = _ROUTES_PER_MAP
        return counts

    def draw_routes(self, count: int, generator: np.random.Generator) -> list[Pair]:
        return draw_pairs(self.generated_routes, count, generator)

    def plain_commands(self) -> list[PlainCommand]:
        """Return the sentences without a name that mean the same actions wherever they were said."""
        uses_by_sentence = defaultdict(set)
        for variants in self.training.variants:
            pair = variants[0].pair
            if len(variants) == 1 and not pair.sentence.links:
                uses_by_sentence[Sentence(pair.sentence.words)].add((pair.poses[0], tuple(pair.actions)))
        commands = []
        for sentence, uses in uses_by_sentence.items():
            [(actions, count)] = Counter(actions for _, actions in uses).most_common(1)
            if count >= max(_LEAST_POSES, _LEAST_AGREEMENT * len(uses)):
                commands.append(PlainCommand(sentence, actions[:-1]))
        return commands

    def draw_commands(
        self, commands: Sequence[PlainCommand], count: int, generator: np.random.Generator
    ) -> list[TrainingPair]:
        """Carry out commands, facing any way at the corpus's places. Return those that meet no wall."""
        poses = sorted({pose for variants in self.training.variants for pose in variants[0].pair.poses})
        examples = []
        for number, row, turns in generator.integers(
            [len(commands), len(poses), 4], size=(count, 3)
        ).tolist():
            start = self.table.walk(Sentence(), poses[row], [Action.RIGHT] * turns).poses[-1]
            pair = self.table.walk(commands[number].sentence, start, commands[number].actions)
            if all(before != after for before, after in pairwise(pair.poses)):
                examples.append(TrainingPair(pair))
        return examples


def draw_pairs(pairs: Sequence[Pair], count: int, generator: np.random.Generator) -> list[Pair]:
    """Draw with replacement."""
    return [pairs[index] for index in generator.integers(len(pairs), size=count)]


def shuffled_batches(
    examples: Sequence[TrainingPair], size: int, generator: np.random.Generator, has_generated: bool
) -> list[list[TrainingPair]]:
    """Return all the examples, in batches of roughly similar lengths so that little is padding."""
    lengths = lengths_of([example.pair for example in examples])
    noise = _LENGTH_NOISE_WITH_GENERATED if has_generated else _LENGTH_NOISE
    groups = group_by_length(lengths * generator.lognormal(0, noise, lengths.shape), size)
    return [[examples[row] for row in groups[number]] for number in generator.permutation(len(groups))]
