"""Reading CoNLL-U."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, cast

from backtrack_parser.sentence import (
    DEPREL,
    FEATS,
    FORM,
    HEAD,
    ID,
    LEMMA,
    MAX_WORDS,
    N_COLUMNS,
    UPOS,
    XPOS,
    Sentence,
    Source,
    word_error,
)
from backtrack_parser.text.pauses import Pause, SentenceStream, with_pauses
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.text import Lines

if TYPE_CHECKING:
    import conllu

# A sentence may also be given as a list of words, or as a conllu.TokenList, which is a list of mappings.
SentenceLike = Sentence | Iterable[str] | Iterable[Mapping[str, object]]
_MAX_DIGITS = 9
# The IDs of a sentence of usual length that has only words.
_NUMERALS = [str(number) for number in range(1, 200)]
# The ID of a multiword token or of an empty node.
_OTHER_ID = re.compile(rf"[0-9]{{1,{_MAX_DIGITS}}}[-.][0-9]{{1,{_MAX_DIGITS}}}")


def read_conllu(path: StrPath, encoding: str | None = None) -> SentenceStream:
    """Stream the sentences of a CoNLL-U file, which may be compressed; ``-`` is standard input."""
    return read_sentences(with_pauses(Lines(path, encoding)), path)


def read_sentences(lines: Iterable[str | Pause], path: StrPath | None) -> SentenceStream:
    """Stream the sentences in these lines. ``path`` names the file in errors."""
    return SentenceStream(_sentences_and_pauses(lines, path))


def _sentences_and_pauses(lines: Iterable[str | Pause], path: StrPath | None) -> Iterator[Sentence | Pause]:
    block: list[str] = []
    has_words = False
    number = first_line = 0
    for line in lines:
        if isinstance(line, Pause):
            yield line
            continue
        number += 1
        if line and not line.isspace():
            if not block:
                first_line = number
            block.append(line.rstrip("\n"))
            if not has_words and line[0] != "#":
                has_words = True
                _check_columns(block[-1], path, number)  # A file of another kind is refused at once.
            if len(block) > MAX_WORDS:
                cause = f"the sentence has over {MAX_WORDS:,} lines; end each sentence with a blank line"
                raise InputError(cause, path, first_line)
        elif has_words:
            yield _read_sentence(block, path, first_line)
            block = []
            has_words = False
        else:
            # Comments that stand apart go with the next sentence; this keeps its line numbers right.
            first_line += 1
    if has_words:
        yield _read_sentence(block, path, first_line)
    elif block:
        raise InputError("the file ends with comments that no sentence follows", path, first_line)


def _check_columns(line: str, path: StrPath | None, number: int) -> None:
    """Refuse a line that lacks a column, forgiving the tabs and spaces that an editor leaves at its end."""
    columns = line.rstrip("\t ").split("\t")
    if len(columns) != N_COLUMNS:
        cause = f"a CoNLL-U line has {N_COLUMNS} columns separated by tabs, but this one has {len(columns)}"
        raise InputError(cause, path, number)
    if "" in columns:
        raise InputError(f"column {columns.index('') + 1} is empty; write _ there", path, number)


def _read_sentence(lines: list[str], path: StrPath | None, first_line: int) -> Sentence:
    # The lines are split all at once, and looked at singly only to find where something is unusual.
    indices = [index for index, line in enumerate(lines) if line[0] != "#"]
    rows = [lines[index].rstrip("\t ") for index in indices]
    joined = "\t".join(rows)
    if set(map(str.count, rows, repeat("\t"))) != {N_COLUMNS - 1} or "\t\t" in joined or joined[0] == "\t":
        for index, row in zip(indices, rows, strict=True):
            _check_columns(row, path, first_line + index)
    cells = joined.split("\t")
    ids = cells[ID::N_COLUMNS]
    if ids != _NUMERALS[: len(ids)]:
        others = _other_rows(ids, [first_line + index for index in indices], path)
        for row_index in reversed(others):
            del indices[row_index]
            del cells[N_COLUMNS * row_index : N_COLUMNS * (row_index + 1)]
    if not indices:
        raise InputError("the sentence has no words", path, first_line)
    source = Source(path, first_line, lines, indices, cells)
    sentence = Sentence(source.column(FORM), source=source)
    sentence.lemmas = _unless_blank(source.column(LEMMA))
    sentence.upos = _unless_blank(source.column(UPOS))
    sentence.xpos = _unless_blank(source.column(XPOS))
    sentence.feats = _unless_blank(source.column(FEATS))
    sentence.deprels = _unless_blank(source.column(DEPREL))
    sentence.heads = _read_heads(sentence, source.column(HEAD))
    return sentence


def _other_rows(ids: list[str], line_numbers: list[int], path: StrPath | None) -> list[int]:
    """Return which rows are multiword tokens or empty nodes, and check that the words count from 1."""
    others: list[int] = []
    for row_index, found in enumerate(ids):
        expected = str(row_index - len(others) + 1)
        if found == expected:
            continue
        if not _OTHER_ID.fullmatch(found):
            hint = "; is a blank line missing before it?" if found == "1" else ""
            raise InputError(f"the ID is {found!r}, not {expected}{hint}", path, line_numbers[row_index])
        others.append(row_index)
    return others


def _unless_blank(column: list[str]) -> list[str] | None:
    return None if column[0] == "_" and column.count("_") == len(column) else column


def _read_heads(sentence: Sentence, column: Sequence[str]) -> list[int] | None:
    """Return the heads, or ``None`` if any is blank."""
    if "".join(column).isdecimal() and max(map(len, column)) <= _MAX_DIGITS:
        return list(map(int, column))
    for index, head in enumerate(column):
        if head != "_" and not (head.isdecimal() and len(head) <= _MAX_DIGITS):
            raise word_error(sentence, index, f"HEAD must be a word's number, 0 or _, not {head[:20]!r}")
    return None


def as_sentence(item: SentenceLike) -> Sentence:
    """Accept a Sentence, a ``conllu.TokenList`` or a list of words."""
    if isinstance(item, Sentence):
        return item
    # Asking for the class itself would import the library for everyone.
    if hasattr(item, "serialize"):
        return _from_tokenlist(cast("conllu.TokenList", item))
    if isinstance(item, str) or not isinstance(item, Iterable):
        raise InputError(
            f"a sentence is a list of words, not {item!r:.40}; pass one text, or [['Two', 'words'], ...]"
        )
    return Sentence(list(cast("Iterable[str]", item)))


def _from_tokenlist(tokens: "conllu.TokenList") -> Sentence:
    """Read a TokenList through its text, with ``_`` for the columns that its tokens lack."""
    from conllu import Token, TokenList
    from conllu.parser import DEFAULT_FIELDS

    if not tokens:
        return Sentence([])
    complete = [Token({name: token.get(name) for name in DEFAULT_FIELDS}) for token in tokens]
    text = TokenList(complete, tokens.metadata).serialize()
    return next(read_sentences(text.split("\n"), None))
