"""Fine-tuning, in which old weights must move little, and those of new tags and labels must learn fast."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from backtrack_parser.arrays import Flags

_RATE_OF_NEW_WEIGHTS = 0.03


class NewWeights:
    """The weights of a network that its initial model lacked. They have nothing to forget.

    Args:
        is_new: A mask for each of the network's parameters that has any, by its name.
        learning_rate: The highest rate of the old weights.
    """

    def __init__(self, network: nn.Module, is_new: Mapping[str, Flags], learning_rate: float) -> None:
        self._network = network
        speed = max(1, _RATE_OF_NEW_WEIGHTS / learning_rate)
        self._speeds: dict[str, Tensor] = {
            name: torch.where(torch.from_numpy(mask), speed, 1.0)
            for name, mask in is_new.items()
            if mask.any()
        }

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Lengthen, for the new weights, the step that the optimiser takes in the block."""
        weights = {name: self._network.get_parameter(name).detach() for name in self._speeds}
        before = {name: weight.clone() for name, weight in weights.items()}
        yield
        for name, weight in weights.items():
            torch.lerp(before[name], weight, self._speeds[name].to(weight.device), out=weight)
