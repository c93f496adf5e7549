"""The one list of the files that a run reads and writes. It refuses a collision before any work is done."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.paths import (
    check_replaceable,
    descriptor_named,
    hidden_beside,
    is_stream,
    status_of,
)

# A name that is None is passed over, so that an optional flag can be given as it is.
Names = Iterable[StrPath | None]
# A file is known by its device and inode, whatever its name. One that does not exist yet has only its path.
_FileId = tuple[int, int] | str
_STANDARD_STREAMS = {1: "standard output", 2: "standard error"}


class _Claim(NamedTuple):
    name: StrPath
    file: _FileId
    is_written: bool
    # Outputs on descriptors may share a file, as they do after 2>&1.
    is_descriptor: bool = False


_held: list[_Claim] = []


@contextmanager
def claiming(reads: Names = (), writes: Names = (), streams: Names = ()) -> Iterator[None]:
    """Claim files for the block, beside those that enclosing blocks hold, and lock the ones to be written.

    Args:
        reads: Inputs. ``-`` is standard input.
        writes: Outputs that must be regular files, such as models and pictures.
        streams: Text outputs, which may also be ``-`` for standard output, a pipe or a device.
    """
    writes, streams = _given(writes), _given(streams)
    claims = _checked(_given(reads), writes, streams)
    with ExitStack() as locks:
        for path in [*writes, *filterfalse(is_stream, streams)]:
            locks.enter_context(locked(path))
        _held.extend(claims)
        try:
            yield
        finally:
            for claim in claims:
                _held.remove(claim)


def check_claims(reads: Names = (), writes: Names = (), streams: Names = ()) -> None:
    """Refuse what ``claiming`` would, but hold nothing: for outputs that are each locked in their turn."""
    _checked(_given(reads), _given(writes), _given(streams))


def check_apart(**outputs: StrPath | None) -> None:
    """Refuse two of a function's arguments that name one output."""
    seen: dict[Path, str] = {}
    for argument, path in outputs.items():
        if path is not None and seen.setdefault(Path(path).resolve(), argument) != argument:
            raise InputError(f"is both the {seen[Path(path).resolve()]} and the {argument}", path)


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Keep other runs from writing a file. A process that is killed loses its locks."""
    target = check_replaceable(path)
    # Under torchrun every rank runs the same command, and only the first writes.
    if os.environ.get("RANK", "0") != "0":
        yield
        return
    from filelock import FileLock, Timeout

    lock_file = hidden_beside(target, "lock")
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError("another run is writing it; wait for that, or choose another name", path) from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


def _given(names: Names) -> list[StrPath]:
    return [name for name in names if name is not None]


def _checked(reads: list[StrPath], writes: list[StrPath], streams: list[StrPath]) -> list[_Claim]:
    if sum(os.fspath(name) == "-" for name in reads) > 1:
        raise InputError("only one of the inputs can be standard input (-)")
    claims = [_Claim(name, file, is_written=False) for name in reads if (file := _id_of_input(name))]
    for name in [*writes, *filterfalse(is_stream, streams)]:
        target = check_replaceable(name)
        claims.append(_Claim(name, _id_of(target) or str(target), is_written=True))
    for name in streams:
        descriptor = descriptor_named(name)
        if descriptor is not None and (file := _id_of(descriptor)):
            shown = _STANDARD_STREAMS.get(descriptor, name)
            claims.append(_Claim(shown, file, is_written=True, is_descriptor=True))
    earlier = {claim.file: claim for claim in _held}
    for claim in claims:
        if claim.file in earlier:
            _check_shared(earlier[claim.file], claim)
        earlier[claim.file] = claim
    return claims


def _id_of(file: StrPath | int) -> _FileId | None:
    """Return a regular file's id. Terminals and pipes have none, since sharing them loses nothing."""
    status = status_of(file)
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None


def _id_of_input(name: StrPath) -> _FileId | None:
    return _id_of(0 if os.fspath(name) == "-" else name)


def _check_shared(first: _Claim, second: _Claim) -> None:
    if not (first.is_written or second.is_written) or (first.is_descriptor and second.is_descriptor):
        return
    if first.is_written and second.is_written:
        name = first.name if second.is_descriptor else second.name
        raise InputError("two outputs would be written to it; choose another name for one", name)
    read, written = (second, first) if first.is_written else (first, second)
    if written.is_descriptor:
        raise InputError(f"is an input, and {written.name} is sent to it too; send that elsewhere", read.name)
    raise InputError("is also an input, and would be overwritten; choose another name", written.name)
