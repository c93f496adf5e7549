"""A trained RECOC, on numpy alone: an encoder to bits, and a decoder from bits to classes."""

import numpy as np
from scipy import sparse, special

from rdt_recoc.codes.index import CodeIndex, pack
from rdt_recoc.compiled import Array
from rl_core import InputError
from rl_core.runtime.model_file import ModelFile

_DISTANCE_PENALTY = 8.0
# The weight of the classes that are not among the neighbours, against 1 for the nearest code.
_UNSEEN = 0.01


class Coder:
    """The arrays are the encoder's, and either ``decoder_weights`` or stored ``codes`` with their labels."""

    chunk_rows = 512

    def __init__(self, arrays: dict[str, Array], n_features: int, n_classes: int) -> None:
        take = ModelFile({}, arrays).array
        self.arrays, self.centre = (
            arrays,
            take("centre", np.float64, (n_features,)) if "centre" in arrays else None,
        )
        self.scale, self.layers, width = take("scale", np.float64, (n_features,)), [], n_features
        for name in ("hidden", "bit") if "hidden_weights" in arrays else ("bit",):
            weights = take(f"{name}_weights", np.float32, (width, None))
            width = weights.shape[1]
            self.layers.append((weights, take(f"{name}_bias", np.float32, (width,))))
        self.n_bits, self.index = width, None
        if "codes" in arrays:
            self.index = CodeIndex(take("codes", np.uint64, (None, None)), width)
            self.labels = take("code_labels", np.int32, (len(arrays["codes"]),), (0, n_classes))
            self.neighbours = int(take("neighbours", np.int32, (), (1, 1024)))
            self.counts = take("code_counts", np.float32, self.labels.shape)
        else:
            self.decoder = (
                take("decoder_weights", np.float32, (width, n_classes)),
                take("decoder_bias", np.float32, (n_classes,)),
            )

    @property
    def n_features(self) -> int:
        return len(self.scale)

    def encode(self, X: Array) -> Array:
        """Return ``[N, C]`` booleans."""
        return encode(X, self.centre, self.scale, self.layers)

    def _logits(self, X: Array) -> Array:
        logits = self.encode(X).astype(np.float32) @ self.decoder[0]
        logits += self.decoder[1]
        return logits

    def classify(self, X: Array) -> Array:
        return self._logits(X).argmax(1) if self.index is None else self.rank(X, 1)[0][:, 0]

    def rank(self, X: Array, k: int) -> tuple[Array, Array]:
        """Return ``[N, k]`` classes, best first and then −1, and their probabilities."""
        if self.index is None:
            scores = special.softmax(self._logits(X).astype(np.float64), 1)
            classes = np.argpartition(-scores, min(k, scores.shape[1]) - 1, axis=1)[:, :k]
            classes.sort(1)
            scores = np.take_along_axis(scores, classes, 1)
        else:
            classes, scores = self._votes(self.index, X)
        order, spare = (
            np.argsort(-scores, axis=1, kind="stable")[:, :k],
            ((0, 0), (0, max(0, k - scores.shape[1]))),
        )
        classes, scores = np.take_along_axis(classes, order, 1), np.take_along_axis(scores, order, 1)
        return np.pad(classes, spare, constant_values=-1), np.pad(scores, spare)

    def _votes(self, index: CodeIndex, X: Array) -> tuple[Array, Array]:
        """Let the nearest stored codes vote, each by its count and less for each bit of distance."""
        numbers, distances, _ = index.nearest(pack(self.encode(X)), self.neighbours)
        labels = self.labels[numbers]
        votes = np.sqrt(self.counts[numbers]) * np.exp(
            (distances[:, :1] - distances) * _DISTANCE_PENALTY / np.sqrt(self.n_bits)
        )
        # Between equal votes, the neighbour that comes first wins.
        votes *= 1 + 1e-6 * 0.5 ** np.arange(votes.shape[1])
        same = labels[:, :, None] == labels[:, None, :]
        first = ~np.tril(same, -1).any(2)
        totals = (same * votes[:, None, :]).sum(2) / (votes.sum(1, keepdims=True) + _UNSEEN)
        return np.where(first, labels, -1), np.where(first, totals, 0.0)

    def operations(self, X: Array) -> Array:
        """Count a dot product for each unit, and one for each stored code that is compared."""
        units = sum(len(bias) for _, bias in self.layers)
        if self.index is None:
            return np.full(X.shape[0], units + len(self.decoder[1]))
        return units + self.index.nearest(pack(self.encode(X)), self.neighbours)[2]


def encode(X: Array, centre: Array | None, scale: Array, layers: list[tuple[Array, Array]]) -> Array:
    """Return the likeliest bits of rows. An encoder for sparse rows has no ``centre``."""
    if X.shape[1] != len(scale):
        raise InputError(f"X has {X.shape[1]} features, but the encoder takes {len(scale)}")
    with np.errstate(over="ignore", invalid="ignore"):
        if centre is None:
            X = sparse.csr_array(X)
            values = sparse.csr_array(
                ((X.data * scale[X.indices]).astype(np.float32), X.indices, X.indptr), X.shape
            )
        else:
            values = (((X.toarray() if sparse.issparse(X) else X) - centre) * scale).astype(np.float32)
    if not (abs(values.data if centre is None else values) < 1e18).all():
        raise InputError("X contains NaN, infinity or a value too large for float32")
    for depth, (weights, bias) in enumerate(layers):
        values = (np.maximum(values, 0, out=values) if depth else values) @ weights
        values += bias
    return values > 0


def store_codes(codes: Array, labels: Array, weights: Array, neighbours: int) -> dict[str, Array]:
    """Return the distinct (packed code, class) pairs, heaviest first, as a ``Coder``'s arrays."""
    pairs, groups = np.unique(np.c_[codes, labels.astype(np.uint64)], axis=0, return_inverse=True)
    counts = np.bincount(groups.ravel(), weights)
    order = np.argsort(-counts, kind="stable")
    return {
        "neighbours": np.array(neighbours, np.int32),
        "codes": np.ascontiguousarray(pairs[order, :-1]),
        "code_labels": pairs[order, -1].astype(np.int32),
        "code_counts": counts[order].astype(np.float32),
    }
