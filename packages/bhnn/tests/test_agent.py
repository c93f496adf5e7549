import copy
from itertools import pairwise

import gymnasium as gym
import pytest
from gymnasium import spaces

import bhnn
from rl_core import InputError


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
    return bhnn.BHNN("CartPole-v1", budget=0.2, max_episode_steps=100).learn(100_000)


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
    assert 0.1 <= results["observation_rate"] <= 0.201


def test_a_price_buys_just_the_looks_that_pay():
    # A look at each toss earns 2 on average and costs 0.5; any other earns nothing.
    agent = bhnn.BHNN(Signal, cost=0.5, free=["bell"], copies=16, rollout_steps=24, discount=0.8).learn(
        25_000
    )
    results = agent.evaluate(50)
    assert (results["return"], results["observation_rate"]) == (12, 0.25)
    agent.reset()
    assert [agent.act(lambda: {"bell": bell, "coin": 1}, {"bell": bell}) for bell in (1, 0, 0)] == [1, 1, 1]  # noqa: B023
    assert agent.looks == 1


def test_act_senses_only_when_it_pays_and_survives_saving(balancer, tmp_path):
    agent = copy.deepcopy(balancer)
    sensed, actions = play(agent, seed=3)
    assert sensed[0] == 0
    assert agent.looks == len(sensed) <= 1 + 0.2 * len(actions)
    balancer.save(tmp_path / "agent")
    assert play(bhnn.load(tmp_path / "agent"), seed=3) == (sensed, actions)


@pytest.mark.parametrize("cap", [0, 3])
def test_a_cap_on_looks_is_hard(balancer, cap):
    assert len(play(balancer, seed=3, max_looks=cap)[0]) == cap


@pytest.mark.parametrize("kind", ["periodic", "figar"])
def test_the_baselines_keep_to_a_budget_by_their_own_rules(kind):
    agent = bhnn.BHNN("CartPole-v1", agent=kind, budget=0.4, max_episode_steps=100, copies=64).learn(60_000)
    assert 0.35 < agent.evaluate(300, seed=1)["observation_rate"] < 0.402
    sensed, actions = play(agent, seed=3)
    changes = {step for step in range(1, len(actions)) if actions[step] != actions[step - 1]}
    assert (changes <= set(sensed)) == (kind == "figar")
    if kind == "periodic":
        assert {later - earlier for earlier, later in pairwise(sensed[5:])} == {2, 3}


def test_an_interrupted_run_resumes_on_its_schedule(tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    first, second = (bhnn.BHNN("CartPole-v1", cost=1.0, copies=8, rollout_steps=8) for _ in range(2))
    first.learn(2000, lambda progress: progress.steps < 400, checkpoint=tmp_path / "run")
    second.learn(2000, lambda progress: False, checkpoint=tmp_path / "run", resume=True)
    assert first.steps < second.steps <= first.steps + 64
    assert second.network.price.item() == pytest.approx(second.steps / 1000)


def test_a_task_that_never_ends_keeps_to_its_budget():
    class Endless(Signal):
        def step(self, action):
            return *super().step(action)[:2], False, False, {}

    agent = bhnn.BHNN(Endless, budget=0.26, copies=2).learn(50)
    for _ in range(100):
        agent.act(lambda: {"bell": 0, "coin": 0})
    assert 15 <= agent.looks <= 27


def test_episodes_too_short_for_the_budget_are_named():
    with pytest.warns(UserWarning, match="budget of 1.0% cannot pay for a look in each") as caught:
        agent = bhnn.BHNN("CartPole-v1", budget=0.01, max_episode_steps=10, copies=4).learn(100)
    assert caught[0].filename == __file__
    assert agent.evaluate(400)["observation_rate"] < 0.015


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("CartPole-v1", {}, "either a budget"),
        ("CartPole-v1", {"budget": 0.1, "cost": 1}, "not both"),
        ("CartPole-v1", {"budget": 10}, "budget must be a number from 0.0001 to 1"),
        ("CartPole-v1", {"budget": 0.1, "free": [4]}, "indices 0 to 3"),
        (Signal, {"budget": 0.1, "free": ["whistle"]}, "has bell, coin"),
        ("CartPole-v1", {"agent": "periodic", "cost": 1}, "needs a budget"),
        ("CartPole-v1", {"agent": "rpg", "budget": 0.5}, "observes every step"),
        ("CartPole-v1", {"agent": "figar", "budget": 0.05}, "raise max_repeats"),
        ("CartPole-v1", {"budget": 0.1, "prices": {"pole": 1}}, "prices need a Dict observation"),
        (Signal, {"budget": 0.1, "prices": {"coin": 1}}, "must name each key that is not free: bell, coin"),
        (Signal, {"budget": 0.1, "prices": {"coin": 1, "bell": 0}}, "prices must be"),
        ("CartPole-v1", {"budget": 0.1, "slip": 2}, "slip must be a number from 0 to 1"),
        ("CartPole-v1", {"budget": 0.1, "sensor": "scan"}, "no method scan"),
        ("CartPole-v1", {"budget": 0.1, "sensor": lambda env: None}, "must return numbers"),
    ],
)
def test_wrong_settings_are_named(env, settings, cause):
    with pytest.raises(InputError, match=cause):
        bhnn.BHNN(env, **settings)


@pytest.mark.parametrize(
    ("env", "free", "split"),
    [
        ("CartPole-v1", [3, 1], lambda seen: (seen[[0, 2]], seen[[3, 1]])),
        (
            "bhnn/OracleMaze-v0",
            None,
            lambda seen: ({"advice": seen["advice"]}, {"surroundings": seen["surroundings"]}),
        ),
        ("bhnn/OracleMaze-v0", None, lambda seen: (seen["advice"], {"surroundings": seen["surroundings"]})),
    ],
)
def test_sense_may_return_only_the_costly_part(env, free, split):
    agent = bhnn.BHNN(env, budget=1, agent="rpg", free=free)
    space = gym.make(env).observation_space
    space.seed(0)
    observations = [space.sample() for _ in range(30)]

    def actions(reading):
        agent.reset()
        return [agent.act(lambda seen=seen: reading(seen), split(seen)[1]) for seen in observations]

    whole = actions(lambda seen: seen)
    assert len(set(whole)) > 1
    assert actions(lambda seen: split(seen)[0]) == whole


def test_a_module_before_an_atari_id_changes_nothing():
    pytest.importorskip("ale_py")
    assert bhnn.BHNN("ale_py:ALE/Pong-v5", cost=1).task.parts[0].shape == [4, 42, 42]


def test_a_keyword_of_stable_baselines_gets_ours():
    with pytest.raises(InputError, match="gamma corresponds to discount"):
        bhnn.BHNN("CartPole-v1", budget=0.1, gamma=0.9)
