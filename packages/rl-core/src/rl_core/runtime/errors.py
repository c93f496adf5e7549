"""The errors that a user can mend."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

StrPath = str | os.PathLike[str]


class InputError(ValueError):
    """A file, setting or argument is wrong. A command line prints it and exits 2."""

    def __init__(self, cause: str, path: StrPath | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause = cause
        self.path = path
        self.line = line

    def __str__(self) -> str:
        if self.path is None:
            return self.cause
        name = "standard input" if os.fspath(self.path) == "-" else os.fspath(self.path)
        return f"{name}: {self.cause}" if self.line is None else f"{name}, line {self.line}: {self.cause}"


@contextmanager
def at_line(path: StrPath, line: int) -> Iterator[None]:
    """Report a mistake made inside the block at this line of this file."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, path, line) from error


class Diverged(InputError, FloatingPointError):
    """Training stopped before a step that was not finite.

    Attributes:
        model: The model as it last was while all was finite, if there is one.
    """

    model: Any = None


@contextmanager
def keeping_last_good(model: Callable[[], Any]) -> Iterator[None]:
    """Attach ``model()`` to a ``Diverged`` from the block, unless making it fails too."""
    try:
        yield
    except Diverged as error:
        with suppress(ValueError):
            error.model = model()
        raise
