"""Running a network's forward and backward passes on a GPU.

Weights and optimisers stay on the CPU, so that saving, checkpoints and ranks never meet a device.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rl_core.runtime.errors import InputError

Result = TypeVar("Result")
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


class _Call(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def call_on(
    device: torch.device, module: nn.Module, function: Callable[..., Result], *arguments: Any
) -> Result:
    """Return ``function(*arguments)``, computed with copies of them and of ``module`` on ``device``.

    The result, its gradients and any changed buffers come back to the CPU.
    """
    if device == CPU:
        return function(*arguments)
    for part in module.modules():
        if isinstance(part, nn.RNNBase) and not part.dropout:
            # cuDNN has a backward pass only in this mode, which changes nothing else.
            part.train()
    call = _Call(module, function)
    state = _moved(dict(call.named_parameters()) | dict(call.named_buffers()), device)
    moved = _moved(arguments, device)
    with device:
        result = torch.func.functional_call(call, state, moved)
    for name, buffer in call.named_buffers():
        buffer.copy_(state[name].cpu())
    return _moved(result, CPU)


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, dict):
        return {name: _moved(item, device) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_moved(item, device) for item in value)
    return value
