"""Playing whole episodes, to measure an actor."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rl_core.envs.task import Task
from rl_core.policy.interface import Actor
from rl_core.policy.rollout import running
from rl_core.runtime.errors import InputError

MAX_EPISODE_STEPS = 100_000
_MOST_COPIES = 256


class Episodes(NamedTuple):
    """Totals for each episode played. ``terminations`` is 1 where it ended before any time limit."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.float64]
    costs: NDArray[np.float64]
    terminations: NDArray[np.float64]


@torch.no_grad()
def run_episodes(
    actor: Actor[Any], task: Task, episodes: int, seed: int, most_steps: float = math.inf
) -> Episodes:
    """Play fresh episodes greedily.

    Each copy plays a set share: taking the first episodes to finish would favour short ones. Play
    is cut, wherever it is, once each copy has taken ``most_steps``.
    """
    totals = Episodes(*np.zeros((4, episodes)))
    with running(actor, task, min(episodes, _MOST_COPIES), seed) as runner:
        copies = runner.environments.copies
        # Copy c plays episodes c, c + copies, and so on.
        playing = np.arange(copies)
        steps = 0
        while playing.min() < episodes and steps < most_steps:
            decision, transition = runner.step(greedy=True)
            steps += 1
            counted = transition.valid & (playing < episodes)
            numbers = playing[counted]
            totals.returns[numbers] += transition.raw_rewards[counted]
            totals.lengths[numbers] += 1
            totals.terminations[numbers] += transition.terminated[counted]
            if decision.costs is not None:
                totals.costs[numbers] += decision.costs.cpu().numpy()[counted]
            if steps > MAX_EPISODE_STEPS and totals.lengths[numbers].max(initial=0) > MAX_EPISODE_STEPS:
                raise InputError(f"an episode went past {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")
            playing[transition.terminated | transition.truncated] += copies
    return totals
