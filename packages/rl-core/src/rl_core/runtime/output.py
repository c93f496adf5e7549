"""Writing files so that a failure loses nothing."""

import io
import json
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from rl_core.runtime.errors import InputError, StrPath

_FORMULA = re.compile(r"(?![-+]?[\d.]+([eE][-+]?\d+)?$)[-+=@\t\r]")


def check_output(path: StrPath, *inputs: StrPath | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is also an input."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError("is not a regular file; give the name of a file to write", path)
    if not target.parent.is_dir():
        raise InputError(f"the folder {target.parent} does not exist", path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"the folder {target.parent} is not writable", path)
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError("is read-only; choose another name", path)
    if target.exists() and any(
        source and Path(source).exists() and target.samefile(source) for source in inputs
    ):
        raise InputError("is also an input, and would be overwritten; choose another name", path)


def as_cell(value: Any) -> Any:
    """Return a CSV cell that a spreadsheet shows as text, where it would have run it as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


@contextmanager
def writing(path: StrPath | None) -> Iterator[TextIO]:
    """Open UTF-8 text output: ``replacing`` a file, or else standard output."""
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        yield text
        text.detach()


def write_json_lines(values: Iterable[Any], path: StrPath | None) -> None:
    """Write a line of JSON for each value, as ``writing`` does."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with writing(path) as file:
        file.writelines(encode(value) + "\n" for value in values)


def check_picture(path: StrPath, *inputs: StrPath | None) -> None:
    """Refuse, before any work is done, a name that ``save_picture`` cannot write."""
    check_output(path, *inputs)
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("a picture's name must end in .png, .svg or .pdf", path)


def save_picture(figure: Any, path: StrPath) -> None:
    """Write a matplotlib figure in the format that its name gives."""
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:], dpi=110)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` only once it is complete."""
    check_output(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        # A full disk's error names no file.
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
