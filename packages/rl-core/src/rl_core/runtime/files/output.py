"""Writing files so that a failure loses nothing."""

import io
import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.paths import check_replaceable, descriptor_named, hidden_beside, is_stream

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMULA = re.compile(r"(?![-+]?[\d.]+([eE][-+]?\d+)?$)[-+=@\t\r]")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_PICTURES = (".png", ".svg", ".pdf")
_open_streams: list[TextIO] = []


def as_cell(value: object) -> object:
    """Return a CSV cell that a spreadsheet shows as text, where it would have run it as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def flush_streams() -> None:
    """Send on what ``writing`` has buffered for standard output and pipes."""
    for stream in _open_streams:
        stream.flush()


@contextmanager
def writing(path: StrPath | None) -> Iterator[TextIO]:
    """Open UTF-8 text output. ``None`` and ``-`` are standard output.

    A file is replaced once it is complete. A pipe or a device is written as the text comes.
    """
    if path is None or is_stream(path):
        with _streaming(path or "-") as stream:
            yield stream
        return
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        yield text
        text.detach()


@contextmanager
def appending(path: StrPath) -> Iterator[TextIO]:
    """Open UTF-8 text output that is added to the end of a file or a stream."""
    if is_stream(path):
        with _streaming(path) as stream:
            yield stream
        return
    with (
        _named_in_errors(path),
        Path(path).open("ab") as file,
        _compressing(file, path) as compressed,
        io.TextIOWrapper(compressed, "utf-8", newline="") as text,
    ):
        yield text


@contextmanager
def _streaming(path: StrPath) -> Iterator[TextIO]:
    descriptor = descriptor_named(path)
    if descriptor == 1:
        stream = sys.stdout
    else:
        # Opening /dev/fd/N by its name would start a redirected file again from its beginning.
        target = path if descriptor is None else os.dup(descriptor)
        stream = open(target, "w", encoding="utf-8", newline="")  # noqa: PTH123, SIM115
    _open_streams.append(stream)
    try:
        with _named_in_errors("standard output" if descriptor == 1 else path):
            yield stream
            stream.flush()
    finally:
        _open_streams.remove(stream)
        if descriptor != 1:
            # After a failed write, closing would fail again and hide the first error.
            with suppress(OSError):
                stream.close()


def write_json_lines(values: Iterable[object], path: StrPath | None) -> None:
    """Write a line of JSON for each value, as ``writing`` does."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with writing(path) as file:
        for value in values:
            file.write(encode(value) + "\n")


def check_picture(path: StrPath) -> None:
    """Refuse, before any work is done, a name that ``save_picture`` has no format for."""
    if Path(path).suffix.lower() not in _PICTURES:
        raise InputError("a picture's name must end in .png, .svg or .pdf", path)


def save_picture(figure: "Figure", path: StrPath) -> None:
    """Write a matplotlib figure in the format that its name gives."""
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:], dpi=110)


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path``, and its permissions, only once it is complete.

    It is compressed if the name ends in .gz, .bz2, .xz or .zst.
    """
    target = check_replaceable(path)
    partial = hidden_beside(target, f"{secrets.token_hex(4)}.tmp")
    try:
        with _named_in_errors(path, partial), _created_like(partial, target) as file:
            with _compressing(file, path) as compressed:
                yield compressed
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(path: StrPath) -> None:
    """Delete what ``replacing`` left in a process that was killed. The caller must hold the file's lock."""
    pattern = hidden_beside(Path(path).resolve(), "*.tmp")
    for partial in pattern.parent.glob(pattern.name):
        partial.unlink(missing_ok=True)


def _created_like(new: Path, old: Path) -> BinaryIO:
    """Create a file with the owner and mode of ``old``, if there is one."""
    if not old.exists():
        return new.open("xb")
    status = old.stat()
    # Private from the start: whoever opened it now could go on reading after the mode had changed.
    file = open(new, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    # Some file systems have no modes.
    with suppress(OSError):
        new.chmod(stat.S_IMODE(status.st_mode))
    return file


@contextmanager
def _compressing(file: BinaryIO, name: StrPath) -> Iterator[BinaryIO]:
    suffix = Path(name).suffix.lower()
    if suffix not in _COMPRESSED:
        yield file
        return
    from xopen import xopen

    # The compressor closes what it is given, and the caller still needs its own file.
    with open(os.dup(file.fileno()), "wb") as copy:  # noqa: PTH123
        compressed: Any = xopen(copy, "wb", format=suffix[1:], threads=0)
        with compressed:
            yield compressed


@contextmanager
def _named_in_errors(name: StrPath, partial: Path | None = None) -> Iterator[None]:
    """Name the file in the error of a full disk, which names none."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(name)
        raise
