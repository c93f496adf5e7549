"""The budget is a ceiling, whatever the gate wants."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import bhnn
from bhnn.envs.tank import regulate
from rl_core import InputError

BURST = 5


def greedy_for_looks(untrained, *arguments, **settings):
    agent = untrained(*arguments, **settings)
    with torch.no_grad():
        for gate in agent.network.gates:
            gate.layer.bias.fill_(100)
    return agent


def most_over_budget(costs, budget):
    """Return the most by which any stretch of steps passes the budget, by trying every stretch."""
    totals = np.concatenate([[0], np.cumsum(np.subtract(costs, budget))])
    return np.triu(totals[None, :] - totals[:, None]).max()


@pytest.mark.parametrize("episode_length", [3, 40, 1000])
@pytest.mark.parametrize("budget", [0.05, 0.37])
def test_no_stretch_of_steps_passes_the_budget_by_more_than_the_burst(untrained, budget, episode_length):
    """The free hint comes in storms, during which the gate wants every look."""
    agent = untrained(budget=budget, free=[0])
    with torch.no_grad():
        agent.network.uncertainty.layer.weight[0, -2] = 50
        agent.network.gates[0].caution.fill_(1)
    looks = []
    for step in range(600):
        if step % episode_length == 0:
            agent.reset()
        agent.act(lambda: np.zeros(4), free=[3 if step % 200 >= 150 else -3])
        looks.append(len(agent.looked))
    assert most_over_budget(looks, budget) <= BURST
    if episode_length == 1000:
        # It had saved up, and it spent that.
        assert most_over_budget(looks, budget) > BURST - 1.5


def test_several_sensors_share_one_budget_at_their_prices(untrained):
    agent = greedy_for_looks(untrained, "bhnn/Escort-v0", budget=0.2)
    costs = []
    sense = {
        "gps": lambda: costs.append(costs.pop() + 1 / 9) or [0, 0],
        "camera": lambda: costs.append(costs.pop() + 8 / 9) or [0, 0],
    }
    for _ in range(300):
        costs.append(0)
        agent.act(sense, {"jolt": [0], "call": [0]})
    assert most_over_budget(costs, 0.2) <= BURST
    assert np.mean(costs) == pytest.approx(0.2, abs=0.005)
    results = agent.evaluate(20)
    rates = results["sensor_rates"]
    assert results["observation_rate"] == pytest.approx((rates["gps"] + 8 * rates["camera"]) / 9)


def test_a_new_budget_takes_effect_at_once_and_is_saved(untrained, tmp_path):
    agent = greedy_for_looks(untrained, budget=0.5)
    counts = []
    for budget in (0.5, 0.02, 0.1):
        agent.budget = budget
        before = agent.looks
        for _ in range(200):
            agent.act(lambda: np.zeros(4))
        counts.append(agent.looks - before)
    assert counts == pytest.approx([100, 4, 20], abs=1)
    agent.save(tmp_path / "agent")
    assert bhnn.load(tmp_path / "agent").evaluate(40)["observation_rate"] == pytest.approx(0.1, abs=0.01)
    with pytest.raises(InputError, match="budget must be a number"):
        agent.budget = 2
    with pytest.raises(InputError, match="trained without a budget"):
        untrained(cost=1).budget = 0.1


def test_a_batch_keeps_each_rows_bucket_across_its_episodes(untrained):
    agent = greedy_for_looks(untrained, "Pendulum-v1", budget=0.1)
    rows = np.random.default_rng(0).normal(size=(50, 2, 3))
    # An episode that starts blind takes the same action whatever it is shown.
    actions = np.array([agent.predict(batch, episode_start=True) for batch in rows])
    assert (actions[:, 0] != actions[:, 1]).sum() == 5


def test_a_model_saved_in_mid_run_keeps_to_its_budget(tmp_path):
    rates = []

    def save_and_stop(progress):
        rates.append(progress.cost_rate)
        agent.save(tmp_path / "early")
        return False

    agent = bhnn.BHNN("bhnn/Tank-v0", budget=0.05)
    agent.learn(10**6, save_and_stop)
    assert rates[0] > 0.3
    assert bhnn.load(tmp_path / "early").evaluate(20)["observation_rate"] <= 0.051


@pytest.fixture(scope="module")
def minder():
    return bhnn.BHNN("bhnn/Tank-v0", budget=0.04, controller=regulate).learn(200_000)


def test_the_gate_learns_to_look_when_the_hint_says_so(minder):
    # Even knowing the tank's equations, a fixed period gets about −60 on this budget.
    results = minder.evaluate(100)
    assert results["return"] > -30
    assert results["observation_rate"] <= 0.04


def test_looks_that_are_not_needed_are_saved(minder, tmp_path):
    minder.save(tmp_path / "agent")
    calm = bhnn.load(
        tmp_path / "agent", lambda: gym.make_vec("bhnn/Tank-v0", 16, chance=0, noise=0.3), controller=regulate
    )
    assert calm.evaluate(32)["observation_rate"] < 0.03


def test_a_noisier_hint_does_not_raise_the_spending(minder, tmp_path):
    minder.save(tmp_path / "agent")
    noisy = bhnn.load(
        tmp_path / "agent", lambda: gym.make_vec("bhnn/Tank-v0", 16, noise=4), controller=regulate
    )
    assert 0.03 < noisy.evaluate(64)["observation_rate"] <= 0.0405
