"""Labels as files write them, taken for numbers or for classes."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from rdt_recoc.arrays import Float64Array, Int64Array, LabelArray
from rl_core import InputError

# A table's or a text file's cells, or the array of a format that has types.
RawLabels: TypeAlias = Sequence[str] | LabelArray


class LabelError(InputError):
    """A mistake in the label of one ``row``, counted from 0. Whoever read the rows knows its line."""

    row: int


def _label_error(cause: str, row: int | np.integer) -> LabelError:
    error = LabelError(cause)
    error.row = int(row)
    return error


def parse_numbers(labels: RawLabels) -> Float64Array:
    values = np.empty(len(labels))
    for row, label in enumerate(labels):
        try:
            value = float(label)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise _label_error(f"the label {str(label)!r} is not a number, which this model needs", row)
        values[row] = value
    return values


def parse_classes(raw: RawLabels) -> LabelArray:
    """Return a training file's classes: text as it was typed, and numbers as integers."""
    labels = np.asarray(raw)
    if labels.dtype.kind == "f":
        return _whole_numbers(labels)
    if labels.dtype.kind != "U" or not len(labels):
        return labels
    if labels[-1].casefold() == "total" and (labels == labels[-1]).sum() == 1:
        raise _label_error("the last row looks like a total, not a class; remove it", len(labels) - 1)
    distinct = set(labels.tolist())
    for label in sorted(distinct):
        parts = [part.strip() for part in re.split("[,;|]", label)]
        if len(parts) > 1 and all(part in distinct for part in parts):
            cause = f"{label!r} lists several classes, and multi-label files are not supported"
            raise _label_error(cause, (labels == label).argmax())
    return _unify_accents(labels, sorted(distinct, reverse=True))


def parse_like(raw: RawLabels, classes: LabelArray) -> LabelArray:
    """Return labels that compare with a model's ``classes``, whichever format each came from."""
    if classes.dtype.kind in "iuf":
        return parse_numbers(raw)
    labels = np.asarray(raw)
    if labels.dtype.kind == "f":
        labels = _whole_numbers(labels)
    texts = labels.astype(str)
    if classes.dtype.kind == "b":
        return np.isin(np.char.lower(texts), ["true", "1"])
    if "".join(texts.tolist()).isascii():
        return texts
    is_known = np.isin(texts, classes)
    if is_known.all():
        return texts
    return np.where(is_known, texts, _unify_accents(texts, map(str, classes.tolist())))


def _whole_numbers(labels: Float64Array) -> Int64Array:
    is_fractional = labels % 1 != 0
    if is_fractional.any():
        row = is_fractional.argmax()
        raise _label_error(
            f"the label {labels[row]} is not a class; to predict numbers, use --regression", row
        )
    return labels.astype(np.int64)


def _unify_accents(labels: LabelArray, known: Iterable[str]) -> LabelArray:
    """Write each label as the first ``known`` one that differs only in how Unicode writes an accent."""
    spellings: dict[str, str] = {}
    for name in known:
        spellings.setdefault(unicodedata.normalize("NFC", name), name)
    changes = {}
    for name in set(labels.tolist()):
        spelling = spellings.get(unicodedata.normalize("NFC", name), name)
        if spelling != name:
            changes[name] = spelling
    if not changes:
        return labels
    return np.array([changes.get(name, name) for name in labels.tolist()])
