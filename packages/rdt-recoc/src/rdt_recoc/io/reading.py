"""Opening a file of any format: whole for training, or in chunks for a trained model."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy import sparse

from rdt_recoc.data.schema import Schema
from rdt_recoc.io.labelled_text import read_labelled_text
from rdt_recoc.io.npz import read_npz
from rdt_recoc.io.source import Chunk, Source, Wanted
from rdt_recoc.io.svmlight import read_svmlight, shifted
from rdt_recoc.io.table import TableReader
from rl_core import InputError
from rl_core.runtime.text import read_lines

_SVMLIGHT_ROW = re.compile(r"\s*[-+.,\deE]+\s+(qid:\d+\s+)?\d+:\S+(\s+\S+:\S+)*\s*(#.*)?\s*")
_TEXT_ROW = re.compile(r"[^\t]+\t[^\t]*[^\W\deE][^\t]*(\t\s*)?")


def _open(source: Source) -> tuple[str, Iterator[str]]:
    """Return the file's format, and its lines."""
    path, told = Path(source.path), source.options.format
    if told == "npz" or (told is None and ".npz" in path.suffixes[-2:]):
        return "npz", iter(())
    lines = read_lines(source.path, source.options.encoding)
    head = list(islice(lines, 200))
    rows = [line for line in head if line.lstrip()[:1] not in ("", "#")]
    if told is None:
        if {".svm", ".svmlight", ".libsvm"} & set(path.suffixes[-2:]) or any(
            map(_SVMLIGHT_ROW.fullmatch, rows)
        ):
            told = "svmlight"
        else:
            told = (
                "text"
                if sum(bool(_TEXT_ROW.fullmatch(row)) for row in rows[1:]) > (len(rows) - 1) / 2 > 0
                else "table"
            )
    return told, chain(head, lines)


def read_training(source: Source) -> tuple[Chunk, Schema]:
    """Return all of a labelled file's rows, as numbers, and how to read others like it."""
    (kind, lines), path, schema = _open(source), source.path, Schema()
    if kind == "npz":
        parts = list(read_npz(path, labelled=True))
        return Chunk(
            np.concatenate([part.X for part in parts]), np.concatenate([part.labels for part in parts])
        ), schema
    if kind == "table":
        reader = TableReader(lines, source, schema, None)
        chunks, schema = list(reader.chunks()), reader.schema
    else:
        chunks = list(
            read_svmlight(lines, path)
            if kind == "svmlight"
            else read_labelled_text(lines, path, labelled=True)
        )
    if not chunks:
        raise InputError("there are no rows in it", path)
    labels, numbers = np.concatenate([c.labels for c in chunks]), [n for c in chunks for n in c.lines]
    if kind == "table":
        return Chunk(np.concatenate([chunk.X for chunk in chunks]), labels, None, numbers), schema
    if kind == "text":
        texts = [text for chunk in chunks for text in chunk.X]
        try:
            schema = Schema.for_texts(texts)
        except ValueError as error:
            raise InputError("its texts hold no words to learn from", path) from error
        return Chunk(schema.featurise(texts), labels, None, numbers), schema
    base = source.options.index_base
    if base is None:
        base = 0 if any((chunk.X.indices == 0).any() for chunk in chunks) else 1
    width = max(1, max(chunk.X.shape[1] for chunk in chunks) - base)
    X = sparse.vstack([shifted(chunk, base, width, path).X for chunk in chunks], "csr")
    return Chunk(X, labels, None, numbers), Schema(index_base=base)


def read_chunks(source: Source, schema: Schema, wanted: Wanted) -> Iterator[Chunk]:
    """Yield a file's rows as the model with this schema takes them."""
    if schema.words is not None:
        kind, lines = "text", read_lines(source.path, source.options.encoding)
    else:
        kind, lines = _open(source)
    if source.options.id is not None and kind != "table":
        raise InputError("--id names a column, and this file is not a table", source.path)
    if kind == "table":
        yield from TableReader(lines, source, schema, wanted).chunks()
    elif kind == "svmlight":
        base = schema.index_base if source.options.index_base is None else source.options.index_base
        if base is None:
            raise InputError("the model was not trained on svmlight; say --index-base 0 or 1", source.path)
        yield from (
            shifted(chunk, base, wanted.n_features, source.path)
            for chunk in read_svmlight(lines, source.path)
        )
    elif kind == "npz":
        for chunk in read_npz(source.path, wanted.labelled):
            if chunk.X.shape[1] != wanted.n_features:
                raise InputError(
                    f"X has {chunk.X.shape[1]} features, but the model takes {wanted.n_features}", source.path
                )
            yield chunk
    elif schema.words is None:
        raise InputError("it holds text, and the model was trained on numbers", source.path)
    else:
        yield from (
            replace(c, X=schema.featurise(c.X))
            for c in read_labelled_text(lines, source.path, wanted.labelled)
        )
