"""Opening a file of any format: whole for training, or in chunks for a trained model."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy import sparse

from rdt_recoc.data.columns import NumberColumns, TextColumn
from rdt_recoc.data.schema import Schema
from rdt_recoc.io.chunk import Chunk, TextChunk
from rdt_recoc.io.labelled_text import read_labelled_text
from rdt_recoc.io.npz import read_npz
from rdt_recoc.io.source import Format, Source
from rdt_recoc.io.svmlight import read_svmlight, renumber_columns
from rdt_recoc.io.table import TableReader
from rl_core import InputError
from rl_core.runtime.files.text import Lines

AnyChunk = TypeVar("AnyChunk", Chunk, TextChunk)

_SVMLIGHT_SUFFIXES = {".svm", ".svmlight", ".libsvm"}
_SVMLIGHT_ROW = re.compile(r"\s*[-+.,\deE]+\s+(qid:\d+\s+)?\d+:\S+(\s+\S+:\S+)*\s*(#.*)?\s*")
_TEXT_ROW = re.compile(r"[^\t]+\t[^\t]*[^\W\deE][^\t]*(\t\s*)?")
_COMMENT = re.compile(r"\s*#[^,;\t|]*")
_SAMPLE_LINES = 200


def read_training(source: Source) -> tuple[Chunk, Schema]:
    """Return all of a labelled file's rows, as features, and how to read others like it."""
    lines = _lines_of(source)
    file_format = _format_of(source, lines)
    if file_format == "table":
        reader = TableReader(lines, source, known=None, labelled=True)
        return join_chunks(reader.chunks(), source), reader.schema
    if file_format == "npz":
        rows = join_chunks(read_npz(source.path, labelled=True), source)
        return rows, Schema(NumberColumns(rows.X.shape[1]))
    if file_format == "svmlight":
        return _read_training_svmlight(lines, source)
    return _read_training_text(lines, source)


def read_chunks(source: Source, schema: Schema, labelled: bool) -> Iterator[Chunk]:
    """Yield a file's rows as the model with this schema takes them, with their labels if ``labelled``."""
    path = source.path
    columns = schema.columns
    lines = _lines_of(source)
    file_format = "text" if isinstance(columns, TextColumn) else _format_of(source, lines)
    if source.options.id is not None and file_format != "table":
        raise InputError("--id names a column, and this file is not a table", path)
    if file_format == "table":
        yield from TableReader(lines, source, schema, labelled).chunks()
    elif file_format == "svmlight":
        index_base = schema.index_base if source.options.index_base is None else source.options.index_base
        if index_base is None:
            raise InputError("the model was not trained on svmlight; say --index-base 0 or 1", path)
        for chunk in read_svmlight(lines):
            yield renumber_columns(chunk, index_base, columns.n_features, path)
    elif file_format == "npz":
        for chunk in read_npz(path, labelled):
            width = chunk.X.shape[1]
            if width != columns.n_features:
                raise InputError(f"X has {width} features, but the model takes {columns.n_features}", path)
            yield chunk
    elif isinstance(columns, TextColumn):
        for texts in read_labelled_text(lines, labelled):
            yield Chunk(columns.encode(texts.texts), texts.labels, lines=texts.lines)
    else:
        raise InputError("it holds text, and the model was trained on numbers", path)


def join_chunks(chunks: Iterable[Chunk], source: Source) -> Chunk:
    """Return a labelled file's chunks as one, without their ids."""
    parts = _at_least_one(chunks, source)
    matrices = [part.X for part in parts]
    X = sparse.vstack(matrices, "csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)
    labels = np.concatenate([part.labels for part in parts])
    return Chunk(X, labels, lines=[line for part in parts for line in part.lines])


def _at_least_one(chunks: Iterable[AnyChunk], source: Source) -> list[AnyChunk]:
    parts = list(chunks)
    if not parts:
        raise InputError("there are no rows in it", source.path)
    return parts


def _lines_of(source: Source) -> Lines:
    """Return a file's lines. Nothing is read until they are asked for."""
    return Lines(source.path, source.options.encoding)


def _format_of(source: Source, lines: Lines) -> Format:
    """Return the format that the user gave, or else that which the name or the first lines show."""
    if source.options.format is not None:
        return source.options.format
    suffixes = set(Path(source.path).suffixes[-2:])
    if ".npz" in suffixes:
        return "npz"
    if suffixes & _SVMLIGHT_SUFFIXES:
        return "svmlight"
    head = lines.peek(_SAMPLE_LINES)
    rows = [line for line in head if line.lstrip()[:1] not in ("", "#")]
    # Only svmlight has comments, which may be all that a pipe has sent so far. A header has delimiters.
    if not rows and any(_COMMENT.fullmatch(line) for line in head):
        return "svmlight"
    if any(_SVMLIGHT_ROW.fullmatch(row) for row in rows):
        return "svmlight"
    # The first row may be a header.
    body = rows[1:]
    n_text_rows = sum(1 for row in body if _TEXT_ROW.fullmatch(row))
    return "text" if n_text_rows > len(body) / 2 else "table"


def _read_training_svmlight(lines: Lines, source: Source) -> tuple[Chunk, Schema]:
    chunks = _at_least_one(read_svmlight(lines), source)
    index_base = source.options.index_base
    if index_base is None:
        has_index_0 = any((sparse.csr_array(chunk.X).indices == 0).any() for chunk in chunks)
        index_base = 0 if has_index_0 else 1
    n_features = max(1, max(chunk.X.shape[1] for chunk in chunks) - index_base)
    renumbered = (renumber_columns(chunk, index_base, n_features, source.path) for chunk in chunks)
    return join_chunks(renumbered, source), Schema(NumberColumns(n_features), index_base=index_base)


def _read_training_text(lines: Lines, source: Source) -> tuple[Chunk, Schema]:
    chunks = _at_least_one(read_labelled_text(lines, labelled=True), source)
    texts = [text for chunk in chunks for text in chunk.texts]
    labels = np.concatenate([chunk.labels for chunk in chunks])
    line_numbers = [line for chunk in chunks for line in chunk.lines]
    try:
        column = TextColumn.fit(texts)
    except ValueError as error:
        raise InputError("its texts hold no words to learn from", source.path) from error
    return Chunk(column.encode(texts), labels, lines=line_numbers), Schema(column)
