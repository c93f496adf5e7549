"""What the parser asks of an encoder, which turns words into vectors."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats, Integers


class Encoding(NamedTuple):
    """The vectors of a batch of sentences.

    The parser projects each row of ``vectors`` once. So an encoder that ignores the context gives equal
    words one row, and an encoder that reads the context gives each word its own.

    Attributes:
        vectors: ``[rows, width]``.
        rows: The row of each word, with the sentences end to end.
    """

    vectors: Floats
    rows: Integers


class Encoder(Protocol):
    """Turns words into vectors. Several threads may call one encoder at a time."""

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoding:
        """Return a vector for each word of these sentences, some of which may be empty."""


class StoredEncoder(Encoder, Protocol):
    """An encoder that lies wholly in the model file, as the first reader's does."""

    def to_arrays(self) -> dict[str, NDArray[np.generic]]:
        """Return the arrays that a model file keeps of this encoder, by their names there."""

    def to_metadata(self) -> dict[str, object]:
        """Return the JSON values that a model file keeps under ``encoder``. ``kind`` says which this is."""
