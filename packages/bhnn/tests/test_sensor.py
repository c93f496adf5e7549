from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import bhnn
from rl_core import InputError


class Treasure(gym.Env):
    """Pays for naming a number that only `scan` reveals. It changes at every fourth step."""

    observation_space = spaces.Dict({"phase": spaces.Discrete(4), "noise": spaces.Box(0, 1)})
    action_space = spaces.Discrete(3)
    scans = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        if self.steps % 4 == 0:
            self.number = int(self.np_random.integers(3))
        return {"phase": self.steps % 4, "noise": np.zeros(1, np.float32)}

    def step(self, action):
        reward, self.steps = float(action == self.number), self.steps + 1
        return self.observe(), reward, False, self.steps == 8, {}

    def scan(self):
        Treasure.scans += 1
        return np.eye(3)[self.number]


def scans_and_looks(**settings):
    agent = bhnn.BHNN(Treasure, cost=0.5, sensor="scan", copies=4, rollout_steps=18, **settings)
    Treasure.scans, looks = 0, []
    # A rollout of 18 holds two episodes of 8 steps, and their resets.
    agent.learn(640, lambda progress: looks.append(round(64 * progress.cost_rate)))
    return Treasure.scans, sum(looks)


def test_training_calls_the_sensor_only_when_it_pays():
    scans, looks = scans_and_looks()
    assert 80 <= scans == looks < 600


def test_the_state_critic_reads_every_step():
    assert scans_and_looks(critic="state")[0] >= 640


def test_an_agent_learns_from_a_sensor_and_needs_it_named_again(tmp_path):
    settings = {"free": ["phase"], "copies": 16, "rollout_steps": 18, "discount": 0.8}
    agent = bhnn.BHNN(Treasure, cost=0.5, sensor=lambda env: env.unwrapped.scan(), **settings).learn(20_000)
    agent.save(tmp_path / "agent")
    results = bhnn.load(tmp_path / "agent", Treasure, sensor="scan").evaluate(50)
    assert (results["return"], results["observation_rate"]) == (8, 0.25)
    loaded = bhnn.load(tmp_path / "agent")
    assert [loaded.act(lambda: [0, 0, 1], {"phase": phase}) for phase in range(4)] == [2] * 4
    assert loaded.looks == 1
    with pytest.raises(InputError, match="trained with a sensor"):
        loaded.use(Treasure)


def test_each_of_several_sensors_is_called_only_when_it_is_paid_for():
    calls = Counter()

    def counted(name):
        return lambda env: calls.update([name]) or env.unwrapped.scan()

    sensors = {"near": counted("near"), "far": counted("far")}
    agent = bhnn.BHNN(Treasure, cost=0.5, sensor=sensors, prices={"near": 1, "far": 3})
    calls.clear()
    results = agent.evaluate(10)
    assert calls == {name: round(80 * rate) for name, rate in results["sensor_rates"].items()}
    assert 20 <= calls.total() < 160


def test_atari_gets_the_thesis_network_and_trains_by_a3c():
    pytest.importorskip("ale_py", reason="needs the extra atari")
    settings = {"algorithm": "a3c", "copies": 2, "workers": 1, "max_episode_steps": 30}
    agent = bhnn.BHNN("ALE/Pong-v5", cost=0.01, **settings)
    assert (agent.task.parts[0].shape, agent.settings.option_memory, agent.settings.hidden) == (
        [4, 42, 42],
        "lstm",
        256,
    )
    before = agent.network.encoders[0].encoders[0].layers[0].weight.clone()
    assert agent.learn(80).evaluate(2)["episode_length"] <= 30
    assert not agent.network.encoders[0].encoders[0].layers[0].weight.equal(before)
