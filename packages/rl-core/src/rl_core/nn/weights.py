"""A module's weights: seeding them, and taking them to and from a model file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn
from torch.overrides import TorchFunctionMode

from rl_core.runtime.files.model_file import ModelFile


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed what takes no generator (initial weights, dropout), and leave the caller's streams as they were.

    The CPU's stream is seeded, and so is that of ``device``, if it is a GPU.
    """
    gpus = [device] if device is not None and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index or 0].manual_seed(seed)
        yield


def weights_of(module: nn.Module) -> dict[str, NDArray[Any]]:
    """Return a module's parameters and buffers, for ``save_model``."""
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, model: ModelFile) -> None:
    """Fill a module from a model file, checking each array's type and shape."""
    arrays = {name: model.array(name, own.dtype, own.shape) for name, own in weights_of(module).items()}
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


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
