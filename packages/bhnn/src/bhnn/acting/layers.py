"""Layers on one row of numbers, with their weights from a model file."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rl_core.envs.observations import Numbers, Part
from rl_core.runtime.files.model_file import ModelFile

Row = NDArray[np.float32]
Encoder = Callable[[Numbers], Row]

_FILTERS = 32
_IMAGE_FEATURES = 256
_LEAST_CONTRAST = 4.0
# numpy takes a 0-d array in half the time of a Python number.
_HALF = np.array(0.5, np.float32)
_LOWEST = np.array(-5, np.float32)
_HIGHEST = np.array(5, np.float32)


def scalar(file: ModelFile, name: str) -> float:
    return float(file.array(name, np.float32, ()))


def sigmoid(logits: Row) -> Row:
    return np.tanh(logits * _HALF) * _HALF + _HALF


def elu(values: Row) -> Row:
    return np.where(values > 0, values, np.expm1(np.minimum(values, 0)))


class Linear:
    def __init__(self, file: ModelFile, name: str, inputs: int, outputs: int) -> None:
        self.weight = file.array(f"{name}.weight", np.float32, (outputs, inputs))
        self.bias = file.array(f"{name}.bias", np.float32, (outputs,))

    def __call__(self, inputs: Row) -> Row:
        return self.weight.dot(inputs) + self.bias


def _cell_weights(file: ModelFile, name: str, inputs: int, size: int, gates: int) -> tuple[Row, Row]:
    """Return a torch cell's weights on (state, input, 1): those of its state, and those of its input."""
    rows = gates * size
    of_state = file.array(f"{name}.weight_hh", np.float32, (rows, size))
    of_input = file.array(f"{name}.weight_ih", np.float32, (rows, inputs))
    state_bias = file.array(f"{name}.bias_hh", np.float32, (rows,))
    input_bias = file.array(f"{name}.bias_ih", np.float32, (rows,))
    return (
        np.column_stack([of_state, np.zeros_like(of_input), state_bias]),
        np.column_stack([np.zeros_like(of_state), of_input, input_bias]),
    )


class GRUCell:
    """Works on one row of (state, input, 1), so that a step needs a single product."""

    def __init__(self, file: ModelFile, name: str, inputs: int, size: int) -> None:
        self.size = size
        of_state, of_input = _cell_weights(file, name, inputs, size, gates=3)
        reset_and_update = (of_state + of_input)[: 2 * size]
        self.weight = np.concatenate([reset_and_update, of_state[2 * size :], of_input[2 * size :]])

    def __call__(self, row: Row) -> Row:
        size = self.size
        sums = self.weight.dot(row)
        gates = sigmoid(sums[: 2 * size])
        candidate = np.tanh(sums[3 * size :] + gates[:size] * sums[2 * size : 3 * size])
        return candidate + gates[size:] * (row[:size] - candidate)


class LSTMCell:
    def __init__(self, file: ModelFile, name: str, inputs: int, size: int) -> None:
        self.size = size
        self.weight = np.add(*_cell_weights(file, name, inputs, size, gates=4))

    def __call__(self, row: Row, cell: Row) -> tuple[Row, Row]:
        """Return the new state and cell, from a row of (state, input, 1)."""
        entering, kept, candidate, leaving = self.weight.dot(row).reshape(4, self.size)
        cell = sigmoid(kept) * cell + sigmoid(entering) * np.tanh(candidate)
        return sigmoid(leaving) * np.tanh(cell), cell


class Standardiser:
    def __init__(self, file: ModelFile, name: str, size: int, is_double: bool) -> None:
        dtype = np.float64 if is_double else np.float32
        self.mean = file.array(f"{name}.mean", dtype, (size,))
        self.std = file.array(f"{name}.std", dtype, (size,))

    def __call__(self, numbers: Numbers) -> Row:
        standardised = (numbers - self.mean) / self.std
        return np.minimum(np.maximum(standardised, _LOWEST), _HIGHEST).astype(np.float32, copy=False)


class ImageEncoder:
    def __init__(self, file: ModelFile, name: str, shape: list[int]) -> None:
        self.shape = [1] * (4 - len(shape)) + shape
        frames, *picture = self.shape
        self.channels_last = picture[2] < picture[0]
        channels, height, width = np.roll(picture, 1) if self.channels_last else picture
        pixels = Standardiser(file, f"{name}.pixels", math.prod(shape), is_double=False)
        self.mean = pixels.mean
        self.scale = max(math.sqrt(np.square(pixels.std).mean()), _LEAST_CONTRAST)
        self.convolutions = []
        for number, inputs in enumerate((frames * channels, _FILTERS, _FILTERS, _FILTERS)):
            layer = f"{name}.layers.{2 * number}"
            weight = file.array(f"{layer}.weight", np.float32, (_FILTERS, int(inputs), 3, 3))
            self.convolutions.append((weight, file.array(f"{layer}.bias", np.float32, (_FILTERS,))))
        cells = math.ceil(height / 16) * math.ceil(width / 16)
        self.linear = Linear(file, f"{name}.layers.9", _FILTERS * cells, _IMAGE_FEATURES)

    def __call__(self, pixels: Numbers) -> Row:
        stack = ((pixels - self.mean) / self.scale).astype(np.float32).reshape(self.shape)
        if self.channels_last:
            stack = stack.transpose(0, 3, 1, 2)
        image = stack.reshape(-1, *stack.shape[2:])
        for weight, bias in self.convolutions:
            padded = np.pad(image, ((0, 0), (1, 1), (1, 1)))
            windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
            image = elu(np.tensordot(weight, windows, ((1, 2, 3), (0, 3, 4))) + bias[:, None, None])
        return elu(self.linear(image.ravel()))


class ObservationEncoder:
    def __init__(self, file: ModelFile, name: str, parts: Sequence[Part]) -> None:
        self.size = sum(_IMAGE_FEATURES if part.kind == "image" else part.width for part in parts)
        self._encoders: list[tuple[slice, Encoder]] = []
        start = 0
        for number, part in enumerate(parts):
            encoder = _encoder_for(file, f"{name}.encoders.{number}", part)
            self._encoders.append((slice(start, start + part.width), encoder))
            start += part.width

    def __call__(self, row: Numbers) -> Row:
        if len(self._encoders) == 1:
            return self._encoders[0][1](row)
        return np.concatenate([encode(row[columns]) for columns, encode in self._encoders])


def _encoder_for(file: ModelFile, name: str, part: Part) -> Encoder:
    if part.kind == "image":
        return ImageEncoder(file, name, part.shape)
    if part.kind == "numbers":
        return Standardiser(file, name, part.width, part.is_double)
    return lambda flags: flags.astype(np.float32)
