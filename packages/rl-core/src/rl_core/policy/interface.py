"""What the trainer and the evaluator ask of a network."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rl_core.budget import net_rewards
from rl_core.envs.environments import Observation
from rl_core.nn.layers import RunningMoments

# What a policy keeps of a step, to go over it again: a named tuple or a dict of its own, holding tensors
# ``[B, ...]`` or ``None``. The trainer only stacks and slices them.
Record = TypeVar("Record")


def map_record(function: Callable[..., Tensor], first: Record, *others: Record) -> Record:
    """Return a record of the same type, made by applying ``function`` to each field of the given ones."""
    records: tuple[Any, ...] = (first, *others)
    if isinstance(first, Mapping):
        mapped: Any = {name: function(*(record[name] for record in records)) for name in first}
        return mapped
    fields = zip(*records, strict=True)
    return type(first)(*(None if field[0] is None else function(*field) for field in fields))


class Decision(NamedTuple, Generic[Record]):
    """One step of B episodes.

    Attributes:
        choices: For the environment: indices ``[B]`` or numbers ``[B, D]``.
        state: The memory after the step, ``[B, state_size]``.
        record: What ``Policy.score`` will need to go over the step again.
        costs: What the step used, ``[B]``. ``Policy.net_rewards`` charges ``price`` for each unit
            over ``allowance``, and refunds it for each unit under.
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


class Actor(nn.Module, Generic[Record]):
    """Anything that chooses actions. Its memory is all zeros at first.

    Its observations, state and generator are on its own device.
    """

    state_size = 0

    def act(
        self, observation: Observation, state: Tensor, generator: torch.Generator, greedy: bool
    ) -> Decision[Record]:
        raise NotImplementedError

    def restart(self, state: Tensor, starting: Tensor) -> Tensor:
        """Return the memory, cleared in the rows ``[B]`` where an episode starts."""
        return state.masked_fill(starting[:, None], 0.0)


class Policy(Actor[Record]):
    """An actor that the on-policy trainer can improve, by any of its four algorithms."""

    price: Tensor
    allowance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.value_moments = RunningMoments()
        self.register_buffer("price", torch.zeros(()))
        self.register_buffer("allowance", torch.zeros(()))

    @property
    def is_recurrent(self) -> bool:
        """Whether a step's scores depend on the steps before it."""
        return self.state_size > 0

    def between_rollouts(
        self, state: Tensor, terminated: Tensor, truncated: Tensor, fraction: float
    ) -> Tensor:
        """Return the state for the next rollout, given the last one's flags and the run's progress."""
        return state

    def score(self, record: Record, state: Tensor, starting: Tensor) -> Scores:
        """Replay ``[T, B, ...]`` records from ``state``, clearing memory where ``starting`` ``[T, B]``."""
        raise NotImplementedError

    def value(self, observation: Observation, state: Tensor) -> Tensor:
        """Return what ``score`` would give as this step's value, ``[B]``, without deciding anything."""
        raise NotImplementedError

    def net_rewards(self, rewards: Tensor, costs: Tensor, record: Record) -> Tensor:
        """Return the rewards ``[T, B]`` that are learned from, once the steps' costs are charged."""
        return net_rewards(rewards, costs - self.allowance, self.price)

    def adapt(self, record: Record) -> None:
        """Take real steps, ``[N, ...]``, into any running statistics, after they have been learned from."""
