import numpy as np

from rl_core.nn.logistic import fit_logistic, sigmoid


def test_the_fit_finds_the_weights_that_drew_the_labels():
    draw = np.random.default_rng(0)
    inputs = np.c_[draw.normal(0, 3, 20_000), np.ones(20_000)]
    labels = draw.random(20_000) < sigmoid(inputs @ [0.5, -1])
    np.testing.assert_allclose(fit_logistic(inputs, labels, np.zeros(2), 10), [0.5, -1], atol=0.06)


def test_without_rows_the_prior_stands():
    assert fit_logistic(np.zeros((0, 2)), np.zeros(0), np.array([1.0, 0]), 2).tolist() == [1, 0]
