"""From a file of items to a table of reading measures."""

import csv
import re
from collections.abc import Iterator
from dataclasses import fields
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from backtrack_parser.parser import Parser
from backtrack_parser.reading.measures import WordReading, read
from rl_core.runtime.errors import InputError, StrPath, at_line
from rl_core.runtime.output import as_cell
from rl_core.runtime.tables import Records, column_key
from rl_core.runtime.text import read_lines

_TEXT_COLUMNS, _ITEMS_AT_ONCE = ("sentence", "text"), 256


def _items(
    path: StrPath, column: str | None, encoding: str | None
) -> tuple[list[str], Iterator[tuple[list[str], str]]]:
    """Return the header of a file of items, and each one's cells and text."""
    lines = read_lines(path, encoding)
    head = list(islice(lines, 10))
    wanted = _TEXT_COLUMNS if column is None else (column_key(column),)
    named = any(
        column_key(cell.strip('"\n')) in wanted
        for line in head[:3]
        for cell in re.split("[,;\t|]", line)
        if re.search("[,;\t|]", line)
    )
    lines = chain(head, lines)
    if (
        column is None
        and not named
        and not {".csv", ".tsv"} & {suffix.lower() for suffix in Path(path).suffixes}
    ):
        return ["line"], (([str(number)], line) for number, line in enumerate(lines, 1) if line.strip())
    records = iter(Records(lines, path))
    for _, header in islice(records, 10):
        if places := [place for place, name in enumerate(header) if column_key(name) in wanted]:
            break
    else:
        raise InputError(
            f"no column is named {' or '.join(wanted)}; name the one with the text by --column", path
        )
    if len(places) > 1:
        raise InputError(
            f"both {header[places[0]]} and {header[places[1]]} could hold the text; see --column", path
        )

    def rows() -> Iterator[tuple[list[str], str]]:
        for line, row in records:
            cells = row[: len(header)] + [""] * (len(header) - len(row))
            with at_line(path, line):
                if "".join(row[len(header) :]).strip():
                    raise InputError(
                        f"the row has {len(row)} cells, not {len(header)}; quote a text that holds commas"
                    )
                if not cells[places[0]].strip():
                    raise InputError(f"the column {header[places[0]]} is empty")
            yield cells, cells[places[0]]

    return header, rows()


def read_file(
    parser: Parser, path: StrPath, out: TextIO, column: str | None = None, encoding: str | None = None
) -> None:
    """Write a CSV row for each displayed word of a table of items, or of a text with an item a line."""
    (header, items), writer = _items(path, column, encoding), csv.writer(out, lineterminator="\n")
    # One of the user's columns keeps its name, and ours gives way.
    taken = set(map(column_key, header))
    ours = [f"parser_{field.name}" if field.name in taken else field.name for field in fields(WordReading)]
    writer.writerow(map(as_cell, [*header, *ours]))
    while batch := list(islice(items, _ITEMS_AT_ONCE)):
        for (cells, _), words in zip(batch, read(parser, [text for _, text in batch]), strict=True):
            given = list(map(as_cell, cells))
            writer.writerows([*given, *map(as_cell, vars(word).values())] for word in words)
