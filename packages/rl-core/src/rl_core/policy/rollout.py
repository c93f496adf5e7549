"""Running a policy to collect experience, or to measure it."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core.envs.environments import Environments, Transition
from rl_core.envs.task import Task
from rl_core.policy import Actor, Decision, Policy, Record
from rl_core.runtime.errors import InputError

MAX_EPISODE_STEPS = 100_000
_EVALUATION_COPIES = 256


@dataclass(frozen=True)
class Rollout:
    """T steps of B copies; every tensor but ``state`` is ``[T, B, ...]``.

    Attributes:
        state: The memory before the first step.
        cut_values: The standardised value of what follows a truncation or the last step; 0 elsewhere.
    """

    record: Record
    state: Tensor
    starting: Tensor
    rewards: Tensor
    costs: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    cut_values: Tensor


class Runner:
    """Steps an actor and its environments together, and keeps the actor's memory."""

    def __init__(self, actor: Actor, environments: Environments, generator: torch.Generator) -> None:
        self.actor, self.environments, self.generator = actor, environments, generator
        self.state = torch.zeros(environments.copies, actor.state_size)

    def step(self, greedy: bool = False) -> tuple[Decision, Transition]:
        if self.actor.state_size:
            self.state = self.state.masked_fill(torch.from_numpy(self.environments.starting)[:, None], 0.0)
        decision = self.actor.act(self.environments.observation, self.state, self.generator, greedy)
        self.state = decision.state
        return decision, self.environments.step(decision.choices)


def stack_steps(transitions: list[Transition], *fields: str) -> Iterator[Tensor]:
    """Yield the named fields of T transitions as ``[T, B]`` tensors."""
    return (torch.from_numpy(np.array([getattr(step, field) for step in transitions])) for field in fields)


@torch.no_grad()
def collect(policy: Policy, runner: Runner, steps: int, whole_episodes: bool = False) -> Rollout:
    """Take ``steps`` steps in each copy, or with ``whole_episodes`` only until its first episode ends."""
    environments = runner.environments
    state, wanted = runner.state, np.ones(environments.copies, bool)
    starts, decisions, transitions, cut_values = [], [], [], {}
    for t in range(steps):
        starts.append(environments.starting)
        decision, transition = runner.step()
        if transition.truncated.any() or t == steps - 1:
            cut_values[t] = policy.value(transition.outcome, decision.state)
        decisions.append(decision)
        transitions.append(transition._replace(valid=transition.valid & wanted))
        if whole_episodes:
            wanted &= ~(transition.terminated | transition.truncated)
            if not wanted.any():
                break
    rewards, terminated, truncated, valid = stack_steps(
        transitions, "rewards", "terminated", "truncated", "valid"
    )
    none = torch.zeros(environments.copies)
    return Rollout(
        record={name: torch.stack([step.record[name] for step in decisions]) for name in decisions[0].record},
        state=state,
        starting=torch.from_numpy(np.array(starts)),
        rewards=rewards,
        costs=torch.stack([none if step.costs is None else step.costs for step in decisions]),
        terminated=terminated,
        truncated=truncated,
        valid=valid,
        cut_values=torch.stack([cut_values.get(t, none) for t in range(len(decisions))]),
    )


class Episodes(NamedTuple):
    """Totals for each episode played. ``terminations`` is 1 where it ended before any time limit."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.float64]
    costs: NDArray[np.float64]
    terminations: NDArray[np.float64]


@torch.no_grad()
def run_episodes(
    actor: Actor, task: Task, episodes: int, seed: int, most_steps: float = math.inf
) -> Episodes:
    """Play fresh episodes greedily.

    Each copy plays a set share: taking the first episodes to finish would favour short ones. Play
    is cut, wherever it is, once each copy has taken ``most_steps``.
    """
    with closing(Environments(task, min(episodes, _EVALUATION_COPIES), seed)) as environments:
        runner, copies = Runner(actor, environments, torch.Generator().manual_seed(seed)), environments.copies
        # Copy c plays episodes c, c + copies, …; the extra last column takes what nobody asked for.
        playing, totals = np.arange(copies), np.zeros((4, episodes + 1))
        while playing.min() < episodes and (most_steps := most_steps - 1) >= 0:
            decision, transition = runner.step(greedy=True)
            columns = np.where(transition.valid, np.minimum(playing, episodes), episodes)
            totals[0, columns] += transition.rewards
            totals[1, columns] += 1
            if decision.costs is not None:
                totals[2, columns] += decision.costs.numpy()
            totals[3, columns] += transition.terminated
            totals[:, episodes] = 0
            if totals[1, columns].max() > MAX_EPISODE_STEPS:
                raise InputError(f"an episode went past {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")
            playing += copies * (transition.terminated | transition.truncated)
    return Episodes(*totals[:, :episodes])
