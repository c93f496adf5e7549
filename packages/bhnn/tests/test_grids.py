import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bhnn
from bhnn.grids.maze import Maze
from bhnn.grids.rooms import Rooms

IDS = ["bhnn/Rooms-v0", "bhnn/RoomsSplit-v0", "bhnn/OracleMaze-v0"]
UP, DOWN, LEFT, RIGHT = range(4)


@pytest.mark.parametrize("name", IDS)
def test_gymnasiums_checks_pass(name):
    check_env(gym.make(name, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("name", IDS)
def test_the_native_vector_equals_gymnasiums_own(name):
    native, plain = (
        gym.make_vec(name, 1, mode, max_episode_steps=40) for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_equal(native.reset(seed=5)[0], plain.reset(seed=5)[0])
    endings = np.zeros(2)
    for actions in np.random.default_rng(0).integers(4, size=(3000, 1)):
        step = native.step(actions)
        np.testing.assert_equal(step[:4], plain.step(actions)[:4])
        assert native.observation_space.contains(step[0])
        endings += np.ravel(step[2:4])
    assert endings.all()


def test_a_walk_through_the_rooms():
    env = gym.make("bhnn/Rooms-v0")
    env.reset(seed=0)
    env.unwrapped.world.goals[0] = 2 * 15 + 6
    for action in (UP, LEFT, *[RIGHT] * 5, DOWN, RIGHT, DOWN):
        seen, reward, *_ = env.step(action)
    assert (seen["position"], seen["doors"].tolist(), seen["goal"].sum(), reward) == (14, [0, 1, 0, 1], 0, -1)
    seen, *_ = env.step(RIGHT)
    assert (seen["position"], seen["doors"].tolist(), seen["goal"].argmax()) == (10, [0, 1, 1, 1], 11)
    assert env.step(RIGHT)[1:3] == (20, True)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_rooms_have_one_door_in_each_inner_wall(k):
    passages = Rooms(1, k).exits(0, np.arange(25 * k * k)).sum() / 2
    assert passages == 40 * k * k + 2 * k * (k - 1)


@pytest.mark.parametrize("size", [3, 9, 15])
def test_mazes_are_trees_and_the_oracle_leads_to_the_goal(size):
    maze, solved = Maze(200, size), np.zeros(200, bool)
    maze.restart(np.arange(200), np.random.default_rng(size))
    exits = np.array([maze.exits(copy, np.arange(size**2)) for copy in range(200)])
    floor = 2 * ((size + 1) // 2) ** 2 - 1
    assert (exits.any(2).sum(1) == floor).all()
    assert (exits.sum((1, 2)) == 2 * (floor - 1)).all()
    assert len(np.unique(exits, axis=0)) > (2 if size == 3 else 190)
    for _ in range(floor):
        seen = maze.observe()
        assert np.array_equal(seen["surroundings"][:, [1, 7, 3, 5]] == 0, exits[range(200), maze.cells])
        solved |= maze.move(seen["advice"], None)[1]
    assert solved.all()


def test_the_environment_says_what_is_free():
    free = [bhnn.BHNN(name, budget=0.3).settings.free for name in IDS]
    assert free == [[], ["position"], ["surroundings"]]


class Echo(gym.Env):
    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, *, seed=None, options=None):
        return self.action_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return action, 0.0, False, False, {}


@pytest.mark.parametrize(
    ("space", "action", "changed"),
    [(gym.spaces.Discrete(4), 0, 0.3), (gym.spaces.Box(-1, 1, (2,)), np.zeros(2, np.float32), 0.4)],
)
def test_slip_replaces_its_share_of_actions_and_is_seeded(space, action, changed):
    single = bhnn.Slip(Echo(space), 0.4)
    vector = bhnn.VectorSlip(gym.vector.SyncVectorEnv([lambda: Echo(space)] * 20), 0.4)

    def taken(env, actions, steps):
        env.reset(seed=1)
        return np.array([env.step(actions)[0] for _ in range(steps)]).reshape(2000, -1)

    for run in ((single, action, 2000), (vector, np.array([action] * 20), 100)):
        assert np.array_equal(taken(*run), taken(*run))
        assert np.array_equal(taken(*run).any(1), taken(*run).all(1))
        assert taken(*run).any(1).mean() == pytest.approx(changed, abs=0.035)
