"""The gradient steps of training: supervised epochs, drills, and reinforcement."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import seeded
from rl_core.schedules import warm_then_anneal
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import Network, sample_sentences
from speaker_actor.losses import SAMPLES, actor_reward_loss, speaker_reward_loss, supervised_loss
from speaker_actor.model import Model
from speaker_actor.nn.batches import Pair, TrainingPair
from speaker_actor.speaker_network import SpeakerNetwork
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
# Drills and reinforcement start from trained weights, so they take these shares of the learning rate.
_DRILL_LEARNING_RATE_SCALE = 0.3
_REWARD_LEARNING_RATE_SCALE = 0.25
_REWARD_STEPS_PER_ROUND = 25


class Trainer:
    """Trains a model's networks one after another, on the device that they are already on."""

    def __init__(self, model: Model, dataset: Dataset, seed: int) -> None:
        self.model = model
        self.dataset = dataset
        self.seed = seed
        self.settings = model.settings
        self.generator = np.random.default_rng(seed)
        networks: list[Network] = [*model.speakers, *model.actors, *model.tuned]
        self.optimizers = {network: Optimizer(network, weight_decay=_WEIGHT_DECAY) for network in networks}
        self.batch_size = min(self.settings.batch_size, math.ceil(len(dataset.variants) / _LEAST_STEPS))
        self.commands = dataset.plain_commands(model.links) if self.settings.observation == "grounded" else []

    def rounds(self, pretrained: Model | None = None) -> list[Round]:
        """Return the whole of training, in order. A side that ``pretrained`` has is taken as it is."""
        speakers = [] if pretrained and pretrained.speakers else self.model.speakers
        actors = [] if pretrained and pretrained.actors else self.model.actors
        # Speakers come first, since actors may learn from their sentences.
        supervised: list[Network] = [*speakers, *actors]
        reinforced: list[Network] = list(self.model.tuned)
        if self.settings.synthetic == "reinforce":
            reinforced = [*actors, *reinforced]

        rounds: list[Round] = []
        for network in supervised:
            for epoch in range(self.settings.epochs):
                rounds.append(partial(self._train_epoch, network, epoch))
            if self.commands:
                rounds.append(partial(self._drill_commands, network))
        for network in reinforced:
            for first_step in range(0, self.settings.joint_steps, _REWARD_STEPS_PER_ROUND):
                rounds.append(partial(self._reinforce, network, first_step))
        return rounds

    def _train_epoch(self, network: Network, epoch: int) -> float:
        examples = self.dataset.draw_epoch(self.generator)
        if isinstance(network, ActorNetwork) and self.settings.synthetic == "supervised":
            synthetic = self._draw_synthetic(round(_SYNTHETIC_SHARE * len(examples)))
            examples += [TrainingPair(pair) for pair in synthetic]
        return self._supervised_pass(network, examples, epoch, self.settings.epochs)

    def _drill_commands(self, network: Network) -> float:
        """End on plain commands at any pose, because a corpus has "turn left" only where a hall is."""
        for tensor in self.optimizers[network].tensors().values():
            tensor.zero_()
        examples = []
        for _ in range(_DRILL_EPOCHS):
            examples += self.dataset.draw_epoch(self.generator)
        n_commands = round(_DRILL_SHARE * len(examples))
        examples += self.dataset.draw_commands(self.commands, n_commands, self.generator)
        return self._supervised_pass(network, examples, 0, 1, _DRILL_LEARNING_RATE_SCALE)

    def _supervised_pass(
        self, network: Network, examples: list[TrainingPair], epoch: int, n_epochs: int, scale: float = 1.0
    ) -> float:
        """Take a step on each batch of the examples, as one of the epochs of the learning rate's schedule."""
        batches = shuffled_batches(examples, self.batch_size, self.generator)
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
        batches = shuffled_batches(self.dataset.draw_epoch(self.generator), self.batch_size, self.generator)
        for step in range(first_step, min(first_step + _REWARD_STEPS_PER_ROUND, n_steps)):
            loss = (1 - weight) * self._loss_with_dropout(network, batches[step % len(batches)])
            if weight > 0:
                loss = loss + weight * self._reward_loss(network)
            self._step(network, loss, (step + 0.5) / n_steps, _REWARD_LEARNING_RATE_SCALE)
        return loss.item()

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
        return speaker_reward_loss(network, self.model.actors, table, routes, self.settings.reward)

    def _step(self, network: Network, loss: Tensor, progress: float, scale: float) -> None:
        learning_rate = scale * warm_then_anneal(progress, _WARM_UP) * self.settings.learning_rate
        self.optimizers[network].minimise(loss, network, learning_rate)

    def _draw_synthetic(self, count: int) -> list[Pair]:
        return draw_pairs(self._synthetic_pairs, count, self.generator)

    @cached_property
    def _synthetic_pairs(self) -> list[Pair]:
        """Two of the trained speakers' sentences for each generated route. They depend on the seed alone."""
        speakers = self.model.speakers
        with seeded(self.seed, speakers[0].device):
            return sample_sentences(speakers, self.dataset.table, self.dataset.generated_routes * 2)
