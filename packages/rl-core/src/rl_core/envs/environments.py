"""Many episodes in lockstep, behind one view of Gymnasium's two ways of resetting."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray
from torch import Tensor

from rl_core.envs.making import autoreset_mode
from rl_core.envs.masks import ActionMasks, Mask
from rl_core.envs.observations import Numbers, flatten_observations
from rl_core.envs.task import Task
from rl_core.runtime.errors import InputError

# Some environments, such as ALE's, take each copy's seed as a signed 32-bit integer.
_SEED_LIMIT = 2**31


class Observation(NamedTuple):
    """What B episodes show.

    Attributes:
        features: The flat observations, ``[B, width]``.
        legal: The action mask ``[B, A]``, if the environment has one.
        sensor: The environment's ``info["sensor"]``: a function that reads more, at a cost.
    """

    features: Tensor
    legal: Tensor | None = None
    sensor: Callable[..., Numbers] | None = None


class Transition(NamedTuple):
    """What one step did in each copy, ``[B]``.

    Attributes:
        rewards: What is learned from. ``raw_rewards`` are the environment's own, which returns report.
        valid: False for the dummy step that a ``NEXT_STEP`` environment spends on a reset.
        outcome: What the step led to. At an episode's end: its final observation, not the next start.
    """

    rewards: NDArray[np.float32]
    raw_rewards: NDArray[np.float64]
    terminated: Mask
    truncated: Mask
    valid: Mask
    outcome: Observation


class Environments:
    """A seeded vector environment that keeps count of its steps and episodes.

    Args:
        device: Where its observations are put.
        options: For ``Task.make``.

    Attributes:
        observation: What to act on next.
        starting: Where that observation is an episode's first, so that memory must be cleared.
        history: If it is a list, it gets each step's choices.
    """

    def __init__(
        self, task: Task, copies: int, seed: int, device: torch.device | None = None, **options: Any
    ) -> None:
        self.task = task
        self.device = device or torch.device("cpu")
        self.vector = task.make(copies, **options)
        self.copies = self.vector.num_envs
        self.history: list[NDArray[Any]] | None = None
        self._mode = autoreset_mode(self.vector)
        if self._mode == AutoresetMode.DISABLED:
            raise InputError("the vector environment must reset by itself: use NEXT_STEP or SAME_STEP")
        self._masks = ActionMasks(self.vector, task.actions.size) if task.actions.discrete else None
        self._clips_rewards = task.clips_rewards
        self._steps = 0
        self._finished_returns: list[float] = []
        self.reset(seed)

    def reset(self, seed: int) -> None:
        """Start a new episode in every copy."""
        # Copies take consecutive seeds, so neighbouring seeds must start far apart.
        first_seed = int(np.random.SeedSequence(seed).generate_state(1)[0]) % (_SEED_LIMIT - self.copies)
        raw, info = self.vector.reset(seed=first_seed)
        self.starting = np.ones(self.copies, bool)
        self._resetting = np.zeros(self.copies, bool)
        self._returns = np.zeros(self.copies)
        self.observation = self._observe(raw, info, terminated=self._resetting)

    def step(self, choices: Tensor) -> Transition:
        """Apply a network's choices: indices ``[B]`` or numbers ``[B, D]``."""
        chosen = choices.cpu().numpy()
        if self.history is not None:
            self.history.append(chosen.copy())
        raw, rewards, terminated, truncated, info = self.vector.step(self.task.actions.to_env(chosen))
        # Copied, since an environment may write into the same arrays at its next step.
        rewards = np.array(rewards, np.float64)
        terminated = np.array(terminated, bool)
        truncated = np.array(truncated, bool)
        ended = terminated | truncated
        valid = ~self._resetting
        if self._mode == AutoresetMode.NEXT_STEP:
            outcome = self.observation = self._observe(raw, info, terminated)
            self.starting = self._resetting
            self._resetting = ended
        else:
            self.observation = self._observe(raw, info, terminated=self._resetting)
            self.starting = ended
            outcome = self._final_observation(raw, info, ended) if ended.any() else self.observation
        self._count(rewards, valid, ended)
        learned = rewards.clip(-1, 1) if self._clips_rewards else rewards
        return Transition(learned.astype(np.float32), rewards, terminated, truncated, valid, outcome)

    def _count(self, rewards: NDArray[np.float64], valid: Mask, ended: Mask) -> None:
        self._steps += int(np.count_nonzero(valid))
        self._returns += rewards * valid
        self._finished_returns += self._returns[ended].tolist()
        self._returns[ended] = 0.0

    def take_counts(self) -> tuple[int, list[float]]:
        """Return the real steps taken, and the finished episodes' returns, since the last call."""
        counts = self._steps, self._finished_returns
        self._steps = 0
        self._finished_returns = []
        return counts

    def close(self) -> None:
        self.vector.close()

    def as_tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _observe(self, raw: Any, info: Mapping[str, Any], terminated: Mask) -> Observation:
        features = self.as_tensor(flatten_observations(self.task.parts, raw))
        legal = self._masks.now(info, terminated) if self._masks else None
        return Observation(features, None if legal is None else self.as_tensor(legal), info.get("sensor"))

    def _final_observation(self, raw: Any, info: Mapping[str, Any], ended: Mask) -> Observation:
        """Return the present observation, with each ended episode's last in place of the next one's first."""
        space = self.vector.single_observation_space
        singles = list(iterate(self.vector.observation_space, raw))
        for copy in np.flatnonzero(ended):
            singles[copy] = info["final_obs"][copy]
        empty: Any = create_empty_array(space, self.copies)
        features = self.as_tensor(flatten_observations(self.task.parts, concatenate(space, singles, empty)))
        if self._masks is None or self.observation.legal is None:
            return Observation(features)
        final_legal = self._masks.in_info(info.get("final_info", {}))
        legal = self.observation.legal.clone()
        legal[self.as_tensor(ended)] = True if final_legal is None else self.as_tensor(final_legal[ended])
        return Observation(features, legal)


def legal_or_all(observation: Observation, n_actions: int) -> Tensor:
    """Return the action mask, which allows everything where the environment gave none."""
    if observation.legal is not None:
        return observation.legal
    return observation.features.new_ones((len(observation.features), n_actions), dtype=torch.bool)
