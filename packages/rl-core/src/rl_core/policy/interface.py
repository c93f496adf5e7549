"""What the trainer and the evaluator ask of a network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rl_core.envs.environments import Observation
from rl_core.nn.layers import RunningMoments

Record = dict[str, Tensor]


class Decision(NamedTuple):
    """One step of B episodes.

    Attributes:
        choices: For the environment: indices ``[B]`` or numbers ``[B, D]``.
        state: The memory after the step, ``[B, state_size]``.
        record: What ``Policy.score`` will need to go over the step again, each ``[B, ...]``.
        costs: What the step used, ``[B]``. The trainer charges ``Policy.price`` for each unit
            over ``Policy.allowance``, and refunds it for each unit under.
    """

    choices: Tensor
    state: Tensor
    record: Record
    costs: Tensor | None = None


class Scores(NamedTuple):
    """Recorded steps under the current weights.

    Attributes:
        log_probs: One for each decision head, ``[T, B, K]``; likewise ``entropies``.
        values: In the standard units of ``Policy.value_moments``, ``[T, B]``.
        decided: Which heads chose at each step, ``[T, B, K]``; ``None`` if all did.
        side_losses: Anything else that the policy wants minimised, ``[T, B]``.
    """

    log_probs: Tensor
    entropies: Tensor
    values: Tensor
    decided: Tensor | None = None
    side_losses: Tensor | None = None


class Actor(nn.Module):
    """Anything that chooses actions. Its memory is all zeros at an episode's start."""

    state_size = 0

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision:
        raise NotImplementedError


class Policy(Actor):
    """An actor that the on-policy trainer can improve, by any of its four algorithms."""

    price: Tensor
    allowance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.value_moments = RunningMoments()
        self.register_buffer("price", torch.zeros(()))
        self.register_buffer("allowance", torch.zeros(()))

    def score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        """Replay ``[T, B, ...]`` records from ``state``, clearing memory where ``starting`` ``[T, B]``."""
        raise NotImplementedError

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        """Return what ``score`` would give as this step's value, ``[B]``, without deciding anything."""
        raise NotImplementedError

    def adapt(self, record: Record) -> None:
        """Take real steps, ``[N, ...]``, into any running statistics, after they have been learned from."""
