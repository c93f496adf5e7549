"""The option models. Each returns a look's option, and what it keeps until the next."""

from typing import Protocol

import numpy as np

from bhnn.acting.layers import GRUCell, Linear, LSTMCell, Row
from bhnn.settings import Settings
from rl_core.runtime.files.model_file import ModelFile

_ONE = np.ones(1, np.float32)


class OptionModel(Protocol):
    memory_size: int

    def choose(self, inputs: Row, memory: Row) -> tuple[Row, Row]: ...


class ContinuousOptions:
    memory_size = 0

    def __init__(self, file: ModelFile, name: str, inputs: int, hidden: int) -> None:
        self.first = Linear(file, f"{name}.layers.0", inputs, 2 * hidden)
        self.second = Linear(file, f"{name}.layers.2", 2 * hidden, hidden)

    def choose(self, inputs: Row, memory: Row) -> tuple[Row, Row]:
        return np.tanh(self.second(np.tanh(self.first(inputs)))), memory


class DiscreteOptions:
    memory_size = 0

    def __init__(self, file: ModelFile, name: str, inputs: int, hidden: int, count: int) -> None:
        self.first = Linear(file, f"{name}.layers.0", inputs, 2 * hidden)
        self.second = Linear(file, f"{name}.layers.2", 2 * hidden, count)
        self.options = np.tanh(file.array(f"{name}.vectors", np.float32, (count, hidden)))

    def choose(self, inputs: Row, memory: Row) -> tuple[Row, Row]:
        return self.options[self.second(np.tanh(self.first(inputs))).argmax()], memory


class GRUOptions:
    def __init__(self, file: ModelFile, name: str, inputs: int, hidden: int) -> None:
        self.layer = Linear(file, f"{name}.layers.0", inputs, hidden)
        self.cell = GRUCell(file, f"{name}.cell", hidden, hidden)
        self.memory_size = hidden

    def choose(self, inputs: Row, memory: Row) -> tuple[Row, Row]:
        option = self.cell(np.concatenate([memory, np.tanh(self.layer(inputs)), _ONE]))
        return option, option


class LSTMOptions:
    def __init__(self, file: ModelFile, name: str, inputs: int, hidden: int) -> None:
        self.layer = Linear(file, f"{name}.layers.0", inputs, hidden)
        self.cell = LSTMCell(file, f"{name}.cell", hidden, hidden)
        self.memory_size = 2 * hidden

    def choose(self, inputs: Row, memory: Row) -> tuple[Row, Row]:
        option, cell = memory.reshape(2, -1)
        option, cell = self.cell(np.concatenate([option, np.tanh(self.layer(inputs)), _ONE]), cell)
        return option, np.concatenate([option, cell])


def make_options(file: ModelFile, name: str, settings: Settings, inputs: int, hidden: int) -> OptionModel:
    if settings.agent == "discrete":
        return DiscreteOptions(file, name, inputs, hidden, settings.options)
    if settings.option_memory == "gru":
        return GRUOptions(file, name, inputs, hidden)
    if settings.option_memory == "lstm":
        return LSTMOptions(file, name, inputs, hidden)
    return ContinuousOptions(file, name, inputs, hidden)
