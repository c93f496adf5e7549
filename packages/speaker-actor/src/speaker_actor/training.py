"""Supervised training of the actor (thesis, eq. 5.5)."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_core import InputError
from rl_core.distributions import score_categorical
from rl_core.networks import seeded
from rl_core.optimizer import Optimizer
from rl_core.policy_gradient import masked_mean
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_number
from rl_core.schedules import linear_schedule
from speaker_actor.actor import Actor, padded
from speaker_actor.corpus import Corpus
from speaker_actor.lexicon import link_strengths, salient_things
from speaker_actor.observation import things_in
from speaker_actor.settings import Settings
from speaker_actor.vocabulary import UNKNOWN, Vocabulary
from speaker_actor.world import STEPS, UNKNOWN_HEADING, Action

_WORD_DROPOUT = 0.05
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.1
# A link of this strength starts at probability 1/2; the slope makes the first lexicon sparse.
_LINK_THRESHOLD, _LINK_SLOPE = 0.5, 16.0


class Lesson(NamedTuple):
    """A sentence, and the numbered poses of its route with the action to take at each."""

    words: list[int]
    poses: list[int]
    actions: list[int]


class Lessons:
    """A corpus as numbers, over one table of all its maps' poses."""

    def __init__(self, actor: Actor, corpus: Corpus) -> None:
        views = {example.world: actor.view(example.world) for example in corpus.examples}
        offsets = dict(
            zip(views, np.cumsum([0, *(len(view.poses) for view in views.values())]), strict=False)
        )
        self.geometry = torch.from_numpy(np.concatenate([view.geometry for view in views.values()]))
        self.relations = torch.from_numpy(np.concatenate([view.relations for view in views.values()]))
        self.legal = torch.from_numpy(np.concatenate([view.successors >= 0 for view in views.values()]))
        # A sentence whose start heading is unknown holds for all four, and so teaches four routes.
        self.variants: list[list[Lesson]] = []
        for example in corpus.examples:
            world, words = example.world, actor.vocabulary.encode(example.text)
            headings = list(STEPS) if example.path[0][2] == UNKNOWN_HEADING else [0]
            routes = [world.trace(example.path, heading) for heading in headings]
            numbered = (
                [offsets[world] + views[world].numbers[pose] for pose in route.poses] for route in routes
            )
            self.variants.append(
                [
                    Lesson(words, poses, [*r.actions, Action.STOP])
                    for poses, r in zip(numbered, routes, strict=True)
                ]
            )

    def batches(self, size: int, generator: np.random.Generator) -> Iterator[list[Lesson]]:
        """Yield one epoch, in batches of roughly similar lengths so that little is padding."""
        lessons = [variants[generator.integers(len(variants))] for variants in self.variants]
        work = np.array([len(lesson.words) + 2 * len(lesson.poses) for lesson in lessons])
        order = np.argsort(work * generator.lognormal(0, 0.3, len(work)))
        for first in generator.permutation(range(0, len(order), size)):
            yield [lessons[index] for index in order[first : first + size]]


def train_actor(corpus: Corpus, *, seed: int = 0, show_progress: bool = True, **changes: Any) -> Actor:
    """Train an actor on every sentence of ``corpus``. Other keywords are fields of ``Settings``."""
    check_number("seed", seed, 0, 2**63 - 1, whole=True)
    settings, examples = Settings(**changes), corpus.examples
    if not examples:
        raise InputError("there is no sentence to train on")
    vocabulary = Vocabulary.of((example.text for example in examples), settings.min_count)
    trained_on = {"maps": corpus.maps, "sentences": len(examples), "seed": seed}
    with seeded(seed), progress_bar("actor", settings.epochs, show=show_progress) as show:
        actor = Actor(vocabulary, things_in({example.world for example in examples}), settings, trained_on)
        lessons, generator = Lessons(actor, corpus), np.random.default_rng(seed)
        _start_lexicon(actor, lessons, corpus)
        optimizer = Optimizer(actor.network.train(), weight_decay=_WEIGHT_DECAY)
        per_epoch = math.ceil(len(examples) / settings.batch_size)
        for epoch in range(settings.epochs):
            for index, batch in enumerate(lessons.batches(settings.batch_size, generator)):
                done = (epoch + (index + 0.5) / per_epoch) / settings.epochs
                rate = min(done / _WARM_UP, linear_schedule(done, 1.0, 0.0, after=_WARM_UP))
                loss = _loss(actor, lessons, batch)
                optimizer.minimise(loss, actor.network, rate * settings.learning_rate)
            show(epoch + 1, loss=loss.item())
    actor.network.eval()
    return actor


def _start_lexicon(actor: Actor, lessons: Lessons, corpus: Corpus) -> None:
    firsts = [variants[0] for variants in lessons.variants]
    salient = np.array([salient_things(lessons.relations[lesson.poses].numpy()) for lesson in firsts])
    maps = [example.world.name for example in corpus.examples]
    strengths = link_strengths([lesson.words for lesson in firsts], salient, maps, len(actor.vocabulary))
    strengths[UNKNOWN] = 0
    actor.network.lexicon.weight.detach().copy_(torch.from_numpy(_LINK_SLOPE * (strengths - _LINK_THRESHOLD)))


def _loss(actor: Actor, lessons: Lessons, batch: list[Lesson]) -> Tensor:
    """Return the actions' negative log-likelihood."""
    words, poses = padded([lesson.words for lesson in batch]), padded([lesson.poses for lesson in batch])
    actions = padded([lesson.actions for lesson in batch], fill=-1)
    valid, actions = actions >= 0, actions % len(Action)
    words = words.masked_fill(torch.rand(words.shape) < _WORD_DROPOUT, UNKNOWN)
    sentence = actor.network.read(words, torch.tensor([len(lesson.words) for lesson in batch]))
    # Every column ends in STOP, which the roll brings to the front as the action before the first.
    scores, _ = actor.network(sentence, lessons.geometry[poses], lessons.relations[poses], actions.roll(1, 0))
    log_probs, _ = score_categorical(scores, actions, lessons.legal[poses])
    # By sentence rather than by action, or batches of long routes would count for less.
    return -masked_mean(log_probs, valid) * (valid.sum() / len(batch)).sqrt()
