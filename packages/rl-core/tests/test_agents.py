import csv

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rl_core import A2C, DQN, PPO, InputError, Reinforce, TabularQ, load
from rl_core.runtime.files.model_file import open_model, save_model

AGENTS = [Reinforce, A2C, PPO, DQN, TabularQ]


@pytest.mark.parametrize("baseline", ["none", "moving_average", "learned"])
def test_reinforce_learns_with_each_baseline(quiz, baseline):
    assert Reinforce(quiz(), baseline=baseline).learn(500).evaluate(20)["return"] == 1


@pytest.mark.parametrize("agent_class", [Reinforce, A2C, PPO])
def test_a_recurrent_agent_remembers(quiz, agent_class):
    # The coin is shown two steps before the answer is due.
    env = quiz(delay=2)
    agent = agent_class(
        env, recurrent=True, hidden=16, copies=16, rollout_steps=8, learning_rate=0.005
    ).learn(6000)
    for coin in (1, 0, 1):
        agent.predict(coin, episode_start=True)
        assert [agent.predict(0), agent.predict(0)][-1] == coin


@pytest.mark.parametrize(("agent_class", "steps"), [(A2C, 40_000), (PPO, 20_000), (DQN, 15_000)])
def test_defaults_balance_the_pole(agent_class, steps):
    assert agent_class("CartPole-v1", max_episode_steps=100).learn(steps).evaluate(20)["return"] > 95


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [
        (TabularQ, {}),
        (DQN, {"n_steps": 1, "hidden": 32, "final_epsilon": 1, "rollout_steps": 4, "copies": 16}),
    ],
)
def test_q_learners_find_the_exact_values(agent_class, settings):
    # A corridor S F F G: going right (2) from a cell d steps before the goal is worth 0.9^(d − 1), and
    # left (0) gives 0.9 times the best value of the cell that it reaches.
    agent = agent_class(
        lambda: gym.make("FrozenLake-v1", desc=["SFFG"], is_slippery=False), discount=0.9, **settings
    )
    q = agent.learn(6000).network(torch.eye(4)[:3]).detach()
    np.testing.assert_allclose(q[:, [0, 2]], [[0.729, 0.81], [0.729, 0.9], [0.81, 1]], atol=0.02)


@pytest.mark.parametrize("agent_class", AGENTS)
def test_action_masks_are_obeyed(quiz, agent_class):
    def grade(coin, action):
        assert action != 2
        return action == coin

    env = quiz(action_space=spaces.Discrete(3), grade=grade, info={"action_mask": np.int8([1, 1, 0])})
    agent = agent_class(env, copies=8).learn(1000)
    assert agent.evaluate(20)["return"] == 1
    assert agent.predict(1, action_mask=[True, False, False]) == 0


@pytest.mark.parametrize("agent_class", AGENTS)
def test_one_seed_gives_one_result(agent_class):
    def trained(seed, global_seed):
        torch.manual_seed(global_seed)
        state = torch.get_rng_state()
        agent = agent_class("FrozenLake-v1", seed=seed).learn(2000)
        assert torch.equal(state, torch.get_rng_state())
        return torch.cat([tensor.flatten() for tensor in agent.network.state_dict().values()])

    assert torch.equal(trained(1, 10), trained(1, 11))
    assert not torch.equal(trained(1, 10), trained(2, 10))


@pytest.mark.parametrize("agent_class", AGENTS)
def test_a_loaded_agent_is_the_same_and_learns_on(agent_class, tmp_path):
    agent = agent_class("Blackjack-v1", discount=0.9).learn(500)
    agent.save(tmp_path / "agent")
    again = load(tmp_path / "agent")
    assert (type(again), again.settings, again.steps) == (agent_class, agent.settings, agent.steps)
    torch.testing.assert_close(again.network.state_dict(), agent.network.state_dict(), rtol=0, atol=0)
    assert again.evaluate(50) == agent.evaluate(50)
    assert again.learn(100).steps > agent.steps


def test_a_factorys_agent_needs_its_environment_again(quiz, tmp_path):
    PPO(quiz()).save(tmp_path / "agent")
    with pytest.raises(InputError, match="name it again with env="):
        load(tmp_path / "agent").learn(10)
    with pytest.raises(InputError, match="spaces differ"):
        load(tmp_path / "agent", env="CartPole-v1")
    assert load(tmp_path / "agent", env=quiz()).evaluate(7)["episodes"] == 7


def test_a_model_file_cannot_choose_an_import(tmp_path):
    PPO("CartPole-v1").save(tmp_path / "agent")
    with open_model(tmp_path / "agent", "rl-core") as model:
        model.metadata["trained_on"]["env"] = "some_module:CartPole-v1"
    save_model(tmp_path / "agent", "rl-core", "ppo", model.arrays, model.metadata)
    with pytest.raises(InputError, match="name it again with env="):
        load(tmp_path / "agent").evaluate(1)


def test_the_callback_and_the_logs_see_every_update(counter, tmp_path):
    seen = []

    def callback(progress):
        seen.append(progress.steps)
        return np.bool_(progress.updates < 3)

    A2C(counter, copies=2).learn(10_000, callback, log=tmp_path / "log.csv", tensorboard=tmp_path / "board")
    # Eight steps of two copies, less the dummy one in each four.
    assert seen == [12, 24, 36]
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [(int(row["steps"]), float(row["mean_return"])) for row in rows] == [(n, 3) for n in seen]
    events = EventAccumulator(str(tmp_path / "board")).Reload().Scalars("mean_return")
    assert [(event.step, event.value) for event in events] == [(n, 3) for n in seen]


def test_a_time_limit_ends_the_run():
    assert A2C("CartPole-v1").learn(10**12, minutes=1e-3).steps < 10**12


def test_evaluation_counts_each_episode_once(counter):
    assert PPO(counter).evaluate(70) == {"return": 3, "return_std": 0, "episode_length": 3, "episodes": 70}


def test_mistakes_are_named(counter):
    with pytest.raises(InputError, match="cannot make the environment Nowhere-v0"):
        PPO("Nowhere-v0")
    with pytest.raises(InputError, match="a function that makes a new one"):
        PPO(counter())
    with pytest.raises(InputError, match="only reinforce takes"):
        PPO(counter, baseline="none")
    shared = counter()
    with pytest.raises(InputError, match="a new environment at each call"):
        PPO(lambda: shared).learn(10)
