"""What a model remembers of its training input, in order to read later input the same way."""

from dataclasses import dataclass

from rdt_recoc.data.columns import Columns


@dataclass(frozen=True)
class Schema:
    """A model's columns, and the conventions of its training file, if it had one.

    Attributes:
        label: A table's label column: its name or, without a header, its position from 1.
        index_base: Whether svmlight indices start at 0 or 1.
    """

    columns: Columns
    label: str | int | None = None
    index_base: int | None = None
