"""RECOC's encoder and decoders, as they are trained."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from rdt_recoc.compiled import Array, inner_kernel
from rdt_recoc.tree.leaves import Tally, count, counted_share

# With more classes than this, a step's softmax covers the batch's own and this many drawn at random.
_MOST_CLASSES, _DRAWN_CLASSES = 4096, 1024
_TABLE_SLOTS = 8


class Encoder(nn.Module):
    """Rows to the logits of C independent bits. Batch normalisation keeps each bit in use."""

    def __init__(self, n_features: int, hidden: int, n_bits: int, spread: float) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(n_features, hidden or n_bits) * spread)
        self.first_bias = nn.Parameter(torch.zeros(hidden or n_bits))
        self.second = nn.Linear(hidden, n_bits, bias=False) if hidden else None
        self.norm = nn.BatchNorm1d(n_bits)

    def forward(self, rows: Array) -> Tensor:
        """Encode a float32 tensor or CSR matrix."""
        return self.norm(self.project(rows))

    def project(self, rows: Array) -> Tensor:
        if sparse.issparse(rows):
            columns, starts = (
                torch.as_tensor(part.astype(np.int64)) for part in (rows.indices, rows.indptr[:-1])
            )
            weights = torch.as_tensor(rows.data)
            values = functional.embedding_bag(
                columns, self.first, starts, mode="sum", per_sample_weights=weights
            )
            values = values + self.first_bias
        else:
            values = torch.addmm(self.first_bias, rows, self.first)
        return values if self.second is None else self.second(values.relu_())

    @torch.no_grad()
    def layers(self) -> list[tuple[Array, Array]]:
        """Return (weights ``[in, out]``, bias) pairs, with the normalisation folded into the last."""
        stats = dict(self.norm.named_buffers())
        gain = self.norm.weight / (stats["running_var"] + self.norm.eps).sqrt()
        shift = self.norm.bias - gain * stats["running_mean"]
        if self.second is None:
            layers = [(self.first * gain, self.first_bias * gain + shift)]
        else:
            layers = [(self.first, self.first_bias), (self.second.weight.T * gain, shift)]
        return [(weights.contiguous().numpy(), bias.numpy()) for weights, bias in layers]


def softmax_losses(signs: Tensor, weights: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    """Return the losses ``[M, B]`` of M codes ``[M, B, C]`` for each of B rows."""
    logits = functional.linear(signs.flatten(0, 1), weights, bias)
    return functional.cross_entropy(logits, labels.repeat(len(signs)), reduction="none").view(len(signs), -1)


class LinearDecoder(nn.Module):
    """A softmax over classes, on bits written as ±1."""

    def __init__(self, n_bits: int, n_classes: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(n_classes, n_bits) * 0.1 / n_bits**0.5)
        self.bias = nn.Parameter(torch.zeros(n_classes))

    def forward(self, signs: Tensor, labels: Tensor) -> Tensor:
        return softmax_losses(signs, *self.rivals(labels))

    def rivals(self, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weights and biases of the classes in a step's softmax, and the labels' places."""
        if len(self.bias) <= _MOST_CLASSES:
            return self.weights, self.bias, labels
        classes, places = torch.cat([labels, torch.randint(len(self.bias), (_DRAWN_CLASSES,))]).unique(
            return_inverse=True
        )
        return self.weights.index_select(0, classes), self.bias[classes], places[: len(labels)]

    def arrays(self) -> dict[str, Array]:
        """Return the same layer for bits written as 0 and 1."""
        weights, bias = self.weights.detach().numpy(), self.bias.detach().numpy()
        return {"decoder_weights": np.ascontiguousarray(2 * weights.T), "decoder_bias": bias - weights.sum(1)}


@inner_kernel
def _look_up(table: Tally, codes: Array, labels: Array, smoothing: float, learn: bool, losses: Array) -> None:
    for entry in range(len(codes)):
        losses[entry] = -np.log(counted_share(table, codes[entry], labels[entry], smoothing))
    for entry in range(len(codes) if learn else 0):
        count(table, codes[entry], labels[entry], 1.0)


class TableDecoder(nn.Module):
    """Each code's recent classes: the leaves of the tree that RECOC flattens."""

    def __init__(self, n_bits: int, n_classes: int) -> None:
        super().__init__()
        shape, self.smoothing = (
            (2**n_bits, min(n_classes, max(_TABLE_SLOTS, 2**18 >> n_bits))),
            0.1 / n_classes,
        )
        self.table = Tally(
            np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape[0], np.float32)
        )

    def forward(self, signs: Tensor, labels: Tensor) -> Tensor:
        codes = ((signs > 0).numpy() @ (1 << np.arange(signs.shape[-1]))).ravel()
        losses = np.empty(len(codes), np.float32)
        _look_up(self.table, codes, labels.repeat(len(signs)).numpy(), self.smoothing, self.training, losses)
        return torch.from_numpy(losses).view(len(signs), -1)

    def forget(self) -> None:
        self.table.counts[:] *= 0.5
        self.table.totals[:] *= 0.5


def pair_regulariser(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return the mean of |p − p′|² / C over a batch's same-class pairs, less that over its other pairs.

    These are eq. 3.4 and 3.5 of the thesis, from sums over classes rather than over pairs.
    """
    _, groups, sizes = labels.unique(return_inverse=True, return_counts=True)
    squares = probabilities.square().sum(1)
    sums = probabilities.new_zeros(len(sizes), probabilities.shape[1]).index_add(0, groups, probabilities)
    within = (sizes[groups] * squares).sum() - sums.square().sum()
    between = len(labels) * squares.sum() - probabilities.sum(0).square().sum() - within
    pairs_within, pairs = (sizes * (sizes - 1)).sum() / 2, len(labels) * (len(labels) - 1) / 2
    return (
        within / pairs_within.clamp(min=1) - between / (pairs - pairs_within).clamp(min=1)
    ) / probabilities.shape[1]
