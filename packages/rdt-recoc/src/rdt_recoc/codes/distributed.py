"""Training RECOC across the ranks that ``torchrun`` started."""

import numpy as np
import torch
from torch import Tensor

from rdt_recoc.codes.config import CodeConfig
from rdt_recoc.codes.networks import LinearDecoder, SparseRows, softmax_losses
from rdt_recoc.codes.training import CodeTrainer
from rdt_recoc.data.dataset import Dataset
from rl_core import ranks
from rl_core.runtime.training import refuse_ranks


class DistributedCodeTrainer(CodeTrainer):
    """Takes the step that one process would.

    All ranks draw the same batches and noise. Each encodes and decodes only its own part of a batch, and
    is given the others' results.
    """

    def __init__(
        self, data: Dataset, config: CodeConfig, generator: np.random.Generator, device: torch.device
    ) -> None:
        if config.decoder == "table":
            refuse_ranks("the table decoder")
        super().__init__(data, config, generator, device)
        # Each rank needs a row.
        self.min_batch_size = ranks.count() + 1

    def batch_loss(self, rows: Tensor, progress: float) -> Tensor:
        # Every rank has the whole loss, and the optimiser sums their gradients.
        return super().batch_loss(rows, progress) / ranks.count()

    def encode_batch(self, batch: Tensor | SparseRows) -> Tensor:
        n_rows = len(batch)
        own_logits = self.encoder.project(batch[ranks.own_part(n_rows)])
        return self.encoder.norm(ranks.joined_batch(own_logits, n_rows))

    def decoder_losses(self, signs: Tensor, labels: Tensor) -> Tensor:
        assert isinstance(self.decoder, LinearDecoder)
        weights, bias, places = self.decoder.for_batch(labels, self.noise_generator)
        own = ranks.own_part(len(labels))
        own_losses = softmax_losses(signs[:, own], weights, bias, places[own])
        return ranks.joined_batch(own_losses.T, len(labels)).T
