"""The layers that agents are made of."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rl_core import distributions
from rl_core.envs.spaces import Actions, Part
from rl_core.q_learning import greedy_actions
from rl_core.runtime.errors import Diverged
from rl_core.runtime.files.model_file import ModelFile

_IMAGE_FEATURES = 256
_BRIGHTEST, _LEAST_CONTRAST = 255.0, 4.0


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed what takes no generator (initial weights, dropout), and leave the caller's stream as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def weights_of(module: nn.Module) -> dict[str, NDArray[Any]]:
    """Return a module's parameters and buffers, for ``save_model``."""
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, model: ModelFile) -> None:
    """Fill a module from a model file, checking each array's type and shape."""
    if model.metadata["format_version"] == 1:
        fix_pixel_moments(module)
        model.arrays.update({name: own for name, own in weights_of(module).items() if ".pixels." in name})
    arrays = {name: model.array(name, own.dtype, own.shape) for name, own in weights_of(module).items()}
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def fix_pixel_moments(module: nn.Module) -> None:
    """Make a new module see images as format 1's did, divided by 255, however long it goes on training."""
    for encoder in module.modules():
        if isinstance(encoder, ImageEncoder):
            encoder.pixels.count.fill_(1e18)


class SizedLike(TorchFunctionMode):
    """While a network is built from a file's metadata, refuses to allocate far more than the file holds."""

    def __init__(self, model: ModelFile) -> None:
        super().__init__()
        self.room = 4 * model.size + 2**16

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones, torch.full, torch.randn) and args:
            self.room -= math.prod(args[0] if isinstance(args[0], tuple | list) else args)
            if self.room < 0:
                raise ValueError("its settings describe a larger network than its arrays hold")
        return func(*args, **(kwargs or {}))


def mlp(*sizes: int, activation: type[nn.Module] = nn.Tanh, output_gain: float = 1.0) -> nn.Sequential:
    """Return orthogonally initialised linear layers, with an activation between them."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), 2):
        linear = nn.Linear(inputs, outputs)
        nn.init.orthogonal_(linear.weight, output_gain if index == len(sizes) else math.sqrt(2))
        nn.init.zeros_(linear.bias)
        layers += [linear, activation()]
    return nn.Sequential(*layers[:-1])


class RunningMoments(nn.Module):
    """The mean and deviation of all rows seen so far."""

    count: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("std", torch.ones(shape))

    def update(self, rows: Tensor) -> None:
        if len(rows) == 0:
            return
        mean = rows.mean(0)
        shift, variance = mean - self.mean, (rows - mean).square().mean(0)
        if not variance.isfinite().all():
            raise Diverged("a reward, value or observation is not finite, or is too large")
        share = len(rows) / self.count.add_(len(rows)).item()
        variance = (1 - share) * (self.std.square() + share * shift.square()) + share * variance
        self.mean.add_(share * shift)
        self.std.copy_(variance.sqrt().clamp(min=1e-6))

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.std

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean


class ImageEncoder(nn.Module):
    """The thesis's four 3×3, stride-2 convolutions of 32 filters, and a linear layer.

    They see how a picture differs from the mean one, so that a small moving thing is not lost in the scenery.
    """

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        self.shape = shape if len(shape) == 3 else [1, *shape]
        self.channels_last = self.shape[2] < self.shape[0]
        self.pixels = RunningMoments(math.prod(shape))
        self.pixels.std.fill_(_BRIGHTEST)
        channels, height, width = (
            self.shape[axis] for axis in ((2, 0, 1) if self.channels_last else (0, 1, 2))
        )
        layers: list[nn.Module] = []
        for inputs in (channels, 32, 32, 32):
            layers += [nn.Conv2d(inputs, 32, 3, stride=2, padding=1), nn.ELU()]
        cells = math.ceil(height / 16) * math.ceil(width / 16)
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * cells, _IMAGE_FEATURES), nn.ELU())
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.orthogonal_(layer.weight, math.sqrt(2))

    def forward(self, pixels: Tensor) -> Tensor:
        # One scale for all pixels: each one's own would magnify those that hardly change.
        scale = self.pixels.std.square().mean().sqrt().clamp(min=_LEAST_CONTRAST)
        images = (pixels - self.pixels.mean).div_(scale).reshape(-1, *self.shape)
        images = images.permute(0, 3, 1, 2) if self.channels_last else images
        features = self.layers(images.contiguous(memory_format=torch.channels_last))
        return features.reshape(*pixels.shape[:-1], _IMAGE_FEATURES)


class Standardiser(RunningMoments):
    """Brings numbers of any scale near ±1."""

    def forward(self, numbers: Tensor) -> Tensor:
        # The clamp tames a number that has been constant so far.
        return self.standardise(numbers).clamp(-5.0, 5.0)


class ObservationEncoder(nn.Module):
    """Flat observations ``[..., width]`` to ``[..., size]``: numbers standardised, images convolved."""

    def __init__(self, parts: list[Part]) -> None:
        super().__init__()
        self.widths = [part.width for part in parts]
        self.size = sum(_IMAGE_FEATURES if part.kind == "image" else part.width for part in parts)
        self.encoders = nn.ModuleList(map(self._encoder_for, parts))

    @staticmethod
    def _encoder_for(part: Part) -> nn.Module:
        if part.kind == "image":
            return ImageEncoder(part.shape)
        return Standardiser(part.width) if part.kind == "numbers" else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        if len(self.widths) == 1:
            return self.encoders[0](features.float())
        blocks = features.float().split(self.widths, -1)
        return torch.cat([encoder(block) for encoder, block in zip(self.encoders, blocks, strict=True)], -1)

    def adapt(self, features: Tensor) -> None:
        """Take rows ``[N, width]`` into the running statistics."""
        for encoder, block in zip(self.encoders, features.split(self.widths, -1), strict=True):
            moments = encoder.pixels if isinstance(encoder, ImageEncoder) else encoder
            if isinstance(moments, RunningMoments):
                moments.update(block.float())


class ActionHead(nn.Module):
    """Reads a network's outputs as a softmax over actions, or as the means of normal ones."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.log_std = None if actions.discrete else nn.Parameter(torch.full((actions.size,), -0.5))

    def choose(
        self, outputs: Tensor, legal: Tensor | None, generator: torch.Generator, greedy: bool
    ) -> Tensor:
        if self.log_std is not None:
            return outputs if greedy else distributions.sample_gaussian(outputs, self.log_std, generator)
        if greedy:
            return greedy_actions(outputs, legal)
        return distributions.sample_categorical(outputs, generator, legal)

    def score(self, outputs: Tensor, legal: Tensor | None, choices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the choices' log-probabilities and the entropies."""
        if self.log_std is not None:
            return distributions.score_gaussian(outputs, self.log_std, choices)
        return distributions.score_categorical(outputs, choices, legal)
