"""RECOC's encoder and decoders, as they are trained."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from rdt_recoc.arrays import Float32Array, Int64Array
from rdt_recoc.codes.parameters import Layer
from rdt_recoc.compiled import inner_kernel
from rdt_recoc.data.class_counts import ClassCounts, add_count, class_frequency, empty_counts

# With more classes than this, a step's softmax covers the batch's own and some that are drawn at random.
_MAX_FULL_SOFTMAX_CLASSES = 4096
_SAMPLED_CLASSES = 1024
# Each code counts at least this many classes, and more if the whole table stays small.
_MIN_TABLE_SLOTS = 8
_SMALL_TABLE_SIZE = 2**18


@dataclass(frozen=True)
class SparseRows:
    """CSR rows on a device, which are indexed as a tensor's are."""

    indptr: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, X: sparse.csr_array, device: torch.device) -> "SparseRows":
        arrays = (X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data)
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: Tensor | slice) -> "SparseRows":
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        indptr = functional.pad(lengths.cumsum(0), (1, 0))
        shifts = (starts - indptr[:-1]).repeat_interleave(lengths)
        entries = shifts + torch.arange(len(shifts), device=shifts.device)
        return SparseRows(indptr, self.columns[entries], self.values[entries])


class Encoder(nn.Module):
    """Rows to the logits of C independent bits. Batch normalisation keeps each bit in use."""

    def __init__(self, n_features: int, hidden: int, n_bits: int, initial_deviation: float) -> None:
        super().__init__()
        first_width = hidden or n_bits
        self.first = nn.Parameter(torch.randn(n_features, first_width) * initial_deviation)
        self.first_bias = nn.Parameter(torch.zeros(first_width))
        self.second = nn.Linear(hidden, n_bits, bias=False) if hidden else None
        self.norm = nn.BatchNorm1d(n_bits)

    def forward(self, rows: Tensor | SparseRows) -> Tensor:
        return self.norm(self.project(rows))

    def project(self, rows: Tensor | SparseRows) -> Tensor:
        """Return the logits before they are normalised."""
        if isinstance(rows, SparseRows):
            products = functional.embedding_bag(
                rows.columns, self.first, rows.indptr[:-1], mode="sum", per_sample_weights=rows.values
            )
            values = products + self.first_bias
        else:
            values = torch.addmm(self.first_bias, rows, self.first)
        if self.second is None:
            return values
        return self.second(values.relu_())

    @torch.no_grad()
    def layers(self) -> tuple[Layer | None, Layer]:
        """Return the hidden layer, if there is one, and the bits' layer with the normalisation folded in."""
        gain = self.norm.weight / (self.norm.get_buffer("running_var") + self.norm.eps).sqrt()
        shift = self.norm.bias - gain * self.norm.get_buffer("running_mean")
        if self.second is None:
            return None, _on_cpu(self.first * gain, self.first_bias * gain + shift)
        return _on_cpu(self.first, self.first_bias), _on_cpu(self.second.weight.T * gain, shift)


def _on_cpu(weights: Tensor, bias: Tensor) -> Layer:
    return Layer(weights.detach().contiguous().cpu().numpy(), bias.detach().cpu().numpy())


class LinearDecoder(nn.Module):
    """A softmax over classes, on bits written as ±1."""

    def __init__(self, n_bits: int, n_classes: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(n_classes, n_bits) * 0.1 / n_bits**0.5)
        self.bias = nn.Parameter(torch.zeros(n_classes))

    def for_batch(self, labels: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weights and biases of the classes in a batch's softmax, and its labels' places there."""
        n_classes = len(self.bias)
        if n_classes <= _MAX_FULL_SOFTMAX_CLASSES:
            return self.weights, self.bias, labels
        sampled = torch.randint(n_classes, (_SAMPLED_CLASSES,), generator=generator, device=labels.device)
        classes, places = torch.cat([labels, sampled]).unique(return_inverse=True)
        return self.weights.index_select(0, classes), self.bias[classes], places[: len(labels)]

    def layer(self) -> Layer:
        """Return the same layer for bits written as 0 and 1."""
        weights, bias = _on_cpu(self.weights, self.bias)
        return Layer(np.ascontiguousarray(2 * weights.T), bias - weights.sum(1))


def softmax_losses(signs: Tensor, weights: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    """Return the losses ``[M, B]`` of M codes ``[M, B, C]`` for each of B rows."""
    n_samples = len(signs)
    logits = functional.linear(signs.flatten(0, 1), weights, bias)
    losses = functional.cross_entropy(logits, labels.repeat(n_samples), reduction="none")
    return losses.view(n_samples, -1)


class TableDecoder(nn.Module):
    """Each code's recent classes: the leaves of the tree that RECOC flattens. They are counted on the CPU."""

    def __init__(self, n_bits: int, n_classes: int) -> None:
        super().__init__()
        n_codes = 2**n_bits
        n_slots = min(n_classes, max(_MIN_TABLE_SLOTS, _SMALL_TABLE_SIZE // n_codes))
        self.table = empty_counts(n_codes, n_slots)
        self.smoothing = 0.1 / n_classes

    def forward(self, signs: Tensor, labels: Tensor) -> Tensor:
        """Return the losses ``[M, B]`` of codes ``[M, B, C]``, and then count their labels."""
        n_samples, _, n_bits = signs.shape
        codes = ((signs > 0).cpu().numpy() @ (1 << np.arange(n_bits))).ravel()
        losses = np.empty(len(codes), np.float32)
        _score_and_count(self.table, codes, labels.repeat(n_samples).cpu().numpy(), self.smoothing, losses)
        return torch.as_tensor(losses, device=signs.device).view(n_samples, -1)


@inner_kernel
def _score_and_count(
    table: ClassCounts, codes: Int64Array, labels: Int64Array, smoothing: float, losses: Float32Array
) -> None:
    for entry in range(len(codes)):
        losses[entry] = -np.log(class_frequency(table, codes[entry], labels[entry], smoothing))
    for entry in range(len(codes)):
        add_count(table, codes[entry], labels[entry], 1.0)


def pair_regulariser(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return the mean of |p − p′|² / C over a batch's same-class pairs, less that over its other pairs.

    These are eq. 3.4 and 3.5 of the thesis. They need no loop over pairs, since among n rows the pairs'
    squared distances sum to n·Σ|p|² − |Σp|².
    """
    n_rows, n_bits = probabilities.shape
    _, groups, sizes = labels.unique(return_inverse=True, return_counts=True)
    squared_norms = probabilities.square().sum(1)
    class_sums = probabilities.new_zeros(len(sizes), n_bits).index_add(0, groups, probabilities)
    within = (sizes[groups] * squared_norms).sum() - class_sums.square().sum()
    between = n_rows * squared_norms.sum() - probabilities.sum(0).square().sum() - within
    pairs_within = (sizes * (sizes - 1)).sum() / 2
    pairs_between = n_rows * (n_rows - 1) / 2 - pairs_within
    return (within / pairs_within.clamp(min=1) - between / pairs_between.clamp(min=1)) / n_bits
