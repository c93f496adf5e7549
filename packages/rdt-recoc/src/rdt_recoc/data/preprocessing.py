"""Standardising and whitening the features for training, and choosing the training noise."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Float64Array, FloatArray, IntArray, Matrix
from rdt_recoc.data.dataset import Dataset, chunks_of, group_means

_MAX_WHITENED_FEATURES = 4096
# No feature is divided by less than this share of its range without outliers.
_MIN_DEVIATION = 0.4
# The ridge on the covariance, as a share of the typical variance within classes.
_SHRINKAGE = 0.2
# A whitened direction with a smaller deviation is dropped, unless too few would be left.
_MIN_WHITENED_DEVIATION = 0.15
_MIN_DIRECTIONS = 64
# The training noise, as a share of the distance between neighbouring rows of a class.
_NOISE_SHARE = 0.8
# If fewer rows than this have their nearest in their class, it is this share of the distance to another.
_MIN_NEIGHBOURS_IN_CLASS = 1 / 3
_LOOKUP_NOISE_SHARE = 1 / 8
# So it is with fewer such rows than this: whitening has seen them, and may be all that drew them together.
_MIN_NEIGHBOUR_ROWS = 8
# How many rows are used to estimate the features' ranges, and the distances between neighbours.
_RANGE_SAMPLE = 4096
_NEIGHBOUR_SAMPLE = 256


@dataclass(frozen=True)
class Preprocessing:
    """The linear map ((x − centre) × scale) @ rotation. Sparse rows are only scaled.

    A trained model folds the rotation into its weights, so prediction does not pay for it.
    """

    centre: Float64Array
    scale: Float64Array
    rotation: Float32Array | None = None

    @classmethod
    def fit(cls, data: Dataset, labels: IntArray, whiten: bool) -> "Preprocessing":
        """Standardise, and then, if asked to, whiten the covariance within classes."""
        if not isinstance(data.X, np.ndarray):
            return cls(np.zeros(0), _sparse_scale(data.X))
        centre, scale = _standardisation(data.X, data.weights)
        if not whiten or data.n_features > _MAX_WHITENED_FEATURES:
            return cls(centre, scale)
        standardised = cls(centre, scale).apply(data.X)
        return cls(centre, scale, _whitening(standardised, labels, data.weights))

    def apply(self, X: Matrix) -> Matrix:
        """Return the preprocessed rows, as float32."""
        if not isinstance(X, np.ndarray):
            return scale_columns(X, self.scale)
        n_outputs = X.shape[1] if self.rotation is None else self.rotation.shape[1]
        result = np.empty((len(X), n_outputs), np.float32)
        for rows in chunks_of(len(X)):
            result[rows] = self.rotate(((X[rows] - self.centre) * self.scale).astype(np.float32))
        return result

    def rotate(self, standardised: FloatArray) -> FloatArray:
        return standardised if self.rotation is None else standardised @ self.rotation

    def fold_rotation(self, weights: FloatArray) -> FloatArray:
        """Return weights ``[units, ·]`` on preprocessed rows as weights on rows that are not rotated."""
        if self.rotation is None:
            return weights
        return weights @ self.rotation.T


def scale_columns(X: sparse.csr_array, scale: Float64Array) -> sparse.csr_array:
    """Return sparse rows with each column multiplied by its ``scale``, as float32."""
    values = (X.data * scale[X.indices]).astype(np.float32)
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def _standardisation(X: FloatArray, weights: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each feature's mean and the inverse of its deviation, which is 0 for a constant feature."""
    low = X.min(0).astype(np.float64)
    high = X.max(0).astype(np.float64)
    span = np.where(high > low, high - low, np.inf)
    # The moments are taken of features mapped to [0, 1], whose squares cannot overflow.
    chunks = chunks_of(len(X))
    mean = sum(weights[rows] @ ((X[rows] - low) / span) for rows in chunks) / len(X)
    variance = sum(weights[rows] @ ((X[rows] - low) / span - mean) ** 2 for rows in chunks) / len(X)
    scale = 1 / (span * np.sqrt(variance).clip(min=1e-12))
    # A feature that is nearly always at one value would be blown up by its deviation alone.
    max_scale = 1 / (_MIN_DEVIATION * _trimmed_range(X, span))
    return low + mean * (high - low), np.minimum(scale, max_scale)


def _trimmed_range(X: FloatArray, span: Float64Array) -> Float64Array:
    """Return each feature's range without its outliers, or its whole ``span`` if that leaves nothing."""
    low, high = np.quantile(X[:_RANGE_SAMPLE].astype(np.float64), [0.002, 0.998], axis=0)
    return np.where(high > low, high - low, span)


def _sparse_scale(X: sparse.csr_array) -> Float64Array:
    """Return a scale that shrinks unusually large columns, and makes the rows' mean squared norm 1."""
    peaks = abs(X).max(0).toarray().ravel().astype(np.float64)
    if not peaks.any():
        return np.ones(X.shape[1])
    scale = 1 / np.maximum(peaks / 4, np.median(peaks[peaks > 0]))
    return _for_unit_norm(X, scale)


def rarity_scale(X: sparse.csr_array) -> Float64Array:
    """Return a scale for sparse rows that also weighs rare features up.

    Values that are not whole have likely been weighted so already, as TF-IDF is, and gain less.
    """
    scale = _sparse_scale(X)
    if not X.nnz:
        return scale
    power = 0.5 if (X.data % 1).any() else 1.0
    rarities = rarity(np.bincount(X.indices, minlength=X.shape[1]), X.shape[0])
    return _for_unit_norm(X, scale * rarities**power)


def rarity(rows_with_feature: IntArray | int, n_rows: int) -> Float64Array:
    """Return the smoothed inverse document frequency."""
    return 1 + np.log((1 + n_rows) / (1 + rows_with_feature))


def _for_unit_norm(X: sparse.csr_array, scale: Float64Array) -> Float64Array:
    mean_squared_norm = np.square(X.data * scale[X.indices]).sum() / X.shape[0]
    return scale / np.sqrt(mean_squared_norm)


def _whitening(X: FloatArray, labels: IntArray, weights: Float64Array) -> Float32Array:
    """Return a rotation under which the variance within classes is at most about 1 in every direction."""
    n_rows, n_features = X.shape
    class_means, class_weights = group_means(X, labels, weights, int(labels.max()) + 1)
    scatter = sum((X[rows].T * weights[rows].astype(np.float32)) @ X[rows] for rows in chunks_of(n_rows))
    total_covariance = np.asarray(scatter, np.float64) / n_rows
    between_covariance = (class_means.T * class_weights) @ class_means / n_rows
    variances, axes = np.linalg.eigh(total_covariance - between_covariance)
    variances = variances.clip(min=0)
    # Few rows for the features, or for the classes, make the small variances unreliable.
    degrees_of_freedom = n_rows - np.count_nonzero(class_weights)
    shrinkage = _SHRINKAGE + n_features / (degrees_of_freedom + 1)
    typical_variance = np.square(variances).sum() / (variances.sum() + 1e-12)
    ridge = shrinkage * typical_variance + 1e-3 * total_covariance.trace() / n_features + 1e-9
    rotation = axes / np.sqrt(variances + ridge)
    # Directions in which the rows hardly move would only cost time.
    whitened_variances = np.einsum("ij,ij->j", rotation, total_covariance @ rotation)
    largest_variances = np.sort(whitened_variances)[-_MIN_DIRECTIONS:]
    kept = whitened_variances >= min(_MIN_WHITENED_DEVIATION**2, largest_variances[0])
    return np.ascontiguousarray(rotation[:, kept], np.float32)


def neighbour_noise(X: Matrix, labels: IntArray, is_lookup_table: bool = False) -> float:
    """Return a deviation of noise that about fills the gaps between a class's rows, or 0 for sparse rows.

    In a lookup table, or wherever a row's nearest is seldom of its class, those gaps hold other classes.
    The noise is then too small to reach them.
    """
    if not isinstance(X, np.ndarray):
        return 0.0
    squared_gaps = np.full(min(len(X), _NEIGHBOUR_SAMPLE), np.inf)
    variances = np.zeros(X.shape[1])
    sample = labels[:_NEIGHBOUR_SAMPLE]
    for label in np.unique(sample):
        rows = X[labels == label]
        if len(rows) < 2:
            continue
        n_sampled = np.count_nonzero(sample == label)
        rows = rows - rows.mean(0)
        # A row's nearest is itself, so its neighbour comes second.
        to_own_class = squared_distances(rows[:n_sampled], rows)
        squared_gaps[sample == label] = np.partition(to_own_class, 1, axis=1)[:, 1]
        variances += n_sampled * rows.var(0)
    if not variances.any():
        return 0.0
    effective_dimension = variances.sum() ** 2 / np.square(variances).sum()
    typical_gap = max(float(np.median(squared_gaps[np.isfinite(squared_gaps)])), 0.0)
    noise = _NOISE_SHARE * float(np.sqrt(typical_gap / effective_dimension))
    to_other_class = _squared_distances_to_other_classes(X, labels)
    n_neighbours_in_class = np.count_nonzero(squared_gaps < 0.99 * to_other_class)
    enough = max(_MIN_NEIGHBOUR_ROWS, _MIN_NEIGHBOURS_IN_CLASS * len(squared_gaps))
    if is_lookup_table or n_neighbours_in_class < enough:
        return min(noise, _LOOKUP_NOISE_SHARE * float(np.sqrt(max(np.median(to_other_class), 0.0))))
    return noise


def squared_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    return np.square(points).sum(1)[:, None] + np.square(others).sum(1) - 2 * points @ others.T


def _squared_distances_to_other_classes(X: FloatArray, labels: IntArray) -> Float64Array:
    """Return those of the first rows, each to the nearest row that is not of its class."""
    sample = slice(_NEIGHBOUR_SAMPLE)
    nearest = np.full(len(X[sample]), np.inf)
    for rows in chunks_of(len(X)):
        to_rows = squared_distances(X[sample], X[rows])
        to_rows[labels[sample, None] == labels[rows]] = np.inf
        nearest = np.minimum(nearest, to_rows.min(1))
    return nearest
