"""The training kernel's steps, against autograd on a tree written out in full."""

import numpy as np
import pytest
import torch

from rdt_recoc.data.class_counts import ClassCounts
from rdt_recoc.tree.epoch import EpochSettings, TrainingRows, make_visits, run_epoch
from rdt_recoc.tree.losses import COUNTS, HINGE, LOG, REGRESSION, SQUARED
from rdt_recoc.tree.units import StepSize, make_units, weight_matrix
from rl_core.policy_gradient import policy_gradient_loss

FEATURES, CLASSES, DEPTH, LABEL = 3, 4, 2, 2


class Case:
    def __init__(self, width, loss, is_sparse=False):
        self.generator = generator = np.random.default_rng(width)
        self.width, self.loss, self.is_sparse, n_leaves = width, loss, is_sparse, width**DEPTH
        self.x = generator.normal(size=FEATURES).astype(np.float32)
        self.node_weights = generator.normal(0, 0.25, (width + 1, 1 if width == 2 else width, FEATURES))
        self.leaf_weights = generator.normal(
            0, 0.5, (n_leaves, 1 if loss == REGRESSION else CLASSES, FEATURES)
        )
        self.counts = generator.uniform(1, 5, (n_leaves, CLASSES))

    def units(self, weights):
        units = make_units(*weights.shape, max_blocks=100 if self.is_sparse else 0)
        units.weights[:] = weights[..., : units.weights.shape[2]]
        return units

    def kernel_step(self, paths=0, floor=0.0, baseline=True, step=0.01):
        """Return the change that one row makes to the nodes' and the leaves' weights, over the step."""
        nodes, leaves, step_size = (
            self.units(self.node_weights),
            self.units(self.leaf_weights),
            StepSize(1e9, step, 0.0),
        )
        dense, size = self.x[None, : FEATURES * (not self.is_sparse)], FEATURES * self.is_sparse
        csr = np.array([0, size]), np.arange(size, dtype=np.int32), self.x[:size]
        rows = TrainingRows(
            np.array(dense),
            *csr,
            np.full(1, float(LABEL)),
            np.full(1, LABEL, np.int32),
            np.zeros(1, np.int64),
        )
        leaf_classes = np.tile(np.arange(CLASSES, dtype=np.int32), (len(self.counts), 1))
        counts = ClassCounts(
            leaf_classes.copy(), self.counts.astype(np.float32), self.counts.sum(1).astype(np.float32) - 0.1
        )
        settings = EpochSettings(
            self.width, DEPTH, self.loss, paths, floor, step_size, step_size, 0.0, 1.0, 0.0, 0.0, baseline
        )
        visits = make_visits(settings, rows, leaves.bias.shape[1], self.generator)
        run_epoch(rows, np.zeros(1, np.int64), nodes, leaves, leaf_classes, counts, settings, visits)
        pairs = (nodes, self.node_weights), (leaves, self.leaf_weights)
        if self.is_sparse:
            return [weight_matrix(units, 0).toarray().reshape(before.shape) / step for units, before in pairs]
        return [(units.weights - before) / step for units, before in pairs]

    def autograd(self):
        nodes, leaves = (
            torch.tensor(weights, requires_grad=True) for weights in (self.node_weights, self.leaf_weights)
        )
        x = torch.from_numpy(self.x).double()
        logits, outputs = (
            torch.nn.functional.pad(nodes @ x, (int(self.width == 2), 0)).log_softmax(1),
            leaves @ x,
        )
        log_probs, one_hot = (logits[0, :, None] + logits[1:]).flatten(), torch.eye(CLASSES)[LABEL]
        losses = {
            COUNTS: lambda: -torch.tensor(self.counts[:, LABEL] / self.counts.sum(1)).log(),
            LOG: lambda: -torch.nn.functional.pad(outputs, (0, 1)).log_softmax(1)[:, LABEL],
            SQUARED: lambda: (outputs - one_hot).square().sum(1),
            HINGE: lambda: (1 - (2 * one_hot - 1) * outputs).relu().sum(1),
            REGRESSION: lambda: (outputs[:, 0] - LABEL).square(),
        }[self.loss]()
        # Every path is one REINFORCE sample, weighted by its chance; the mean over them becomes a sum.
        chances = log_probs.exp().detach()
        likelihood = self.loss in (COUNTS, LOG)
        rewards = (-losses).exp() / (chances @ (-losses).exp()) if likelihood else -losses
        objective = len(chances) * policy_gradient_loss(log_probs, chances * rewards) + chances @ losses
        return [
            -gradient.detach().numpy()
            for gradient in torch.autograd.grad(objective, (nodes, leaves), materialize_grads=True)
        ]


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("loss", [COUNTS, LOG, SQUARED, HINGE, REGRESSION])
def test_the_full_expansion_is_the_exact_gradient(width, loss):
    case = Case(width, loss)
    (nodes, leaves), (expected_nodes, expected_leaves) = case.kernel_step(), case.autograd()
    assert np.abs(expected_nodes).max() > 0.01
    np.testing.assert_allclose(nodes, expected_nodes, atol=2e-3)
    # Under the log loss, leaves are weighted by a rule of their own.
    if loss != LOG:
        np.testing.assert_allclose(leaves, expected_leaves, atol=2e-3)


def test_a_log_leaf_steps_along_its_own_gradient():
    case = Case(2, LOG)
    for step, expected in zip(case.kernel_step()[1], case.autograd()[1], strict=True):
        np.testing.assert_allclose(
            step / np.linalg.norm(step), expected / np.linalg.norm(expected), atol=2e-3
        )


@pytest.mark.parametrize("estimator", [{"paths": 1, "baseline": False}, {"paths": 3}, {"floor": 0.2}])
@pytest.mark.parametrize("width", [2, 3])
def test_random_estimators_average_to_the_gradient(estimator, width):
    case = Case(width, SQUARED)
    steps = [case.kernel_step(**estimator, step=1e-3) for _ in range(500)]
    for draws, expected in zip(zip(*steps, strict=True), case.autograd(), strict=True):
        assert np.std(draws, 0).max() > 0.01
        assert (np.abs(np.mean(draws, 0) - expected) < 4.5 * np.std(draws, 0) / 500**0.5 + 0.02).all()


def test_sparse_units_step_as_dense_ones_do():
    dense, thin = Case(3, COUNTS), Case(3, COUNTS, is_sparse=True)
    dense.node_weights[:] = 0
    # With all of the class in one leaf, the path to it takes new features and the others stay as they are.
    for case in (dense, thin):
        case.counts[1:, LABEL] = 0
    np.testing.assert_allclose(thin.kernel_step()[0], dense.kernel_step()[0], atol=1e-5)
    assert thin.kernel_step()[0].any()
