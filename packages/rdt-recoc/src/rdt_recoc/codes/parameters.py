"""A trained coder's arrays: what they mean, their names in a model file, and the checks on them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Float64Array, Int32Array, StoredArrays, UInt64Array
from rl_core.runtime.files.model_file import ModelFile

_MAX_NEIGHBOURS = 1023


class Layer(NamedTuple):
    """A linear layer, whose ``weights`` are ``[inputs, outputs]``."""

    weights: Float32Array
    bias: Float32Array


@dataclass(frozen=True)
class EncoderParameters:
    """Layers on (x − centre) × scale, with a ReLU after the hidden one. Sparse rows have no ``centre``."""

    centre: Float64Array | None
    scale: Float64Array
    hidden: Layer | None
    bits: Layer


@dataclass(frozen=True)
class StoredCodes:
    """The training rows' distinct pairs of a packed code and a class, and how many ``neighbours`` vote.

    Attributes:
        is_hashed: Whether the neighbours are found by probing, which is not exact.
    """

    codes: UInt64Array
    labels: Int32Array
    counts: Float32Array
    neighbours: int
    is_hashed: bool = False


@dataclass(frozen=True)
class CodeParameters:
    """An encoder, and a decoder: a layer from bits of 0 and 1 to the classes' logits, or stored codes."""

    encoder: EncoderParameters
    decoder: Layer | StoredCodes

    @classmethod
    def from_arrays(cls, arrays: StoredArrays, n_features: int, n_classes: int) -> "CodeParameters":
        """Take a model file's arrays, checking their types, shapes and ranges."""
        file = ModelFile({}, arrays)
        hidden = _take_layer(file, "hidden", n_features) if "hidden_weights" in arrays else None
        encoder = EncoderParameters(
            centre=file.array("centre", np.float64, (n_features,)) if "centre" in arrays else None,
            scale=file.array("scale", np.float64, (n_features,)),
            hidden=hidden,
            bits=_take_layer(file, "bit", n_features if hidden is None else len(hidden.bias)),
        )
        if "codes" not in arrays:
            return cls(encoder, _take_layer(file, "decoder", len(encoder.bits.bias), n_classes))
        codes = file.array("codes", np.uint64, (None, None))
        stored = StoredCodes(
            codes=codes,
            labels=file.array("code_labels", np.int32, (len(codes),), (0, n_classes)),
            counts=file.array("code_counts", np.float32, (len(codes),)),
            neighbours=int(file.array("neighbours", np.int32, (), (1, _MAX_NEIGHBOURS + 1))),
            is_hashed="hashed" in arrays and bool(file.array("hashed", np.int32, ())),
        )
        return cls(encoder, stored)

    def to_arrays(self) -> StoredArrays:
        encoder = self.encoder
        arrays: StoredArrays = {"scale": encoder.scale, **_layer_arrays("bit", encoder.bits)}
        if encoder.centre is not None:
            arrays["centre"] = encoder.centre
        if encoder.hidden is not None:
            arrays |= _layer_arrays("hidden", encoder.hidden)
        if isinstance(self.decoder, Layer):
            return arrays | _layer_arrays("decoder", self.decoder)
        arrays["codes"] = self.decoder.codes
        arrays["code_labels"] = self.decoder.labels
        arrays["code_counts"] = self.decoder.counts
        arrays["neighbours"] = np.array(self.decoder.neighbours, np.int32)
        if self.decoder.is_hashed:
            arrays["hashed"] = np.array(1, np.int32)
        return arrays


def _take_layer(file: ModelFile, name: str, n_inputs: int, n_outputs: int | None = None) -> Layer:
    weights = file.array(f"{name}_weights", np.float32, (n_inputs, n_outputs))
    return Layer(weights, file.array(f"{name}_bias", np.float32, (weights.shape[1],)))


def _layer_arrays(name: str, layer: Layer) -> StoredArrays:
    return {f"{name}_weights": layer.weights, f"{name}_bias": layer.bias}
