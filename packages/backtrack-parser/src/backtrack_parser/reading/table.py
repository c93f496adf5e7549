"""From a file of items to a table of reading measures."""

import csv
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import TextIO

from backtrack_parser.io.items import Item, read_items
from backtrack_parser.io.word_rows import WordTable
from backtrack_parser.parser import Parser
from backtrack_parser.reading.measures import WordReading, measure
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.output import as_cell
from rl_core.runtime.files.tables import column_key
from rl_core.runtime.files.text import Lines

_ITEMS_AT_ONCE = 256
_MeasuredRow = tuple[Sequence[str | int], WordReading]


def read_file(
    parser: Parser,
    path: StrPath,
    out: TextIO,
    column: str | None = None,
    encoding: str | None = None,
    as_json: bool = False,
    *,
    item: Sequence[str] = (),
    position: str | None = None,
) -> None:
    """Write a row for each displayed word of a table, or of a text with an item on each line.

    Args:
        column: The table's column of texts or of words. The command ``read`` explains it, with ``item``
            and ``position``.
        as_json: Write a line of JSON for each row, instead of CSV. No cell then needs a guard against
            spreadsheets, so each is exactly as it was given.
    """
    lines = Lines(path, encoding)
    header, items = read_items(lines, column, item, position)
    # One of the user's columns keeps its name, and ours gives way.
    taken = set(map(column_key, header))
    measures = [field.name for field in fields(WordReading)]
    names = header + [f"parser_{name}" if name in taken else name for name in measures]
    rows = (
        _measure_words(parser, items)
        if isinstance(items, WordTable)
        else _measure_items(parser, items, lines)
    )

    if as_json:
        keys = _distinct(names)
        encode = json.JSONEncoder(ensure_ascii=False).encode
        for cells, word in rows:
            out.write(encode(dict(zip(keys, [*cells, *vars(word).values()], strict=True))) + "\n")
        return
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(as_cell, names))
    for cells, word in rows:
        writer.writerow(map(as_cell, [*cells, *vars(word).values()]))


def _measure_items(parser: Parser, items: Iterator[Item], lines: Lines) -> Iterator[_MeasuredRow]:
    for batch in lines.batches(items, _ITEMS_AT_ONCE):
        texts = list(dict.fromkeys(item.text for item in batch))
        readings = dict(zip(texts, measure(parser, texts), strict=True))
        for cells, text, line, position in batch:
            words = readings[text]
            if position is None:
                yield from ((cells, word) for word in words)
            elif 1 <= position <= len(words):
                yield cells, words[position - 1]
            else:
                cause = f"there is no word {position}: the text's words count from 1 to {len(words)}"
                raise InputError(cause, lines.path, line)


def _measure_words(parser: Parser, table: WordTable) -> Iterator[_MeasuredRow]:
    """Yield the table's own rows in their order, each item being read once however many people saw it."""
    # No item is known to be whole before the last row, and an eye tracker's table can outgrow memory.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        waiting.writelines(json.dumps(row) + "\n" for row in table)
        texts = table.texts()
        measured = measure(parser, [list(words.values()) for words in texts.values()])
        readings = {
            item: dict(zip(positions, words, strict=True))
            for (item, positions), words in zip(texts.items(), measured, strict=True)
        }
        waiting.seek(0)
        for cells, item, position in map(json.loads, waiting):
            yield cells, readings[tuple(item)][position]


def _distinct(names: list[str]) -> list[str]:
    """Return the names with a number after any that repeats, since an object has each key once."""
    keys: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        while name in keys:
            name = f"{name}_{number}"
        keys[name] = None
    return list(keys)
