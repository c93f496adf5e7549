"""CSV and TSV: which row is the header, which column is the label, and cells as numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

import numpy as np

from rdt_recoc.arrays import Float64Array
from rdt_recoc.data.columns import NumberColumns
from rdt_recoc.data.schema import Schema
from rdt_recoc.io.chunk import Chunk
from rdt_recoc.io.plain_lines import PlainLines
from rdt_recoc.io.source import CHUNK_ROWS, LABEL_NAMES, Source
from rl_core import InputError
from rl_core.runtime.files.tables import Records, column_key
from rl_core.runtime.files.text import Lines

Record = tuple[int, list[str]]
_SAMPLE = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A comma that cannot be separating thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(0?,\d+|\d+,(\d{1,2}|\d{4,}))")
# What pandas and R call the row numbers that they write.
_ROW_NAMES = ("", "id", "unnamed: 0")


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip().replace("\u2212", "-")) is not None


class TableReader:
    """Reads a training file (no ``known`` schema), or a file for a trained model."""

    def __init__(self, lines: Lines, source: Source, known: Schema | None, labelled: bool) -> None:
        self.path, self.options = source.path, source.options
        self.table = Records(lines)
        # Rows to predict are answered as they come, so their sample ends at a pause.
        sample = list(islice(self.table, _SAMPLE)) if labelled else self._take(_SAMPLE)
        self.header, body = self._split_header(sample, known)
        self.body, self.width, self.delimiter = body, len(self.header or body[0][1]), self.table.delimiter
        self.id = None if self.options.id is None else self._find(self.options.id)
        self.label, self.features = (
            self._training_columns(body) if known is None else self._model_columns(known, labelled)
        )
        self.decimal_comma = False
        self.has_answered_a_point = False

    def _take(self, count: int) -> list[Record]:
        """Return this many records, or fewer at a pause or at the end."""
        return next(self.table.lines.batches(self.table, count), [])

    def _learn_decimal_mark(self, records: list[Record]) -> None:
        """Look for decimal commas in some of the first rows, unless earlier ones were read with points."""
        if self.has_answered_a_point:
            return
        cells = [row[column].strip() for _, row in records for column in self.features if column < len(row)]
        # With semicolons between cells, a comma is never a thousands mark.
        self.decimal_comma |= any(
            "," in cell if self.delimiter == ";" else _DECIMAL_COMMA.fullmatch(cell) for cell in cells
        )
        self.has_answered_a_point = any("." in cell for cell in cells)

    @property
    def schema(self) -> Schema:
        label = None if self.label is None else self._name(self.label)
        n_features = len(self.features)
        if self.header:
            return Schema(NumberColumns(n_features, [self.header[column] for column in self.features]), label)
        return Schema(NumberColumns(n_features, positions=[column + 1 for column in self.features]), label)

    def _name(self, column: int) -> str | int:
        return self.header[column] if self.header else column + 1

    def _split_header(self, sample: list[Record], known: Schema | None) -> tuple[list[str], list[Record]]:
        if not sample:
            raise InputError("there are no rows in it", self.path)
        # Spreadsheets pad rows with empty cells; a title is text that fills few of the columns.
        filled = [sum(map(bool, map(str.strip, row))) for _, row in sample]
        usual = Counter(reversed(filled)).most_common(1)[0][0]
        start = next(
            i for i, (_, row) in enumerate(sample) if 2 * filled[i] > usual or any(map(_is_number, row[1:]))
        )
        (line, first), body = sample[start], sample[start + 1 :]
        names = {
            *LABEL_NAMES,
            *(
                column_key(n)
                for n in (known.label if known else None, self.options.label, self.options.id)
                if isinstance(n, str) and not n.isdigit()
            ),
        }
        texts = [column for column, cell in enumerate(first) if cell.strip() and not _is_number(cell)]
        over_numbers = [c for c in texts if all(_is_number(row[c]) for _, row in body[:5] if c < len(row))]
        # One word among numbers is a mistyped cell or a label, not a header.
        named = len(over_numbers) > 1 or (over_numbers and len(texts) >= filled[start] - 1 and body)
        if known is not None and not body:
            # With no row under it to compare with, a line is a header only if it cannot be a row.
            column_names = set(map(column_key, known.columns.names or ()))
            named = len(texts) == filled[start] or any(column_key(first[c]) in column_names for c in texts)
        same_numerals = known is not None and known.columns.names == [cell.strip() for cell in first]
        if not (named or same_numerals or any(column_key(cell) in names for cell in first)):
            return [], sample[start:]
        header = [cell.strip() for cell in first]
        if repeated := [
            name for name, count in Counter(map(column_key, header)).items() if name and count > 1
        ]:
            raise InputError(f"two columns are named {repeated[0]!r}", self.path, line)
        return header, body

    def _find(self, name: str | int) -> int:
        keys = list(map(column_key, self.header))
        if column_key(str(name)) in keys:
            return keys.index(column_key(str(name)))
        if str(name).isdigit() and 1 <= int(name) <= self.width:
            return int(name) - 1
        has = f"the columns are {', '.join(self.header[:12])}" if self.header else "there is no header"
        raise InputError(f"no column is named {name!r}; {has}{', …' * (len(self.header) > 12)}", self.path)

    def _named_label(self, *names: str | int | None) -> int | None:
        if self.options.label is not None:
            return self._find(self.options.label)
        keys = list(map(column_key, self.header))
        return next(
            (
                keys.index(column_key(n))
                for n in (*names, *LABEL_NAMES)
                if isinstance(n, str) and column_key(n) in keys
            ),
            None,
        )

    def _others(self, label: int | None) -> list[int]:
        skipped = {
            label,
            self.id,
            *map(self._find, self.options.ignore),
            *(c for c, name in enumerate(self.header) if column_key(name) in _ROW_NAMES),
        }
        return [column for column in range(self.width) if column not in skipped]

    def _training_columns(self, body: list[Record]) -> tuple[int, list[int]]:
        if (
            self.options.label is None
            and len(rivals := [n for n in self.header if column_key(n) in LABEL_NAMES]) > 1
        ):
            raise InputError(
                f"both {rivals[0]} and {rivals[1]} could be the label; choose with --label", self.path
            )
        label = self._named_label()
        if label is None:
            texts = [
                c
                for c in self._others(None)
                if not any(_is_number(row[c]) for _, row in body if c < len(row))
            ]
            if len(texts) != 1:
                raise InputError(
                    "no column is named label, class or target; give its name or number with --label",
                    self.path,
                )
            label = texts[0]
        if not (features := self._others(label)):
            raise InputError("there is no feature column beside the label", self.path)
        return label, features

    def _model_columns(self, known: Schema, labelled: bool) -> tuple[int | None, list[int]]:
        label = self._named_label(known.label)
        names = known.columns.names
        n_features = known.columns.n_features
        if self.header and names:
            places = {column_key(name): column for column, name in enumerate(self.header)}
            if missing := [name for name in names if column_key(name) not in places]:
                raise InputError(
                    f"it lacks the column {missing[0]!r}, which the model was trained on", self.path
                )
            features = [places[column_key(name)] for name in names]
        else:
            if label is None and isinstance(known.label, int) and len(self._others(None)) > n_features:
                label = known.label - 1
            features = self._others(label)
            if len(features) != n_features:
                cause = f"it has {len(features)} feature columns, but the model takes {n_features}"
                raise InputError(f"{cause}; give any label's column with --label", self.path)
        if labelled and label is None:
            raise InputError("it has no label column; give its name or number with --label", self.path)
        return label if labelled else None, features

    def chunks(self) -> Iterator[Chunk]:
        n_sampled = 0
        records = self.body or self._take(_SAMPLE)
        while records:
            self._learn_decimal_mark(records)
            yield self._chunk_of(records)
            n_sampled += len(records)
            records = self._take(_SAMPLE - n_sampled) if n_sampled < _SAMPLE else []
        texts = [column for column in (self.label, self.id) if column is not None]
        plain = PlainLines(self.delimiter, self.width, self.features, texts, self.decimal_comma)
        while lines := self.table.lines.peek(max(16, min(CHUNK_ROWS, 2**20 // self.width))):
            if (read := plain.read(lines)) is not None:
                X, cells = read
                labels, ids = ([] if column is None else cells[column] for column in (self.label, self.id))
                yield Chunk(X, labels, ids, self.table.take_lines(len(lines)))
            elif records := self._take(len(lines)):
                yield self._chunk_of(records)

    def _chunk_of(self, records: list[Record]) -> Chunk:
        lines, rows = [line for line, _ in records], [row for _, row in records]
        for line, row in records:
            if len(row) != self.width:
                self._even_out(line, row)
        labels = [] if self.label is None else [row[self.label].strip() for row in rows]
        if not all(labels):
            raise InputError("the label is empty", self.path, lines[labels.index("")])
        try:
            cells = list(map(itemgetter(*self.features), rows))
            X = None if self.decimal_comma else np.array(cells, np.float64)
        except ValueError:
            X = None
        if X is None or not np.isfinite(X).all():
            X = self._cell_by_cell(records)
        ids = [] if self.id is None else [row[self.id].strip() for row in rows]
        return Chunk(X.reshape(len(rows), -1), labels, ids, lines)

    def _even_out(self, line: int, row: list[str]) -> None:
        spare = row[self.width :] if len(row) > self.width else self.header[len(row) :] or ["missing"]
        if "".join(spare).strip():
            raise InputError(f"the row has {len(row)} cells, not {self.width}", self.path, line)

    def _cell_by_cell(self, records: list[Record]) -> Float64Array:
        X = np.empty((len(records), len(self.features)))
        for number, (line, row) in enumerate(records):
            for place, column in enumerate(self.features):
                cell = row[column].strip().replace("\u2212", "-")
                # Where commas mark decimals, a point may mark thousands, and the other way round.
                if (
                    not _is_number(cell)
                    or ("." if self.decimal_comma else ",") in cell
                    or not np.isfinite(value := float(cell.replace(",", ".")))
                ):
                    found = f"holds {cell[:40]!r}, which is not a plain number" if cell else "is empty"
                    cause = f"column {self._name(column)} {found}"
                    raise InputError(f"{cause}; correct it, or leave it out with --ignore", self.path, line)
                X[number, place] = value
        return X
