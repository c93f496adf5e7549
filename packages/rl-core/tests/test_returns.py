import pytest
import torch

from rl_core.returns import discounted_returns, generalized_advantages, n_step_returns


def column(*values):
    return torch.tensor(values)[:, None]


def random_rollout(seed, steps=7, copies=5):
    generator = torch.Generator().manual_seed(seed)
    rewards, values, next_values = torch.randn(3, steps, copies, generator=generator)
    terminated, truncated = torch.rand(2, steps, copies, generator=generator) < 0.2
    return rewards, terminated, truncated, values, next_values


def brute_n_step(rewards, terminated, truncated, discount, next_values, n):
    expected = torch.zeros_like(rewards)
    for start, copy in torch.ones_like(rewards).nonzero().tolist():
        for k, t in enumerate(range(start, len(rewards))):
            expected[start, copy] += discount**k * rewards[t, copy]
            if terminated[t, copy]:
                break
            if truncated[t, copy] or k == n - 1 or t == len(rewards) - 1:
                expected[start, copy] += discount ** (k + 1) * next_values[t, copy]
                break
    return expected


def test_discounted_returns_by_hand():
    # Episodes: (1, 2) terminates; (4) is cut with value 10; (8) meets the rollout's end with value 20.
    steps = column(1.0, 2.0, 4.0, 8.0), column(False, True, False, False), column(False, False, True, False)
    assert discounted_returns(*steps, 0.5).flatten().tolist() == [1 + 0.5 * 2, 2, 4, 8]
    bootstrapped = discounted_returns(*steps, 0.5, column(99.0, 99.0, 10.0, 20.0))
    assert bootstrapped.flatten().tolist() == [2, 2, 4 + 0.5 * 10, 8 + 0.5 * 20]


def test_advantages_by_hand():
    # TD errors: 1 + 0.5·4 − 2 = 1, then 3 + 0 − 4 = −1. With λ = 0.5: A_0 = 1 + 0.25·(−1).
    steps = column(1.0, 3.0), column(False, True), column(False, False)
    advantages = generalized_advantages(*steps, 0.5, column(2.0, 4.0), column(4.0, 99.0), 0.5)
    assert advantages.flatten().tolist() == [0.75, -1]


def test_a_time_limit_bootstraps_and_cuts_the_trace():
    # Step 0 is cut: 1 + 0.5·10 − 2 = 4, and the next episode's huge error must not leak into it.
    steps = column(1.0, 1000.0), column(False, True), column(True, False)
    assert generalized_advantages(*steps, 0.5, column(2.0, 0.0), column(10.0, 0.0), 1.0)[0].item() == 4


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n", [1, 3, 20])
def test_n_step_returns_equal_brute_force(seed, n):
    *steps, _, next_values = random_rollout(seed)
    expected = brute_n_step(*steps, 0.9, next_values, n)
    torch.testing.assert_close(n_step_returns(*steps, 0.9, next_values, n), expected)


@pytest.mark.parametrize("seed", range(5))
def test_advantages_are_the_weighted_mean_of_n_step_ones(seed):
    rewards, terminated, truncated, values, next_values = random_rollout(seed)
    next_values[:-1] = torch.where(truncated[:-1], next_values[:-1], values[1:])
    steps, decay = (rewards, terminated, truncated, 0.9), 0.6
    full = brute_n_step(*steps, next_values, 7)
    mixture = sum((1 - decay) * decay ** (n - 1) * brute_n_step(*steps, next_values, n) for n in range(1, 7))
    expected = mixture + decay**6 * full - values
    torch.testing.assert_close(generalized_advantages(*steps, values, next_values, decay), expected)
    torch.testing.assert_close(discounted_returns(*steps, next_values), full)


def test_shapes_are_not_broadcast():
    rewards, terminated, truncated, *_ = random_rollout(0)
    with pytest.raises(ValueError, match="shapes must be equal"):
        discounted_returns(rewards[:, :1], terminated, truncated, 0.9)
