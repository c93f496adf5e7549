"""Traces as one HTML page, which steps through the tree and the reading path."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing import Trace
from backtrack_parser.trees.svg import Arc, Picture, arcs_of, lay_out_tree, template

_SHOWN_Q_VALUES = 6
# The reading path goes down a row at each stop, and the end of the sentence lies in the right margin.
_PATH_TOP = 8
_PATH_ROW_HEIGHT = 9
_END_INSET = 30


@dataclass(frozen=True)
class _Frame:
    """What the page's script shows after one step. The defaults are for the start.

    Attributes:
        values: The best actions, with their Q-values.
        arcs: The arcs in force, as indices among all those of the picture.
        at: The word at which the action was taken.
        position: The word that is read next.
        stop: How far the reading path has come.
    """

    action: str = ""
    values: list[tuple[str, float]] = field(default_factory=list)
    arcs: list[int] = field(default_factory=list)
    tags: list[str | None] = field(default_factory=list)
    stack: list[int] = field(default_factory=list)
    at: int = 1
    position: int = 1
    seen: int = 1
    stop: int = 0


class _Section(NamedTuple):
    """One sentence's part of the page. Its ``tree`` holds every arc that any frame shows."""

    sentence: Sentence
    tree: Picture
    path: list[tuple[float, float]]
    frames: list[dict[str, object]]


def trace_html(traces: Sequence[Trace]) -> str:
    """Return a page that steps through the traces. It loads nothing from elsewhere."""
    return template("trace.html").render(parts=[_section(trace) for trace in traces])


def _section(trace: Trace) -> _Section:
    sentence = trace.sentence
    arc_indices: dict[Arc, int] = {}

    def indices_of(arcs: list[Arc]) -> list[int]:
        return [arc_indices.setdefault(arc, len(arc_indices)) for arc in arcs]

    stops = [1]
    frames = [_Frame()]
    for step in trace.steps:
        after = step.after
        if after.position != stops[-1]:
            stops.append(after.position)
        frame = _Frame(
            action=step.action,
            values=list(step.q_values.items())[:_SHOWN_Q_VALUES],
            arcs=indices_of(arcs_of(after.heads, after.deprels)),
            tags=after.upos,
            stack=after.stack,
            at=step.position,
            position=after.position,
            seen=after.seen,
            stop=len(stops) - 1,
        )
        frames.append(frame)
    final_arcs = indices_of(arcs_of(sentence.heads, sentence.deprels))
    frames.append(replace(frames[-1], action="", values=[], arcs=final_arcs, stack=[]))

    tree = lay_out_tree(sentence.words, None, list(arc_indices))
    xs = [word.x for word in tree.words] + [tree.width - _END_INSET]
    path: list[tuple[float, float]] = [
        (xs[stop - 1], _PATH_TOP + _PATH_ROW_HEIGHT * row) for row, stop in enumerate(stops)
    ]
    return _Section(sentence, tree, path, [vars(frame) for frame in frames])
