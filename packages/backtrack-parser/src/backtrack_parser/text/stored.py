"""A segmenter's part of a model file."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.text.spans import TABLE_SIZE
from rl_core.runtime.files.model_file import ModelFile

# Text that neither begins nor ends with white space.
_Word = Annotated[str, Meta(pattern=r"(?s)\A\S(.*\S)?\Z")]


class _Metadata(Struct):
    signs: str
    unspaced: tuple[int, ...]
    spaced: bool
    multiwords: dict[str, Annotated[list[_Word], Meta(min_length=2)]]
    endings: tuple[_Word, ...]
    threshold: float


def segmenter_arrays(segmenter: Segmenter) -> dict[str, NDArray[np.generic]]:
    """Return the arrays that a model file keeps of a segmenter, by their names there."""
    return {"segmenter": segmenter.weights.astype(np.float16)}


def segmenter_metadata(segmenter: Segmenter) -> dict[str, object]:
    """Return the JSON values that a model file keeps under ``segmenter``."""
    return msgspec.to_builtins(msgspec.convert(segmenter, _Metadata, from_attributes=True))


def read_segmenter(file: ModelFile) -> Segmenter:
    """Return the segmenter of a model file that has one."""
    stored = msgspec.convert(file.metadata["segmenter"], _Metadata)
    weights = file.array("segmenter", np.float16, (TABLE_SIZE,))
    return Segmenter(weights.astype(np.float32), **msgspec.structs.asdict(stored))
