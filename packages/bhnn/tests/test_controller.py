"""A user's own controller chooses the actions."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import bhnn
import rl_core
from bhnn.envs.tank import regulate
from rl_core import InputError

SHORT = {"copies": 4, "rollout_steps": 8}


def test_a_controller_that_always_sees_gets_its_own_return():
    vector = gym.make_vec("bhnn/Tank-v0", 300)
    batch, _ = vector.reset(seed=0)
    total = 0
    for _ in range(300):
        actions = [regulate({key: values[row] for key, values in batch.items()}) for row in range(300)]
        batch, rewards, *_ = vector.step(np.array(actions))
        total += rewards.mean()
    agent = bhnn.BHNN("bhnn/Tank-v0", agent="rpg", controller=regulate)
    assert agent.evaluate(300)["return"] == pytest.approx(total, abs=0.5)


class Counting:
    """Pushes left on the first three steps of an episode, and then right."""

    def __init__(self):
        self.steps = None

    def reset(self):
        self.steps = 0

    def __call__(self, observation):
        self.steps += 1
        return int(self.steps > 3)


def test_each_episode_has_a_fresh_controller():
    class Timed(gym.Env):
        observation_space = spaces.Box(0, 9, (1,))
        action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps, self.length = 0, self.np_random.integers(4, 9)
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.steps += 1
            assert action == (self.steps > 3)
            return np.float32([self.steps]), 1.0, self.steps == self.length, False, {}

    controller = Counting()
    agent = bhnn.BHNN(Timed, budget=0.5, controller=controller, **SHORT).learn(200)
    assert controller.steps is None
    for _ in range(2):
        agent.reset()
        assert [agent.act(lambda: [0]) for _ in range(5)] == [0, 0, 0, 1, 1]


def test_the_controller_sees_the_environments_own_form(quiz_of):
    space = spaces.Tuple([spaces.Discrete(3, start=5), spaces.Dict(size=spaces.Box(0, 1, (2, 2)))])
    seen = []
    agent = bhnn.BHNN(quiz_of(space), budget=0.3, controller=lambda given: seen.append(given) or 0, **SHORT)
    agent.learn(64)
    observation = (6, {"size": np.eye(2, dtype=np.float32)})
    agent.act(lambda: observation)
    np.testing.assert_equal(seen[-1], observation)
    assert all(type(own) is tuple and 5 <= own[0] <= 7 and own[1]["size"].shape == (2, 2) for own in seen)


@pytest.fixture
def quiz_of():
    def make(space):
        class Random(gym.Env):
            observation_space = space
            action_space = spaces.Discrete(2)

            def reset(self, *, seed=None, options=None):
                return space.sample(), {}

            def step(self, action):
                return space.sample(), 0.0, False, False, {}

        return Random

    return make


class InSB3Style:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        return (observation[..., 2] + observation[..., 3] > 0).astype(int), None


@pytest.mark.parametrize("library", ["rl-core", "sb3"])
def test_a_trained_policy_balances_on_a_third_of_the_looks(library, tmp_path):
    task = {"env": "CartPole-v1", "max_episode_steps": 100}
    policy = rl_core.PPO(**task).learn(20_000) if library == "rl-core" else InSB3Style()
    agent = bhnn.BHNN(**task, budget=0.33, controller=policy).learn(30_000)
    agent.save(tmp_path / "agent")
    loaded = bhnn.load(tmp_path / "agent", controller=policy)
    assert loaded.evaluate(40)["return"] > 95
    assert loaded.act(lambda: [0, 0, 0.1, 1]) == 1
    with pytest.raises(InputError, match="name it again with controller="):
        bhnn.load(tmp_path / "agent").act(lambda: [0, 0, 0, 0])


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        ("pid", "a function of the observation"),
        (lambda observation: 7, "one of the 2 actions"),
        (lambda observation: [0, 1], r"shape \(\)"),
        (lambda observation: None, "NaN"),
    ],
)
def test_a_wrong_controller_is_named(controller, cause):
    with pytest.raises(InputError, match=cause):
        bhnn.BHNN("CartPole-v1", budget=0.5, controller=controller, **SHORT).learn(10)
