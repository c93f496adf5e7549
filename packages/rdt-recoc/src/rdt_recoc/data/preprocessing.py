"""The linear change of coordinates that training works in."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset, chunks_of, group_means

_MAX_WHITENED = 4096
# As a share of a feature's usual range.
_LEAST_DEVIATION = 0.4
# As a share of the typical variance within classes.
_SHRINKAGE = 0.2
_LEAST_SPREAD = 0.15
_NEIGHBOUR_SHARE = 0.8


@dataclass(frozen=True)
class Frame:
    """Training coordinates: ((x − centre) × scale) @ rotation.

    A trained model takes the rotation into its weights. Sparse rows are only scaled.
    """

    centre: Array
    scale: Array
    rotation: Array | None = None

    @classmethod
    def fit(cls, data: Dataset, labels: Array, whiten: bool) -> "Frame":
        """Standardise, then whiten the spread within classes if asked to."""
        X, weights = data.X, data.weights
        if sparse.issparse(X):
            return cls(np.zeros(0), _sparse_scale(X))
        low, high = X.min(0).astype(np.float64), X.max(0).astype(np.float64)
        span = np.where(high > low, high - low, np.inf)
        chunks = chunks_of(len(X))
        mean = sum(weights[rows] @ ((X[rows] - low) / span) for rows in chunks) / len(X)
        variance = sum(weights[rows] @ ((X[rows] - low) / span - mean) ** 2 for rows in chunks) / len(X)
        scale = 1 / (span * np.sqrt(variance).clip(min=1e-12))
        # A feature that is nearly always at one value would be blown up by its deviation alone.
        frame = cls(
            low + mean * (high - low), np.minimum(scale, 1 / (_LEAST_DEVIATION * _usual_range(X, span)))
        )
        if not whiten or X.shape[1] > _MAX_WHITENED:
            return frame
        return cls(frame.centre, frame.scale, _whitening(frame.apply(X), labels, weights))

    def apply(self, X: Array) -> Array:
        """Return rows in training coordinates, as float32."""
        if sparse.issparse(X):
            return sparse.csr_array(
                ((X.data * self.scale[X.indices]).astype(np.float32), X.indices, X.indptr), X.shape
            )
        out = np.empty((len(X), X.shape[1] if self.rotation is None else self.rotation.shape[1]), np.float32)
        for rows in chunks_of(len(X)):
            scaled = ((X[rows] - self.centre) * self.scale).astype(np.float32)
            out[rows] = scaled if self.rotation is None else scaled @ self.rotation
        return out

    def fold(self, weights: Array) -> Array:
        """Return weights ``[units, ·]`` on training coordinates as weights on centred, scaled features."""
        return weights if self.rotation is None else weights @ self.rotation.T


def _sparse_scale(X: Array) -> Array:
    """Tame the columns that are far larger than most, and bring the mean squared row to 1."""
    peaks = abs(X).max(0).toarray().ravel().astype(np.float64)
    if not peaks.any():
        return np.ones(X.shape[1])
    scale = 1 / np.maximum(peaks / 4, np.median(peaks[peaks > 0]))
    return scale / np.sqrt(np.square(X.data * scale[X.indices]).sum() / X.shape[0])


def _whitening(X: Array, labels: Array, weights: Array) -> Array:
    """Return a rotation under which the spread within classes is at most about 1 in every direction."""
    means, totals = group_means(X, labels, weights, labels.max() + 1)
    scatter = sum((X[rows].T * weights[rows].astype(np.float32)) @ X[rows] for rows in chunks_of(len(X)))
    total = np.asarray(scatter, np.float64) / len(X)
    within = total - (means.T * totals) @ means / len(X)
    variances, axes = np.linalg.eigh(within)
    variances = variances.clip(min=0)
    # Few rows for the features, or for the classes, make the small variances unreliable.
    spare_rows = len(X) - np.count_nonzero(totals)
    typical = np.square(variances).sum() / (variances.sum() + 1e-12)
    ridge = (_SHRINKAGE + X.shape[1] / (spare_rows + 1)) * typical + 1e-3 * total.trace() / X.shape[1] + 1e-9
    rotation = axes / np.sqrt(variances + ridge)
    # Directions in which the rows hardly move would only cost time.
    spread = np.einsum("ij,ij->j", rotation, total @ rotation)
    kept = spread >= min(_LEAST_SPREAD**2, np.sort(spread)[-64:][0])
    return np.ascontiguousarray(rotation[:, kept], np.float32)


def _usual_range(X: Array, span: Array) -> Array:
    """Return each feature's range without its outliers, or its whole ``span`` if that leaves nothing."""
    low, high = np.quantile(X[:4096].astype(np.float64), [0.002, 0.998], axis=0)
    return np.where(high > low, high - low, span)


def neighbour_noise(X: Array, labels: Array) -> float:
    """Return a noise deviation that about fills the gaps between a class's rows; 0 for sparse rows."""
    if sparse.issparse(X):
        return 0.0
    gaps, scatter = [], np.zeros(X.shape[1])
    # Rows are in the order of their hashes, so the first ones are a random sample.
    sample = labels[:256]
    for label in np.unique(sample):
        rows, asked = X[labels == label], np.count_nonzero(sample == label)
        if len(rows) > 1:
            rows = rows - rows.mean(0)
            squares = np.square(rows).sum(1)
            distances = squares[:asked, None] + squares - 2 * rows[:asked] @ rows.T
            gaps += np.partition(distances, 1, axis=1)[:, 1].tolist()
            scatter += asked * rows.var(0)
    if not scatter.any():
        return 0.0
    dimensions = scatter.sum() ** 2 / np.square(scatter).sum()
    return _NEIGHBOUR_SHARE * float(np.sqrt(max(np.median(gaps), 0.0) / dimensions))
