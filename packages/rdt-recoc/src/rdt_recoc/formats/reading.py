"""Opening a file of any format: whole for training, or in chunks for a trained model."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy import sparse

from rdt_recoc.dataset import chunks_of
from rdt_recoc.formats.labelled_text import read_labelled_text
from rdt_recoc.formats.schema import Schema
from rdt_recoc.formats.source import CHUNK_ROWS, Chunk, Source, Wanted
from rdt_recoc.formats.svmlight import read_svmlight, shifted
from rdt_recoc.formats.table import TableReader
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.text import read_bytes, read_lines

_SVMLIGHT_ROW = re.compile(r"\s*[-+.,\deE]+\s+(qid:\d+\s+)?\d+:\S+(\s+\S+:\S+)*\s*(#.*)?\s*")
_TEXT_ROW = re.compile(r"[^\t]+\t[^\t]*[^\W\deE][^\t]*")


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
        return _read_npz(path, labelled=True), schema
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
        whole = _read_npz(source.path, wanted.labelled)
        if whole.X.shape[1] != wanted.n_features:
            raise InputError(
                f"X has {whole.X.shape[1]} features, but the model takes {wanted.n_features}", source.path
            )
        for rows in chunks_of(len(whole.X), CHUNK_ROWS):
            yield Chunk(whole.X[rows], None if whole.labels is None else whole.labels[rows])
    elif schema.words is None:
        raise InputError("it holds text, and the model was trained on numbers", source.path)
    else:
        yield from (
            replace(c, X=schema.featurise(c.X))
            for c in read_labelled_text(lines, source.path, wanted.labelled)
        )


def _read_npz(path: StrPath, labelled: bool) -> Chunk:
    content = io.BytesIO(read_bytes(path))
    try:
        with np.load(content, allow_pickle=False) as arrays:
            X, y = arrays["X"], arrays["y"] if labelled else None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"is not an .npz file with plain arrays X{' and y' * labelled}", path) from error
    if X.ndim < 2 or not X.size or X.dtype.kind not in "biuf":
        raise InputError(f"X must be a matrix of numbers, not {X.dtype} {X.shape}", path)
    X = X.reshape(len(X), -1).astype(np.promote_types(X.dtype, np.float32), copy=False)
    if not (finite := np.isfinite(X).all(1)).all():
        raise InputError(f"row {finite.argmin()} of X holds NaN or an infinity", path)
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise InputError(
            f"y has shape {y.shape}: each row needs one label, and multi-label files are not supported", path
        )
    return Chunk(X) if y is None else Chunk(X, y.ravel().astype(str if y.dtype.kind == "S" else y.dtype))
