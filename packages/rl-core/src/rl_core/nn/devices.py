"""Where a network lives while it is trained: on the CPU or on a GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from torch import nn

from rl_core.runtime.errors import InputError

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    """Return the device for ``cpu``, ``cuda`` or ``auto``. Each rank on a machine takes the next GPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be one of auto, cpu, cuda, not {name!r}")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    if name == "cuda":
        cause = "no GPU was found" if torch.version.cuda else "this build of torch has no CUDA support"
        raise InputError(f"the device cuda is not available: {cause}. Use cpu or auto")
    return CPU


@contextmanager
def placed_on(device: torch.device, module: nn.Module) -> Iterator[None]:
    """Keep a module on a device for the block, and then bring it back to the CPU."""
    module.to(device)
    try:
        yield
    finally:
        module.to(CPU)


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.buffers(), module.parameters())).device
