"""A text on each line: bare, or after fastText's ``__label__``."""

import re
from collections.abc import Iterator

import numpy as np

from rdt_recoc.data.label_lists import as_object_array
from rdt_recoc.data.labels import ONE_LABEL_ONLY, RawLabels
from rdt_recoc.data.table import Column, Table
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.source import CHUNK_ROWS
from rl_core import InputError
from rl_core.runtime.files.text import Lines

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_text_lines(lines: Lines, label_kind: LabelKind) -> Iterator[Chunk]:
    """Yield a row for each line: even an empty one, unless labels are wanted."""
    n_read = 0
    while batch := lines.take(CHUNK_ROWS):
        numbered = list(enumerate(batch, n_read + 1))
        n_read += len(batch)
        labels: RawLabels = []
        if label_kind is not None:
            numbered = [(number, line) for number, line in numbered if not line.isspace()]
        if label_kind == "lists":
            labels = as_object_array([FASTTEXT_LABEL.findall(line) for _, line in numbered])
        elif label_kind is not None:
            labels = [_label_of(line, number, lines) for number, line in numbered]
        texts = [FASTTEXT_LABEL.sub("", line) if "__label__" in line else line for _, line in numbered]
        table = Table(np.zeros((len(texts), 0)), [texts], [Column("text")])
        yield Chunk(table, labels, lines=[number for number, _ in numbered])


def _label_of(line: str, number: int, lines: Lines) -> str:
    labels = FASTTEXT_LABEL.findall(line)
    if len(set(labels)) > 1:
        raise InputError(f"the line has several labels; {ONE_LABEL_ONLY}", lines.path, number)
    if not labels:
        raise InputError("expected a label, a tab and a text; or __label__ and a label", lines.path, number)
    return labels[0]
