"""A file of rows, and what its reader is told."""

from dataclasses import dataclass
from typing import Any, Literal

from rl_core.runtime.errors import StrPath

Format = Literal["table", "svmlight", "npz", "text"]
LABEL_NAMES = ("label", "class", "target")
MAX_FEATURES = 2**25
# Rows that are read, predicted and written at a time.
CHUNK_ROWS = 4096


@dataclass(frozen=True)
class ReadOptions:
    format: Format | None = None
    """CSV or TSV; svmlight; arrays X and y; or lines of label, tab, text. By default, the contents decide."""
    label: str | None = None
    """A table's label column, by name or by position from 1, if it is not named label, class or target."""
    id: str | None = None
    """A table's column that names the rows: not a feature, and copied to predictions."""
    ignore: tuple[str, ...] = ()
    """A table's columns that are not features. Repeat the flag for each."""
    index_base: Literal[0, 1] | None = None
    """The first svmlight feature index. A model remembers its training file's."""
    encoding: str | None = None
    """The input's encoding, if it is not UTF-8: cp1252, for example."""


@dataclass(frozen=True, init=False)
class Source:
    """A path, or ``-`` for standard input, with any fields of ``ReadOptions`` as keywords."""

    path: StrPath
    options: ReadOptions

    def __init__(self, path: StrPath, **options: Any) -> None:
        object.__setattr__(self, "path", path)
        object.__setattr__(self, "options", ReadOptions(**options))


def as_source(file: Source | StrPath) -> Source:
    return file if isinstance(file, Source) else Source(file)
