"""Logistic regression on a few features, in numpy alone."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]


def sigmoid(logits: Floats) -> Floats:
    """Return 1 / (1 + exp(−x)), through tanh, which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(inputs: Floats | Flags, targets: Floats | Flags, prior: Floats, steps: int) -> Floats:
    """Return the weights after Newton's ``steps``, under a unit normal prior centred on ``prior``.

    Args:
        inputs: ``[N, D]``.
        targets: Probabilities or booleans, ``[N]``.
    """
    weights = np.zeros_like(prior)
    for _ in range(steps):
        predicted = sigmoid(inputs @ weights)
        curvature = inputs.T * (predicted * (1 - predicted)) @ inputs + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, inputs.T @ (predicted - targets) + weights - prior)
    return weights
