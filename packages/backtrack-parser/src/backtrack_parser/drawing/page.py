"""Traces as one HTML page, which steps through the tree and the reading path."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from backtrack_parser.drawing.frames import Frame, make_frames
from backtrack_parser.drawing.wording import END, back_name, describe_changes, word_names
from backtrack_parser.tracing import Trace
from backtrack_parser.trees.layout import LABEL_SIZE, Arc, Link, Row, Word, lay_out_row, text_width
from backtrack_parser.trees.svg import Token, multiword_tokens, template

# The reading path goes down a row at each BACK, in rows that close up if there are many.
_PATH_ROW_HEIGHT = 16
_MAX_PATH_HEIGHT = 110


class _Back(NamedTuple):
    """A BACK as the page lists it, with the number of its frame."""

    frame: int
    name: str
    costly: bool
    origin: str
    target: str
    changes: list[str]


class _Section(NamedTuple):
    """One sentence's part of the page. Its ``row`` holds every arc that any frame shows."""

    text: str
    row: Row
    tokens: list[Token]
    path: list[tuple[float, float]]
    backs: list[_Back]
    data: dict[str, object]


def trace_html(traces: Sequence[Trace]) -> str:
    """Return a page that steps through the traces. It loads nothing from elsewhere."""
    return template("trace.html").render(parts=[_section(trace) for trace in traces])


def _section(trace: Trace) -> _Section:
    sentence = trace.sentence
    names = word_names(sentence.words)
    revisions = trace.revisions()
    frames, stops = make_frames(trace, revisions)
    arcs = list(dict.fromkeys(arc for frame in frames for arc in frame.arcs))
    links = [Link(arc.dependent, arc.head or None, arc.label) for arc in arcs]
    row = lay_out_row([*_words(sentence.words, frames), Word(END)], links)
    backs = [
        _Back(
            frame=revision.step + 1,
            name=back_name(revision),
            costly=revision.costly,
            origin=names[revision.origin],
            target=names[revision.target],
            changes=describe_changes(revision, names),
        )
        for revision in revisions
    ]
    numbers = {arc: number for number, arc in enumerate(arcs)}
    states = [_state(frame, numbers) for frame in frames]
    data: dict[str, object] = {"words": sentence.words, "states": states}
    return _Section(
        sentence.text, row, multiword_tokens(sentence), _path(stops, row, len(backs)), backs, data
    )


def _state(frame: Frame, numbers: dict[Arc, int]) -> dict[str, object]:
    """Return a frame as the script takes it. Most arcs and tags are plain, so only other styles are given."""
    return vars(frame) | {
        "arcs": [numbers[arc] for arc in frame.arcs],
        "arc_styles": {numbers[arc]: style for arc, style in frame.arcs.items() if style != "plain"},
        "tags": [tag for tag, _ in frame.tags],
        "tag_styles": {index: style for index, (_, style) in enumerate(frame.tags) if style != "plain"},
    }


def _words(forms: list[str], frames: list[Frame]) -> list[Word]:
    """Return the words, with room for any tag that each one is given."""
    tags_by_word = zip(*(frame.tags for frame in frames[1:]), strict=True)
    return [
        Word(form, max(text_width(tag, LABEL_SIZE) for tag, _ in set(tags)))
        for form, tags in zip(forms, tags_by_word, strict=True)
    ]


def _path(stops: list[int], row: Row, n_backs: int) -> list[tuple[float, float]]:
    row_height = min(_PATH_ROW_HEIGHT, _MAX_PATH_HEIGHT / max(n_backs, 1))
    y = 0.0
    path = [(row.words[0].x, y)]
    for previous, stop in pairwise(stops):
        if stop < previous:
            y += row_height
        path.append((row.words[stop - 1].x, round(y, 1)))
    return path
