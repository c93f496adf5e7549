import math

import pytest
import torch

from rl_core import distributions as d


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_categorical_by_hand(generator):
    # The mask leaves π = (1/4, 3/4, 0).
    logits, legal = torch.tensor([[0.0, math.log(3), 50.0]]), torch.tensor([[True, True, False]])
    log_prob, entropy = d.score_categorical(logits, torch.tensor([0]), legal)
    assert log_prob.item() == pytest.approx(math.log(1 / 4))
    assert entropy.item() == pytest.approx(math.log(4) / 4 + 3 * math.log(4 / 3) / 4)
    draws = d.sample_categorical(logits.expand(20_000, 3), generator, legal.expand(20_000, 3))
    assert (draws.bincount(minlength=3) / 20_000).tolist() == pytest.approx([0.25, 0.75, 0], abs=0.01)


def test_a_mask_gives_no_nan_even_with_nothing_legal():
    logits = torch.tensor([[1.0, 2.0], [1.0, 2.0]], requires_grad=True)
    scores = d.score_categorical(logits, torch.tensor([0, 0]), torch.tensor([[True, False], [False, False]]))
    sum(scores).sum().backward()
    assert torch.cat([*scores, logits.grad.flatten()]).isfinite().all()
    assert (scores[0][0].item(), scores[1][0].item()) == (0, 0)


def test_bernoulli_by_hand(generator):
    logits = torch.full((2,), math.log(3))
    log_probs, entropies = d.score_bernoulli(logits, torch.tensor([True, False]))
    assert log_probs.exp().tolist() == pytest.approx([3 / 4, 1 / 4])
    assert entropies[0].item() == pytest.approx(math.log(4) / 4 + 3 * math.log(4 / 3) / 4)
    assert d.sample_bernoulli(logits.repeat(10_000), generator).float().mean() == pytest.approx(
        0.75, abs=0.01
    )


def test_gaussian_equals_torchs(generator):
    mean, log_std = torch.tensor([[1.0, -2.0]]).expand(20_000, 2), torch.tensor([-1.0, 0.5])
    draws, reference = (
        d.sample_gaussian(mean, log_std, generator),
        torch.distributions.Normal(mean, log_std.exp()),
    )
    expected = reference.log_prob(draws).sum(-1), reference.entropy().sum(-1)
    torch.testing.assert_close(d.score_gaussian(mean, log_std, draws), expected)
    torch.testing.assert_close((draws.mean(0), draws.std(0)), (mean[0], log_std.exp()), atol=0.04, rtol=0)


def test_straight_through_is_hard_forward_and_identity_backward():
    soft = torch.tensor([0.3, 0.8], requires_grad=True)
    bits = d.straight_through(soft, soft > 0.5)
    (bits * torch.tensor([2.0, -5.0])).sum().backward()
    assert (bits.tolist(), soft.grad.tolist()) == ([0, 1], [2, -5])
