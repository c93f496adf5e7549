import pytest
import torch

from rl_core.agents import held_noise


def keep_probabilities(state, terminated=(), truncated=(), fraction=0.0):
    flags = [torch.tensor([[copy in copies for copy in range(4)]]) for copies in (terminated, truncated)]
    state[:] = held_noise.planned(state, *flags, share=0.5, fraction=fraction)
    return state[:, 0].tolist()


def test_a_copy_holds_its_noise_only_while_its_episodes_are_cut_short():
    state = torch.zeros(4, held_noise.state_size(1))
    assert keep_probabilities(state) == pytest.approx([31 / 32, 2 / 3, 0, 0])
    assert keep_probabilities(state, terminated=[0]) == pytest.approx([0, 2 / 3, 0, 0])
    assert keep_probabilities(state) == pytest.approx([0, 2 / 3, 0, 0])
    assert keep_probabilities(state, truncated=[0, 3]) == pytest.approx([31 / 32, 2 / 3, 0, 0])
    assert keep_probabilities(state, fraction=0.7) == [0, 0, 0, 0]


def test_held_noise_lasts_and_is_still_standard():
    generator = torch.Generator().manual_seed(0)
    state = torch.zeros(20_000, held_noise.state_size(1))
    first, state = held_noise.next_noise(state, torch.randn(20_000, 1, generator=generator), generator)
    state[:, 0] = 0.75
    second, _ = held_noise.next_noise(state, torch.randn(20_000, 1, generator=generator), generator)
    assert (first == second).float().mean() == pytest.approx(0.75, abs=0.02)
    assert second.std() == pytest.approx(1, abs=0.02)
