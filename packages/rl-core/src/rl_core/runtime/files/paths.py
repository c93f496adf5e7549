"""What a name stands for: a file that can be replaced, or a stream that can only be written on."""

import hashlib
import os
import re
import stat
from pathlib import Path

from rl_core.runtime.errors import InputError, StrPath

_STANDARD_NAMES = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")


def descriptor_named(path: StrPath) -> int | None:
    """Return the open file descriptor that an output's name stands for, such as 1 for ``/dev/stdout``."""
    name = os.fspath(path)
    if match := _DESCRIPTOR.fullmatch(name):
        return int(match[1])
    if name not in _STANDARD_NAMES and os.path.islink(name):  # noqa: PTH114
        return _STANDARD_NAMES.get(os.readlink(name))  # noqa: PTH115
    return _STANDARD_NAMES.get(name)


def is_stream(path: StrPath) -> bool:
    """Return whether an output is an open descriptor, a pipe or a device."""
    if descriptor_named(path) is not None:
        return True
    status = status_of(path)
    return status is not None and not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))


def status_of(file: StrPath | int) -> os.stat_result | None:
    """Return a file's or descriptor's status, or ``None`` if there is no such file."""
    try:
        return os.stat(file)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None


def check_replaceable(path: StrPath) -> Path:
    """Refuse a file that cannot be written. Return where it will be, past any links."""
    if os.fspath(path) == "-":
        raise InputError("this output cannot go to standard output; give the name of a file")
    if is_stream(path) or Path(path).is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError("is not a regular file; give the name of a file to write", path)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"the folder {target.parent} does not exist", path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"the folder {target.parent} is not writable", path)
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError("is read-only; choose another name", path)
    return target


def hidden_beside(target: Path, ending: str) -> Path:
    """Return the name of a file's lock or partial copy. It is short, however long the file's own is."""
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f".{digest}.{ending}")
