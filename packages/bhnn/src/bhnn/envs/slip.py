"""Slip: with probability ε, a uniformly random action replaces the chosen one."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from rl_core.runtime.settings import check_number


class _Slipping:
    """Goes before a Gymnasium wrapper class, single or vector."""

    _batch_shape: tuple[int, ...] = ()

    def __init__(self, env: Any, probability: float) -> None:
        check_number("slip", probability, 0, 1)
        super().__init__(env)  # type: ignore[call-arg]
        self.env = env
        self.probability = probability
        self._actions = copy.deepcopy(env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            # With the environment's own seed, slips would follow its random numbers.
            self._actions.seed(int(np.random.SeedSequence([seed, 1]).generate_state(1)[0]))
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        random_actions = self._actions.sample()
        # One draw for each copy, however many numbers its action has.
        action_axes = np.ndim(random_actions) - len(self._batch_shape)
        slips = self._actions.np_random.random(self._batch_shape + (1,) * action_axes) < self.probability
        return self.env.step(np.where(slips, random_actions, actions)[()])


class Slip(_Slipping, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes one environment slip. ``reset(seed=…)`` seeds the slips too."""

    def __init__(self, env: gym.Env[Any, Any], probability: float) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, probability=probability)
        super().__init__(env, probability)


class VectorSlip(_Slipping, gym.vector.VectorWrapper):
    """Makes each copy in a vector environment slip independently."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any], probability: float) -> None:
        super().__init__(env, probability)
        self._batch_shape = (env.num_envs,)
