import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import bhnn
from rl_core import InputError
from rl_core.environments import Environments, Observation
from rl_core.rollout import Runner, collect


class Signal(gym.Env):
    """Pays for naming a coin that is tossed again on every fourth step, when a free bell rings."""

    observation_space = spaces.Dict({"bell": spaces.Discrete(2), "coin": spaces.Discrete(2)})
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        if self.steps % 4 == 0:
            self.coin = int(self.np_random.integers(2))
        return {"bell": int(self.steps % 4 == 0), "coin": self.coin}

    def step(self, action):
        reward, self.steps = float(action == self.coin), self.steps + 1
        return self.observe(), reward, self.steps == 12, False, {}


@pytest.fixture(scope="module")
def balancer():
    return bhnn.BHNN("CartPole-v1", budget=0.2, max_episode_steps=100).learn(300_000)


def play(agent, seed, max_looks=None):
    """Run one episode through `act`; return the steps at which it sensed, and its actions."""
    env, sensed, actions, done = gym.make("CartPole-v1", max_episode_steps=100), [], [], False
    observation, _ = env.reset(seed=seed)

    def sense():
        sensed.append(len(actions))
        return observation

    agent.reset(max_looks)
    while not done:
        actions.append(agent.act(sense))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        done = terminated or truncated
    return sensed, actions


def test_it_balances_within_its_budget(balancer):
    results = balancer.evaluate(300, seed=1)
    assert results["return"] > 95
    assert 0.15 < results["observation_rate"] <= 0.21


def test_a_price_buys_just_the_looks_that_pay():
    # A look at each toss earns 2 on average and costs 0.5; any other earns nothing.
    agent = bhnn.BHNN(Signal, cost=0.5, free=["bell"], copies=16, discount=0.8).learn(25_000)
    results = agent.evaluate(50)
    assert (results["return"], results["observation_rate"]) == (12, 0.25)
    agent.reset()
    assert [agent.act(lambda: {"bell": bell, "coin": 1}, {"bell": bell}) for bell in (1, 0, 0)] == [1, 1, 1]  # noqa: B023
    assert agent.looks == 1


def test_act_senses_only_when_it_pays_and_survives_saving(balancer, tmp_path):
    sensed, actions = play(balancer, seed=3)
    assert sensed[0] == 0
    assert balancer.looks == len(sensed) < 0.3 * len(actions)
    balancer.save(tmp_path / "agent")
    assert play(bhnn.load(tmp_path / "agent"), seed=3) == (sensed, actions)


@pytest.mark.parametrize("cap", [0, 3])
def test_a_cap_on_looks_is_hard(balancer, cap):
    assert len(play(balancer, seed=3, max_looks=cap)[0]) == cap


def test_unpaid_observations_change_nothing(balancer):
    network, generator = balancer.network, torch.Generator().manual_seed(0)
    clean = poisoned = torch.zeros(32, network.state_size)
    skipped = 0
    with torch.no_grad():
        for features in 0.05 * torch.randn(30, 32, 4, generator=generator):
            decision = network.act(Observation(features), clean, generator, greedy=True)
            unpaid = ~decision.record["looks"]
            poison = Observation(features.masked_fill(unpaid[:, None], torch.nan))
            assert torch.equal(network.value(poison, poisoned), network.value(Observation(features), clean))
            other = network.act(poison, poisoned, generator, greedy=True)
            torch.testing.assert_close(other, decision, rtol=0, atol=0)
            clean, poisoned, skipped = decision.state, other.state, skipped + unpaid.sum()
    assert skipped > 300


@pytest.mark.parametrize("settings", [{}, {"critic": "state", "free": [0, 2]}])
def test_scoring_a_rollout_retraces_its_steps(settings):
    agent = bhnn.BHNN("CartPole-v1", budget=0.5, copies=8, **settings).learn(1000)
    network, runner = agent.network, Runner(agent.network, Environments(agent.task, 8, 0), torch.Generator())
    collect(network, runner, 5)
    values, act = [], network.act

    def act_and_value(observation, state, *rest):
        values.append(network.value(observation, state))
        return act(observation, state, *rest)

    network.act = act_and_value
    rollout = collect(network, runner, 60)
    scores = network.score(rollout.record, rollout.state, rollout.starting)
    assert rollout.starting.any()
    assert rollout.record["looks"][rollout.starting].all()
    assert torch.equal(scores.decided[..., 0], ~rollout.starting)
    torch.testing.assert_close(scores.values, torch.stack(values))


def test_box_actions_and_reinforce():
    agent = bhnn.BHNN("Pendulum-v1", cost=0.1, algorithm="reinforce", copies=4, max_episode_steps=10).learn(
        80
    )
    assert gym.make("Pendulum-v1").action_space.contains(agent.act(lambda: np.zeros(3)))


def test_a_task_that_never_ends_is_calibrated(monkeypatch):
    class Endless(Signal):
        def step(self, action):
            return *super().step(action)[:2], False, False, {}

    monkeypatch.setattr("bhnn.agent._CALIBRATION_STEPS", 20)
    agent = bhnn.BHNN(Endless, budget=0.26, copies=2).learn(50)
    for _ in range(100):
        agent.act(lambda: {"bell": 0, "coin": 0})
    assert 15 <= agent.looks <= 26


def test_an_unreachable_budget_is_said():
    with pytest.warns(UserWarning, match="over its budget of 1.0%"):
        bhnn.BHNN("CartPole-v1", budget=0.01, max_episode_steps=10, copies=4).learn(100)


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("CartPole-v1", {}, "either a budget"),
        ("CartPole-v1", {"budget": 0.1, "cost": 1}, "not both"),
        ("CartPole-v1", {"budget": 10}, "budget must be a number from 0.0001 to 1"),
        ("CartPole-v1", {"budget": 0.1, "free": [4]}, "indices 0 to 3"),
        (Signal, {"budget": 0.1, "free": ["whistle"]}, "has bell, coin"),
    ],
)
def test_wrong_settings_are_named(env, settings, cause):
    with pytest.raises(InputError, match=cause):
        bhnn.BHNN(env, **settings)
