"""The error that stands for a user's mistake."""

import os

StrPath = str | os.PathLike[str]


class InputError(ValueError):
    """A file, setting or argument is wrong. A command line prints it and exits 2."""

    def __init__(self, cause: str, path: StrPath | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause, self.path, self.line = cause, path, line

    def __str__(self) -> str:
        if self.path is None:
            return self.cause
        name = "standard input" if os.fspath(self.path) == "-" else os.fspath(self.path)
        return f"{name}: {self.cause}" if self.line is None else f"{name}, line {self.line}: {self.cause}"
