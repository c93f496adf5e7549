"""Training on a GPU. These tests skip without one."""

import copy

import pytest
import torch

from bhnn.envs.escort import pursue
from rl_core.policy.interface import map_record
from rl_core.policy.rollout import collect, running
from rl_core.trainer import Learner

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CASES = {
    "default": {"budget": 0.3},
    "lstm": {"env": "bhnn/RoomsSplit-v0", "cost": 1, "option_memory": "lstm", "critic": "paid"},
    "discrete": {"cost": 1, "agent": "discrete"},
    "figar": {"agent": "figar"},
    "controller": {"env": "bhnn/Escort-v0", "budget": 0.3, "controller": pursue},
    "images": {"env": "ALE/Pong-v5", "cost": 1, "hidden": 16},
}


def gradients(agent, rollout, device):
    network = copy.deepcopy(agent.network).to(device)
    tensors = {name: value.to(device) for name, value in vars(rollout).items() if name != "record"}
    rollout = type(rollout)(record=map_record(lambda steps: steps.to(device), rollout.record), **tensors)
    learner = Learner(network, agent.trainer.optimizer, agent.settings.for_trainer(), torch.Generator(device))
    scores = network.score(rollout.record, rollout.state, rollout.starting)
    loss = learner.loss(scores, learner.targets(rollout, scores))
    return torch.cat([own.flatten().cpu() for own in torch.autograd.grad(loss, list(network.parameters()))])


@pytest.mark.parametrize("name", CASES)
def test_a_gpu_gives_the_cpus_gradients_and_trains(untrained, name, monkeypatch):
    # cuDNN would round to ten bits.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    agent = untrained(**CASES[name], copies=4, rollout_steps=16)
    with running(agent.network, agent.trainer.played_task, 4, seed=0) as runner:
        rollout = collect(agent.network, runner, 24)
    expected = gradients(agent, rollout, "cpu")
    assert (gradients(agent, rollout, "cuda") - expected).norm() < 1e-4 * expected.norm()

    before = agent.network.cell.weight_hh.detach().clone()
    places = []
    agent.learn(200, lambda progress: places.append(agent.network.cell.weight_hh.is_cuda), device="cuda")
    assert all(places)
    assert not agent.network.cell.weight_hh.equal(before)
