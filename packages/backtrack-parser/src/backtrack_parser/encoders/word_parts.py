"""The encoder in which a word's vector is the sum of the embeddings of its hashed parts."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats, Hashes, Integers
from backtrack_parser.encoders.hashing import FORM, KeyIndex, part_keys
from backtrack_parser.encoders.protocol import Encoding
from backtrack_parser.encoders.quantising import read_matrix, stored_matrix
from backtrack_parser.kernel import vector_kernel
from backtrack_parser.text.characters import PLAIN_SIGNS
from rl_core.runtime.files.model_file import ModelFile

_PLAIN_WORDS = PLAIN_SIGNS | {"–": "-", "—": "-", "…": "..."}


class _Metadata(msgspec.Struct):
    kind: Literal["word_parts"]
    plain_signs: bool


class WordPartEncoder:
    """An `Encoder` that looks at each word alone.

    Attributes:
        keys: The word parts that have an embedding, ``[parts]``.
        embeddings: ``[parts, width]``.
        plain_signs: Whether a typographic sign that has no embedding is read as the plain one.
    """

    def __init__(self, keys: Hashes, embeddings: Floats, plain_signs: bool = True) -> None:
        self.keys = keys
        self.embeddings = embeddings
        self.plain_signs = plain_signs
        self._index = KeyIndex(keys)
        self._replacements: dict[str, str] = {}
        if plain_signs:
            signs = list(_PLAIN_WORDS)
            rows = self._index.find(part_keys(signs)[:, FORM])
            self._replacements = {
                sign: _PLAIN_WORDS[sign] for sign, row in zip(signs, rows, strict=True) if row < 0
            }

    def encode(self, sentences: Sequence[Sequence[str]]) -> Encoding:
        """Return one vector for each distinct word."""
        words = list(chain.from_iterable(sentences))
        row_of_form = {form: row for row, form in enumerate(dict.fromkeys(words))}
        keys = part_keys([self._replacements.get(form, form) for form in row_of_form])
        vectors = np.zeros((len(keys), self.embeddings.shape[1]), np.float32)
        add_embeddings(self.embeddings, self._index.find(keys), vectors)
        return Encoding(vectors, np.fromiter(map(row_of_form.__getitem__, words), np.int32, len(words)))

    def to_arrays(self) -> dict[str, NDArray[np.generic]]:
        """Return the keys and the embeddings."""
        return {"keys": self.keys, **stored_matrix("embeddings", self.embeddings)}

    def to_metadata(self) -> dict[str, object]:
        """Return what `from_file` needs beside the arrays."""
        return msgspec.structs.asdict(_Metadata("word_parts", self.plain_signs))

    @classmethod
    def from_file(cls, file: ModelFile, width: int) -> "WordPartEncoder":
        """Return a model file's encoder, whose vectors must have this width."""
        metadata = msgspec.convert(file.metadata["encoder"], _Metadata)
        keys = file.array("keys", np.int64, (None,))
        return cls(keys, read_matrix(file, "embeddings", (len(keys), width)), metadata.plain_signs)


@vector_kernel
def add_embeddings(embeddings: Floats, rows: Integers, vectors: Floats) -> None:
    """Add to each word's vector the embeddings in its ``rows``, ``[words, parts]``, skipping any -1."""
    for word in range(len(rows)):
        for row in rows[word]:
            if row >= 0:
                for unit in range(vectors.shape[1]):
                    vectors[word, unit] += embeddings[row, unit]
