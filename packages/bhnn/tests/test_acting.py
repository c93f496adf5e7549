"""The network in torch, the one in numpy and the exported graph all take the same steps."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import bhnn
from bhnn.envs.escort import pursue
from bhnn.envs.tank import regulate
from rl_core.policy.rollout import running

CASES = {
    "default": {"budget": 0.3, "free": [0, 2]},
    "plain options": {"cost": 0.1, "preset": "paper"},
    "discrete": {"budget": 0.3, "agent": "discrete"},
    "periodic": {"budget": 0.33, "agent": "periodic"},
    "figar": {"env": "Pendulum-v1", "budget": 0.4, "agent": "figar"},
    "dither": {"budget": 0.3, "dither": 0.8},
    "rpg": {"agent": "rpg"},
    "two sensors": {"env": "bhnn/Escort-v0", "budget": 0.23},
    "controller": {"env": "bhnn/Tank-v0", "budget": 0.23, "controller": regulate},
    "controller with two sensors": {"env": "bhnn/Escort-v0", "budget": 0.23, "controller": pursue},
    "every kind of part": {"env": None, "budget": 0.43, "free": ["mode"], "hidden": 8},
}
EXPORTED = ["default", "figar", "controller", "controller with two sensors", "every kind of part"]


@pytest.fixture
def agent(name, untrained, mixed):
    settings = CASES[name]
    return untrained(**settings | ({"env": mixed} if settings.get("env", "") is None else {}))


def single(batch):
    return {key: values[0] for key, values in batch.items()} if isinstance(batch, dict) else batch[0]


@torch.no_grad()
def steps_in_torch(agent):
    """Return each step of several episodes: whether it starts one, its observation, looks and action."""
    steps = []
    with running(agent.network, agent.trainer.played_task, 1, seed=0) as runner:
        environments = runner.environments
        inner = environments.vector.env if agent.task.has_controller else environments.vector
        seen = [inner.reset(seed=0)[0]]
        taken = []
        step, reset = inner.step, inner.reset
        inner.reset = lambda **options: seen.append((result := reset(**options))[0]) or result
        inner.step = lambda actions: (
            taken.append(actions) or seen.append((result := step(actions))[0]) or result
        )
        environments.reset(seed=0)
        while len(steps) < 60:
            starts, observation, state = environments.starting[0], single(seen[-1]), runner.state
            decision, transition = runner.step(greedy=True)
            if transition.valid[0]:
                steps.append((starts, observation, decision.record.looks[0].tolist(), taken[-1][0]))
            else:
                # The step that a vector environment spends on its reset must leave the bucket alone.
                assert runner.state[0, -1] == state[0, -1]
    assert 3 < sum(starts for starts, *_ in steps) < sum(any(looks) for _, _, looks, _ in steps)
    return steps


@pytest.mark.parametrize("name", CASES)
def test_numpy_takes_the_steps_of_torch(agent, name):
    names = [channel.name for channel in agent.trainer.layout.channels]
    for starts, observation, looks, action in steps_in_torch(agent):
        np.testing.assert_allclose(agent.predict(observation, episode_start=starts), action, atol=1e-3)
        assert [own in agent.looked for own in names] == looks


@pytest.mark.parametrize("name", EXPORTED)
def test_the_exported_graph_takes_the_steps_of_torch(agent, name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra onnx")
    agent.export(tmp_path / "agent.onnx")
    assert b"network.py" not in (tmp_path / "agent.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "agent.onnx")
    outputs = [output.name for output in session.get_outputs()]
    state = np.zeros(session.get_inputs()[0].shape, np.float32)
    inputs = {"budget": np.array(agent.budget, np.float32)}
    controller = agent.task.controller
    if controller:
        inputs["last_action"] = np.zeros(agent.task.actions.shape, agent.task.actions.dtype)
    for starts, observation, looks, action in steps_in_torch(agent):
        if starts:
            state[:-1] = 0
        if isinstance(observation, dict):
            inputs |= {f"observation/{key}": np.asarray(values) for key, values in observation.items()}
        else:
            inputs["observation"] = observation
        results = dict(zip(outputs, session.run(None, inputs | {"state": state}), strict=True))
        state = results["next_state"]
        if controller:
            estimate = {key: results[f"estimate/{key}"] for key in observation}
            chosen = controller(estimate) if agent.task.actions.discrete else controller(estimate).clip(-1, 1)
            results["action"] = inputs["last_action"] = np.asarray(chosen)
        assert results["looks"].tolist() == looks
        np.testing.assert_allclose(results["action"], action, atol=1e-3)


def test_a_batch_takes_the_steps_of_its_rows(untrained):
    observations = np.random.default_rng(0).normal(size=(20, 3, 4))
    batch = untrained(budget=0.3)
    together = np.array([batch.predict(rows) for rows in observations])
    for row in range(3):
        alone = untrained(budget=0.3)
        assert [alone.predict(observation) for observation in observations[:, row]] == together[
            :, row
        ].tolist()


def test_loading_and_acting_need_no_torch(untrained, tmp_path):
    untrained("bhnn/Tank-v0", budget=0.1, controller=regulate).save(tmp_path / "agent")
    code = (
        "import sys, bhnn, bhnn.envs.tank as tank;"
        "agent = bhnn.load(sys.argv[1], controller=tank.regulate); agent.budget = 0.2;"
        "print(agent.act(lambda: {'level': [0], 'demand': [3]}, {'sound': [0]}), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "agent"], text=True) == "3 False\n"


def test_act_follows_the_weights_as_they_are_trained():
    agent = bhnn.BHNN("Pendulum-v1", agent="rpg", copies=2, rollout_steps=4)
    actions = []

    def act(progress):
        agent.reset()
        actions.append(agent.act(lambda: np.ones(3))[0])

    agent.learn(40, act)
    assert len(set(actions)) == len(actions) == 5
