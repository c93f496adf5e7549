"""What reading each displayed word cost the parser, for comparison with people's reading."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from backtrack_parser.decoding import decode
from backtrack_parser.oracle import GOLD
from backtrack_parser.parser import Parser, chunks
from backtrack_parser.sentence import Sentence
from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, RIGHT
from rl_core.runtime.errors import InputError, StrPath, at_line
from rl_core.runtime.output import as_cell
from rl_core.runtime.tables import Records, column_key
from rl_core.runtime.text import read_lines

_TEXT_COLUMNS, _ITEMS_AT_ONCE = ("sentence", "text"), 256
# A no-break space keeps French punctuation with its word.
_DISPLAYED = re.compile(r"(?:[^\w\s]+[\xa0\u202f])?\S+(?:[\xa0\u202f][^\w\s]+(?!\S))*")


@dataclass
class WordReading:
    """One word as it is displayed, between spaces. It sums over the parser's words that it holds.

    Attributes:
        first_pass_actions: Actions at the word before it was first left, forward or by BACK. The last word
            also has those of the end of the sentence.
        backs_received: BACKs that went to this word.
        tag_revised: Whether the first tag that it was given is not its last; likewise its head.
        confidence: The lowest estimated probability that one of its tags or arcs is right.
    """

    position: int
    word: str
    upos: str = ""
    first_pass_actions: int = 0
    total_actions: int = 0
    backs_launched: int = 0
    backs_received: int = 0
    tag_revised: int = 0
    head_revised: int = 0
    confidence: float = 1.0


def read(parser: Parser, texts: Iterable[str]) -> list[list[WordReading]]:
    """Return the words of each text, which may hold several sentences."""
    if isinstance(texts, str):
        raise InputError("pass a list of texts")
    items, room = [(text, list(parser.segment(text))) for text in texts], dict[str, Any]()
    measured = chain.from_iterable(
        _measure(parser, chunk, room) for chunk in chunks(s for _, own in items for s in own)
    )
    return [_displayed(text, islice(measured, len(own))) for text, own in items]


def _measure(
    parser: Parser, sentences: Sequence[Sentence], room: dict[str, Any]
) -> Iterator[tuple[Sentence, Any]]:
    """Yield each analysis, and for each of its words the counts of a ``WordReading``."""
    batch, policy = parser._prepare(sentences, room)
    # The decoder keeps its steps when it has an oracle, whose answers it never looks at.
    result, trace = decode(batch, parser._model.layout.rules, policy, np.zeros(len(batch.tokens), GOLD))
    bounds = trace.steps["start"].searchsorted(batch.bounds).tolist()
    steps = trace.steps[["position", "top", "front", "target", "action"]].tolist()
    for number, sentence in enumerate(parser._annotate(sentences, batch, result)):
        yield sentence, count_steps(steps[bounds[number] : bounds[number + 1]], len(sentence.words))


def count_steps(steps: Sequence[tuple[int, int, int, int, int]], length: int) -> Any:
    """Return ``[words, 6]``: first-pass and all actions, BACKs launched and received, and revisions."""
    counts, left = [[0] * 6 for _ in range(length + 2)], 0
    first_tags, tags, first_heads, heads = ([0] * (length + 2) for _ in range(4))
    attached_at = [0] * (length + 2)
    for position, top, front, target, action in steps:
        counts[position][0] += position > left
        counts[position][1] += 1
        left = max(left, position - (action != BACK))
        if action == BACK:
            counts[position][2] += 1
            counts[target][3] += 1
            heads = [0 if at >= target else head for head, at in zip(heads, attached_at, strict=True)]
        elif action >= FIRST_TAG:
            first_tags[front], tags[front] = first_tags[front] or action, action
        elif LEFT <= action <= RIGHT:
            word, head = (top, front) if action == LEFT else (front, top)
            first_heads[word], heads[word], attached_at[word] = first_heads[word] or head, head, position
    table = np.array(counts)
    table[:, 4], table[:, 5] = np.not_equal(first_tags, tags), np.not_equal(first_heads, heads)
    table[length] += table[length + 1]
    return table[1:-1]


def _displayed(text: str, sentences: Iterable[tuple[Sentence, Any]]) -> list[WordReading]:
    matches = list(_DISPLAYED.finditer(text))
    starts, words = (
        [match.start() for match in matches],
        [WordReading(n, match[0]) for n, match in enumerate(matches, 1)],
    )
    for sentence, counts in sentences:
        sure = np.min(
            [own for own in (sentence.upos_confidence, sentence.arc_confidence) if own], axis=0
        ).tolist()
        for (start, _), tag, row, confidence in zip(
            sentence.spans or (), sentence.upos or (), counts.tolist(), sure, strict=True
        ):
            word = words[bisect_right(starts, start) - 1]
            word.upos = f"{word.upos}+{tag}" if word.upos else tag
            word.first_pass_actions += row[0]
            word.total_actions += row[1]
            word.backs_launched += row[2]
            word.backs_received += row[3]
            word.tag_revised |= row[4]
            word.head_revised |= row[5]
            word.confidence = min(word.confidence, round(confidence, 4))
    return words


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
