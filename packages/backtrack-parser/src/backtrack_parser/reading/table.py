"""From a file of items to a table of reading measures."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import TextIO

from backtrack_parser.io.items import Item, read_items
from backtrack_parser.parser import Parser
from backtrack_parser.reading.measures import WordReading, read
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import as_cell
from rl_core.runtime.files.tables import column_key
from rl_core.runtime.files.text import Lines

_ITEMS_AT_ONCE = 256


def read_file(
    parser: Parser,
    path: StrPath,
    out: TextIO,
    column: str | None = None,
    encoding: str | None = None,
    as_json: bool = False,
) -> None:
    """Write a row for each displayed word of a table of items, or of a text with an item on each line.

    Args:
        as_json: Write a line of JSON for each row, instead of CSV. No cell then needs a guard against
            spreadsheets, so each is exactly as it was given.
    """
    lines = Lines(path, encoding)
    header, items = read_items(lines, column)
    # One of the user's columns keeps its name, and ours gives way.
    taken = set(map(column_key, header))
    measures = [field.name for field in fields(WordReading)]
    names = header + [f"parser_{name}" if name in taken else name for name in measures]
    readings = _readings(parser, lines.batches(items, _ITEMS_AT_ONCE))

    if as_json:
        keys = _distinct(names)
        encode = json.JSONEncoder(ensure_ascii=False).encode
        for item, words in readings:
            for word in words:
                out.write(encode(dict(zip(keys, [*item.cells, *vars(word).values()], strict=True))) + "\n")
        return
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(as_cell, names))
    for item, words in readings:
        cells = [as_cell(cell) for cell in item.cells]
        writer.writerows([*cells, *map(as_cell, vars(word).values())] for word in words)


def _readings(parser: Parser, batches: Iterable[list[Item]]) -> Iterator[tuple[Item, list[WordReading]]]:
    for items in batches:
        yield from zip(items, read(parser, [item.text for item in items]), strict=True)


def _distinct(names: list[str]) -> list[str]:
    """Return the names with a number after any that repeats, since an object has each key once."""
    keys: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        while name in keys:
            name = f"{name}_{number}"
        keys[name] = None
    return list(keys)
