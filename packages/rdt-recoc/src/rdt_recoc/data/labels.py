"""Labels as files write them, taken for numbers or for classes."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from rdt_recoc.arrays import Float64Array, Int64Array, LabelArray
from rdt_recoc.data.table import row_error

# A table's or a text file's cells, or the array of a format that has types.
RawLabels: TypeAlias = Sequence[str] | LabelArray

ONE_LABEL_ONLY = "a row has one class, unless the model is trained with --multilabel"
# What may stand between the labels in a cell.
SEPARATORS = (",", ";", "|")
# In an array of fixed-width text, every label takes the room of the longest.
_MAX_FIXED_WIDTH = 128
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)[.,]0+")
_LARGEST_EXACT_FLOAT = 2**53


def label_array(labels: RawLabels) -> LabelArray:
    """Return labels as an array, whose memory does not grow with the longest of them."""
    is_text = isinstance(labels, list | tuple) and all(isinstance(label, str) for label in labels)
    if is_text and max(map(len, labels), default=0) > _MAX_FIXED_WIDTH:
        return np.array(labels, object)
    return np.asarray(labels)


def parse_numbers(labels: RawLabels) -> Float64Array:
    values = np.empty(len(labels))
    for row, label in enumerate(labels):
        try:
            value = float(label)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise row_error(f"the label {str(label)[:40]!r} is not a number, which this model needs", row)
        values[row] = value
    return values


def parse_classes(raw: RawLabels) -> LabelArray:
    """Return a training file's classes, one for each row."""
    labels = label_array(raw)
    if labels.dtype.kind in "UO":
        texts = labels.tolist()
        several = _listing_several(set(texts))
        if several is not None:
            raise row_error(f"{several[:80]!r} lists several classes; {ONE_LABEL_ONLY}", texts.index(several))
    return parse_labels(labels)


def parse_labels(labels: LabelArray) -> LabelArray:
    """Return a training file's labels: text as it was typed, and numbers as integers."""
    if labels.dtype.kind == "f":
        return _whole_numbers(labels)
    if labels.dtype.kind not in "UO":
        return labels
    texts = labels.tolist()
    return _respell(texts, known=sorted(set(texts), key=lambda label: (len(label), label)))


def parse_like(raw: RawLabels, classes: LabelArray) -> LabelArray:
    """Return labels that compare with a model's ``classes``, whichever format each came from."""
    labels = label_array(raw)
    if classes.dtype.kind in "iuf":
        return labels if labels.dtype.kind in "iu" else _exact_numbers(labels)
    if labels.dtype.kind == "f":
        labels = _whole_numbers(labels)
    texts = list(map(str, labels.tolist()))
    if classes.dtype.kind == "b":
        return np.array([text.lower() in ("true", "1") for text in texts])
    names = list(map(str, classes.tolist()))
    return label_array(texts) if set(texts).issubset(names) else _respell(texts, names)


def parse_more_classes(raw: RawLabels, classes: LabelArray) -> LabelArray:
    """Return the labels of rows that are added to a model, in the type and spelling of its ``classes``."""
    labels = parse_like(parse_classes(raw), classes)
    return _whole_numbers(labels) if labels.dtype.kind == "f" else labels


def _listing_several(labels: Collection[str]) -> str | None:
    """Return a label that joins others: ``a,b`` beside the class ``a``, or ``a, b`` beside both."""
    for label in sorted(labels):
        parts = [part.strip() for part in re.split("[,;|]", label)]
        n_classes = sum(part in labels for part in parts)
        is_tight = not re.search(r"[,;]\s|\|", label) and not label.replace(",", "").isdigit()
        if len(parts) > 1 and n_classes >= (1 if is_tight else len(parts)):
            return label
    return None


def _exact_numbers(labels: LabelArray) -> LabelArray:
    """Return labels as numbers, and as integers if a float could not tell them apart."""
    values = parse_numbers(labels)
    if labels.dtype.kind in "UO" and (abs(values) >= _LARGEST_EXACT_FLOAT).any():
        texts = list(map(str, labels.tolist()))
        if all(text.lstrip("-").isdecimal() and abs(int(text)) < 2**63 for text in texts):
            return np.array(list(map(int, texts)))
    return values


def _whole_numbers(floats: LabelArray) -> Int64Array:
    labels = floats.astype(np.float64)
    is_class = (labels % 1 == 0) & (abs(labels) <= _LARGEST_EXACT_FLOAT)
    if not is_class.all():
        row = is_class.argmin()
        raise row_error(f"the label {labels[row]} is not a class; to predict numbers, use --regression", row)
    return labels.astype(np.int64)


def _spelling_key(label: str) -> str:
    whole = _WHOLE_WITH_DECIMALS.fullmatch(label)
    return whole[1] if whole else unicodedata.normalize("NFC", label)


def _respell(labels: list[str], known: Iterable[str]) -> LabelArray:
    """Write each label as the first ``known`` one that differs only in a final .0 or its accents' form."""
    spellings: dict[str, str] = {}
    for name in known:
        spellings.setdefault(_spelling_key(name), name)
    changes = {name: spellings.get(_spelling_key(name), name) for name in set(labels)}
    return label_array([changes[name] for name in labels])
