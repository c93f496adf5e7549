"""A trained RECOC, on numpy alone: an encoder to bits, and a decoder from bits to classes."""

import copy
import math
from typing import Self

import numpy as np
from scipy import sparse, special

from rdt_recoc.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    Matrix,
    UInt64Array,
)
from rdt_recoc.codes.index import CodeIndex, Neighbours, pack
from rdt_recoc.codes.parameters import CodeParameters, EncoderParameters, Layer, StoredCodes
from rdt_recoc.codes.probing import probe
from rdt_recoc.compiled import inner_kernel
from rdt_recoc.core import Ranking, checked_budget
from rdt_recoc.data.preprocessing import scale_columns
from rl_core import InputError

# A code's vote falls by e to this power for each √C bits that it is farther than the nearest.
_DISTANCE_PENALTY = 8.0
# The vote for the classes that are not among the neighbours, against 1 for the nearest code.
_UNSEEN_VOTE = 0.01
# Without a budget, a hashed decoder compares a row with at most this many codes.
_MAX_COMPARISONS = 400


class Coder:
    """A ``RankingCore`` that encodes each row as bits, and decodes those."""

    chunk_rows = 512

    def __init__(self, parameters: CodeParameters) -> None:
        self.arrays = parameters.to_arrays()
        self.encoder = parameters.encoder
        self.n_bits = len(self.encoder.bits.bias)
        self.n_units = self.n_bits + (0 if self.encoder.hidden is None else len(self.encoder.hidden.bias))
        self.decoder: SoftmaxDecoder | NearestCodeDecoder
        if isinstance(parameters.decoder, Layer):
            self.decoder = SoftmaxDecoder(parameters.decoder)
            self.least_budget = self.n_units + len(parameters.decoder.bias)
        else:
            self.decoder = NearestCodeDecoder(parameters.decoder, self.n_bits)
            self.least_budget = self.n_units + 1

    def with_budget(self, budget: int | None) -> Self:
        """Return the coder held to a budget. The encoder's cost is fixed, so that limits the comparisons."""
        check_least_budget(budget, self.least_budget)
        max_comparisons = None if budget is None else int(budget) - self.n_units
        if isinstance(self.decoder, SoftmaxDecoder) or max_comparisons == self.decoder.max_comparisons:
            return self
        limited = copy.copy(self)
        limited.decoder = copy.copy(self.decoder)
        limited.decoder.max_comparisons = max_comparisons
        return limited

    def encode(self, X: Matrix) -> BoolArray:
        """Return the rows' codes, ``[N, C]``."""
        return bit_logits(self.encoder, X) > 0

    def predict(self, X: Matrix) -> IntArray:
        return self.decoder.predict(bit_logits(self.encoder, X))

    def rank(self, X: Matrix, k: int) -> Ranking:
        classes, probabilities = self.decoder.candidates(bit_logits(self.encoder, X), k)
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :k]
        padding = ((0, 0), (0, k - order.shape[1]))
        return Ranking(
            np.pad(np.take_along_axis(classes, order, 1), padding, constant_values=-1),
            np.pad(np.take_along_axis(probabilities, order, 1), padding),
        )

    def operations(self, X: Matrix) -> IntArray:
        """Count a dot product for each unit, and one for each stored code that is compared."""
        if isinstance(self.decoder, SoftmaxDecoder):
            return np.full(X.shape[0], self.least_budget)
        return self.n_units + self.decoder.neighbours(bit_logits(self.encoder, X)).comparisons


def check_least_budget(budget: int | None, least: int) -> None:
    if checked_budget(budget) < least:
        raise InputError(f"this model needs a budget of at least {least}, not {budget}")


class SoftmaxDecoder:
    """The linear decoder, which scores every class."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    def _scores(self, logits: Float32Array) -> Float32Array:
        """Return the classes' logits, from those of the bits."""
        return _apply(self.layer, (logits > 0).astype(np.float32))

    def predict(self, logits: Float32Array) -> IntArray:
        return self._scores(logits).argmax(1)

    def candidates(self, logits: Float32Array, k: int) -> tuple[IntArray, Float64Array]:
        """Return the k likeliest classes in the order of their numbers, and their probabilities."""
        probabilities = special.softmax(self._scores(logits).astype(np.float64), 1)
        classes = np.argpartition(-probabilities, min(k, probabilities.shape[1]) - 1, axis=1)[:, :k]
        classes.sort(1)
        return classes, np.take_along_axis(probabilities, classes, 1)


class NearestCodeDecoder:
    """Lets the nearest stored codes vote, each by its count, and less for each bit of distance."""

    def __init__(self, stored: StoredCodes, n_bits: int) -> None:
        self.stored = stored
        self.n_bits = n_bits
        self.index = CodeIndex(stored.codes, n_bits)
        self.max_comparisons: int | None = None

    def predict(self, logits: Float32Array) -> IntArray:
        classes, probabilities = self.candidates(logits, 1)
        return classes[np.arange(len(classes)), probabilities.argmax(1)]

    def candidates(self, logits: Float32Array, k: int) -> tuple[IntArray, Float64Array]:
        """Return all the neighbours' classes, with −1 for a repeat, and their probabilities."""
        numbers, distances, _ = self.neighbours(logits)
        classes = self.stored.labels[numbers]
        probabilities = np.empty(classes.shape)
        penalty = _DISTANCE_PENALTY / math.sqrt(self.n_bits)
        _vote(classes, self.stored.counts[numbers], distances, penalty, probabilities)
        return classes, probabilities

    def neighbours(self, logits: Float32Array) -> Neighbours:
        codes = pack(logits > 0)
        # An exact search cannot promise a cost.
        if self.max_comparisons is None and not self.stored.is_hashed:
            return self.index.nearest(codes, self.stored.neighbours)
        return probe(
            self.index, codes, logits, self.stored.neighbours, self.max_comparisons or _MAX_COMPARISONS
        )


@inner_kernel
def _vote(
    classes: Int32Array, counts: Float32Array, distances: Int64Array, penalty: float, shares: Float64Array
) -> None:
    """Give each class's share of a row's votes to its nearest neighbour, and mark its others with −1."""
    for row in range(len(classes)):
        total = _UNSEEN_VOTE
        for rank in range(classes.shape[1]):
            closeness = math.exp((distances[row, 0] - distances[row, rank]) * penalty)
            # Between equal votes, the neighbour that comes first wins.
            vote = math.sqrt(counts[row, rank]) * closeness * (1 + 1e-6 * 0.5**rank)
            total += vote
            first = 0
            while classes[row, first] != classes[row, rank]:
                first += 1
            shares[row, rank] = 0
            shares[row, first] += vote
            if first < rank:
                classes[row, rank] = -1
        for rank in range(classes.shape[1]):
            shares[row, rank] /= total


def bit_logits(encoder: EncoderParameters, X: Matrix) -> Float32Array:
    """Return the logits of rows' bits. A bit is 1 where its logit is above 0."""
    values = _standardised(encoder, X)
    if encoder.hidden is not None:
        values = _apply(encoder.hidden, values)
        np.maximum(values, 0, out=values)
    return _apply(encoder.bits, values)


def _standardised(encoder: EncoderParameters, X: Matrix) -> Matrix:
    if X.shape[1] != len(encoder.scale):
        raise InputError(f"X has {X.shape[1]} features, but the encoder takes {len(encoder.scale)}")
    with np.errstate(over="ignore", invalid="ignore"):
        if encoder.centre is None:
            rows = scale_columns(sparse.csr_array(X), encoder.scale)
            values = rows.data
        else:
            dense = X if isinstance(X, np.ndarray) else X.toarray()
            rows = ((dense - encoder.centre) * encoder.scale).astype(np.float32)
            values = rows
    if not (abs(values) < 1e18).all():
        raise InputError("X contains NaN, infinity or a value too large for float32")
    return rows


def _apply(layer: Layer, inputs: Matrix) -> Float32Array:
    outputs = inputs @ layer.weights
    outputs += layer.bias
    return outputs.astype(np.float32, copy=False)


def store_codes(codes: UInt64Array, labels: IntArray, weights: Float64Array, neighbours: int) -> StoredCodes:
    """Return the distinct pairs of a packed code and a class, heaviest first."""
    pairs, pair_of_row = np.unique(np.c_[codes, labels.astype(np.uint64)], axis=0, return_inverse=True)
    counts = np.bincount(pair_of_row.ravel(), weights)
    order = np.argsort(-counts, kind="stable")
    return StoredCodes(
        codes=np.ascontiguousarray(pairs[order, :-1]),
        labels=pairs[order, -1].astype(np.int32),
        counts=counts[order].astype(np.float32),
        neighbours=neighbours,
    )
