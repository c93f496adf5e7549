"""The gradient steps of training: supervised epochs, alignment, drills, and reinforcement."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from torch import Tensor, nn

from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import seeded
from rl_core.schedules import warm_then_anneal
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.clause_network import ClauseNetwork, rows_by_length
from speaker_actor.decoding.ensemble import Network, sample_sentences
from speaker_actor.losses import SAMPLES, actor_reward_loss, speaker_reward_loss, supervised_loss
from speaker_actor.model import Model
from speaker_actor.nn.batches import Pair, TrainingPair
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.training.alignment import align
from speaker_actor.training.calibration import calibrate
from speaker_actor.training.dataset import Dataset, draw_pairs, shuffled_batches

# A short stretch of training, which returns its last loss.
Round = Callable[[], float]

_WEIGHT_DECAY = 0.05
# The learning rate rises over this share of each phase, and then falls.
_WARM_UP = 0.1
# A small corpus gets smaller batches, so that an epoch has this many steps.
_LEAST_STEPS = 8
# How many synthetic sentences an epoch has for each real one.
_SYNTHETIC_SHARE = 0.5
# Drills last for this many epochs, with this many plain commands for each real sentence.
_DRILL_EPOCHS = 2
_DRILL_SHARE = 0.5
# The held-out texts come so many times in each of those epochs, to catch up.
_HELD_OUT_REPEATS = 3
# Drills and reinforcement start from trained weights, so they take these shares of the learning rate.
_DRILL_LEARNING_RATE_SCALE = 0.3
_REWARD_LEARNING_RATE_SCALE = 0.25
_REWARD_STEPS_PER_ROUND = 25
# The first actor aligns passages with their routes after these shares of its epochs. Before the first of
# them, it learns from generated sentences alone, if there are any.
_ALIGNMENT_TIMES = (0.25, 0.5, 0.8)
_CUTTER_EPOCHS = 3
_CUTTER_BATCH = 96
_CUTTER_LEARNING_RATE_SCALE = 2.0
# A speaker gets this share of an actor's generated sentences.
_SPEAKER_GENERATED_SHARE = 0.5


class Trainer:
    """Trains a model's networks one after another, on the device that they are already on."""

    def __init__(self, model: Model, dataset: Dataset, seed: int) -> None:
        self.model = model
        self.dataset = dataset
        self.seed = seed
        self.settings = model.settings
        self.generator = np.random.default_rng(seed)
        networks: list[nn.Module] = [
            *model.speakers,
            *model.actors,
            *model.tuned,
            *filter(None, [model.cutter]),
        ]
        self.optimizers = {network: Optimizer(network, weight_decay=_WEIGHT_DECAY) for network in networks}
        epoch_size = len(dataset.training) + self.settings.generated
        self.batch_size = min(self.settings.batch_size, math.ceil(epoch_size / _LEAST_STEPS))
        # Generated instructions have plain commands at every kind of pose already.
        needs_drills = self.settings.observation == "grounded" and not self.settings.generated
        self.commands = dataset.plain_commands() if needs_drills else []
        self._aligner: Network | None = None

    def rounds(self, pretrained: Model | None = None) -> list[Round]:
        """Return the whole of training, in order. A side that ``pretrained`` has is taken as it is."""
        speakers = [] if pretrained and pretrained.speakers else self.model.speakers
        actors = [] if pretrained and pretrained.actors else self.model.actors
        # Speakers come first, since actors may learn from their sentences.
        supervised: list[Network] = [*speakers, *actors]
        if actors and (self.dataset.training.passages or self.dataset.held_out.passages):
            self._aligner = actors[0]
            supervised = [actors[0], *speakers, *actors[1:]]
        reinforced: list[Network] = list(self.model.tuned)
        if self.settings.synthetic == "reinforce":
            reinforced = [*actors, *reinforced]

        rounds: list[Round] = []
        if self.model.actors and not actors:
            rounds.append(self._align)
        if self.model.cutter is not None and self.dataset.cut_sentences and actors:
            rounds.append(partial(self._train_cutter, self.model.cutter))
        for network in supervised:
            rounds += self._epochs_of(network)
        if actors and self.dataset.held_out:
            rounds.append(partial(calibrate, self.model, self.dataset, self.seed))
        if self.commands or self.dataset.held_out:
            rounds += [partial(self._drill, network) for network in supervised]
        for network in reinforced:
            for first_step in range(0, self.settings.joint_steps, _REWARD_STEPS_PER_ROUND):
                rounds.append(partial(self._reinforce, network, first_step))
        return rounds

    def _train_cutter(self, cutter: ClauseNetwork) -> float:
        examples = self.dataset.cut_sentences
        batches = []
        for rows in rows_by_length([example.sentence for example in examples]):
            batches += [rows[first : first + _CUTTER_BATCH] for first in range(0, len(rows), _CUTTER_BATCH)]
        order = np.concatenate([self.generator.permutation(len(batches)) for _ in range(_CUTTER_EPOCHS)])
        cutter.train()
        for step, number in enumerate(order):
            loss = cutter.loss([examples[row] for row in batches[number]])
            self._step(cutter, loss, (step + 0.5) / len(order), _CUTTER_LEARNING_RATE_SCALE)
        cutter.eval()
        return loss.item()

    def _epochs_of(self, network: Network) -> list[Round]:
        rounds: list[Round] = []
        for epoch in range(self.settings.epochs):
            rounds.append(partial(self._train_epoch, network, epoch))
            if network is self._aligner and epoch + 1 in self._alignment_epochs:
                rounds.append(self._align)
        return rounds

    @property
    def _alignment_epochs(self) -> list[int]:
        return [math.ceil(share * self.settings.epochs) for share in _ALIGNMENT_TIMES]

    def _align(self) -> float:
        """Let the first actor say where each sentence of each passage ends."""
        for texts in (self.dataset.training, self.dataset.held_out):
            alignments = align(self.model.actors[0], self.dataset.table, texts.passages)
            texts.ends[:] = [end for ends in alignments for end in ends]
        return math.nan

    def _train_epoch(self, network: Network, epoch: int) -> float:
        examples = self.dataset.draw_epoch(self.generator)
        is_aligner = network is self._aligner
        if (
            is_aligner
            and self.settings.generated
            and epoch + 1 <= self._alignment_epochs[0] < self.settings.epochs
        ):
            examples = self._draw_generated(network)
        if isinstance(network, ActorNetwork) and self.settings.synthetic == "supervised" and not is_aligner:
            synthetic = self._draw_synthetic(round(_SYNTHETIC_SHARE * len(examples)))
            examples += [TrainingPair(pair) for pair in synthetic]
        return self._supervised_pass(
            network, examples + self._draw_generated(network), epoch, self.settings.epochs
        )

    def _draw_generated(self, network: Network) -> list[TrainingPair]:
        is_actor = isinstance(network, ActorNetwork)
        count = self.settings.generated * (1 if is_actor else _SPEAKER_GENERATED_SHARE)
        return self.dataset.draw_generated(round(count), is_actor, self.generator)

    def _drill(self, network: Network) -> float:
        """End on the held-out texts too, and on plain commands: a corpus has "turn left" only at halls."""
        for tensor in self.optimizers[network].tensors().values():
            tensor.zero_()
        examples = []
        for _ in range(_DRILL_EPOCHS):
            examples += self.dataset.draw_epoch(self.generator) + self._draw_generated(network)
            for _ in range(_HELD_OUT_REPEATS):
                examples += self.dataset.held_out.draw(self.generator)
        if self.commands:
            n_commands = round(_DRILL_SHARE * len(examples))
            examples += self.dataset.draw_commands(self.commands, n_commands, self.generator)
        return self._supervised_pass(network, examples, 0, 1, _DRILL_LEARNING_RATE_SCALE)

    def _supervised_pass(
        self, network: Network, examples: list[TrainingPair], epoch: int, n_epochs: int, scale: float = 1.0
    ) -> float:
        """Take a step on each batch of the examples, as one of the epochs of the learning rate's schedule."""
        batches = self._batches(examples)
        for step, batch in enumerate(batches):
            loss = self._loss_with_dropout(network, batch)
            progress = (epoch + (step + 0.5) / len(batches)) / n_epochs
            self._step(network, loss, progress, scale)
        return loss.item()

    def _reinforce(self, network: Network, first_step: int) -> float:
        """Mix REINFORCE on generated routes with the supervised loss, by the weight λ."""
        if first_step == 0 and isinstance(network, SpeakerNetwork):
            network.load_state_dict(self.model.speakers[0].state_dict())
        weight = self.settings.reward_weight
        n_steps = self.settings.joint_steps
        examples = self.dataset.draw_epoch(self.generator) + self._draw_generated(network)
        batches = self._batches(examples)
        for step in range(first_step, min(first_step + _REWARD_STEPS_PER_ROUND, n_steps)):
            loss = (1 - weight) * self._loss_with_dropout(network, batches[step % len(batches)])
            if weight > 0:
                loss = loss + weight * self._reward_loss(network)
            self._step(network, loss, (step + 0.5) / n_steps, _REWARD_LEARNING_RATE_SCALE)
        return loss.item()

    def _batches(self, examples: Sequence[TrainingPair]) -> list[list[TrainingPair]]:
        return shuffled_batches(examples, self.batch_size, self.generator, self.settings.generated > 0)

    def _loss_with_dropout(self, network: Network, batch: Sequence[TrainingPair]) -> Tensor:
        network.train()
        loss = supervised_loss(network, self.dataset.table, batch)
        network.eval()
        return loss

    def _reward_loss(self, network: Network) -> Tensor:
        table = self.dataset.table
        n_problems = math.ceil(self.settings.batch_size / SAMPLES)
        if isinstance(network, ActorNetwork):
            return actor_reward_loss(network, table, self._draw_synthetic(n_problems))
        routes = self.dataset.draw_routes(n_problems, self.generator)
        return speaker_reward_loss(
            network, self.model.actors, self.model.reader, table, routes, self.settings.reward
        )

    def _step(self, network: nn.Module, loss: Tensor, progress: float, scale: float) -> None:
        learning_rate = scale * warm_then_anneal(progress, _WARM_UP) * self.settings.learning_rate
        self.optimizers[network].minimise(loss, network, learning_rate)

    def _draw_synthetic(self, count: int) -> list[Pair]:
        return draw_pairs(self._synthetic_pairs, count, self.generator)

    @cached_property
    def _synthetic_pairs(self) -> list[Pair]:
        """Two of the trained speakers' sentences for each generated route. They depend on the seed alone."""
        speakers = self.model.speakers
        with seeded(self.seed, speakers[0].device):
            return sample_sentences(
                speakers, self.model.reader, self.dataset.table, self.dataset.generated_routes * 2
            )
