import copy

import pytest
import torch

from rl_core.nn.layers import RunningMoments, mlp
from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import seeded


def test_running_moments_equal_those_of_all_rows():
    rows, moments = torch.randn(50, 3, generator=torch.Generator().manual_seed(0)) * 4 + 7, RunningMoments(3)
    for batch in rows.split([1, 0, 19, 30]):
        moments.update(batch)
    torch.testing.assert_close((moments.mean, moments.std), (rows.mean(0), rows.std(0, correction=0)))


def test_the_optimizer_equals_torchs_adamw_with_clipping():
    with seeded(0):
        ours, inputs = mlp(3, 5, 2), torch.randn(8, 3)
    theirs = copy.deepcopy(ours)
    optimizer = Optimizer(ours, speeds={"2": 3.0}, max_norm=0.5, weight_decay=0.1)
    groups = [{"params": theirs[0].parameters(), "lr": 0.01}, {"params": theirs[2].parameters(), "lr": 0.03}]
    reference = torch.optim.AdamW(groups, eps=1e-6, weight_decay=0.1)
    for scale in (10, 0.01, 3):
        optimizer.minimise(scale * ours(inputs).square().mean(), ours, 0.01)
        reference.zero_grad()
        (scale * theirs(inputs).square().mean()).backward()
        for layer in (theirs[0], theirs[2]):
            torch.nn.utils.clip_grad_norm_(layer.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_nan_gradient_leaves_the_weights_alone():
    network = mlp(2, 1)
    before = copy.deepcopy(network.state_dict())
    with pytest.raises(FloatingPointError, match="not finite"):
        Optimizer(network).minimise(network(torch.full((1, 2), torch.nan)).sum(), network, 0.1)
    torch.testing.assert_close(network.state_dict(), before)
