"""The items of a reading experiment: the rows of a table, or the lines of a text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from backtrack_parser.io.detection import suffixes_of
from backtrack_parser.io.word_rows import Row, WordTable, whole_number
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.tables import Records, column_key
from rl_core.runtime.files.text import Lines

# The names that experiments give their columns, without case, spaces or signs. Earlier ones are preferred.
_TEXT_COLUMNS = ("sentence", "text")
_WORD_COLUMNS = ("word", "token", "ialabel", "region", "segment")
_ITEM_COLUMNS = (
    *("item", "itemid", "itemnumber", "story", "storyid", "textid"),
    *("sentenceid", "sentid", "sentencenumber", "condition", "cond"),
)
_POSITION_COLUMNS = (
    *("zone", "position", "wordposition", "wordnumber", "wordnum", "wordindex", "wordid"),
    *("wordpos", "wordno", "iaid", "regionnumber"),
)
_IDENTIFIER = re.compile(r"[A-Za-z_.-]*\d[\w.-]*", re.ASCII)
_DELIMITER = re.compile("[,;\t|]")
# A header may stand under a title. Within the first few lines, it even shows that the file is a table.
_MAX_HEADER_ROW = 10
_MAX_TELLING_LINE = 3
# The first rows show whether each holds a single word.
_MIN_SAMPLE = 3
_MAX_SAMPLE = 50


class Item(NamedTuple):
    """A text, with the cells that identify it.

    Attributes:
        line: Where it stands in the file.
        position: The one word of it that the row is about, from 1; or ``None`` for all of them.
    """

    cells: list[str] | list[int]
    text: str
    line: int
    position: int | None = None


def read_items(
    lines: Lines, column: str | None = None, item: Sequence[str] = (), position: str | None = None
) -> tuple[list[str], Iterator[Item] | WordTable]:
    """Return the names of the cells, and the items; or the table, if it has a word on each row.

    Args:
        column: The table's column of texts or of words, if it has none of the usual names.
        item: The columns that say which item a row's word is in.
        position: The column that numbers the words of an item.
    """
    path = lines.path
    has_header = any(map(_is_header, lines.peek(_MAX_TELLING_LINE)))
    is_named_table = not suffixes_of(path).isdisjoint({".csv", ".tsv"})
    if not (column or item or position or has_header or is_named_table):
        return ["line"], _items_of_lines(lines)
    records = iter(Records(lines))
    header, text_column = _find_header(records, column, bool(item), path)
    rows = _checked_rows(records, header, text_column, path)
    item_columns = [_column_named(name, header, path) for name in item]
    position_column = None if position is None else _column_named(position, header, path)

    names = [_plain(name) for name in header]
    word_column: int | None = text_column
    if not item and names[text_column] not in _WORD_COLUMNS:
        sample = next(lines.batches(rows, _MAX_SAMPLE), [])
        rows = chain(sample, rows)
        word_column = _find_words(names, text_column, [cells[text_column] for _, cells in sample])
    if word_column is None:
        return header, _items_of_rows(rows, text_column, position_column, path)
    return header, _word_table(rows, header, word_column, item_columns, position_column, path)


def _find_words(names: list[str], text_column: int, texts: list[str]) -> int | None:
    """Return the column of words, if the first cells of ``text_column`` are not whole texts."""
    if texts and all(_IDENTIFIER.fullmatch(text.strip()) for text in texts):
        return _first_named(names, _WORD_COLUMNS)
    return text_column if names[text_column] != "sentence" and _are_single_words(texts) else None


def _first_named(names: list[str], wanted: tuple[str, ...]) -> int | None:
    return next((names.index(name) for name in wanted if name in names), None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", column_key(name))


def _is_header(line: str) -> bool:
    # A clause of running text may be "text." but a column's name does not end in a sign.
    names = {_plain(cell) for cell in _DELIMITER.split(line) if cell.strip('"\n ')[-1:].isalnum()}
    if _DELIMITER.search(line) and not names.isdisjoint(_TEXT_COLUMNS):
        return True
    return not (names.isdisjoint(_WORD_COLUMNS) or names.isdisjoint(_ITEM_COLUMNS + _POSITION_COLUMNS))


def _are_single_words(texts: list[str]) -> bool:
    """Say whether most texts are letters alone. In a script without spaces, a sentence has signs too."""
    return len(texts) >= _MIN_SAMPLE and 2 * sum(text.strip().isalpha() for text in texts) > len(texts)


def _items_of_lines(lines: Lines) -> Iterator[Item]:
    if _are_single_words([line for line in lines.peek(_MAX_SAMPLE) if line.strip()]):
        cause = (
            "most lines hold a single word, and each would be read as a sentence. Put an item on each line, "
            "or give a table with the columns item, position and word"
        )
        raise InputError(cause, lines.path)
    return (_item_of_line(line, number, lines.path) for number, line in enumerate(lines, 1) if line.strip())


def _item_of_line(line: str, number: int, path: StrPath) -> Item:
    # A pipe may have paused between a table's title and its header.
    if number <= _MAX_TELLING_LINE and _is_header(line):
        cause = "this is a table's header, but the lines above were read as items; send the header first"
        raise InputError(cause, path, number)
    return Item([number], line, number)


def _find_header(
    rows: Iterator[Row], column: str | None, wants_words: bool, path: StrPath
) -> tuple[list[str], int]:
    """Return the first row that names a column of texts or of words, and that column."""
    choices: list[tuple[str, ...]] = [(name,) for name in _WORD_COLUMNS]
    choices.insert(len(choices) if wants_words else 0, _TEXT_COLUMNS)
    key = _plain
    if column is not None:
        choices = [(column_key(column),)]
        key = column_key
    for _, row in islice(rows, _MAX_HEADER_ROW):
        for names in choices:
            columns = [index for index, cell in enumerate(row) if key(cell) in names]
            if len(columns) > 1:
                cause = f"both {row[columns[0]]} and {row[columns[1]]} could hold the text; see --column"
                raise InputError(cause, path)
            if columns:
                return row, columns[0]
    wanted = "sentence, text or word" if column is None else column_key(column)
    raise InputError(f"no column is named {wanted}; name the one with the text by --column", path)


def _column_named(name: str, header: list[str], path: StrPath) -> int:
    keys = [column_key(cell) for cell in header]
    if column_key(name) not in keys:
        raise InputError(f"no column is named {name}; the columns are {', '.join(header)}", path)
    return keys.index(column_key(name))


def _checked_rows(rows: Iterator[Row], header: list[str], text_column: int, path: StrPath) -> Iterator[Row]:
    width = len(header)
    for line, row in rows:
        if "".join(row[width:]).strip():
            cause = f"the row has {len(row)} cells, not {width}; quote a text that holds commas"
            raise InputError(cause, path, line)
        cells = row[:width] + [""] * (width - len(row))
        if not cells[text_column].strip():
            raise InputError(f"the column {header[text_column]} is empty", path, line)
        yield line, cells


def _items_of_rows(
    rows: Iterator[Row], text_column: int, position_column: int | None, path: StrPath
) -> Iterator[Item]:
    for line, cells in rows:
        position = None if position_column is None else whole_number(cells[position_column], path, line)
        yield Item(cells, cells[text_column], line, position)


def _word_table(
    rows: Iterator[Row],
    header: list[str],
    word_column: int,
    item_columns: list[int],
    position_column: int | None,
    path: StrPath,
) -> WordTable:
    """Find the columns that were not named. Items are only guessed where positions can check the guess."""
    names = [_plain(name) for name in header]
    if position_column is None:
        position_column = _first_named(names, _POSITION_COLUMNS)
    if not item_columns and position_column is not None:
        item_columns = [
            index
            for index, name in enumerate(names)
            if name in _ITEM_COLUMNS + _TEXT_COLUMNS and index != word_column
        ]
    if not item_columns:
        cause = (
            f"the column {header[word_column]} has a word on each row. Name the column that says which item "
            "a word is in with --item, and any that numbers the words with --position"
        )
        raise InputError(cause, path)
    return WordTable(rows, header, word_column, item_columns, position_column, path)
