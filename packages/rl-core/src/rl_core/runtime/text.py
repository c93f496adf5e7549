"""Reading users' files: any common compression and encoding, from a path or ``-``."""

import io
import lzma
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import charset_normalizer
from xopen import xopen

from rl_core.runtime.errors import InputError, StrPath

MAX_LINE_LENGTH = 2**24
_SAMPLE_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextmanager
def _named_errors(path: StrPath) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or f"cannot be read: {error}", path) from error


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """Stream a text file's lines, each with ``\\n`` for its ending and without a byte-order mark.

    Without ``encoding``, the start of the file decides between UTF-8, UTF-16 and Windows-1252.
    """
    with _named_errors(path), xopen(os.fspath(path), "rb", threads=0) as source:
        raw: Any = source
        stream = io.BufferedReader(raw, _SAMPLE_BYTES)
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
    return "".join(read_lines(path, encoding))


def read_bytes(path: StrPath) -> bytes:
    """Return a file's decompressed bytes, for formats that declare their own encoding."""
    with _named_errors(path), xopen(os.fspath(path), "rb", threads=0) as source:
        return source.read()


def _encoding_of(sample: bytes, path: StrPath) -> str:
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
    return min(possible, key=_ENCODINGS.index)
