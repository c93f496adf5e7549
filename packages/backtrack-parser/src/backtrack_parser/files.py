"""From a file of text or CoNLL-U to a file of analyses."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TextIO

from backtrack_parser.io.treebank import read_sentences
from backtrack_parser.parser import Parser, load
from backtrack_parser.sentence import N_COLUMNS, Sentence
from backtrack_parser.settings import Input
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.text import read_lines

# CoNLL-U, even if an editor has turned its tabs into spaces.
_CONLLU = re.compile(r"# (sent_id|text) = |[01][-.\d]*\t|[01][-.\d]* .* _ .* _\b")


def read_input(
    parser: Parser, path: StrPath, kind: Input = "auto", encoding: str | None = None
) -> Iterator[Sentence]:
    """Stream a file's sentences. With ``auto``, it is text unless its name or start says CoNLL-U."""
    lines = read_lines(path, encoding)
    head = list(islice(lines, 100 * (kind == "auto")))
    if kind == "auto":
        suffixes, filled = {suffix.lower() for suffix in Path(path).suffixes}, list(filter(str.strip, head))
        first = next((number for number, line in enumerate(filled) if line[0] != "#"), len(filled))
        opening = filled[: first + 1]
        if ".txt" in suffixes:
            is_conllu = any(line.count("\t") >= N_COLUMNS - 1 and _CONLLU.match(line) for line in opening)
        else:
            is_conllu = (
                bool({".conllu", ".conll"} & suffixes) or not filled or any(map(_CONLLU.match, opening))
            )
        kind = "conllu" if is_conllu else "text"
    if kind == "conllu":
        return read_sentences(chain(head, lines), path)
    return parser.segment(_without_nul(chain(head, lines), path), kind)


def _without_nul(lines: Iterator[str], path: StrPath) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(
                "it holds a NUL character, so it is not text; for UTF-16, see --encoding", path, number
            )
        yield line


def parse_file(
    parser: Parser,
    path: StrPath,
    out: TextIO,
    kind: Input = "auto",
    output: Literal["conllu", "json"] = "conllu",
    *,
    confidence: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> None:
    """Write a file's analyses as CoNLL-U, or a line of JSON each. ``options`` go to `Parser.stream`."""
    for sentence in parser.stream(read_input(parser, path, kind, encoding), **options):
        if output == "json":
            out.write(json.dumps(sentence.to_dict(), ensure_ascii=False) + "\n")
        else:
            out.write(sentence.to_conllu(confidence=confidence))


def parse_path(model: StrPath, path: StrPath, out: TextIO, **options: Any) -> None:
    """Do as `parse_file`, in a process that has only the model's name."""
    parse_file(load(model), path, out, **options)
