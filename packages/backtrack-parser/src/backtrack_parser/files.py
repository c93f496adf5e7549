"""From a file of text or CoNLL-U to a file of analyses."""

import json
import os
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

from backtrack_parser.io.detection import is_conllu, take_opening
from backtrack_parser.io.treebank import read_sentences
from backtrack_parser.parser import Parser, load
from backtrack_parser.settings import Input, Output
from backtrack_parser.text.pauses import SentenceStream, with_pauses
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import Lines


@dataclass(frozen=True)
class ParseOptions:
    """All that decides what is written for a file, beside the model. The command ``parse`` explains each."""

    kind: Input = "auto"
    output: Output = "conllu"
    beam: int = 1
    confidence: bool = False
    encoding: str | None = None
    budget: float = 0
    keep: bool = False
    alternatives: int = 1
    encoder: str | None = None
    abbreviations: tuple[str, ...] = ()


def read_input(
    parser: Parser, path: StrPath, kind: Input = "auto", encoding: str | None = None
) -> SentenceStream:
    """Stream a file's sentences. With ``auto``, it is text unless its name or start says CoNLL-U."""
    lines = with_pauses(Lines(path, encoding))
    if kind == "auto":
        opening = take_opening(lines)
        kind = "conllu" if is_conllu(path, opening) else "text"
        lines = chain(opening, lines)
    if kind == "conllu":
        return read_sentences(lines, path)
    return parser.segment(lines, kind)


def parse_file(parser: Parser, path: StrPath, out: TextIO, options: ParseOptions, threads: int = 1) -> None:
    """Write a file's analyses as CoNLL-U, or as a line of JSON each."""
    sentences = read_input(parser, path, options.kind, options.encoding)
    encode = json.JSONEncoder(ensure_ascii=False).encode
    parsed = parser.stream(
        sentences,
        budget=options.budget,
        keep=options.keep,
        beam=options.beam,
        alternatives=options.alternatives,
        threads=threads,
    )
    for sentence in parsed:
        if options.output == "json":
            out.write(encode(sentence.to_dict()) + "\n")
        else:
            sentence.document = _document_name(path)
            out.write(sentence.to_conllu(confidence=options.confidence))


def _document_name(path: StrPath) -> str | None:
    """Return what begins each ``sent_id``, so that the outputs of several files can be joined."""
    return None if os.fspath(path) == "-" else os.path.basename(path)  # noqa: PTH119 (a Path is slow to make)


def load_and_parse_file(
    model: StrPath, path: StrPath, out: TextIO, options: ParseOptions, threads: int
) -> None:
    """Do as `parse_file`, in a process that has only the model's name."""
    parser = load(model, options.encoder)
    if options.abbreviations:
        parser = parser.with_abbreviations(options.abbreviations)
    parse_file(parser, path, out, options, threads)
