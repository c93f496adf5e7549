"""What a model remembers of its training input, in order to read later input the same way."""

from dataclasses import dataclass
from typing import Literal

from rdt_recoc.data.columns import Columns


@dataclass(frozen=True)
class Conventions:
    """How the training input was laid out.

    Attributes:
        label: A table's label column: its name or, without a header, its position from 1.
        index_base: Whether svmlight indices start at 0 or 1.
        separator: What stands between the labels in a table's cell, if it lists several.
        frame_names: All the columns of a data frame given to ``fit``. Later frames must match them, as
            scikit-learn requires. A file's columns are picked from a frame in any order.
    """

    label: str | int | None = None
    index_base: Literal[0, 1] | None = None
    frame_names: list[str] | None = None
    separator: str | None = None


@dataclass(frozen=True)
class Schema:
    columns: Columns
    conventions: Conventions = Conventions()
