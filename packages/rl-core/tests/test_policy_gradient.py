import itertools
import math

import pytest
import torch

from rl_core.baselines import leave_one_out, moving_average, value_loss
from rl_core.distributions import score_bernoulli, score_categorical
from rl_core.policy_gradient import clipped_surrogate_loss, masked_mean, policy_gradient_loss, sum_heads


def test_reinforce_by_hand():
    # π = (1/4, 3/4) and action 0 has advantage 2; the second step does not count.
    logits = torch.tensor([[0.0, math.log(3)]] * 2, requires_grad=True)
    log_probs, _ = score_categorical(logits, torch.tensor([0, 1]))
    loss = policy_gradient_loss(log_probs, torch.tensor([2.0, 99.0]), torch.tensor([True, False]))
    loss.backward()
    assert loss.item() == pytest.approx(2 * math.log(4))
    torch.testing.assert_close(logits.grad, torch.tensor([[-1.5, 1.5], [0, 0]]))


def test_masked_heads_give_the_gradient_of_the_expected_reward():
    # A gate, then a choice that is made only if the gate opens. Every outcome is enumerated.
    weights = torch.tensor([0.3, -0.2, 0.5], requires_grad=True)
    closed_reward, open_rewards = 1.0, torch.tensor([3.0, -2.0])
    opens, picks = weights[0].sigmoid(), weights[1:].softmax(0)
    (exact,) = torch.autograd.grad((1 - opens) * closed_reward + opens * picks @ open_rewards, weights)
    estimate = torch.zeros(3)
    for gate, pick in itertools.product([False, True], [0, 1]):
        heads = (
            score_bernoulli(weights[0], torch.tensor(gate))[0],
            score_categorical(weights[1:], torch.tensor(pick))[0],
        )
        log_prob = sum_heads(torch.stack(heads), torch.tensor([True, gate]))
        reward = open_rewards[pick] if gate else torch.tensor(closed_reward)
        chance = (opens * picks[pick] if gate else (1 - opens) * (pick == 0)).item()
        estimate -= chance * torch.autograd.grad(policy_gradient_loss(log_prob, reward - 0.7), weights)[0]
    torch.testing.assert_close(estimate, exact)


def test_clipped_surrogate_by_hand():
    # Ratio × advantage, with ε = 0.2: 1.5·1 → 1.2; 1.5·−1 stays; 0.5·1 stays; 0.5·−1 → −0.8.
    log_probs = torch.tensor([1.5, 1.5, 0.5, 0.5]).log().requires_grad_()
    loss = clipped_surrogate_loss(log_probs, torch.zeros(4), torch.tensor([1.0, -1, 1, -1]), 0.2)
    loss.backward()
    assert loss.item() == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8) / 4)
    torch.testing.assert_close(log_probs.grad, torch.tensor([0, 1.5, -0.5, 0]) / 4)


def test_the_mean_of_nothing_is_zero():
    assert masked_mean(torch.tensor([math.nan]), torch.tensor([False])).item() == 0


def test_baselines_by_hand():
    assert moving_average(None, torch.tensor([1.0, 3.0])) == 2
    assert moving_average(10.0, torch.tensor([1.0, 3.0]), decay=0.75) == 0.75 * 10 + 0.25 * 2
    assert leave_one_out(torch.tensor([[1.0], [2.0], [6.0]])).flatten().tolist() == [4, 3.5, 1.5]
    assert (
        value_loss(torch.tensor([1.0, 5, 0]), torch.tensor([3.0, 1, 99]), torch.tensor([True, True, False]))
        == 5
    )
    with pytest.raises(ValueError, match="two samples"):
        leave_one_out(torch.ones(1, 3))
