"""Reading users' files, plain or compressed, from a path or from standard input (``-``)."""

import codecs
import io
import json
import os
import select
import stat
import sys
import tomllib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.output import flush_streams

Item = TypeVar("Item")

MAX_LINE_LENGTH = 2**24
# For formats that are parsed whole.
MAX_TEXT_LENGTH = 2**26
# Past this many bytes, a compressed file may hold only MAX_EXPANSION times its own size.
_ALWAYS_UNPACKED = 2**27
MAX_EXPANSION = 200
_BLOCK_BYTES = 2**18
# A program that writes this much at once is sending a batch, so a short gap in it is not a pause.
_BULK_BYTES = 4096
_BULK_GAP_SECONDS = 0.05


class EncodingError(InputError):
    """A file's bytes are not text in the encoding that it was read with."""


def check_expansion(unpacked: int, path: StrPath) -> None:
    """Refuse a file that has given far more bytes than it holds."""
    file = Path(path)
    if unpacked > _ALWAYS_UNPACKED and file.is_file() and unpacked > MAX_EXPANSION * file.stat().st_size:
        raise InputError(
            f"it unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first", path
        )


def read_blocks(path: StrPath) -> Iterator[bytes]:
    """Yield a file's decompressed bytes. An empty block marks a pause: a pipe that has no more for now."""
    from xopen import xopen

    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(Path(path).open("rb"))
            source: Any = xopen(file, "rb", threads=0)
            can_pause = source is file and not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            read = source.read1 if can_pause else source.read
            unpacked = 0
            while block := read(_BLOCK_BYTES):
                unpacked += len(block)
                check_expansion(unpacked, path)
                yield block
                if can_pause and _is_silent(file, _BULK_GAP_SECONDS if len(block) >= _BULK_BYTES else 0):
                    yield b""
    except (InputError, MemoryError):
        raise
    # xopen picks among several decompressors, each with errors of its own.
    except Exception as error:
        raise InputError(getattr(error, "strerror", None) or f"cannot be read: {error}", path) from error


def _is_silent(pipe: BinaryIO, seconds: float) -> bool:
    # Windows cannot ask this of a pipe.
    return os.name == "nt" or not select.select([pipe], [], [], seconds)[0]


def read_bytes(path: StrPath) -> bytes:
    """Return a file's decompressed bytes."""
    return b"".join(read_blocks(path))


class Lines:
    """A text file's lines, each with ``\\n`` for its ending.

    The text is UTF-8, unless a byte-order mark or else ``encoding`` says otherwise. On a pipe, ``peek``,
    ``take`` and ``batches`` stop at a pause, so that what has come can be answered before more is awaited.
    Lines that are not ``live`` have no pauses, for a reader that answers nothing until the end.
    """

    def __init__(self, path: StrPath, encoding: str | None = None, live: bool = True) -> None:
        self.path = path
        self._encoding = encoding
        self._decoder = _decoder_for(encoding or "utf-8")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._blocks = read_blocks(path) if live else filter(None, read_blocks(path))
        self._complete: deque[str] = deque()
        self._unfinished = ""
        self._lines_decoded = 0
        self._is_paused = False
        self._has_ended = False

    def __iter__(self) -> Iterator[str]:
        while self._wait():
            while self._complete:
                yield self._complete.popleft()

    def peek(self, count: int) -> list[str]:
        """Return the next ``count`` lines, and leave them to be read.

        There are fewer at a pause, and none only at the end of the file.
        """
        self._wait()
        while len(self._complete) < count and self._read_unless_paused():
            pass
        return list(islice(self._complete, count))

    def take(self, count: int) -> list[str]:
        """Return what ``peek`` would, and move past it."""
        lines = self.peek(count)
        for _ in lines:
            self._complete.popleft()
        return lines

    def is_paused(self) -> bool:
        """Return whether all but blank lines have been read, and the next must be waited for."""
        while all(map(str.isspace, self._complete)) and len(self._complete) < _BLOCK_BYTES:
            if not self._read_unless_paused():
                return self._is_paused
        return False

    def batches(self, items: Iterable[Item], size: int) -> Iterator[list[Item]]:
        """Group items that are made from these lines: ``size`` at a time, or as many as precede a pause."""
        batch: list[Item] = []
        for item in items:
            batch.append(item)
            if len(batch) == size or self.is_paused():
                yield batch
                batch = []
        if batch:
            yield batch

    def _wait(self) -> bool:
        """Read until there is a line, and return False if the file ends first."""
        while not (self._complete or self._has_ended):
            self._read_block()
        return bool(self._complete)

    def _read_unless_paused(self) -> bool:
        if self._is_paused or self._has_ended:
            return False
        self._read_block()
        return True

    def _read_block(self) -> None:
        if self._is_paused:
            # The other program may be waiting for its answers before it sends more.
            flush_streams()
        block = next(self._blocks, None)
        self._has_ended = block is None
        self._is_paused = block == b""
        if self._is_paused:
            return
        text = self._decode(block or b"")
        lines = io.StringIO(text, newline="\n").readlines() or [""]
        lines[0] = self._unfinished + lines[0]
        if len(lines[0]) > MAX_LINE_LENGTH:
            cause = f"the line has over {MAX_LINE_LENGTH:,} characters"
            raise InputError(cause, self.path, self._lines_decoded + 1)
        is_whole = lines[-1].endswith("\n") or (self._has_ended and lines[-1] != "")
        self._unfinished = "" if is_whole else lines.pop()
        self._complete.extend(lines)
        self._lines_decoded += len(lines)

    def _decode(self, block: bytes) -> str:
        # Until it has three bytes the decoder waits for a byte-order mark, which a whole line rules out.
        is_final = self._has_ended or (self._decoder.encoding is None and block.endswith(b"\n"))
        try:
            text = self._decoder.decode(block, final=is_final and len(block) < 3)
        except UnicodeDecodeError as error:
            raise self._not_text(error.object[: error.start].decode(error.encoding, "replace")) from error
        except UnicodeError as error:
            raise self._not_text("") from error
        if "\0" in text:
            cause = (
                "it holds a NUL character, so it is not text, or is UTF-16 without a byte-order mark; "
                "for that, add --encoding utf-16-le"
            )
            raise EncodingError(cause, self.path, self._line_after(text.partition("\0")[0]))
        return self._newlines.decode(text, final=self._has_ended)

    def _not_text(self, before: str) -> EncodingError:
        cause = f"not valid {self._decoder.encoding.name} text; name the file's encoding with --encoding"
        if self._encoding is None:
            cause += ". For a file from Windows, that is likely --encoding cp1252"
        return EncodingError(cause, self.path, self._line_after(before))

    def _line_after(self, text: str) -> int:
        return self._lines_decoded + self._newlines.decode(text, final=True).count("\n") + 1


def _decoder_for(encoding: str) -> Any:
    import webencodings

    try:
        # Unlike codecs.lookup, this refuses codecs that do not make text, such as hex.
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"there is no text encoding named {encoding!r}") from error
    return webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """Stream a text file's lines, as ``Lines`` does."""
    return iter(Lines(path, encoding))


def read_text(path: StrPath, encoding: str | None = None) -> str:
    """Return the whole of a text file."""
    text = io.StringIO()
    for line in Lines(path, encoding):
        text.write(line)
        if text.tell() > MAX_TEXT_LENGTH:
            raise InputError(f"it has over {MAX_TEXT_LENGTH:,} characters, the limit for this format", path)
    return text.getvalue()


def read_json_lines(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and its JSON value, or ``None`` for a blank line."""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            yield number, None
            continue
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            cause = f"not one line of JSON: {error.msg} at column {error.colno}"
            raise InputError(cause, lines.path, number) from error
        except (ValueError, RecursionError) as error:
            cause = "the JSON has too long a number, or nests too deeply"
            raise InputError(cause, lines.path, number) from error
        if value is None:
            raise InputError("the line holds null", lines.path, number)
        yield number, value


def read_toml(path: StrPath, encoding: str | None = None) -> dict[str, Any]:
    text = read_text(path, encoding)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not TOML: {error}", path) from error
