"""Flat observations to features: numbers are standardised, and images convolved."""

import math

import torch
from torch import Tensor, nn

from rl_core.envs.observations import Part
from rl_core.nn.layers import RunningMoments

_FILTERS = 32
_IMAGE_FEATURES = 256
_BRIGHTEST = 255.0
_LEAST_CONTRAST = 4.0
# The square of this is still a normal float32, and few sensors have a smaller unit.
_LEAST_STD = 1e-15


class ImageEncoder(nn.Module):
    """The thesis's four 3×3, stride-2 convolutions of 32 filters, and a linear layer.

    They see how a picture differs from the mean one, so that a small moving thing is not lost in the scenery.

    Args:
        shape: A picture's, with any channels first or last; or a stack of such pictures.
    """

    size = _IMAGE_FEATURES

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        # Frames, then a picture with channels.
        self.shape = [1] * (4 - len(shape)) + shape
        frames, *picture = self.shape
        self.channels_last = picture[2] < picture[0]
        if self.channels_last:
            height, width, channels = picture
        else:
            channels, height, width = picture
        self.pixels = RunningMoments(math.prod(shape))
        self.pixels.std.fill_(_BRIGHTEST)
        layers: list[nn.Module] = []
        for inputs in (frames * channels, _FILTERS, _FILTERS, _FILTERS):
            layers += [nn.Conv2d(inputs, _FILTERS, 3, stride=2, padding=1), nn.ELU()]
        cells = math.ceil(height / 16) * math.ceil(width / 16)
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(_FILTERS * cells, self.size), nn.ELU())
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.orthogonal_(layer.weight, math.sqrt(2))

    def forward(self, pixels: Tensor) -> Tensor:
        # One scale for all pixels: each one's own would magnify those that hardly change.
        scale = self.pixels.std.square().mean().sqrt().clamp(min=_LEAST_CONTRAST)
        stacks = (pixels.float() - self.pixels.mean).div_(scale).reshape(-1, *self.shape)
        if self.channels_last:
            stacks = stacks.permute(0, 1, 4, 2, 3)
        images = stacks.flatten(1, 2).contiguous(memory_format=torch.channels_last)
        return self.layers(images).reshape(*pixels.shape[:-1], self.size)

    def update(self, pixels: Tensor) -> None:
        self.pixels.update(pixels)


class Standardiser(RunningMoments):
    """Brings numbers of any scale near ±1."""

    def __init__(self, size: int, is_double: bool) -> None:
        super().__init__(size, dtype=torch.float64 if is_double else torch.float32, least_std=_LEAST_STD)
        self.size = size

    def forward(self, numbers: Tensor) -> Tensor:
        # The clamp tames a number that has been constant so far.
        return self.standardise(numbers).clamp(-5.0, 5.0).float()


class OneHot(nn.Module):
    """Passes on categories, which are already one-hot."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, flags: Tensor) -> Tensor:
        return flags.float()

    def update(self, flags: Tensor) -> None:
        """Do nothing: there are no statistics to keep."""


def _encoder_for(part: Part) -> ImageEncoder | Standardiser | OneHot:
    if part.kind == "image":
        return ImageEncoder(part.shape)
    if part.kind == "numbers":
        return Standardiser(part.width, part.is_double)
    return OneHot(part.width)


class ObservationEncoder(nn.Module):
    """Turns flat observations ``[..., width]`` into features ``[..., size]``, part by part."""

    def __init__(self, parts: list[Part]) -> None:
        super().__init__()
        self.widths = [part.width for part in parts]
        self._of_parts = [_encoder_for(part) for part in parts]
        self.encoders = nn.ModuleList(self._of_parts)
        self.size = sum(encoder.size for encoder in self._of_parts)

    def forward(self, features: Tensor) -> Tensor:
        if len(self.widths) == 1:
            return self._of_parts[0](features)
        blocks = features.split(self.widths, -1)
        return torch.cat([encoder(block) for encoder, block in zip(self._of_parts, blocks, strict=True)], -1)

    def adapt(self, features: Tensor) -> None:
        """Take rows ``[N, width]`` into the running statistics."""
        for encoder, block in zip(self._of_parts, features.split(self.widths, -1), strict=True):
            encoder.update(block)
