"""Toy environments whose answers are known. They are fixtures so that worker processes get a copy."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces


@pytest.fixture
def counter():
    """Shows its step count, pays 1 a step and never terminates; a time limit cuts it after three."""

    class Counter(gym.Env):
        observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.count = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.count += 1
            return np.full(1, self.count, np.float32), 1.0, False, self.count == 3, {}

    return Counter


@pytest.fixture
def quiz():
    """Make one-question episodes: a coin is shown as ``show(coin)``, and ``grade(coin, action)`` pays."""

    def make(
        observation_space=None, show=int, action_space=None, grade=lambda coin, action: action == coin, **more
    ):
        class Quiz(gym.Env):
            def reset(self, *, seed=None, options=None):
                super().reset(seed=seed)
                self.coin, self.wait = int(self.np_random.integers(2)), more.get("delay", 0)
                return show(self.coin), more.get("info", {})

            def step(self, action):
                assert self.action_space.contains(action)
                self.wait -= 1
                return show(0), float(self.wait < 0 and grade(self.coin, action)), self.wait < 0, False, {}

        Quiz.observation_space = spaces.Discrete(2) if observation_space is None else observation_space
        Quiz.action_space = spaces.Discrete(2) if action_space is None else action_space
        return Quiz

    return make
