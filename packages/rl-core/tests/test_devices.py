"""Training on a GPU. Without one, only the refusal is tested."""

import copy
import dataclasses

import pytest
import torch

from rl_core import A2C, A3C, DQN, PPO, InputError, Reinforce, TabularQ
from rl_core.nn.devices import CPU, choose_device, device_of
from rl_core.policy.interface import map_record
from rl_core.policy.rollout import collect, running
from rl_core.trainer import Learner

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = {"copies": 4, "max_episode_steps": 10}


def moved(rollout, device):
    tensors = {name: value.to(device) for name, value in vars(rollout).items() if name != "record"}
    record = map_record(lambda steps: steps.to(device), rollout.record)
    return dataclasses.replace(rollout, record=record, **tensors)


def gradients(agent, rollout, device):
    policy = copy.deepcopy(agent.network).to(device)
    rollout = moved(rollout, device)
    learner = Learner(policy, agent.optimizer, agent.settings, torch.Generator(device))
    scores = policy.score(rollout.record, rollout.state, rollout.starting)
    loss = learner.loss(scores, learner.targets(rollout, scores))
    return [gradient.cpu() for gradient in torch.autograd.grad(loss, list(policy.parameters()))]


@needs_gpu
@pytest.mark.parametrize(
    ("kind", "env", "settings"),
    [(PPO, "Pendulum-v1", {"recurrent": True}), (A2C, "Taxi-v4", {}), (PPO, "ALE/Pong-v5", {})],
)
def test_a_gpu_gives_the_cpus_gradients(kind, env, settings, monkeypatch):
    # cuDNN would round to ten bits.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    agent = kind(env, **SHORT, **settings).learn(100)
    with running(agent.network, agent.task, 4, seed=0) as runner:
        rollout = collect(agent.network, runner, 16)
    for ours, expected in zip(
        gradients(agent, rollout, "cuda"), gradients(agent, rollout, "cpu"), strict=True
    ):
        assert (ours - expected).norm() <= 1e-4 * expected.norm()
        assert expected.norm() > 0


@needs_gpu
@pytest.mark.parametrize("kind", [Reinforce, A2C, A3C, PPO, DQN, TabularQ])
def test_an_agent_stays_on_the_gpu_while_it_learns(kind, quiz, tmp_path):
    agent = kind(quiz(), copies=8)
    places = set()

    def look(progress):
        places.add(device_of(agent.network).type)
        if progress.updates == 1:
            agent.save(tmp_path / "early")
            assert agent.predict(0) in (0, 1)

    agent.learn(2000, look, device="cuda")
    assert (places, device_of(agent.network)) == ({"cuda"}, CPU)
    assert agent.evaluate(20)["return"] == 1
    assert agent.learn(100).evaluate(20)["return"] == 1


@needs_gpu
@pytest.mark.parametrize("second", ["cuda", "cpu"])
def test_a_run_on_a_gpu_resumes_on_either_device(second, tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    run = {"steps": 2000, "checkpoint": tmp_path / "run"}
    stopped = PPO("CartPole-v1", **SHORT).learn(callback=lambda now: now.fraction < 0.5, device="cuda", **run)
    seen = []
    resumed = PPO("CartPole-v1", **SHORT).learn(callback=seen.append, resume=True, device=second, **run)
    assert seen[0].steps > stopped.steps
    if second == "cuda":
        unbroken = PPO("CartPole-v1", **SHORT).learn(2000, device="cuda")
        torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict())


def test_an_absent_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == CPU
    with pytest.raises(InputError, match="cuda is not available"):
        PPO("CartPole-v1").learn(10, device="cuda")
