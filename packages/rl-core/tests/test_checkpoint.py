import pytest
import torch

from rl_core import A2C, PPO, Diverged, InputError, Reinforce


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """An agent whose run of 4,000 steps was stopped half way, and its checkpoint."""
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    path = tmp_path / "run"
    return A2C("CartPole-v1").learn(4000, lambda progress: progress.fraction < 0.5, checkpoint=path), path


def test_a_resumed_run_has_the_weights_the_optimiser_and_the_schedule(stopped):
    first, path = stopped
    agent, seen = A2C("CartPole-v1"), []
    agent.train = lambda run: seen.append(run.monitor.fraction)
    agent.learn(4000, checkpoint=path, resume=True)
    assert (agent.steps, seen) == (first.steps, [first.steps / 4000])
    torch.testing.assert_close(agent.training_state(), first.training_state(), rtol=0, atol=0)
    assert any(tensor.any() for tensor in agent.optimizer.tensors().values())
    assert 4000 <= A2C("CartPole-v1").learn(4000, checkpoint=path, resume=True).steps < 4300


def test_a_checkpoint_is_neither_overwritten_nor_mixed_with_another_run(stopped):
    _, path = stopped
    content = path.read_bytes()
    with pytest.raises(InputError, match="unfinished run"):
        A2C("CartPole-v1").learn(100, checkpoint=path)
    with pytest.raises(InputError, match="differs in discount"):
        A2C("CartPole-v1", discount=0.5).learn(4000, checkpoint=path, resume=True)
    with pytest.raises(InputError, match="differs in steps"):
        A2C("CartPole-v1").learn(9000, checkpoint=path, resume=True)
    with pytest.raises(InputError, match="differs in init"):
        A2C("CartPole-v1").learn(10).learn(4000, checkpoint=path, resume=True)
    with pytest.raises(InputError, match="is both the log and the checkpoint"):
        A2C("CartPole-v1").learn(4000, checkpoint=path, log=path, resume=True)
    assert path.read_bytes() == content


def test_an_interrupted_agent_resumes_its_own_run(stopped):
    agent, path = stopped
    agent.learn(4000, checkpoint=path, resume=True)
    unbroken = A2C("CartPole-v1").learn(4000)
    assert agent.steps == unbroken.steps
    torch.testing.assert_close(agent.training_state(), unbroken.training_state(), rtol=0, atol=0)


@pytest.mark.parametrize("stop", [0.2, 0.7])
@pytest.mark.parametrize(
    ("kind", "env", "settings"),
    [
        (PPO, "CartPole-v1", {"recurrent": True, "copies": 8}),
        (A2C, "Pendulum-v1", {"copies": 4, "max_episode_steps": 7}),
        (Reinforce, "CartPole-v1", {"baseline": "moving_average", "copies": 4}),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch, kind, env, settings, stop):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    monkeypatch.setattr("rl_core.trainer.rounds._LEAST_STEPS", 100)
    kind(env, **settings).learn(1500, lambda progress: progress.fraction < stop, checkpoint=tmp_path / "run")
    resumed = kind(env, **settings).learn(1500, checkpoint=tmp_path / "run", resume=True)
    unbroken = kind(env, **settings).learn(1500)
    torch.testing.assert_close(resumed.training_state(), unbroken.training_state(), rtol=0, atol=0)


def test_a_changed_checkpoint_is_refused(stopped):
    _, path = stopped
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="its contents have changed"):
        A2C("CartPole-v1").learn(4000, checkpoint=path, resume=True)


def test_a_reward_that_is_not_a_number_leaves_a_good_agent(quiz, tmp_path):
    rewards = iter([1.0] * 1000)
    agent = A2C(quiz(grade=lambda coin, action: next(rewards, float("nan"))))
    with pytest.raises(Diverged) as stop:
        agent.learn(10_000)
    stop.value.model.save(tmp_path / "good")
    assert 500 < agent.steps < 1000
