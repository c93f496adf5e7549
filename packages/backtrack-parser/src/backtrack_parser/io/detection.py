"""Telling CoNLL-U from running text, by a file's name and its first lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from backtrack_parser.sentence import N_COLUMNS
from backtrack_parser.text.pauses import Pause
from rl_core.runtime.errors import StrPath

_MAX_OPENING_LINES = 100
# This matches a line of CoNLL-U, even if an editor has turned its tabs into spaces.
_CONLLU_LINE = re.compile(r"# (sent_id|text) = |[01][-.\d]*\t|[01][-.\d]* .* _ .* _\b")


def take_opening(lines: Iterator[str | Pause]) -> list[str]:
    """Take the lines up to the first that is neither blank nor a comment, waiting through any pause."""
    opening = []
    for line in lines:
        if isinstance(line, Pause):
            continue
        opening.append(line)
        if (line.strip() and line[0] != "#") or len(opening) == _MAX_OPENING_LINES:
            break
    return opening


def is_conllu(path: StrPath, opening: list[str]) -> bool:
    """Say whether a file of this name, which opens with these lines, is CoNLL-U."""
    suffixes = suffixes_of(path)
    conllu_lines = [line for line in opening if _CONLLU_LINE.match(line)]
    if ".txt" in suffixes:
        return any(line.count("\t") >= N_COLUMNS - 1 for line in conllu_lines)
    if ".conllu" in suffixes or ".conll" in suffixes:
        return True
    is_blank = not "".join(opening).strip()
    return is_blank or bool(conllu_lines)


def suffixes_of(path: StrPath) -> set[str]:
    """Return all the suffixes of a name, such as ``.csv`` and ``.gz``, in lower case."""
    return {suffix.lower() for suffix in Path(path).suffixes}
