"""What a run was asked to do, kept beside its results, so that a later run can be compared with it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from rl_core.runtime.errors import InputError
from rl_core.runtime.files.model_file import as_json
from rl_core.runtime.files.output import replacing


class Record(NamedTuple):
    """JSON values: ``identity`` says what was computed, and ``result`` what came of it."""

    identity: Any
    result: Any = None


def read_record(path: Path) -> Record | None:
    """Return the record in a file, or ``None`` if there is no such file."""
    if not path.exists():
        return None
    try:
        return Record(**json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError("is not a record of a run, and would be overwritten; move it away", path) from error


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as file:
        file.write(as_json(record._asdict()).encode())


def first_difference(stored: Any, asked: Any, name: str = "settings") -> str | None:
    """Return the innermost key at which two identities differ, or ``None`` if they agree.

    A key that only one of them has is passed over: releases add and drop settings.
    """
    if isinstance(stored, dict) and isinstance(asked, dict):
        pairs = [(stored[key], asked[key], key) for key in asked if key in stored]
    elif isinstance(stored, list) and isinstance(asked, list | tuple) and len(stored) == len(asked):
        pairs = [(old, new, name) for old, new in zip(stored, asked, strict=True)]
    else:
        return None if stored == json.loads(as_json(asked)) else name
    return next(filter(None, (first_difference(*pair) for pair in pairs)), None)
