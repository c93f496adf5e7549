"""Rows as users have them, before they are features."""

import unicodedata
from dataclasses import dataclass, field
from typing import Literal, SupportsInt, TypeAlias

from rdt_recoc.arrays import Matrix
from rl_core import InputError

Role: TypeAlias = Literal["number", "category", "date", "text"]

# How people and programs write that a value is not known. In a column of text, these are words.
GAP_MARKS = (
    "",
    "NA",
    "N/A",
    "n/a",
    "na",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "None",
    "#N/A",
    "?",
    "-",
    "\\N",
)


class RowError(InputError):
    """A mistake in one ``row``, counted from 0. Whoever read the rows knows its line."""

    row: int


def row_error(cause: str, row: SupportsInt) -> RowError:
    error = RowError(cause)
    error.row = int(row)
    return error


@dataclass(frozen=True)
class Column:
    """One of a model's inputs.

    Attributes:
        position: Where it was in a training file, counted from 1.
    """

    role: Role
    name: str | None = None
    position: int | None = None

    def __str__(self) -> str:
        return str(self.name or self.position)


@dataclass(frozen=True)
class Table:
    """Cells: a matrix of the columns of ``numbers``, and the ``strings`` of each other column.

    A gap is NaN, or an empty string. Without ``columns``, all are numbers that have no names.
    """

    numbers: Matrix
    strings: list[list[str]] = field(default_factory=list)
    columns: list[Column] | None = None

    def __len__(self) -> int:
        return self.numbers.shape[0]


def name_key(name: str) -> str:
    """Return a category's or a column's name without the differences that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
