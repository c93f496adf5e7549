"""Environments as users write them: their seeds, masks, buffers and time limits, and Atari."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from rl_core import DQN, PPO, InputError, load
from rl_core.envs.environments import Environments


def test_neighbouring_seeds_share_no_episode():
    starts = []

    class Drawing(gym.Env):
        observation_space = action_space = spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            if seed is not None:
                starts.append(self.np_random.random())
            return 0, {}

        def step(self, action):
            return 0, 0.0, True, False, {}

    agent = PPO(Drawing)
    for seed in (0, 1, 2, 0):
        agent.evaluate(100, seed=seed)
    assert (len(starts), len(set(starts))) == (400, 300)


class Forbidden(gym.Env):
    """Action 2 pays most but is forbidden, and action 1 is the best of the rest."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        # Copies fall out of step, so that some have a mask while others have none.
        self.count = int(self.np_random.integers(2))
        return self.count, self.info()

    def step(self, action):
        assert action != 2
        self.count += 1
        return self.count, float(action), self.count == 2, False, self.info()


class MaskedByMethod(Forbidden):
    def info(self):
        return {}

    def action_masks(self):
        return [[True, True, False], [True, True, False]][self.count]


class MaskedByList(Forbidden):
    def info(self):
        return {"action_mask": [1, 1, 0]} if self.count < 2 else {}


@pytest.mark.parametrize("agent_class", [PPO, DQN])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("env", [MaskedByMethod, MaskedByList])
def test_every_form_of_mask_is_obeyed(agent_class, mode, env):
    agent = agent_class(lambda: SyncVectorEnv([env] * 8, autoreset_mode=mode)).learn(1000)
    scores = agent.evaluate(20)
    assert scores["return"] == scores["episode_length"]


def test_a_mask_of_the_wrong_length_is_refused(quiz):
    with pytest.raises(InputError, match="one flag for each of the 2 actions"):
        PPO(quiz(info={"action_mask": [1, 1, 0]})).learn(10)


class Reusing(gym.Env):
    """Counts to two in one array, which a reset sets back to zero."""

    observation_space = spaces.Box(0, 2, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.buffer = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.buffer[:] = 0
        return self.buffer, {}

    def step(self, action):
        self.buffer += 1
        return self.buffer, 0.0, False, bool(self.buffer[0] == 2), {}


def test_a_reset_does_not_overwrite_the_final_observation():
    agent = PPO(lambda: SyncVectorEnv([Reusing] * 2, autoreset_mode=AutoresetMode.SAME_STEP))
    environments = Environments(agent.task, 2, seed=0)
    outcomes = [environments.step(torch.zeros(2, dtype=torch.int64)).outcome.features for _ in range(3)]
    assert [outcome[0].item() for outcome in outcomes] == [1, 2, 1]


def test_a_reused_buffer_in_another_process_is_refused():
    with pytest.raises(InputError, match="use NEXT_STEP, or return a copy"):
        PPO(lambda: AsyncVectorEnv([Reusing], autoreset_mode=AutoresetMode.SAME_STEP))


@pytest.mark.parametrize("limit", [50, 250])
def test_a_factorys_own_time_limit_gives_way(limit):
    def factory():
        return gym.wrappers.RecordEpisodeStatistics(gym.make("MountainCar-v0"))

    assert PPO(factory, max_episode_steps=limit).evaluate(2)["episode_length"] == limit


@pytest.mark.parametrize(("game", "seed"), [("ALE/Pong-v5", 0), ("ale_py:ALE/Pong-v5", 2)])
def test_an_atari_game_trains_under_either_id(game, seed, tmp_path):
    pytest.importorskip("ale_py")
    agent = PPO(game, seed=seed, max_episode_steps=40, copies=2, rollout_steps=4, epochs=1).learn(8)
    agent.save(tmp_path / "agent")
    assert agent.task.parts[0].shape == [4, 84, 84]
    # ALE counts towards the limit the idle frames, up to 30, with which it starts a game.
    assert 30 <= load(tmp_path / "agent").evaluate(2)["episode_length"] <= 40


def test_an_atari_return_is_the_score_and_learning_sees_it_clipped():
    pytest.importorskip("ale_py")
    # Each pellet is worth 10.
    agent = PPO("ALE/MsPacman-v5", max_episode_steps=150)
    environments = Environments(agent.task, 1, seed=0)
    steps = [environments.step(torch.tensor([3])) for _ in range(150)]
    pellets = sum(step.rewards[0] for step in steps)
    assert pellets > 0
    assert environments.take_counts()[1] == [10 * pellets]


class VecEnv:
    """What marks one of Stable-Baselines3's vector environments."""

    def env_method(self):
        pass


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: PPO("CartPole-v1", gamma=0.9), "gamma corresponds to discount"),
        (lambda: PPO("CartPole-v1", n_steps=64), "n_steps corresponds to rollout_steps"),
        (lambda: DQN("CartPole-v1", buffer_size=9), "corresponds to replay_size"),
        (lambda: PPO("CartPole-v1", verbose=1), "give show_progress= to learn"),
        (lambda: PPO("CartPole-v1", discuont=0.9), "is it discount?"),
        (lambda: PPO("MlpPolicy", "CartPole-v1"), "leave out 'MlpPolicy'"),
        (lambda: PPO("CartPole-v1").learn(total_timesteps=9), "corresponds to steps"),
        (lambda: PPO(VecEnv()), "makes one plain environment"),
        (lambda: PPO(VecEnv), "makes one plain environment"),
        (lambda: PPO(lambda: None), "must return a Gymnasium environment, not NoneType"),
    ],
)
def test_a_call_in_another_librarys_style_gets_the_remedy(call, remedy):
    with pytest.raises(InputError, match=remedy):
        call()
