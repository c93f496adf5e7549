"""A file of rows, and what its reader is told."""

from dataclasses import dataclass
from typing import Any, Literal

from rl_core.runtime.errors import InputError, StrPath

Format = Literal["table", "svmlight", "npz", "text"]
LABEL_NAMES = ("label", "class", "target")
LABEL_LIST_NAMES = ("labels", "tags")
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
    """A table's columns that are not features. Repeat this flag, or the next three, for each."""
    number: tuple[str, ...] = ()
    """Columns of numbers that look like ids, and are features."""
    category: tuple[str, ...] = ()
    """Columns of categories that look like something else, such as postal codes."""
    text: tuple[str, ...] = ()
    """Columns of text that look like something else. To predict, the column that a model of text reads."""
    separator: str | None = None
    """What stands between a cell's labels, for --multilabel, where the cells do not show it."""
    header: bool | None = None
    """Whether a table has a header, where its first row could be either."""
    decimal: Literal["point", "comma"] | None = None
    """A table's decimal mark, where its numbers do not show it."""
    index_base: Literal[0, 1] | None = None
    """The first svmlight feature index. A model remembers its training file's."""
    encoding: str | None = None
    """The input's encoding, if it is not UTF-8: cp1252, for example."""

    def __post_init__(self) -> None:
        if self.separator == "":
            raise InputError("--separator needs at least one character")

    @property
    def named_columns(self) -> list[str]:
        """Every column that an option names."""
        named = (self.label, self.id, *self.ignore, *self.number, *self.category, *self.text)
        return [str(name) for name in named if name is not None]


@dataclass(frozen=True, init=False)
class Source:
    """A path, or ``-`` for standard input, with any fields of ``ReadOptions`` as keywords."""

    path: StrPath
    options: ReadOptions

    def __init__(self, path: StrPath, **options: Any) -> None:
        for name in ("ignore", "number", "category", "text"):
            if isinstance(options.get(name), str):
                options[name] = (options[name],)
        object.__setattr__(self, "path", path)
        object.__setattr__(self, "options", ReadOptions(**options))


def as_source(file: Source | StrPath) -> Source:
    return file if isinstance(file, Source) else Source(file)
