"""Training RECOC's encoder and decoder together (thesis, sections 3.3.3 and 3.3.4)."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from rdt_recoc.codes.config import CodeConfig
from rdt_recoc.codes.index import pack
from rdt_recoc.codes.model import Coder, bit_logits, store_codes
from rdt_recoc.codes.networks import (
    Encoder,
    LinearDecoder,
    SparseRows,
    TableDecoder,
    pair_regulariser,
    softmax_losses,
)
from rdt_recoc.codes.parameters import CodeParameters, EncoderParameters, Layer, StoredCodes
from rdt_recoc.data.class_counts import decay_counts
from rdt_recoc.data.dataset import Dataset, chunks_of
from rdt_recoc.data.preprocessing import Preprocessing, neighbour_noise
from rl_core.baselines import leave_one_out, moving_average
from rl_core.distributions import sample_bernoulli, score_bernoulli, straight_through
from rl_core.nn.optimizer import Optimizer
from rl_core.policy_gradient import policy_gradient_loss, sum_heads
from rl_core.schedules import linear_schedule, warm_then_anneal

_LEARNING_RATE = 0.025
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.05
# The codes that REINFORCE samples for each row.
_SAMPLES = 4
# Normalised logits have a deviation of 1; this gain makes most bits sure.
_GAIN = 3.0
_SPARSE_DROPOUT = 0.1
# As a share of the noise that a tree takes.
_DENSE_NOISE_FACTOR = 0.55
# How far the regulariser's weight may move from its first value, either way.
_REGULARISER_RANGE = 16.0
# What an epoch keeps of the table decoder's counts.
_COUNT_DECAY = 0.5


@dataclass
class Adaptation:
    """The numbers that training adapts beside the weights."""

    regulariser_weight: float
    average_reward: float | None = None
    held_out_accuracy: float = 0.0


def adapted_weight(weight: float, first: float, score: float, last_score: float) -> float:
    """Double the regulariser's weight when held-out rows do better, and halve it when they do worse."""
    if score > last_score:
        weight *= 2
    elif score < last_score:
        weight /= 2
    return min(max(weight, first / _REGULARISER_RANGE), first * _REGULARISER_RANGE)


class CodeTrainer:
    """The networks, their optimiser and the training rows, all on one device.

    Build and run it under ``rl_core.nn.weights.seeded``: weights and noise come from torch's CPU stream.
    """

    # Batch normalisation needs two rows.
    min_batch_size = 2

    def __init__(
        self, data: Dataset, config: CodeConfig, generator: np.random.Generator, device: torch.device
    ) -> None:
        self.data = data
        self.config = config
        self.generator = generator
        self.device = device
        self.noise_generator = torch.default_generator if device.type == "cpu" else torch.Generator(device)
        self.classes = data.targets.astype(np.int64)
        self.preprocessing = Preprocessing.fit(data, self.classes, whiten=not config.is_paper)
        X = self.preprocessing.apply(data.X)
        if config.noise is not None:
            self.noise = config.noise
        elif data.is_sparse:
            self.noise = _SPARSE_DROPOUT
        else:
            self.noise = _DENSE_NOISE_FACTOR * neighbour_noise(X, self.classes, data.is_lookup_table)
        self.X = torch.as_tensor(X, device=device) if isinstance(X, np.ndarray) else SparseRows.of(X, device)
        self.labels = torch.as_tensor(self.classes, device=device)

        n_features = X.shape[1]
        deviation = 0.3 * (0.1 if data.is_sparse else n_features**-0.5)
        self.encoder = Encoder(n_features, config.hidden, config.n_bits, deviation)
        decoder_class = TableDecoder if config.decoder == "table" else LinearDecoder
        self.decoder: TableDecoder | LinearDecoder = decoder_class(config.n_bits, config.n_classes)
        self.networks = nn.ModuleDict({"encoder": self.encoder, "decoder": self.decoder}).to(device)
        self.optimizer = Optimizer(self.networks, max_norm=math.inf, weight_decay=_WEIGHT_DECAY)
        self.adaptation = Adaptation(config.regulariser)

    def train_epoch(self, epoch: int) -> float:
        """Take a step on each batch of the rows, and return the last one's loss."""
        config = self.config
        if self.device.type != "cpu":
            # A GPU's noise follows from the CPU's stream, so a checkpoint holds nothing of the GPU.
            self.noise_generator.manual_seed(int(torch.randint(2**62, ())))
        order = torch.as_tensor(self.data.draw_epoch(self.generator), device=self.device)
        batches = order[order >= config.n_held_out].tensor_split(config.batches_per_epoch)
        for step, rows in enumerate(batches):
            if len(rows) < self.min_batch_size:
                rows = order.repeat(self.min_batch_size)[: self.min_batch_size]
            progress = (epoch + (step + 0.5) / len(batches)) / config.epochs
            learning_rate = warm_then_anneal(progress, _WARM_UP) * _LEARNING_RATE * config.learning_rate
            loss = self.batch_loss(rows, progress)
            self.optimizer.minimise(loss, self.networks, learning_rate)
        if isinstance(self.decoder, TableDecoder):
            decay_counts(self.decoder.table, _COUNT_DECAY)
        if config.n_held_out:
            self._adapt_regulariser()
        return loss.item()

    def batch_loss(self, rows: Tensor, progress: float) -> Tensor:
        """Return the loss on these rows, when the share ``progress`` of training is done."""
        labels = self.labels[rows]
        logits = self.encode_batch(self._noisy_batch(rows))
        if self.config.gradient == "reinforce":
            loss = self._reinforce_loss(logits, labels)
        else:
            signs = self._straight_through_signs(logits, progress)
            loss = self.decoder_losses(signs[None], labels).mean()
        if self.adaptation.regulariser_weight:
            loss = loss + self.adaptation.regulariser_weight * pair_regulariser(logits.sigmoid(), labels)
        return loss

    def encode_batch(self, batch: Tensor | SparseRows) -> Tensor:
        """Return the bits' logits, ``[B, C]``."""
        return self.encoder(batch)

    def decoder_losses(self, signs: Tensor, labels: Tensor) -> Tensor:
        """Return the losses ``[M, B]`` of M codes ``[M, B, C]`` for each row."""
        if isinstance(self.decoder, TableDecoder):
            return self.decoder(signs, labels)
        weights, bias, places = self.decoder.for_batch(labels, self.noise_generator)
        return softmax_losses(signs, weights, bias, places)

    def _noisy_batch(self, rows: Tensor) -> Tensor | SparseRows:
        """Return dense rows with Gaussian noise, or sparse ones with some features dropped."""
        if isinstance(self.X, Tensor):
            dense = self.X.index_select(0, rows)
            normals = torch.randn(dense.shape, generator=self.noise_generator, device=self.device)
            return dense.add_(normals, alpha=self.noise)
        batch = self.X[rows]
        draws = torch.rand(batch.values.shape, generator=self.noise_generator, device=self.device)
        batch.values.masked_fill_(draws < self.noise, 0)
        return batch

    def _straight_through_signs(self, logits: Tensor, progress: float) -> Tensor:
        if self.config.is_paper:
            sharp_logits = _GAIN * logits
            bits = sample_bernoulli(sharp_logits, self.noise_generator)
            return 2 * straight_through(sharp_logits.sigmoid(), bits) - 1
        # The bits are soft at first, and are eased into the signs that prediction uses.
        soft = (logits * linear_schedule(progress, 1.0, _GAIN)).tanh()
        hard = straight_through(soft, logits.sign())
        return soft.lerp(hard, linear_schedule(progress, 0.0, 1.0, until=0.7))

    def _reinforce_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return eq. 3.2's two terms: the policy gradient for the encoder, and the decoder's own loss."""
        logits = (logits * _GAIN).expand(_SAMPLES, -1, -1)
        bits = sample_bernoulli(logits, self.noise_generator)
        losses = self.decoder_losses(2.0 * bits - 1, labels)
        advantages = self._advantages(rewards=-losses.detach())
        log_probabilities, _ = score_bernoulli(logits, bits)
        return policy_gradient_loss(sum_heads(log_probabilities), advantages) + losses.mean()

    def _advantages(self, rewards: Tensor) -> Tensor:
        if self.config.baseline == "none":
            return rewards
        if self.config.baseline == "leave_one_out":
            return rewards - leave_one_out(rewards)
        average = self.adaptation.average_reward
        self.adaptation.average_reward = moving_average(average, rewards)
        return rewards if average is None else rewards - average

    def _adapt_regulariser(self) -> None:
        held_out = slice(self.config.n_held_out)
        predicted = self.coder(first_stored_row=self.config.n_held_out).predict(self.data.X[held_out])
        accuracy = float(np.average(predicted == self.classes[held_out], weights=self.data.weights[held_out]))
        state = self.adaptation
        state.regulariser_weight = adapted_weight(
            state.regulariser_weight, self.config.regulariser, accuracy, state.held_out_accuracy
        )
        state.held_out_accuracy = accuracy

    def coder(self, first_stored_row: int = 0) -> Coder:
        """Return the model as it now is. If it stores codes, they are those from ``first_stored_row`` on."""
        encoder = self._encoder_parameters()
        if self.config.decoder == "linear":
            assert isinstance(self.decoder, LinearDecoder)
            arrays = CodeParameters(encoder, self.decoder.layer()).to_arrays()
        else:
            arrays = CodeParameters(encoder, self._stored_codes(encoder, first_stored_row)).to_arrays()
        # A coder from training meets the same checks as one from a file.
        return Coder(CodeParameters.from_arrays(arrays, self.data.n_features, self.config.n_classes))

    def _stored_codes(self, encoder: EncoderParameters, first_row: int) -> StoredCodes:
        rows = slice(first_row, None)
        X = self.data.X[rows]
        codes = np.concatenate([pack(bit_logits(encoder, X[chunk]) > 0) for chunk in chunks_of(X.shape[0])])
        stored = store_codes(codes, self.classes[rows], self.data.weights[rows], self.config.neighbours)
        return replace(stored, is_hashed=self.config.decoder == "hashed")

    def _encoder_parameters(self) -> EncoderParameters:
        hidden, bits = self.encoder.layers()
        if hidden is None:
            bits = self._fold_rotation(bits)
        else:
            hidden = self._fold_rotation(hidden)
        centre = None if self.data.is_sparse else self.preprocessing.centre
        return EncoderParameters(centre, self.preprocessing.scale, hidden, bits)

    def _fold_rotation(self, first_layer: Layer) -> Layer:
        weights = self.preprocessing.fold_rotation(first_layer.weights.T).T
        return Layer(np.ascontiguousarray(weights, np.float32), first_layer.bias)
