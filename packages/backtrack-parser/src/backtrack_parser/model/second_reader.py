"""A trained second reader, as plain arrays, and its part of a model file."""

from dataclasses import asdict, dataclass, field
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats
from backtrack_parser.encoders.quantising import read_matrix, stored_matrix
from backtrack_parser.encoders.source import EncoderSource
from backtrack_parser.model.analyses import uncalibrated
from rl_core.runtime.files.model_file import ModelFile

_PREFIX = "second_reader/"
_WEIGHTS = _PREFIX + "weights/"
_Names = Annotated[tuple[str, ...], Meta(min_length=1)]


@dataclass(frozen=True)
class SecondReader:
    """All that is needed to read a sentence again, but for the encoder's own files.

    Attributes:
        tags: The tags in the order of the network's outputs; ``labels`` likewise.
        weights: The parameters of the network above the encoder, by name.
        first_weight: The logit that a choice gains from a first reading that was certain of it.
        gains: The weights that estimate, from a first reading, how many errors a second would mend. Without
            them, the estimate is the number of errors that the first reading expects.
    """

    source: EncoderSource
    tags: tuple[str, ...]
    labels: tuple[str, ...]
    weights: dict[str, Floats]
    first_weight: float = 0.0
    calibration: Floats = field(default_factory=uncalibrated)
    gains: Floats | None = None


class _Metadata(Struct):
    source: EncoderSource
    tags: _Names
    labels: _Names
    first_weight: Annotated[float, Meta(ge=0, le=1_000)]


def second_reader_arrays(reader: SecondReader) -> dict[str, NDArray[np.generic]]:
    """Return the arrays that a model file keeps of a second reader, by their names there."""
    arrays: dict[str, NDArray[np.generic]] = {_PREFIX + "calibration": reader.calibration}
    if reader.gains is not None:
        arrays[_PREFIX + "gains"] = reader.gains
    for name, weight in reader.weights.items():
        arrays |= stored_matrix(_WEIGHTS + name, weight) if weight.ndim == 2 else {_WEIGHTS + name: weight}
    return arrays


def second_reader_metadata(reader: SecondReader) -> dict[str, object]:
    """Return the JSON values that a model file keeps under ``second_reader``."""
    return {
        "source": asdict(reader.source),
        "tags": reader.tags,
        "labels": reader.labels,
        "first_weight": reader.first_weight,
    }


def read_second_reader(file: ModelFile) -> SecondReader:
    """Return the second reader of a model file that has one."""
    metadata = msgspec.convert(file.metadata["second_reader"], _Metadata)
    weights = {}
    for name, array in file.arrays.items():
        if name.startswith(_WEIGHTS):
            is_matrix = array.ndim == 2
            weight = (
                read_matrix(file, name, array.shape) if is_matrix else file.array(name, np.float32, (None,))
            )
            weights[name.removeprefix(_WEIGHTS)] = weight
    has_gains = _PREFIX + "gains" in file.arrays
    return SecondReader(
        weights=weights,
        calibration=file.array(_PREFIX + "calibration", np.float32, (3, 2)),
        gains=file.array(_PREFIX + "gains", np.float32, (None,)) if has_gains else None,
        **msgspec.structs.asdict(metadata),
    )
