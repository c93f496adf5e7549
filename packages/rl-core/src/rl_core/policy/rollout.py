"""Running a policy to collect experience."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_core.envs.environments import Environments, Transition
from rl_core.envs.task import Task
from rl_core.nn.devices import device_of
from rl_core.policy.interface import Actor, Decision, Policy, Record, map_record


class Runner(Generic[Record]):
    """Steps an actor and its environments together, and keeps the actor's memory."""

    def __init__(self, actor: Actor[Record], environments: Environments, generator: torch.Generator) -> None:
        self.actor = actor
        self.environments = environments
        self.generator = generator
        self.state = torch.zeros(environments.copies, actor.state_size, device=environments.device)

    def step(self, greedy: bool = False) -> tuple[Decision[Record], Transition]:
        if self.actor.state_size:
            starting = self.environments.as_tensor(self.environments.starting)
            self.state = self.actor.restart(self.state, starting)
        decision = self.actor.act(self.environments.observation, self.state, self.generator, greedy)
        transition = self.environments.step(decision.choices)
        if self.actor.state_size and not transition.valid.all():
            # A step that is spent on a reset must not change what outlasts the episode.
            valid = self.environments.as_tensor(transition.valid)
            self.state = torch.where(valid[:, None], decision.state, self.state)
        else:
            self.state = decision.state
        return decision, transition


@contextmanager
def running(
    actor: Actor[Record], task: Task, copies: int, seed: int, **options: Any
) -> Iterator[Runner[Record]]:
    """Make environments for an actor, on its device, and close them after the block."""
    device = device_of(actor)
    with closing(Environments(task, copies, seed, device, **options)) as environments:
        yield Runner(actor, environments, torch.Generator(device).manual_seed(seed))


class Steps(NamedTuple):
    """The rewards and flags of T transitions, each ``[T, B]``."""

    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor

    @classmethod
    def of(cls, transitions: Sequence[Transition], device: torch.device) -> "Steps":
        arrays = (np.array([getattr(step, field) for step in transitions]) for field in cls._fields)
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))


@dataclass(frozen=True)
class Rollout(Generic[Record]):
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


@torch.no_grad()
def collect(
    policy: Policy[Record], runner: Runner[Record], length: int, whole_episodes: bool = False
) -> Rollout[Record]:
    """Take ``length`` steps in each copy, or with ``whole_episodes`` only until its first episode ends."""
    environments = runner.environments
    first_state = runner.state
    zeros = torch.zeros(environments.copies, device=environments.device)
    wanted = np.ones(environments.copies, bool)
    starts, decisions, transitions, cut_values = [], [], [], []
    for t in range(length):
        starts.append(environments.starting)
        decision, transition = runner.step()
        is_cut = transition.truncated.any() or t == length - 1
        cut_values.append(policy.value(transition.outcome, decision.state) if is_cut else zeros)
        decisions.append(decision)
        transitions.append(transition._replace(valid=transition.valid & wanted))
        if whole_episodes:
            wanted &= ~(transition.terminated | transition.truncated)
            if not wanted.any():
                break
    steps = Steps.of(transitions, environments.device)
    return Rollout(
        record=map_record(lambda *values: torch.stack(values), *(step.record for step in decisions)),
        state=first_state,
        starting=environments.as_tensor(np.array(starts)),
        rewards=steps.rewards,
        costs=torch.stack([zeros if step.costs is None else step.costs for step in decisions]),
        terminated=steps.terminated,
        truncated=steps.truncated,
        valid=steps.valid,
        cut_values=torch.stack(cut_values),
    )
