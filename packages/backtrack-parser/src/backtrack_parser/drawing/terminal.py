"""A trace as a table of plain text."""

from collections.abc import Iterator

from backtrack_parser.drawing.wording import END, back_name, describe_changes, word_names
from backtrack_parser.tracing import REREAD, Step, Trace
from backtrack_parser.trees.svg import multiword_tokens, printable

_SHOWN_Q_VALUES = 3
_Q_WIDTH = 41


def trace_lines(trace: Trace) -> Iterator[str]:
    """Yield a row for each action, then what each BACK changed, and then the analysis."""
    names = word_names(trace.sentence.words)
    revisions = trace.revisions()
    places = [_place(step, names) for step in trace.steps]
    actions = [step.action for step in trace.steps]
    for revision in revisions:
        actions[revision.step] = f"<< {back_name(revision)} to {names[revision.target]}"
    place_width = max(map(len, ["word", *places])) + 2
    action_width = max(map(len, ["action", *actions])) + 2

    titles = f"{'word':<{place_width}}{'action':<{action_width}}{'Q-values, less the best':<{_Q_WIDTH}}"
    yield f"{'':>4}  {titles} stack"
    for number, (step, place, action) in enumerate(zip(trace.steps, places, actions, strict=True), 1):
        best = list(step.q_values.items())[:_SHOWN_Q_VALUES]
        values = "  ".join(f"{name} {value:.2f}" for name, value in best)
        stack = " ".join(names[word] for word in step.after.stack)
        cells = f"{place:<{place_width}}{action:<{action_width}}{values:<{_Q_WIDTH}}"
        yield f"{number:>4}  {cells} {stack}".rstrip()

    yield f"\n{len(trace.steps)} actions, {len(revisions)} of them BACK"
    for revision in revisions:
        path = f"from {names[revision.origin]} to {names[revision.target]}"
        yield f"{revision.step + 1:>4}  {back_name(revision)} {path}"
        yield from (f"        {phrase}" for phrase in describe_changes(revision, names))
    yield ""
    yield from _analysis_lines(trace, names)


def _place(step: Step, names: list[str]) -> str:
    if step.action == REREAD:
        return "(all)"
    return names[step.front] if step.front == step.position else f"{END} {names[step.front]}"


def _analysis_lines(trace: Trace, names: list[str]) -> Iterator[str]:
    sentence = trace.sentence
    width = max(map(len, names)) + 2
    tokens = {token.first: token for token in multiword_tokens(sentence)}
    for word in range(1, len(sentence.words) + 1):
        if token := tokens.get(word):
            yield f"{f'{token.first}-{token.last}':<5} {printable(token.form)}"
        tag = sentence.upos[word - 1] if sentence.upos else ""
        arc = ""
        if sentence.heads and sentence.deprels:
            arc = f"{sentence.deprels[word - 1]} of {names[sentence.heads[word - 1]]}"
        yield f"{word:>4}  {names[word]:<{width}}{tag:<8}{arc}".rstrip()
