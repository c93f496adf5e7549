"""Reading users' files: any common compression and encoding, from a path or ``-``."""

import io
import json
import math
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rl_core.runtime.errors import InputError, StrPath

MAX_LINE_LENGTH = 2**24
# For formats that are parsed whole.
MAX_TEXT_LENGTH = 2**26
# Past the first figure in bytes, a compressed file may hold this many times its own size.
_ALWAYS_UNPACKED, MAX_EXPANSION = 2**27, 200
_SAMPLE_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def _unreadable(error: Exception, path: StrPath) -> InputError:
    return InputError(getattr(error, "strerror", None) or f"cannot be read: {error}", path)


def check_expansion(unpacked: int, path: StrPath) -> None:
    """Refuse a file that has given far more bytes than it holds."""
    file = Path(path)
    if unpacked > _ALWAYS_UNPACKED and file.is_file() and unpacked > MAX_EXPANSION * file.stat().st_size:
        raise InputError(
            f"it unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first", path
        )


class _Unpacked(io.RawIOBase):
    """A file's decompressed bytes, counted."""

    def __init__(self, source: Any, path: StrPath) -> None:
        self.source, self.path, self.count = source, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            self.count += (count := self.source.readinto(buffer))
        # xopen picks among several decompressors, each with errors of its own.
        except Exception as error:
            raise _unreadable(error, self.path) from error
        check_expansion(self.count, self.path)
        return count


@contextmanager
def _opened(path: StrPath) -> Iterator[io.BufferedReader]:
    from xopen import xopen

    try:
        source = xopen(os.fspath(path), "rb", threads=0)
    except (OSError, ImportError) as error:
        raise _unreadable(error, path) from error
    with source:
        yield io.BufferedReader(_Unpacked(source, path), _SAMPLE_BYTES)


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """Stream a text file's lines, each with ``\\n`` for its ending and without a byte-order mark.

    Without ``encoding``, the start of the file decides between UTF-8, UTF-16 and Windows-1252.
    """
    with _opened(path) as stream:
        encoding = encoding or _encoding_of(stream.peek(), path)
        number = 0
        try:
            text = io.TextIOWrapper(stream, encoding)
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(f"the line has over {MAX_LINE_LENGTH:,} characters", path, number)
                yield line.removeprefix("\ufeff") if number == 1 else line
        except LookupError as error:
            raise InputError(f"there is no text encoding named {encoding!r}") from error
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                number += error.object[: error.start].count(b"\n")
            cause = f"not valid {encoding} text; name the file's encoding with --encoding"
            raise InputError(cause, path, number + 1) from error


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """Return the whole of a text file, decoded as ``read_lines`` does."""
    text = io.StringIO()
    for line in read_lines(path, encoding):
        if text.write(line) and text.tell() > MAX_TEXT_LENGTH:
            raise InputError(f"it has over {MAX_TEXT_LENGTH:,} characters, the limit for this format", path)
    return text.getvalue()


def read_json_lines(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and its JSON value, or ``None`` for a blank line."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            value = json.loads(line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise InputError(
                f"not one line of JSON: {error.msg} at column {error.colno}", path, number
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError("the JSON has too long a number, or nests too deeply", path, number) from error
        if value is None and line.strip():
            raise InputError("the line holds null", path, number)
        yield number, value


def read_toml(path: StrPath, encoding: str | None = None) -> dict[str, Any]:
    text = read_text(path, encoding)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not TOML: {error}", path) from error


def read_bytes(path: StrPath) -> bytes:
    """Return a file's decompressed bytes, for formats that declare their own encoding."""
    with _opened(path) as stream:
        return stream.read()


def _encoding_of(sample: bytes, path: StrPath) -> str:
    import charset_normalizer

    if len(sample) == _SAMPLE_BYTES:
        # Beside a newline, at an even length: between two characters in all three encodings.
        newline = sample.rfind(b"\n")
        sample = sample[: newline + newline % 2]
    # Our order decides, not the library's score, which takes some valid UTF-8 for Windows-1252.
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    possible = [name for match in matches for name in match.could_be_from_charset]
    if not possible:
        raise InputError("is not UTF-8, UTF-16 or Windows-1252 text; name its encoding with --encoding", path)
    # Any bytes are Windows-1252. If most of these are UTF-8, the others are a mistake, to be named by line.
    stray = len(sample) - len(sample.decode("utf_8", "ignore").encode())
    if 2 * stray < len(sample) - len(sample.decode("ascii", "ignore")) and "utf_16" not in possible:
        return "utf_8"
    return min(possible, key=_ENCODINGS.index)
