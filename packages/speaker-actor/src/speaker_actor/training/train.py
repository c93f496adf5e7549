"""Training actors, speakers, and the two together."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from rl_core import InputError
from rl_core.nn.devices import choose_device
from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import seeded, weights_of
from rl_core.runtime.checkpoint import Checkpoint, fingerprint
from rl_core.runtime.errors import StrPath, keeping_last_good
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_seed
from rl_core.runtime.training import refuse_ranks
from rl_core.schedules import warm_then_anneal
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.corpus import Corpus
from speaker_actor.decoding.ensemble import find_sentences
from speaker_actor.loading import load
from speaker_actor.losses import SAMPLES, Network, actor_reward_loss, speaker_reward_loss, supervised_loss
from speaker_actor.model import PACKAGE, Actor, Model, Speaker
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.training.dataset import Lesson, Lessons, batches
from speaker_actor.training.initial_model import (
    Synonyms,
    choose_settings,
    find_links,
    inherit,
    words_and_things,
)

_WEIGHT_DECAY, _WARM_UP = 0.05, 0.1
# A small corpus gets smaller batches, so that an epoch has this many steps.
_LEAST_STEPS = 8
# Synthetic sentences in an epoch, for each real one.
_SYNTHETIC_SHARE = 0.5
_DRILL_EPOCHS, _DRILL_SHARE, _DRILL_PACE = 2, 0.5, 0.3
# Reinforcement starts from trained weights, and moves them gently.
_REWARD_PACE, _STEPS_PER_ROUND = 0.25, 25


def train_actor(corpus: Corpus, **options: Any) -> Actor:
    """Train a model that follows. The keywords are those of ``train``."""
    return train("actor", corpus, **options)


def train_speaker(corpus: Corpus, **options: Any) -> Speaker:
    """Train a model that describes. The keywords are those of ``train``."""
    return train("speaker", corpus, **options)


def train_joint(corpus: Corpus, **options: Any) -> Speaker:
    """Train a speaker, then reward it for being followed. With ``init``, the first part is skipped."""
    return train("joint", corpus, **options)


def train(
    kind: str,
    corpus: Corpus,
    *,
    seed: int = 0,
    init: Model | StrPath | None = None,
    synonyms: Synonyms | None = None,
    checkpoint: StrPath | None = None,
    resume: bool = False,
    device: str = "cpu",
    show_progress: bool = True,
    **changes: Any,
) -> Any:
    """Train an ``actor``, a ``speaker`` or a ``joint`` speaker on every sentence of ``corpus``.

    Args:
        init: A model to fine-tune. It gains the corpus's words and things.
        synonyms: For a thing, such as ``sofa`` or ``floor:blue``, words that name it.
        checkpoint: A file that keeps the run as it goes. Delete it once the model is saved.
        resume: Go on from ``checkpoint``, if it exists.
        device: Where gradients are computed: ``cpu``, ``cuda`` or ``auto``.
        changes: Fields of ``Settings``.
    """
    check_seed(seed)
    refuse_ranks("speaker-actor")
    if not corpus.examples:
        raise InputError("there is no sentence to train on")
    base, synonyms = init if isinstance(init, Model | None) else load(init), synonyms or {}
    settings, place = choose_settings(kind, base, changes), choose_device(device)
    vocabulary, things = words_and_things(corpus, settings, base, synonyms)
    generates = kind == "joint" or settings.synthetic != "none"
    lessons = Lessons(corpus, vocabulary, things, settings.observation, generates)
    links = find_links(lessons, vocabulary, things, base, synonyms)
    maps = sorted({*corpus.maps, *(base.trained_on["maps"] if base else ())})
    trained_on = {"maps": maps, "sentences": len(corpus.examples), "seed": seed}
    trained_on |= {"synonyms": True} if synonyms or (base and base.trained_on.get("synonyms")) else {}
    with seeded(seed), progress_bar(kind, 1.0, show=show_progress) as show:
        model_type = Actor if kind == "actor" else Speaker
        model = model_type(vocabulary, things, links, settings, trained_on, n_tuned=int(kind == "joint"))
        if base:
            inherit(model, base)
        course = _Course(model, lessons, seed, place)
        rounds = list(course.rounds(base if kind == "joint" else None))
        weights = weights_of(model.networks).values()
        data = checkpoint and fingerprint(
            fingerprint(lessons.variants, lessons.atlas.glances.numpy(), *weights), links
        )
        identity = {"seed": seed, "model": kind, **asdict(settings), "data": data}
        with keeping_last_good(lambda: model):
            for done in Checkpoint(checkpoint, PACKAGE, identity, resume).count(len(rounds), course.live()):
                show((done + 1) / len(rounds), loss=rounds[done]())
    for tensor in model.networks.state_dict().values():
        tensor.copy_(tensor.half())
    return model


class _Course:
    """Training as a series of short rounds, between any two of which it can be saved."""

    def __init__(self, model: Model, lessons: Lessons, seed: int, device: torch.device) -> None:
        self.model, self.lessons, self.seed, self.device = model, lessons, seed, device
        self.settings, self.generator = model.settings, np.random.default_rng(seed)
        networks: list[Network] = [*model.speakers, *model.actors, *model.tuned]
        self.optimizers = {network: Optimizer(network, weight_decay=_WEIGHT_DECAY) for network in networks}
        self.batch_size = min(self.settings.batch_size, math.ceil(len(lessons.variants) / _LEAST_STEPS))
        self.commands = lessons.plain_commands(model.links) if self.settings.observation == "grounded" else []
        self.synthetic = cache(self._synthesise)

    def live(self) -> dict[str, Any]:
        moments = {
            f"{number}/{name}": tensor
            for number, optimizer in enumerate(self.optimizers.values())
            for name, tensor in optimizer.tensors().items()
        }
        return {
            **self.model.networks.state_dict(),
            **moments,
            "numpy": self.generator,
            "torch": torch.default_generator,
        }

    def rounds(self, trained: Model | None) -> Iterator[Callable[[], float]]:
        """Yield the rounds in order. A side that ``trained`` has is taken as it is."""
        model, settings = self.model, self.settings
        sides: Any = [
            () if trained and getattr(trained, side) else getattr(model, side)
            for side in ("speakers", "actors")
        ]
        for network in (*sides[0], *sides[1]):
            yield from (partial(self._study, network, epoch) for epoch in range(settings.epochs))
            yield from [partial(self._drill, network)] * bool(self.commands)
        for network in (*(sides[1] if settings.synthetic == "reinforce" else ()), *model.tuned):
            firsts = range(0, settings.joint_steps, _STEPS_PER_ROUND)
            yield from (partial(self._practise, network, first) for first in firsts)

    def _step(self, network: Network, loss: torch.Tensor, done: float, pace: float = 1.0) -> float:
        rate = warm_then_anneal(done, _WARM_UP)
        self.optimizers[network].minimise(loss, network, pace * rate * self.settings.learning_rate)
        return loss.item()

    def _supervised(self, network: Network, batch: list[Lesson]) -> torch.Tensor:
        loss = supervised_loss(network.train(), self.lessons.atlas, batch, self.device)
        network.eval()
        return loss

    def _study(self, network: Network, epoch: int) -> float:
        lessons = self.lessons.draw(self.generator)
        if isinstance(network, ActorNetwork) and self.settings.synthetic == "supervised":
            lessons += self._draw_synthetic(round(_SYNTHETIC_SHARE * len(lessons)))
        steps = math.ceil(len(lessons) / self.batch_size)
        for step, batch in enumerate(batches(lessons, self.batch_size, self.generator)):
            done = (epoch + (step + 0.5) / steps) / self.settings.epochs
            loss = self._step(network, self._supervised(network, batch), done)
        return loss

    def _drill(self, network: Network) -> float:
        """End on plain commands at any pose. A corpus has "turn left" only where a hall is."""
        for moment in self.optimizers[network].tensors().values():
            moment.zero_()
        lessons = [lesson for _ in range(_DRILL_EPOCHS) for lesson in self.lessons.draw(self.generator)]
        lessons += self.lessons.drills(self.commands, round(_DRILL_SHARE * len(lessons)), self.generator)
        steps = math.ceil(len(lessons) / self.batch_size)
        for step, batch in enumerate(batches(lessons, self.batch_size, self.generator)):
            loss = self._step(network, self._supervised(network, batch), (step + 0.5) / steps, _DRILL_PACE)
        return loss

    def _synthesise(self) -> list[Lesson]:
        """Return a sentence of the speakers' for each generated route: the same ones in a resumed run."""
        routes = self.lessons.routes * 2
        with seeded(self.seed):
            said = find_sentences(self.model.speakers, self.lessons.atlas, routes, sample=True)
        return [Lesson(route._replace(words=own[0].symbols)) for route, own in zip(routes, said, strict=True)]

    def _draw_synthetic(self, count: int) -> list[Lesson]:
        return [
            self.synthetic()[index] for index in self.generator.integers(len(self.synthetic()), size=count)
        ]

    def _practise(self, network: Network, first: int) -> float:
        """Mix REINFORCE on generated routes with the supervised loss, by the weight λ."""
        settings, atlas, problems = (
            self.settings,
            self.lessons.atlas,
            math.ceil(self.settings.batch_size / SAMPLES),
        )
        if first == 0 and isinstance(network, SpeakerNetwork):
            network.load_state_dict(self.model.speakers[0].state_dict())
        real = list(batches(self.lessons.draw(self.generator), self.batch_size, self.generator))
        for step in range(first, min(first + _STEPS_PER_ROUND, settings.joint_steps)):
            loss = (1 - settings.reward_weight) * self._supervised(network, real[step % len(real)])
            if settings.reward_weight and isinstance(network, SpeakerNetwork):
                routes = self.lessons.draw_routes(problems, self.generator)
                rewarded = speaker_reward_loss(
                    network, self.model.actors, atlas, routes, settings.reward, self.device
                )
                loss = loss + settings.reward_weight * rewarded
            elif settings.reward_weight and isinstance(network, ActorNetwork):
                pairs = [lesson.pair for lesson in self._draw_synthetic(problems)]
                loss = loss + settings.reward_weight * actor_reward_loss(network, atlas, pairs, self.device)
            last = self._step(network, loss, (step + 0.5) / settings.joint_steps, _REWARD_PACE)
        return last
