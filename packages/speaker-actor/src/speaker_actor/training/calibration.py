"""Fitting a model's confidence on texts that its networks have not yet learned from."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import torch

from speaker_actor.data.instructions import generate_instructions
from speaker_actor.data.reading import Sentence
from speaker_actor.decoding.confidence import fit_weights
from speaker_actor.model import Model
from speaker_actor.training.dataset import Dataset
from speaker_actor.worlds.routes import SEEK

# For every so many texts, there is one of words drawn at random, to which no answer is right.
_TEXTS_FOR_EACH_NONSENSE = 25
# So many generated sentences are tried for each held-out paragraph.
_GENERATED_FOR_EACH = 4


class _Trial(NamedTuple):
    """A text, where it starts, and where it should end: nowhere, if it cannot be followed."""

    sentences: list[Sentence]
    start: int
    goal: int | None


def calibrate(model: Model, dataset: Dataset, seed: int) -> float:
    """Set the model's calibration, and return the share of the trials that it got wrong."""
    table = dataset.table
    trials = list(_corpus_trials(dataset))
    if model.settings.generated:
        trials += _generated_trials(
            model, dataset, _GENERATED_FOR_EACH * len(dataset.held_out.paragraphs), seed
        )
    generator = random.Random(0)
    for trial in trials[::_TEXTS_FOR_EACH_NONSENSE]:
        words = generator.choices(range(1, len(model.vocabulary)), k=generator.randint(2, 8))
        trials.append(_Trial([Sentence(tuple(words))], trial.start, None))

    guesses = model.search([trial.sentences for trial in trials], [trial.start for trial in trials], table)
    right = []
    for trial, guess in zip(trials, guesses, strict=True):
        end = table.poses[guess.pairs[-1].poses[-1]]
        right.append(
            trial.goal is not None and table.worlds[trial.start].arrives(end, table.poses[trial.goal])
        )
    model.calibration.copy_(torch.from_numpy(fit_weights([guess.clues for guess in guesses], right)))
    return 1 - sum(right) / len(right)


def _corpus_trials(dataset: Dataset) -> Iterator[_Trial]:
    """Yield each held-out text alone, and each paragraph of several."""
    for paragraph in dataset.held_out.paragraphs:
        for sentences, route in paragraph:
            yield _Trial(sentences, route.poses[0], route.poses[-1])
        if len(paragraph) > 1:
            sentences = [sentence for passage in paragraph for sentence in passage.sentences]
            yield _Trial(sentences, paragraph[0].route.poses[0], paragraph[-1].route.poses[-1])


def _generated_trials(model: Model, dataset: Dataset, count: int, seed: int) -> Iterator[_Trial]:
    """Yield generated sentences on new maps, in wordings that are new too, as a user's will be."""
    other_seed = seed ^ 1
    for own in generate_instructions(model.layout.name, count, other_seed, model.things, "validation"):
        # An instruction that seeks does not hold its goal.
        if own.ending != SEEK:
            sentences = model.reader.read(own.text, own.world, own.route.poses[0])
            start, goal = (dataset.table.number(own.world, own.route.poses[at]) for at in (0, -1))
            yield _Trial(sentences, start, None if own.gives_up else goal)
