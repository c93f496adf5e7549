import pytest
import torch

from rl_core import A2C, InputError


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """An agent whose run of 4,000 steps was stopped half way, and its checkpoint."""
    monkeypatch.setattr("rl_core.checkpoint.SECONDS_APART", 0)
    path = tmp_path / "run"
    return A2C("CartPole-v1").learn(4000, lambda progress: progress.fraction < 0.5, checkpoint=path), path


def test_a_resumed_run_has_the_weights_the_optimiser_and_the_schedule(stopped):
    first, path = stopped
    agent, seen = A2C("CartPole-v1"), []
    agent._train = lambda seed, monitor: seen.append(monitor.fraction)
    agent.learn(4000, checkpoint=path, resume=True)
    assert (agent.steps, seen) == (first.steps, [first.steps / 4000])
    torch.testing.assert_close(agent._training_state(), first._training_state(), rtol=0, atol=0)
    assert any(tensor.any() for tensor in agent._optimizer.tensors().values())
    assert 4000 <= A2C("CartPole-v1").learn(4000, checkpoint=path, resume=True).steps < 4300


def test_a_checkpoint_is_neither_overwritten_nor_mixed_with_another_run(stopped):
    _, path = stopped
    content = path.read_bytes()
    with pytest.raises(InputError, match="unfinished run"):
        A2C("CartPole-v1").learn(100, checkpoint=path)
    with pytest.raises(InputError, match="another discount"):
        A2C("CartPole-v1", discount=0.5).learn(100, checkpoint=path, resume=True)
    with pytest.raises(InputError, match="no checkpoint"):
        A2C("CartPole-v1").learn(100, checkpoint=path.with_name("absent"), resume=True)
    assert path.read_bytes() == content
