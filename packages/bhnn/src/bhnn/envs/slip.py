"""Slip: with probability ε, a uniformly random action replaces the chosen one."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from rl_core.runtime.settings import check_number


class _Slipping:
    """Goes before a Gymnasium wrapper class, single or vector."""

    _copies: tuple[int, ...] = ()

    def __init__(self, env: Any, probability: float) -> None:
        check_number("slip", probability, 0, 1)
        super().__init__(env)  # type: ignore[call-arg]
        self.env, self.probability, self._actions = env, probability, copy.deepcopy(env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            # With the environment's own seed, slips would follow its random numbers.
            self._actions.seed(int(np.random.SeedSequence([seed, 1]).generate_state(1)[0]))
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        others = self._actions.sample()
        shape = self._copies + (1,) * (np.ndim(others) - len(self._copies))
        slips = self._actions.np_random.random(shape) < self.probability
        return self.env.step(np.where(slips, others, actions)[()])


class Slip(_Slipping, gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes one environment slip. ``reset(seed=…)`` seeds the slips too."""

    def __init__(self, env: gym.Env[Any, Any], probability: float) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, probability=probability)
        super().__init__(env, probability)


class VectorSlip(_Slipping, gym.vector.VectorWrapper):
    """Makes each copy in a vector environment slip independently."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any], probability: float) -> None:
        super().__init__(env, probability)
        self._copies = (env.num_envs,)
