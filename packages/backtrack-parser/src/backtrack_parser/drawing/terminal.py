"""A trace as a table of plain text."""

from collections.abc import Iterator

from backtrack_parser.tracing import Trace
from backtrack_parser.trees.svg import printable

_SHOWN_Q_VALUES = 3


def trace_lines(trace: Trace) -> Iterator[str]:
    """Yield a row for each action, and then the analysis."""
    sentence = trace.sentence
    forms = [printable(" ".join(word.split())) for word in sentence.words]
    words = ["ROOT", *forms, "(end)"]
    width = max(map(len, words)) + 2

    yield f"{'':>4}  {'word':<{width}}{'action':<22}{'Q-values, less the best':<42}stack"
    for number, step in enumerate(trace.steps, 1):
        action = f"<< BACK to {words[step.after.position]}" if step.action == "BACK" else step.action
        best = list(step.q_values.items())[:_SHOWN_Q_VALUES]
        values = "  ".join(f"{name} {value:.2f}" for name, value in best)
        stack = " ".join(words[word] for word in step.after.stack)
        yield f"{number:>4}  {words[step.position]:<{width}}{action:<21} {values:<41} {stack}".rstrip()

    yield f"\n{sentence.actions} actions, {sentence.backs} of them BACK"
    for index, form in enumerate(forms):
        tag = sentence.upos[index] if sentence.upos else ""
        arc = ""
        if sentence.heads and sentence.deprels:
            arc = f"{sentence.deprels[index]} of {words[sentence.heads[index]]}"
        yield f"{index + 1:>4}  {form:<{width}}{tag:<8}{arc}".rstrip()
