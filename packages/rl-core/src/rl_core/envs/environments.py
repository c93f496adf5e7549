"""Many episodes in lockstep, behind one view of Gymnasium's two ways of resetting."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray
from torch import Tensor

from rl_core.envs.spaces import flatten_observations
from rl_core.envs.task import Task
from rl_core.runtime.errors import InputError


class Observation(NamedTuple):
    """Flat observations ``[B, width]``, with any ``action_mask`` ``[B, A]`` and ``sensor`` from ``info``."""

    features: Tensor
    legal: Tensor | None = None
    sensor: Any = None


class Transition(NamedTuple):
    """What one step did in each copy, ``[B]``.

    Attributes:
        valid: False for the dummy step that a ``NEXT_STEP`` environment spends on a reset.
        outcome: What the step led to. At an episode's end: its final observation, not the next start.
    """

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    valid: NDArray[np.bool_]
    outcome: Observation


class Environments:
    """A seeded vector environment that keeps count of its steps and episodes.

    Attributes:
        observation: What to act on next.
        starting: Where that observation is an episode's first, so that memory must be cleared.
        trail: If it is a list, it gets each step's choices.
    """

    trail: list[NDArray[Any]] | None = None

    def __init__(self, task: Task, copies: int, seed: int, **options: Any) -> None:
        self.task, self.vector = task, task.make(copies, **options)
        self.copies = self.vector.num_envs
        self._mode = AutoresetMode(self.vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if self._mode == AutoresetMode.DISABLED:
            raise InputError("the vector environment must reset by itself: use NEXT_STEP or SAME_STEP")
        self._steps = 0
        self._finished: list[float] = []
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Start a new episode in every copy."""
        self.observation = self._observe(*self.vector.reset(seed=seed))
        self.starting = np.ones(self.copies, bool)
        self._resetting = np.zeros(self.copies, bool)
        self._returns = np.zeros(self.copies)

    def step(self, choices: Tensor) -> Transition:
        """Apply a network's choices: indices ``[B]`` or numbers ``[B, D]``."""
        if self.trail is not None:
            self.trail.append(choices.numpy().copy())
        raw, rewards, terminated, truncated, info = self.vector.step(
            self.task.actions.to_env(choices.numpy())
        )
        # Copied, since an environment may write into the same arrays at its next step.
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended, valid = terminated | truncated, ~self._resetting
        outcome = self.observation = self._observe(raw, info)
        if self._mode == AutoresetMode.NEXT_STEP:
            self.starting, self._resetting = self._resetting, ended
        else:
            self.starting = ended
            if ended.any():
                outcome = self._final_observation(raw, info, ended)
        self._steps += int(np.count_nonzero(valid))
        self._returns += rewards * valid
        self._finished += self._returns[ended].tolist()
        self._returns[ended] = 0.0
        return Transition(np.array(rewards, np.float32), terminated, truncated, valid, outcome)

    def take_counts(self) -> tuple[int, list[float]]:
        """Return the real steps taken, and the finished episodes' returns, since the last call."""
        counts, self._steps, self._finished = (self._steps, self._finished), 0, []
        return counts

    def close(self) -> None:
        self.vector.close()

    def _observe(self, raw: Any, info: dict[str, Any]) -> Observation:
        features = torch.from_numpy(flatten_observations(self.task.parts, raw))
        if "action_mask" not in info or not self.task.actions.discrete:
            return Observation(features, sensor=info.get("sensor"))
        legal = np.array(
            [*info["action_mask"]] if info["action_mask"].ndim == 1 else info["action_mask"], bool
        )
        if "_action_mask" in info:
            legal[~info["_action_mask"]] = True
        return Observation(features, torch.from_numpy(legal), info.get("sensor"))

    def _final_observation(self, raw: Any, info: dict[str, Any], ended: NDArray[np.bool_]) -> Observation:
        space, singles = self.vector.single_observation_space, iterate(self.vector.observation_space, raw)
        finals = [info["final_obs"][copy] if ended[copy] else single for copy, single in enumerate(singles)]
        empty: Any = create_empty_array(space, self.copies)
        batch = concatenate(space, finals, empty)
        features, legal, _ = self._observe(batch, info.get("final_info", {}))
        if legal is not None and self.observation.legal is not None:
            legal = torch.where(torch.from_numpy(ended)[:, None], legal, self.observation.legal)
        return Observation(features, legal)


def legal_or_all(observation: Observation, n_actions: int) -> Tensor:
    """Return the action mask, which allows everything where the environment gave none."""
    if observation.legal is not None:
        return observation.legal
    return torch.ones(len(observation.features), n_actions, dtype=torch.bool)
