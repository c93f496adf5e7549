"""Playing whole episodes, to measure an actor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rl_core.envs.task import Task
from rl_core.policy.interface import Actor, Record
from rl_core.policy.rollout import running
from rl_core.runtime.errors import InputError

MAX_EPISODE_STEPS = 100_000
_MOST_COPIES = 256
_MOST_PROCESSES = 16


class Episodes(NamedTuple):
    """Totals for each episode played. ``terminations`` is 1 where it ended before any time limit."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.float64]
    costs: NDArray[np.float64]
    terminations: NDArray[np.float64]

    def summary(self) -> dict[str, Any]:
        return {
            "return": float(self.returns.mean()),
            "return_std": float(self.returns.std()),
            "episode_length": float(self.lengths.mean()),
            "episodes": len(self.returns),
        }


@torch.no_grad()
def run_episodes(
    actor: Actor[Record],
    task: Task,
    episodes: int,
    seed: int,
    in_a_row: int | None = None,
    watch: Callable[[Record, NDArray[np.bool_]], None] | None = None,
) -> Episodes:
    """Play fresh episodes greedily.

    Each copy plays a set share: taking the first episodes to finish would favour short ones.

    Args:
        in_a_row: For an actor that carries something from one episode to the next. Each copy then plays at
            least this many, if there are enough, after one that does not count.
        watch: Is given each step's record, and which copies' steps count.
    """
    totals = Episodes(*np.zeros((4, episodes)))
    copies = min(max(episodes // (in_a_row or 1), 1), _MOST_PROCESSES if task.processes else _MOST_COPIES)
    with running(actor, task, copies, seed) as runner:
        # A factory of vector environments chooses the number itself.
        copies = runner.environments.copies
        # Copy c plays episodes c, c + copies, and so on.
        playing = np.arange(copies) if in_a_row is None else np.arange(-copies, 0)
        steps = 0
        last_ends = np.zeros(copies, np.int64)
        while playing.min() < episodes:
            decision, transition = runner.step(greedy=True)
            steps += 1
            counted = transition.valid & (playing >= 0) & (playing < episodes)
            numbers = playing[counted]
            totals.returns[numbers] += transition.raw_rewards[counted]
            totals.lengths[numbers] += 1
            totals.terminations[numbers] += transition.terminated[counted]
            if decision.costs is not None:
                totals.costs[numbers] += decision.costs.cpu().numpy()[counted]
            if watch is not None:
                watch(decision.record, counted)
            ended = transition.terminated | transition.truncated
            last_ends[ended] = steps
            if steps > MAX_EPISODE_STEPS and steps - last_ends.min() > MAX_EPISODE_STEPS:
                raise InputError(f"an episode went past {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")
            playing[ended] += copies
    return totals
