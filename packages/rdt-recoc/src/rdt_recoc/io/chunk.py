"""What the readers give back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from rdt_recoc.data.labels import RawLabels
from rdt_recoc.data.schema import Conventions
from rdt_recoc.data.table import RowError, Table
from rl_core import InputError
from rl_core.runtime.errors import StrPath

# What a reader is to take labels for, if it is to take any. Lists come as an array of objects.
LabelKind: TypeAlias = Literal["classes", "numbers", "lists"] | None


@dataclass(frozen=True)
class Chunk:
    """Rows, with their labels, ids and line numbers. Each is empty if the file has none.

    Attributes:
        n_unlabelled: How many more rows were left out because their label was wanted, and empty.
    """

    table: Table
    labels: RawLabels = ()
    ids: Sequence[str] = ()
    lines: Sequence[int] = ()
    n_unlabelled: int = 0

    @contextmanager
    def locating_errors(self, path: StrPath) -> Iterator[None]:
        """Report a mistake in one of the rows at its line of the file."""
        try:
            yield
        except RowError as error:
            raise InputError(error.cause, path, self.lines[error.row] if self.lines else None) from error


@dataclass(frozen=True)
class TrainingFile:
    """A labelled file's ``rows``, how it was laid out, and why each column that was ``left_out`` was."""

    rows: Chunk
    conventions: Conventions = field(default_factory=Conventions)
    left_out: dict[str, str] = field(default_factory=dict)


def join_chunks(chunks: Iterator[Chunk] | list[Chunk], path: StrPath) -> Chunk:
    """Return a labelled file's chunks as one, without their ids."""
    parts = list(chunks)
    if not any(len(part.table) for part in parts):
        raise InputError("there are no rows with a label in it", path)
    matrices = [part.table.numbers for part in parts]
    numbers = sparse.vstack(matrices, "csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)
    strings = [list(chain(*pieces)) for pieces in zip(*(part.table.strings for part in parts), strict=True)]
    labels = [part.labels for part in parts]
    return Chunk(
        Table(numbers, strings, parts[0].table.columns),
        np.concatenate(labels) if all(isinstance(own, np.ndarray) for own in labels) else _as_texts(labels),
        lines=list(chain.from_iterable(part.lines for part in parts)),
        n_unlabelled=sum(part.n_unlabelled for part in parts),
    )


def _as_texts(labels: list[RawLabels]) -> list[str]:
    return list(map(str, chain.from_iterable(labels)))
