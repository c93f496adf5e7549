"""Random numbers, drawn on the device where they are used."""

import torch
from torch import Tensor


def default_generator(device: torch.device) -> torch.Generator:
    """Return the stream that torch draws from on a device, and that ``seeded`` seeds."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


def dropout(values: Tensor, share: float) -> Tensor:
    """Zero a random share of the values, and scale up the rest.

    Each random byte decides one value. That is several times faster than torch's own dropout on a CPU.
    """
    if share == 0:
        return values
    count = values.numel()
    integers = torch.empty(count // 8 + 1, dtype=torch.int64, device=values.device).random_(-(2**63), None)
    random_bytes = integers.view(torch.uint8)[:count]
    threshold = round(256 * share)
    keep_mask = (random_bytes >= threshold).view(values.shape)
    scale = 256 / (256 - threshold)
    return values * (keep_mask * scale)
