import numpy as np
import pytest
import torch
from gymnasium import spaces

from rl_core import DQN, PPO, InputError, TabularQ, load
from rl_core.envs.actions import Actions
from rl_core.envs.observations import flatten_observations, observation_parts

FLOAT32_MAX = np.finfo(np.float32).max
NESTED = spaces.Dict(
    {
        "noise": spaces.Box(-1, 1, (2,)),
        "pair": spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2, start=-7)]),
    }
)


def picture(shape):
    def show(coin):
        pixels = np.zeros(shape, np.uint8)
        pixels.flat[: pixels.size // 2] = 255 * coin
        return pixels

    return spaces.Box(0, 255, shape, np.uint8), show


OBSERVATIONS = {
    "nested": (
        NESTED,
        lambda coin: {"noise": np.zeros(2, np.float32), "pair": (np.ones(2, np.int8), coin - 7)},
    ),
    "huge numbers": (spaces.Box(0, 1e7, ()), lambda coin: np.array(5e6 + 1e3 * coin, np.float32)),
    "a clock": (spaces.Box(0, np.inf, (1,), np.float64), lambda coin: np.array([1.7e9 + coin])),
    "a counter": (spaces.Box(0, 2**40, (1,), np.int64), lambda coin: np.array([2**33 + coin])),
    "tiny numbers": (spaces.Box(0, 1, (1,)), lambda coin: np.float32([1e-11 * coin])),
    "stacked colour frames": picture((2, 16, 18, 3)),
    "multi-discrete": (spaces.MultiDiscrete([3, 2], start=[1, 5]), lambda coin: np.array([2, 5 + coin])),
    "image": picture((16, 18, 3)),
    "stacked frames": picture((2, 16, 16)),
    "grey image": picture((17, 16)),
}


@pytest.mark.parametrize("agent_class", [PPO, DQN])
@pytest.mark.parametrize("name", OBSERVATIONS)
def test_every_kind_of_observation_is_learned_saved_and_loaded(quiz, tmp_path, agent_class, name):
    space, show = OBSERVATIONS[name]
    env = quiz(space, show, spaces.Discrete(2, start=3), lambda coin, action: action == 3 + coin)
    agent_class(env, copies=8, rollout_steps=16).learn(400).save(tmp_path / "agent")
    agent = load(tmp_path / "agent")
    assert [agent.predict(show(coin)) for coin in (0, 1)] == [3, 4]


@pytest.mark.parametrize("shape", [(4, 32, 32, 3), (4, 3, 32, 32), (4, 32, 32, 1)])
def test_stacked_colour_frames_are_convolved(quiz, shape):
    convolution = PPO(quiz(*picture(shape))).network.encoder.encoders[0].layers[0]
    assert convolution.in_channels == np.prod(shape) // 32**2


@pytest.mark.parametrize(
    "batch",
    [
        [(0, 2), (1, 0)],
        ((0, 2), (1, 0)),
        [[0, 2], [1, 0]],
        np.array([[0, 2], [1, 0]]),
        (np.array([0, 1]), np.array([2, 0])),
        ([0, 1], [2, 0]),
    ],
)
def test_each_observation_in_a_batch_of_tuples_gets_its_own_action(quiz, batch):
    space = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(3)])
    agent = TabularQ(quiz(space, lambda coin: (coin, 0), spaces.Discrete(9)))
    # The action for (a, b) is 3a + b.
    agent.network.table.copy_(torch.eye(9))
    assert (agent.predict(batch).tolist(), agent.predict((1, 0)), agent.predict([0, 2])) == ([2, 3], 3, 2)
    with pytest.raises(InputError, match="has 3 parts"):
        agent.predict((0, 1, 2))


def test_a_list_of_dicts_is_a_batch(quiz):
    agent = PPO(quiz(*OBSERVATIONS["nested"], spaces.Box(-1, 1, (1,))))
    NESTED.seed(0)
    observations = [NESTED.sample() for _ in range(3)]
    np.testing.assert_allclose(agent.predict(observations), list(map(agent.predict, observations)), atol=1e-6)


def test_flattening_equals_gymnasiums():
    NESTED.seed(0)
    for observation in (NESTED.sample() for _ in range(20)):
        flat = flatten_observations(list(observation_parts(NESTED)), observation)
        np.testing.assert_allclose(flat, [spaces.flatten(NESTED, observation)])


def test_box_actions_are_scaled_and_kept_in_bounds():
    space = spaces.Box(np.float32([[10, -np.inf, 0]]), np.float32([[20, np.inf, np.inf]]))
    # Two bounds are ±1. With one, a choice of 0 is a unit inside it.
    choices = np.array([[0.5, -7, -7], [3, 7, 7]])
    assert Actions.of(space).to_env(choices).tolist() == [[[17.5, -7, 0]], [[20, 7, 8]]]


def test_box_actions_are_learned_within_bounds(quiz):
    # The environment asserts that each action is in its space; the best are 12 and the bound, 20.
    env = quiz(
        action_space=spaces.Box(10, 20, (1,)), grade=lambda coin, action: -abs(action[0] - (12, 30)[coin])
    )
    actions = PPO(env, rollout_steps=8).learn(4000).predict(np.array([0, 1]))
    np.testing.assert_allclose(actions, [[12], [20]], atol=0.7)


@pytest.mark.parametrize(
    ("low", "high", "targets"),
    [
        (10, np.inf, (11, 13)),
        (-np.inf, -5, (-8, -6)),
        (-FLOAT32_MAX, FLOAT32_MAX, (-1, 1)),
        (-1e20, 2, (0, 1)),
    ],
)
def test_actions_without_two_real_bounds_are_learned(quiz, low, high, targets):
    space = spaces.Box(np.float32(low), np.float32(high), (1,))
    env = quiz(action_space=space, grade=lambda coin, action: -abs(action[0] - targets[coin]))
    actions = PPO(env, rollout_steps=8).learn(4000).predict(np.array([0, 1]))
    np.testing.assert_allclose(actions[:, 0], targets, atol=0.3)


@pytest.mark.parametrize(
    ("agent_class", "changes", "cause"),
    [
        (PPO, {"observation_space": spaces.Dict({"mission": spaces.Text(9)})}, r"Text at \['mission'\]"),
        (PPO, {"action_space": spaces.Tuple([spaces.Discrete(2)])}, "action space Tuple"),
        (DQN, {"action_space": spaces.MultiDiscrete([2, 2])}, "needs a Discrete action space"),
        (DQN, {"action_space": spaces.Box(0, 1)}, "needs a Discrete action space"),
        (TabularQ, {"observation_space": spaces.Box(0, 1)}, "needs Discrete observations"),
        (TabularQ, {"observation_space": spaces.MultiDiscrete([100] * 5)}, "table would have over"),
    ],
)
def test_an_unsupported_space_is_named_before_training(quiz, agent_class, changes, cause):
    with pytest.raises(InputError, match=cause):
        agent_class(quiz(**changes))


@pytest.mark.parametrize(
    ("env", "observation", "cause"),
    [
        ("CartPole-v1", [1, 2, 3], r"shape \(3,\), not \(4,\)"),
        ("CartPole-v1", [1, 2, 3, np.nan], "NaN"),
        ("CartPole-v1", ["1", "2", "3", "x"], "other than numbers"),
        ("FrozenLake-v1", 16, "outside its discrete space"),
        ("FrozenLake-v1", 1.5, "outside its discrete space"),
    ],
)
def test_a_wrong_observation_is_refused(env, observation, cause):
    with pytest.raises(InputError, match=cause):
        PPO(env).predict(observation)
