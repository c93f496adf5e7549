"""Opening a file of any format: whole for training, or in chunks for a trained model."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.data.table import name_key
from rdt_recoc.io.chunk import Chunk, LabelKind, TrainingFile, join_chunks
from rdt_recoc.io.header import expected_names
from rdt_recoc.io.label_cells import find_separator, with_label_lists
from rdt_recoc.io.model_table import read_model_table, takes_one_text
from rdt_recoc.io.npz import read_npz
from rdt_recoc.io.source import Source
from rdt_recoc.io.svmlight import infer_index_base, read_svmlight, renumber_columns, starts_with_counts
from rdt_recoc.io.text_lines import FASTTEXT_LABEL, read_text_lines
from rdt_recoc.io.training_table import read_training_table
from rl_core import InputError
from rl_core.runtime.files.text import Lines

# A label, a tab and a text make a table too.
_Reader = Literal["table", "svmlight", "npz", "lines"]

_SVMLIGHT_SUFFIXES = {".svm", ".svmlight", ".libsvm"}
_SVMLIGHT_ROW = re.compile(r"\s*([-+.,\deE]+\s+)?(qid:\d+\s+)?\d+:[^\s:,]+(\s+\S+:\S+)*\s*(#.*)?\s*")
_COMMENT = re.compile(r"\s*#[^,;\t|]*")
_SAMPLE_LINES = 200
_MAX_HEADER_CHARACTERS = 10_000


def read_training(source: Source, label_kind: LabelKind = "classes") -> TrainingFile:
    """Return all of a labelled file's rows, and how to read others like it."""
    lines = Lines(source.path, source.options.encoding, live=False)
    match _reader_of(source, lines):
        case "table":
            return _read_training_table(lines, source, label_kind)
        case "npz":
            return TrainingFile(join_chunks(read_npz(source.path, label_kind), source.path))
        case "svmlight":
            return _read_training_svmlight(lines, source, label_kind)
        case "lines":
            return TrainingFile(join_chunks(read_text_lines(lines, label_kind), source.path))


def read_chunks(source: Source, schema: Schema, label_kind: LabelKind = None) -> Iterator[Chunk]:
    """Yield a file's rows as the model with this schema takes them, with their labels if those are wanted."""
    path = source.path
    columns = schema.columns
    # Rows that are only scored are not awaited one by one.
    lines = Lines(path, source.options.encoding, live=label_kind is None)
    reader = _reader_of_text(source, lines, schema) if takes_one_text(schema) else _reader_of(source, lines)
    if source.options.id is not None and reader != "table":
        raise InputError("--id names a column, and this file is not a table", path)
    if reader == "table" and label_kind == "lists":
        separator = source.options.separator or schema.conventions.separator
        for chunk in read_model_table(lines, source, schema, label_kind):
            separator = separator or find_separator(chunk, path)
            yield with_label_lists(chunk, separator, path)
    elif reader == "table":
        yield from read_model_table(lines, source, schema, label_kind)
    elif reader == "lines":
        if not takes_one_text(schema):
            raise InputError("it holds text, and the model was trained on other columns", path)
        yield from read_text_lines(lines, label_kind)
    elif not columns.is_plain and any(column.role != "number" for column in columns.inputs):
        raise InputError("it holds only numbers, and the model was trained on other columns", path)
    elif reader == "svmlight":
        given_base = source.options.index_base
        index_base = schema.conventions.index_base if given_base is None else given_base
        if index_base is None:
            raise InputError("the model was not trained on svmlight; say --index-base 0 or 1", path)
        for chunk in read_svmlight(lines, label_kind):
            yield renumber_columns(chunk, index_base, columns.n_inputs, path)
    else:
        for chunk in read_npz(path, label_kind):
            width = chunk.table.numbers.shape[1]
            if width != columns.n_inputs:
                raise InputError(f"X has {width} features, but the model takes {columns.n_inputs}", path)
            yield chunk


def _suffixes(source: Source) -> set[str]:
    return {suffix.lower() for suffix in Path(source.path).suffixes[-2:]}


def _reader_of(source: Source, lines: Lines) -> _Reader:
    """Go by the format that the user gave, or else by what the name or the first lines show."""
    given = source.options.format
    if given is not None and given != "text":
        return given
    if given is None and ".npz" in _suffixes(source):
        return "npz"
    if given is None and _suffixes(source) & _SVMLIGHT_SUFFIXES:
        return "svmlight"
    head = lines.peek(_SAMPLE_LINES)
    rows = [line for line in head if line.lstrip()[:1] not in ("", "#")]
    if _is_fasttext(rows):
        return "lines"
    if given is None and _is_svmlight(head, rows):
        return "svmlight"
    return "table"


def _is_fasttext(head: list[str]) -> bool:
    """Say whether the first row has a label anywhere, or any starts with one: the first may have none."""
    first = next((line for line in head if not line.isspace()), "")
    return bool(FASTTEXT_LABEL.search(first)) or any(map(FASTTEXT_LABEL.match, head))


def _is_svmlight(head: list[str], rows: list[str]) -> bool:
    if starts_with_counts(head):
        return len(rows) == 1 or _is_svmlight([], rows[1:])
    if not rows:
        # Only svmlight has comments, which may be all that a pipe has sent so far. A header has delimiters.
        return any(_COMMENT.fullmatch(line) for line in head)
    # A row whose features are all 0 is a label alone.
    with_features = [row for row in rows if len(row.split()) > 1]
    n_fitting = sum(1 for row in with_features if _SVMLIGHT_ROW.fullmatch(row))
    return 2 * n_fitting >= len(with_features) > 0 and ":" in with_features[0]


def _reader_of_text(source: Source, lines: Lines, schema: Schema) -> _Reader:
    """For a model of one text, tell a table from lines of text, which may hold commas and quotes."""
    options = source.options
    if options.format not in (None, "text"):
        return _reader_of(source, lines)
    head = lines.peek(_SAMPLE_LINES)
    first = next((line for line in head if not line.isspace()), "")
    if _is_fasttext(head) or not first:
        return "lines"
    if (
        options.named_columns
        or options.header
        or 2 * sum("\t" in line for line in head) > len(head)
        or "\t" in first
    ):
        return "table"
    if options.format == "text":
        return "lines"
    cells = [name_key(cell).strip('"') for cell in re.split("[,;|]", first[:_MAX_HEADER_CHARACTERS])]
    # A sentence has a space after its commas, and a header has none.
    is_header = not expected_names(options, schema).isdisjoint(cells) and not re.search("[,;|] ", first)
    return "table" if (is_header and options.header is None) or ".csv" in _suffixes(source) else "lines"


def _read_training_table(lines: Lines, source: Source, label_kind: LabelKind) -> TrainingFile:
    read = read_training_table(lines, source, label_kind)
    if label_kind != "lists":
        return read
    separator = source.options.separator or find_separator(read.rows, source.path)
    rows = with_label_lists(read.rows, separator, source.path)
    return replace(read, rows=rows, conventions=replace(read.conventions, separator=separator))


def _read_training_svmlight(lines: Lines, source: Source, label_kind: LabelKind) -> TrainingFile:
    head = lines.peek(_SAMPLE_LINES)
    chunks = list(read_svmlight(lines, label_kind))
    if not chunks:
        raise InputError("there are no rows in it", source.path)
    index_base = source.options.index_base
    if index_base is None:
        index_base = infer_index_base(chunks, head, source.path)
    n_features = max(1, max(chunk.table.numbers.shape[1] for chunk in chunks) - index_base)
    renumbered = (renumber_columns(chunk, index_base, n_features, source.path) for chunk in chunks)
    return TrainingFile(join_chunks(renumbered, source.path), Conventions(index_base=index_base))
