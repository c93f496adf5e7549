"""What a look becomes: an option, which takes the place of its sensor's part of the actor's state."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bhnn.gates import Head
from bhnn.settings import Settings
from rl_core.distributions import sample_categorical, score_categorical, straight_through
from rl_core.nn.layers import mlp
from rl_core.recurrence import first_step_only, unroll_gru


class Chosen(NamedTuple):
    """N new options, and what each episode keeps of its own until the next look."""

    options: Tensor
    memory: Tensor


class OptionRecord(NamedTuple):
    """One sensor over a rollout.

    Attributes:
        looks: Where it was read, ``[T, B]``, and ``is_first`` where that was the episode's first reading.
        first_memory: Before the rollout, ``[B, memory_size]``.
        numbers: The discrete option in force, ``[T, B]``.
    """

    looks: Tensor
    is_first: Tensor
    first_memory: Tensor
    numbers: Tensor


class OptionModel(nn.Module):
    """Makes an option from a look's inputs: the free observation x, and the sensor's reading y."""

    memory_size = 0

    def choose(self, inputs: Tensor, memory: Tensor, generator: torch.Generator, greedy: bool) -> Chosen:
        raise NotImplementedError

    def replay(self, inputs: Tensor, record: OptionRecord) -> tuple[Tensor, list[Head]]:
        """Return the options of a rollout's N looks from their ``inputs``, and the scores of any choices."""
        raise NotImplementedError

    def number(self, memory: Tensor) -> Tensor:
        """Return the number of each episode's discrete option, or zeros."""
        return memory.new_zeros(len(memory), dtype=torch.int64)


class ContinuousOptions(OptionModel):
    """An option from (x, y) alone, which is enough where y is the whole state."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.layers = mlp(inputs, 2 * hidden, hidden)

    def choose(self, inputs: Tensor, memory: Tensor, generator: torch.Generator, greedy: bool) -> Chosen:
        return Chosen(self.layers(inputs).tanh(), memory)

    def replay(self, inputs: Tensor, record: OptionRecord) -> tuple[Tensor, list[Head]]:
        return self.layers(inputs).tanh(), []


class DiscreteOptions(OptionModel):
    """One of K learned vectors, drawn from a third policy (thesis, eq. 4.4). The memory is its number."""

    memory_size = 1

    def __init__(self, inputs: int, hidden: int, count: int) -> None:
        super().__init__()
        self.layers = mlp(inputs, 2 * hidden, count, output_gain=0.01)
        self.vectors = nn.Parameter(torch.randn(count, hidden))

    def choose(self, inputs: Tensor, memory: Tensor, generator: torch.Generator, greedy: bool) -> Chosen:
        logits = self.layers(inputs)
        numbers = logits.argmax(-1) if greedy else sample_categorical(logits, generator)
        return Chosen(self.vectors[numbers].tanh(), numbers[:, None].float())

    def number(self, memory: Tensor) -> Tensor:
        return memory[:, 0].long()

    def replay(self, inputs: Tensor, record: OptionRecord) -> tuple[Tensor, list[Head]]:
        looks = record.looks
        numbers = record.numbers[looks]
        logits = self.layers(inputs)
        log_probs, entropies = (
            scores.new_zeros(looks.shape).index_put((looks,), scores)
            for scores in score_categorical(logits, numbers)
        )
        # The actions' own gradient also reaches the choice, which the reward alone teaches very slowly.
        chosen = straight_through(logits.softmax(-1), functional.one_hot(numbers, len(self.vectors)))
        return chosen @ self.vectors.tanh(), [Head(log_probs, entropies, looks)]


class RecurrentOptions(OptionModel):
    """o = GRU(x, y, last option), or the same with an LSTM."""

    def __init__(self, inputs: int, hidden: int, cell: str) -> None:
        super().__init__()
        self.layers = nn.Sequential(*mlp(inputs, hidden), nn.Tanh())
        self.cell = (nn.GRUCell if cell == "gru" else nn.LSTMCell)(hidden, hidden)
        self.memory_size = hidden if cell == "gru" else 2 * hidden

    def _advance(self, embedded: Tensor, memory: Tensor) -> Tensor:
        if isinstance(self.cell, nn.GRUCell):
            return self.cell(embedded, memory)
        return torch.cat(self.cell(embedded, memory.chunk(2, -1)), -1)

    def choose(self, inputs: Tensor, memory: Tensor, generator: torch.Generator, greedy: bool) -> Chosen:
        memory = self._advance(self.layers(inputs), memory)
        return Chosen(memory[:, : self.cell.hidden_size], memory)

    def replay(self, inputs: Tensor, record: OptionRecord) -> tuple[Tensor, list[Head]]:
        # The cell runs over each copy's first look, second look and so on, and not over the steps between.
        looks = record.looks
        earlier_looks = looks.cumsum(0) - 1
        places = earlier_looks[looks], looks.nonzero()[:, 1]
        shape = max(int(earlier_looks.max()) + 1, 1), looks.shape[1]
        embedded = self.layers(inputs)
        embedded = embedded.new_zeros((*shape, embedded.shape[1])).index_put(places, embedded)
        starting = looks.new_zeros(shape).index_put(places, record.is_first[looks])
        if isinstance(self.cell, nn.GRUCell):
            entering = first_step_only(record.first_memory, starting)
            return unroll_gru(self.cell, embedded, ~starting, entering)[places], []
        memories = [record.first_memory]
        for look, is_first in zip(embedded, starting[..., None], strict=True):
            memories.append(self._advance(look, memories[-1].masked_fill(is_first, 0.0)))
        return torch.stack(memories[1:])[places][:, : self.cell.hidden_size], []


def make_options(settings: Settings, inputs: int, hidden: int) -> OptionModel:
    if settings.agent == "discrete":
        return DiscreteOptions(inputs, hidden, settings.options)
    if settings.option_memory in ("gru", "lstm"):
        return RecurrentOptions(inputs, hidden, settings.option_memory)
    return ContinuousOptions(inputs, hidden)
