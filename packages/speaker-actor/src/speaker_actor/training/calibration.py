"""Fitting a model's confidence on texts that its networks have not yet learned from."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import torch

from speaker_actor.data.reading import Sentence
from speaker_actor.decoding.confidence import fit_weights
from speaker_actor.model import Model
from speaker_actor.nn.batches import Pair
from speaker_actor.training.dataset import Dataset
from speaker_actor.worlds.routes import GIVE_UP

# For every so many texts, there is one of words drawn at random, to which no answer is right.
_TEXTS_FOR_EACH_NONSENSE = 25


class _Trial(NamedTuple):
    """A text, where it starts, and where it should end: nowhere, if it cannot be followed."""

    sentences: list[Sentence]
    start: int
    goal: int | None


def calibrate(model: Model, dataset: Dataset) -> float:
    """Set the model's calibration, and return the share of the trials that it got wrong."""
    table = dataset.table
    trials = list(_trials(dataset))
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


def _trials(dataset: Dataset) -> Iterator[_Trial]:
    """Yield each held-out text alone, each paragraph of several, and the held-out generated sentences."""
    for paragraph in dataset.held_out.paragraphs:
        for sentences, route in paragraph:
            yield _Trial(sentences, route.poses[0], route.poses[-1])
        if len(paragraph) > 1:
            sentences = [sentence for passage in paragraph for sentence in passage.sentences]
            yield _Trial(sentences, paragraph[0].route.poses[0], paragraph[-1].route.poses[-1])
    for pair in dataset.held_out_generated:
        yield _Trial([pair.sentence], pair.poses[0], _goal_of(pair))


def _goal_of(pair: Pair) -> int | None:
    return None if pair.actions[-1] == GIVE_UP else pair.poses[-1]
