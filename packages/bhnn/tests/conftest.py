import gymnasium as gym
import numpy as np
import pytest
import torch

import bhnn
from rl_core.nn.weights import seeded


@pytest.fixture(scope="session")
def untrained():
    """Make an agent with large random weights, so that every input shows in its outputs."""

    def make(env="CartPole-v1", max_episode_steps=15, **settings):
        agent = bhnn.BHNN(env, max_episode_steps=max_episode_steps, **settings)
        with seeded(0), torch.no_grad():
            for name, parameter in agent.network.named_parameters():
                parameter.normal_(0, 0.03 if "encoders" in name else 0.3)
            for name, buffer in agent.network.named_buffers():
                if name.endswith((".mean", ".usual")):
                    buffer.normal_(0, 0.1)
        return agent

    return make


@pytest.fixture(scope="session")
def mixed():
    """An environment with a part of every kind, which shows random values for eight steps."""

    class Mixed(gym.Env):
        observation_space = gym.spaces.Dict(
            clock=gym.spaces.Box(-1, 1, (2,), np.float64),
            mode=gym.spaces.MultiDiscrete([2, 3], start=[1, -1]),
            picture=gym.spaces.Box(0, 255, (2, 17, 16, 3), np.uint8),
        )
        action_space = gym.spaces.Box(np.float32([0, -3]), np.float32([10, np.inf]))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps = 0
            self.observation_space.seed(int(self.np_random.integers(1000)))
            return self.observation_space.sample(), {}

        def step(self, action):
            self.steps += 1
            return self.observation_space.sample(), 0.0, self.steps == 8, False, {}

    return Mixed
