"""A table for training: what each of its columns is for."""

from dataclasses import replace

import numpy as np

from rdt_recoc.arrays import FloatArray
from rdt_recoc.data.roles import ROW_NAMES, counts_rows, is_id, role_of_strings
from rdt_recoc.data.schema import Conventions
from rdt_recoc.data.table import Column, Role, Table, name_key
from rdt_recoc.io.chunk import Chunk, LabelKind, TrainingFile, join_chunks
from rdt_recoc.io.label_column import Sample, find_label
from rdt_recoc.io.numerals import holds_numbers
from rdt_recoc.io.records import Records
from rdt_recoc.io.source import Source
from rdt_recoc.io.table import Layout, TableFile
from rl_core import InputError
from rl_core.runtime.files.text import Lines

_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_ROWS = 50
_TOTALS = ("total", "totals", "grand total", "sum")


def read_training_table(lines: Lines, source: Source, label_kind: LabelKind) -> TrainingFile:
    file = TableFile(lines, source, known=None)
    batches = list(file.batches())
    if not batches:
        raise InputError("there are no rows in it", source.path)
    # Until the columns have roles, a spare tab is taken to be in a text.
    file.allow_delimiters_in_text(Layout([], [file.header.width - 1], None, None))
    choice = _Choice(file, _sample(file, batches))
    layout = choice.layout(label_kind)
    file.allow_delimiters_in_text(layout)
    _refuse_a_total(file, batches, choice.sample)
    for column in layout.numbers:
        file.cells.numerals.learn_mark(choice.sample[column])
    rows = join_chunks([file.chunk(records, layout, label_kind) for records in batches], source.path)
    assert layout.label is not None
    label = file.header.names[layout.label] if file.header.names else layout.label + 1
    return TrainingFile(
        replace(rows, table=choice.with_roles(rows, layout)), Conventions(label), choice.left_out
    )


def _sample(file: TableFile, batches: list[Records]) -> list[list[str]]:
    """Return each column's cells in some rows from all over the file."""
    wanted = max(_MIN_SAMPLE_ROWS, min(_SAMPLE_ROWS, _SAMPLE_CELLS // file.header.width))
    stride = 1 + sum(len(records.texts) for records in batches) // wanted
    texts = [text for records in batches for text in records.texts[::stride]]
    lines = [line for records in batches for line in records.lines[::stride]]
    return file.cells.read(Records(texts, lines), [], range(file.header.width)).strings


def _refuse_a_total(file: TableFile, batches: list[Records], sample: list[list[str]]) -> None:
    """Refuse a last row that is called a total, unless other rows are called that too."""
    filled = [place for place, text in enumerate(batches[-1].texts) if text.strip(',;|\t" \n')]
    if not filled or file.header.width == 1:
        return
    last = batches[-1].select(filled[-1:])
    cells = file.cells.read(last, [], range(file.header.width)).strings
    for [cell], others in zip(cells, sample, strict=True):
        if (
            name_key(cell).rstrip(":") in _TOTALS
            and others.count(cell) <= 1
            and any(map(holds_numbers, sample))
        ):
            raise InputError("the last row looks like a total; remove it", file.source.path, last.lines[0])


class _Choice:
    """Gives each column its part, from the user's options or else from its cells.

    Attributes:
        left_out: Why each column that is neither the label nor a feature is not, by its name.
    """

    def __init__(self, file: TableFile, sample: list[list[str]]) -> None:
        self.file = file
        self.sample = sample
        self.header = file.header
        self.path = file.source.path
        self.titles = file.header.titles
        self.left_out: dict[str, str] = {}
        options = file.source.options
        self.given_roles: dict[int, Role] = {}
        flags: dict[Role, tuple[str, ...]] = {
            "number": options.number,
            "category": options.category,
            "text": options.text,
        }
        for role, names in flags.items():
            self.given_roles |= dict.fromkeys(map(self._find, names), role)
        # With --input text, what follows the label is a text even if it is made of digits.
        self.are_numbers = [options.format != "text" and holds_numbers(cells) for cells in sample]
        for column, role in self.given_roles.items():
            self.are_numbers[column] = role == "number"

    def _find(self, name: str) -> int:
        return self.header.find(name, self.file.source)

    def _name(self, column: int) -> str | None:
        return self.header.names[column] if self.header.names else None

    def _leave_out(self, column: int, reason: str) -> None:
        self.left_out[self.titles[column] or str(column + 1)] = reason

    def layout(self, label_kind: LabelKind) -> Layout:
        options = self.file.source.options
        unused = dict.fromkeys(map(self._find, options.ignore), "ignored")
        for column, name in enumerate(self.header.names):
            if name_key(name) in ROW_NAMES and column not in self.given_roles:
                unused[column] = "id"
        if options.id is not None:
            unused[self._find(options.id)] = "id"
        candidates = [column for column in range(self.header.width) if column not in unused]
        free = [column for column in candidates if self.given_roles.get(column, "text") == "text"]
        label = find_label(self.file, Sample(self.sample, self.are_numbers), free, label_kind)
        for column, reason in unused.items():
            if column != label:
                self._leave_out(column, reason)
        features = [column for column in candidates if column != label]
        if not features:
            raise InputError("there is no feature column beside the label", self.path)
        numbers = [column for column in features if self.are_numbers[column]]
        strings = [column for column in features if not self.are_numbers[column]]
        return Layout(numbers, strings, label, id=None)

    def with_roles(self, rows: Chunk, layout: Layout) -> Table:
        """Return the table with each column's role, and without those that only name the rows."""
        matrix = rows.table.numbers
        assert isinstance(matrix, np.ndarray)
        cells: dict[int, FloatArray | list[str]] = dict(zip(layout.numbers, matrix.T, strict=True))
        for column, strings in zip(layout.strings, rows.table.strings, strict=True):
            cells[column] = strings
            # The sample may have held nothing but this column's gaps.
            if not any(self.sample[column]) and column not in self.given_roles and holds_numbers(strings):
                cells[column] = self.file.cells.to_numbers({column: strings}, rows.lines)[:, 0]
        kept = [
            column for column in sorted(cells) if len(cells) == 1 or self._is_feature(column, cells[column])
        ]
        if not kept:
            raise InputError("there is no feature column beside the label and the ids", self.path)
        columns = []
        for column in kept:
            own = cells[column]
            role = "number" if isinstance(own, np.ndarray) else role_of_strings(own, len(kept) == 1)
            columns.append(Column(self.given_roles.get(column, role), self._name(column), column + 1))
        number_columns = [column for column in kept if isinstance(cells[column], np.ndarray)]
        if number_columns != layout.numbers:
            matrix = np.array([cells[column] for column in number_columns]).reshape(-1, len(matrix)).T
        return Table(matrix, [own for column in kept if isinstance(own := cells[column], list)], columns)

    def _is_feature(self, column: int, cells: FloatArray | list[str]) -> bool:
        if column in self.given_roles:
            return True
        if isinstance(cells, list) and not any(cells):
            self._leave_out(column, "empty")
            return False
        if is_id(self._name(column), cells):
            self._leave_out(column, "id")
            return False
        if isinstance(cells, np.ndarray) and counts_rows(cells):
            title = self.titles[column]
            cause = (
                f"column {title} looks like the rows' serial numbers; say --id {title} or --number {title}"
            )
            raise InputError(cause, self.path)
        return True
