"""A table for a trained model: where in it the model's columns are."""

from collections.abc import Iterator

from rdt_recoc.data.roles import ROW_NAMES, TEXT_NAMES
from rdt_recoc.data.schema import Schema
from rdt_recoc.data.table import Column, name_key
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.source import LABEL_NAMES, Source
from rdt_recoc.io.table import Layout, TableFile
from rl_core import InputError
from rl_core.runtime.files.text import Lines


def takes_one_text(schema: Schema) -> bool:
    return schema.columns.n_inputs == 1 and schema.columns.inputs[0].role == "text"


def read_model_table(lines: Lines, source: Source, schema: Schema, label_kind: LabelKind) -> Iterator[Chunk]:
    file = TableFile(lines, source, schema)
    layout = _Matcher(file, schema).layout(needs_label=label_kind is not None)
    file.allow_delimiters_in_text(layout)
    for records in file.batches():
        yield file.chunk(records, layout, label_kind)


class _Matcher:
    """Finds a model's columns by their names or, where those are lacking, by their order."""

    def __init__(self, file: TableFile, schema: Schema) -> None:
        self.file = file
        self.schema = schema
        self.header = file.header
        self.source = file.source
        self.inputs = schema.columns.inputs
        options = file.source.options
        self.id = None if options.id is None else self._find(options.id)
        if options.label is not None:
            self.label: int | None = self._find(options.label)
        else:
            own_names = {name_key(column.name or "") for column in self.inputs}
            trained = [schema.conventions.label] if isinstance(schema.conventions.label, str) else []
            self.label = self.header.first_named([*trained, *(n for n in LABEL_NAMES if n not in own_names)])
        unused = {self.label, self.id, *map(self._find, options.ignore)}
        unused |= {column for column, name in enumerate(self.header.names) if name_key(name) in ROW_NAMES}
        self.others = [column for column in range(self.header.width) if column not in unused]

    def _find(self, name: str) -> int:
        return self.header.find(name, self.source)

    def layout(self, needs_label: bool) -> Layout:
        if takes_one_text(self.schema):
            features = [self._text_column()]
            rest = [column for column in self.others if column not in features]
            if self.label is None and len(rest) == 1:
                self.label = rest[0]
        elif self.header.names and self.inputs[0].name is not None:
            features = self._by_name()
        else:
            features = self._by_order()
        if needs_label and self.label is None:
            raise InputError("it has no label column; give its name or number with --label", self.source.path)
        pairs = list(zip(features, self.inputs, strict=True))
        numbers = [place for place, column in pairs if column.role == "number"]
        strings = [place for place, column in pairs if column.role != "number"]
        return Layout(numbers, strings, self.label, self.id)

    def _by_name(self) -> list[int]:
        places = {name_key(name): place for place, name in enumerate(self.header.names)}
        for column in self.inputs:
            if name_key(column.name or "") not in places:
                cause = f"it lacks the column {column.name!r}, which the model was trained on"
                raise InputError(cause, self.source.path)
        return [places[name_key(column.name or "")] for column in self.inputs]

    def _by_order(self) -> list[int]:
        """Take the model's columns alone, or else a table that is laid out as the training file was."""
        if len(self.others) == len(self.inputs):
            return self.others
        trained_label = self.schema.conventions.label
        if self.label is None and isinstance(trained_label, int) and trained_label - 1 in self.others:
            self.label = trained_label - 1
            self.others.remove(self.label)
            if len(self.others) == len(self.inputs):
                return self.others
            places = [(column.position or 0) - 1 for column in self.inputs]
            if set(places) <= set(self.others) and self.header.width == max(trained_label, max(places) + 1):
                return places
        cause = f"it has {len(self.others)} feature columns, but the model takes {len(self.inputs)}"
        raise InputError(f"{cause}; name any others with --label, --id or --ignore", self.source.path)

    def _text_column(self) -> int:
        [column] = self.inputs
        if self.source.options.text:
            return self._find(self.source.options.text[0])
        named = self.header.first_named([*filter(None, [column.name]), *TEXT_NAMES])
        if named is not None and named != self.label:
            return named
        if len(self.others) == 1:
            return self.others[0]
        if len(self.others) == 2 and not self.header.names:
            return self._text_of_two(column)
        cause = "it is not clear which column holds the text; give its name or number with --text"
        raise InputError(cause, self.source.path)

    def _text_of_two(self, column: Column) -> int:
        """Without a header, the text comes second, unless the first column is the one that has sentences."""
        first, second = self.others
        self.file.allow_delimiters_in_text(Layout([], [second], None, None))
        left, right = self.file.cells.read(self.file.first, [], self.others).strings
        has_sentences = [any(len(cell.split()) > 1 for cell in cells) for cells in (left, right)]
        if has_sentences == [True, False]:
            return first
        if self.file.cells.delimiter != "\t" and has_sentences != [False, True]:
            cause = "it has two columns and no header; see --text, or --input text for lines of text"
            raise InputError(cause, self.source.path)
        was_first = column.name is None and column.position == first + 1
        return first if was_first and has_sentences != [False, True] else second
