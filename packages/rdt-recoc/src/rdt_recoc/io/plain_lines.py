"""A table's regular lines, by numpy's parser, which is several times as fast as one of cells."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from rdt_recoc.arrays import Float64Array


class PlainLines:
    """Reads only what can mean one thing. ``TableReader`` takes all else, and finds any mistake."""

    def __init__(
        self, delimiter: str, width: int, features: Sequence[int], texts: Sequence[int], decimal_comma: bool
    ) -> None:
        self.delimiter, self.texts, self.decimal_comma = delimiter, texts, decimal_comma
        numeric = set(features).difference(texts)
        self.is_possible = len(numeric) == len(features) and not (decimal_comma and delimiter == ",")
        self.order = None if sorted(features) == list(features) else np.argsort(np.argsort(features))
        fields: list[tuple[object, ...]] = []
        self.runs = []
        for are_numbers, group in groupby(range(width), numeric.__contains__):
            columns = list(group)
            if are_numbers:
                self.runs.append(str(columns[0]))
                fields.append((self.runs[-1], np.float64, (len(columns),)))
            else:
                fields += [(str(column), object if column in texts else "U1") for column in columns]
        self.row_type = np.dtype(fields)
        edge = re.escape(delimiter) + r"\n"
        self.quoted_cell = re.compile(rf'"(?<![^{edge}]")[^"{edge}]*"(?![^{edge}])')

    def read(self, lines: list[str]) -> tuple[Float64Array, dict[int, list[str]]] | None:
        """Return the features, and the cells of each column of ``texts``; or ``None``."""
        text = given = "".join(lines)
        if not self.is_possible or text.isspace() or (self.decimal_comma and "." in text):
            return None
        if '"' in text:
            if 2 * len(self.quoted_cell.findall(text)) != text.count('"'):
                return None
            text = text.replace('"', "")
        if self.decimal_comma:
            text = text.replace(",", ".")
        try:
            rows = np.loadtxt(
                lines if text is given else text.split("\n"), self.row_type, None, self.delimiter, ndmin=1
            )
        except ValueError:
            return None
        X = np.concatenate([rows[run] for run in self.runs], 1)
        cells = {column: list(map(str.strip, rows[str(column)].tolist())) for column in self.texts}
        if len(X) != len(lines) or not np.isfinite(X).all() or not all(map(all, cells.values())):
            return None
        if self.decimal_comma:
            cells = {column: [cell.replace(".", ",") for cell in own] for column, own in cells.items()}
        return X if self.order is None else X[:, self.order], cells
