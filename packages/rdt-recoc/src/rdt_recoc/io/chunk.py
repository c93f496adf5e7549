"""What the readers give back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rdt_recoc.arrays import LabelArray, Matrix
from rdt_recoc.data.labels import LabelError, RawLabels
from rl_core import InputError
from rl_core.runtime.errors import StrPath


@dataclass(frozen=True)
class Chunk:
    """Rows of features, with their labels, ids and line numbers. Each is empty if the file has none."""

    X: Matrix
    labels: RawLabels = ()
    ids: Sequence[str] = ()
    lines: Sequence[int] = ()

    def parse_labels(self, parse: Callable[[RawLabels], LabelArray], path: StrPath) -> LabelArray:
        """Return ``parse(labels)``, and report a mistake at its line of the file."""
        try:
            return parse(self.labels)
        except LabelError as error:
            line = self.lines[error.row] if self.lines else None
            raise InputError(error.cause, path, line) from error


@dataclass(frozen=True)
class TextChunk:
    """Texts that are not yet features, with their labels and line numbers."""

    texts: list[str]
    labels: list[str]
    lines: list[int]
