"""A table's cells that each list several labels: ``red, blue``, ``red|blue`` or ``['red', 'blue']``."""

import ast
import re
from dataclasses import replace

from rdt_recoc.data.label_lists import as_object_array
from rdt_recoc.data.labels import SEPARATORS
from rdt_recoc.io.chunk import Chunk
from rl_core import InputError
from rl_core.runtime.errors import StrPath

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
# As Python, numpy and JSON write a list of strings, and as Python writes a tuple or a set of them.
_LIST_OF_QUOTED = re.compile(rf"[\[({{]\s*(?:{_QUOTED}(?:\s*,)?\s*)*[\])}}]")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")


def find_separator(rows: Chunk, path: StrPath) -> str | None:
    """Return what stands between the labels in a cell, or ``None`` if no cell needs anything."""
    plain = "\n".join(cell for cell in map(str, rows.labels) if not _LIST_OF_QUOTED.fullmatch(cell))
    found = [separator for separator in SEPARATORS if separator in plain]
    if len(found) > 1:
        cause = f"both '{found[0]}' and '{found[1]}' could separate its labels; say which with --separator"
        raise InputError(cause, path)
    if not found and " " in plain:
        cause = "spaces could separate its labels, or be part of them; say --separator ' ' or --separator ,"
        raise InputError(cause, path)
    return found[0] if found else None


def with_label_lists(rows: Chunk, separator: str | None, path: StrPath) -> Chunk:
    """Return rows whose label cells are split."""
    lists = []
    for cell, line in zip(map(str, rows.labels), rows.lines, strict=True):
        try:
            lists.append(_split(cell, separator or SEPARATORS[0]))
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{cell[:40]!r} is not a list of labels", path, line) from error
    return replace(rows, labels=as_object_array(lists))


def _split(cell: str, separator: str) -> list[str]:
    if _LIST_OF_QUOTED.fullmatch(cell):
        labels = [ast.literal_eval(quoted) for quoted in re.findall(_QUOTED, cell)]
    else:
        bracketed = _BRACKETED.fullmatch(cell)
        labels = (bracketed[1] if bracketed else cell).split(separator)
    return [label for label in map(str.strip, labels) if label]
