"""A file's labels as a model's targets."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from rdt_recoc.compiled import Array
from rdt_recoc.io.source import Chunk
from rl_core import InputError
from rl_core.runtime.errors import StrPath


def _line(chunk: Chunk, row: int) -> int | None:
    return chunk.lines[row] if chunk.lines else None


def as_numbers(chunk: Chunk, path: StrPath) -> Array:
    values = np.empty(len(chunk.labels))
    for row, label in enumerate(chunk.labels):
        try:
            values[row] = float(label)
        except ValueError:
            values[row] = np.nan
        if not np.isfinite(values[row]):
            raise InputError(
                f"the label {str(label)!r} is not a number, which this model needs", path, _line(chunk, row)
            )
    return values


def _spelt_like(labels: Array, known: Iterable[str]) -> Array:
    """Give an accent, which Unicode can write in two ways, the way that the first such known label has."""
    spellings: dict[str, str] = {}
    for name in known:
        spellings.setdefault(unicodedata.normalize("NFC", name), name)
    changes = {
        name: spelling
        for name in set(labels.tolist())
        if (spelling := spellings.get(unicodedata.normalize("NFC", name), name)) != name
    }
    return np.array([changes.get(name, name) for name in labels.tolist()]) if changes else labels


def as_classes(chunk: Chunk, path: StrPath) -> Array:
    """Return text as it was typed, and numbers as integers. Refuse rows that list several classes."""
    labels = np.asarray(chunk.labels)
    if labels.dtype.kind == "f":
        if (fractional := labels % 1 != 0).any():
            row = int(fractional.argmax())
            raise InputError(
                f"the label {labels[row]} is not a class; to predict numbers, use --regression",
                path,
                _line(chunk, row),
            )
        return labels.astype(np.int64)
    distinct = set(labels.tolist()) if labels.dtype.kind == "U" else set()
    if distinct and labels[-1].casefold() == "total" and (labels == labels[-1]).sum() == 1:
        raise InputError("the last row looks like a total, not a class; remove it", path, _line(chunk, -1))
    for label in sorted(distinct):
        parts = [part.strip() for part in re.split("[,;|]", label)]
        if len(parts) > 1 and all(part in distinct for part in parts):
            line = _line(chunk, int((labels == label).argmax()))
            raise InputError(
                f"{label!r} lists several classes, and multi-label files are not supported", path, line
            )
    return _spelt_like(labels, sorted(distinct, reverse=True)) if distinct else labels


def like_classes(chunk: Chunk, classes: Array, path: StrPath) -> Array:
    """Return labels that compare with a model's classes, whichever format each came from."""
    if classes.dtype.kind in "iuf":
        return as_numbers(chunk, path)
    labels = np.asarray(chunk.labels)
    labels = as_classes(chunk, path) if labels.dtype.kind == "f" else labels
    if classes.dtype.kind == "b":
        return np.isin(np.char.lower(labels.astype(str)), ["true", "1"])
    labels = labels.astype(str)
    if "".join(labels.tolist()).isascii() or (known := np.isin(labels, classes)).all():
        return labels
    return np.where(known, labels, _spelt_like(labels, map(str, classes.tolist())))
