"""What the page of a trace shows after each step."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from backtrack_parser.tracing import REREAD, Attachment, Change, PartialAnalysis, Revision, Step, Trace
from backtrack_parser.trees.layout import Arc
from backtrack_parser.trees.svg import arcs_of

_SHOWN_Q_VALUES = 6


@dataclass
class Frame:
    """One state of the page. The defaults are for the start.

    Attributes:
        word: The one word that is highlighted, or 0 for none.
        top: The word that was on top of the stack when the action was taken.
        values: The best actions, with their Q-values.
        arcs: The style of each arc that is shown. It is ``made`` by this action, ``changed`` by a BACK, or
            ``plain``. Of those that a BACK has undone, one is ``kept`` if it will be made again, or else
            ``dropped``.
        tags: Each word's tag, and its style as for an arc.
        old_tags: The tags that a BACK replaced, by word.
        back: Which BACK's changes are told, if any.
        stop: How far the reading path has come.
    """

    action: str = ""
    word: int = 1
    top: int = 0
    at_end: bool = False
    values: list[tuple[str, float]] = field(default_factory=list)
    arcs: dict[Arc, str] = field(default_factory=dict)
    tags: list[tuple[str, str]] = field(default_factory=list)
    old_tags: dict[int, str] = field(default_factory=dict)
    stack: list[int] = field(default_factory=list)
    seen: int = 1
    back: int | None = None
    stop: int = 0


def make_frames(trace: Trace, revisions: list[Revision]) -> tuple[list[Frame], list[int]]:
    """Return a frame for the start, each step and the result; and the words at which the path stops."""
    stops = [1]
    frames = [Frame()]
    backs = {revision.step: number for number, revision in enumerate(revisions)}
    rereadings: list[Revision] = []
    changes: list[Change] = []
    for index, step in enumerate(trace.steps):
        # The path stays at a word for as long as it is highlighted.
        position = step.after.position if index in backs or step.action == REREAD else step.position
        if index in backs and step.position != stops[-1]:
            stops.append(step.position)
        if position != stops[-1]:
            stops.append(position)
        frame = _step_frame(step, trace.steps[max(index - 1, 0)].after, len(stops) - 1)
        rereadings = [revision for revision in rereadings if index <= revision.last_step]
        if index in backs:
            frame.back = backs[index]
            rereadings.append(revisions[frame.back])
            changes += rereadings[-1].changes
        elif step.action == REREAD:
            frame.back = frames[-1].back
        _show_analysis(frame, step.after, changes)
        _mark_new_arc(frame, frames[-1])
        if rereadings:
            _show_undone(frame, rereadings[-1], foretell=index in backs)
        frames.append(frame)

    last = Frame(word=0, seen=len(trace.sentence.words), stop=len(stops) - 1)
    _show_analysis(last, trace.steps[-1].after.completed(trace.sentence), changes)
    return [*frames, last], stops


def _step_frame(step: Step, before: PartialAnalysis, stop: int) -> Frame:
    frame = Frame(
        action=step.action,
        word=step.front,
        at_end=step.position > len(step.after.words),
        values=list(step.q_values.items())[:_SHOWN_Q_VALUES],
        stack=step.after.stack,
        top=before.stack[-1] if before.stack else 0,
        seen=before.seen,
        stop=stop,
    )
    if step.action == "BACK":
        frame.word = step.after.position
    elif step.action == REREAD:
        frame.word = 0
    return frame


def _show_analysis(frame: Frame, analysis: PartialAnalysis, changes: list[Change]) -> None:
    """Show the tags and arcs in force, and mark those that a BACK has brought about."""
    changed_arcs = _arcs_among((change.word, change.after) for change in changes)
    for arc in arcs_of(analysis.heads, analysis.deprels):
        frame.arcs[arc] = "changed" if arc in changed_arcs else "plain"
    frame.tags = [(tag or "", "plain") for tag in analysis.upos]
    for word, kind, before, after in changes:
        if kind == "tag" and analysis.upos[word - 1] == after:
            frame.tags[word - 1] = (str(after), "changed")
            frame.old_tags[word] = str(before)


def _mark_new_arc(frame: Frame, previous: Frame) -> None:
    if frame.action.startswith(("LEFT", "RIGHT")):
        for arc, style in frame.arcs.items():
            if style == "plain" and previous.arcs.get(arc) in (None, "kept", "dropped"):
                frame.arcs[arc] = "made"


def _show_undone(frame: Frame, revision: Revision, foretell: bool) -> None:
    """Add what a BACK has undone and is not yet redone. With ``foretell``, add what will replace it."""
    before = revision.before
    dropped = _arcs_among((change.word, change.before) for change in revision.changes)
    for arc in arcs_of(before.heads, before.deprels):
        frame.arcs.setdefault(arc, "dropped" if arc in dropped else "kept")
    if foretell:
        replacements = _arcs_among((change.word, change.after) for change in revision.changes)
        frame.arcs.update(dict.fromkeys(replacements, "changed"))

    new_tags = {change.word: str(change.after) for change in revision.changes if change.kind == "tag"}
    for word, old_tag in enumerate(before.upos, 1):
        if not old_tag or frame.tags[word - 1][0]:
            continue
        if word not in new_tags:
            frame.tags[word - 1] = (old_tag, "kept")
            continue
        frame.old_tags[word] = old_tag
        if foretell:
            frame.tags[word - 1] = (new_tags[word], "changed")


def _arcs_among(values: Iterable[tuple[int, str | Attachment | None]]) -> dict[Arc, None]:
    """Return the arcs among words' tags and attachments, as a set that keeps its order."""
    return {Arc(word, *value): None for word, value in values if isinstance(value, Attachment)}
