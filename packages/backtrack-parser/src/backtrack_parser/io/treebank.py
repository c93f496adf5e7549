"""Reading CoNLL-U."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from backtrack_parser.sentence import (
    DEPREL,
    FORM,
    HEAD,
    ID,
    MAX_WORDS,
    N_COLUMNS,
    UPOS,
    Sentence,
    Source,
    word_error,
)
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.text import read_lines

# A list of words, or a conllu.TokenList, which is a list of mappings.
SentenceLike = Sentence | Iterable[str] | Iterable[Mapping[str, object]]
_OTHER_ID = re.compile(r"[0-9]{1,9}[-.][0-9]{1,9}")


def read_conllu(path: StrPath, encoding: str | None = None) -> Iterator[Sentence]:
    """Stream the sentences of a CoNLL-U file, which may be compressed; ``-`` is standard input."""
    return read_sentences(read_lines(path, encoding), path)


def read_sentences(lines: Iterable[str], path: StrPath | None) -> Iterator[Sentence]:
    block: list[str] = []
    first_line, has_words = 1, False
    for number, line in enumerate(lines, 1):
        if line.strip():
            block.append(line.rstrip("\n"))
            if len(block) == 1:
                first_line = number
            if not has_words and line[0] != "#":
                has_words = True
                _split_columns(block[-1], path, number)
            if len(block) > MAX_WORDS:
                cause = f"the sentence has over {MAX_WORDS:,} lines; end each sentence with a blank line"
                raise InputError(cause, path, first_line)
        elif has_words:
            yield _read_sentence(block, path, first_line)
            block, has_words = [], False
        else:
            # Comments that stand apart go with the next sentence; this keeps its line numbers right.
            first_line += 1
    if has_words:
        yield _read_sentence(block, path, first_line)
    elif block:
        raise InputError("the file ends with comments that no sentence follows", path, first_line)


def _split_columns(line: str, path: StrPath | None, number: int) -> list[str]:
    """Split a line, forgiving the tabs and spaces that an editor leaves at its end."""
    columns = line.rstrip("\t ").split("\t")
    if len(columns) != N_COLUMNS:
        cause = f"a CoNLL-U line has {N_COLUMNS} columns separated by tabs, but this one has {len(columns)}"
        raise InputError(cause, path, number)
    return columns


def _read_sentence(lines: list[str], path: StrPath | None, first_line: int) -> Sentence:
    rows: list[list[str]] = []
    word_lines = []
    for index, line in enumerate(lines):
        if line[0] == "#":
            continue
        row = _split_columns(line, path, first_line + index)
        if "" in row:
            raise InputError(f"column {row.index('') + 1} is empty; write _ there", path, first_line + index)
        if row[ID] == str(len(rows) + 1):
            rows.append(row)
            word_lines.append(index)
        elif not _OTHER_ID.fullmatch(row[ID]):
            hint = "; is a blank line missing before it?" if row[ID] == "1" else ""
            raise InputError(f"the ID is {row[ID]!r}, not {len(rows) + 1}{hint}", path, first_line + index)
    if not rows:
        raise InputError("the sentence has no words", path, first_line)
    columns = list(zip(*rows, strict=True))
    sentence = Sentence(list(columns[FORM]), source=Source(path, first_line, lines, word_lines, rows))
    sentence.upos, sentence.deprels = _given(columns[UPOS]), _given(columns[DEPREL])
    sentence.heads = _read_heads(sentence, columns[HEAD])
    return sentence


def _given(column: Sequence[str]) -> list[str] | None:
    return None if column.count("_") == len(column) else list(column)


def _read_heads(sentence: Sentence, column: Sequence[str]) -> list[int] | None:
    if not "".join(column).isdecimal() or max(map(len, column)) > 9:
        for index, head in enumerate(column):
            if head != "_" and not (head.isdecimal() and len(head) <= 9):
                raise word_error(sentence, index, f"HEAD must be a word's number, 0 or _, not {head[:20]!r}")
        return None
    return list(map(int, column))


def as_sentence(item: Any) -> Sentence:
    """Accept a Sentence, a ``conllu.TokenList`` or a list of words."""
    if isinstance(item, Sentence):
        return item
    if hasattr(item, "serialize"):
        return _from_tokenlist(item)
    if isinstance(item, str) or not isinstance(item, Iterable):
        raise InputError(
            f"a sentence is a list of words, not {item!r:.40}; pass one text, or [['Two', 'words'], ...]"
        )
    return Sentence(list(item))


def _from_tokenlist(tokens: Any) -> Sentence:
    """Read a TokenList through its text, with ``_`` for the columns that its tokens lack."""
    from conllu import Token, TokenList
    from conllu.parser import DEFAULT_FIELDS

    complete = TokenList(
        [Token({name: token.get(name) for name in DEFAULT_FIELDS}) for token in tokens], tokens.metadata
    )
    return next(read_sentences(complete.serialize().split("\n"), None)) if tokens else Sentence([])
