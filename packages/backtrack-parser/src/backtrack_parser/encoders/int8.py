"""Linear layers in 8-bit integers, which processors with VNNI multiply several times faster than floats.

Each token has a scale of its own. torch's dynamic quantisation has one for the batch, which is coarser and
makes a sentence's analysis depend on its neighbours.
"""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.encoders.quantising import quantise
from backtrack_parser.kernel import vector_kernel


def is_fast() -> bool:
    """Say whether this processor has the instructions without which torch's integer product is slow."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def convert_linear_layers(module: nn.Module, example: Tensor) -> None:
    """Replace every linear layer that ``module(example)`` uses by its `Int8Linear`."""
    inputs: dict[str, Tensor] = {}

    def note_inputs(name: str, _layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        inputs[name] = arguments[0].flatten(0, -2)

    layers = {name: layer for name, layer in module.named_modules() if type(layer) is nn.Linear}
    for name, layer in layers.items():
        layer.register_forward_pre_hook(partial(note_inputs, name))
    with torch.no_grad():
        module(example)
        for name, seen in inputs.items():
            module.set_submodule(name, Int8Linear(layers[name], seen))


class Int8Linear(nn.Module):
    """A linear layer for inference on the CPU.

    A few of a transformer's units are far larger than the rest, and would take up the integers' whole range.
    So each input is centred, and the weights take over half of its scale (Xiao et al., 2023).

    Args:
        examples: Typical inputs, ``[tokens, inputs]``.
    """

    def __init__(self, layer: nn.Linear, examples: Tensor) -> None:
        super().__init__()
        centres = examples.mean(0)
        spreads = examples.std(0, correction=0) + 1e-6
        shrinking = (spreads / spreads.mean()).clamp(min=1).sqrt()
        self._factors = 1 / shrinking
        self._shifts = -centres / shrinking
        codes, self._scales = quantise((layer.weight * shrinking).numpy())
        self._codes = torch.from_numpy(codes).T
        self._bias = functional.linear(centres, layer.weight, layer.bias).numpy()

    def forward(self, inputs: Tensor) -> Tensor:
        evened = torch.addcmul(self._shifts, inputs.flatten(0, -2), self._factors)
        codes, scales = quantise(evened.numpy())
        products: NDArray[np.int32] = torch._int_mm(torch.from_numpy(codes), self._codes).numpy()  # noqa: SLF001
        outputs = np.empty(products.shape, np.float32)
        _rescale(products, scales, self._scales, self._bias, outputs)
        return torch.from_numpy(outputs).view(*inputs.shape[:-1], -1)


@vector_kernel
def _rescale(
    products: Integers, row_scales: Floats, unit_scales: Floats, bias: Floats, outputs: Floats
) -> None:
    for row in range(len(products)):
        scale = row_scales[row]
        for unit in range(products.shape[1]):
            outputs[row, unit] = np.float32(products[row, unit]) * scale * unit_scales[unit] + bias[unit]
