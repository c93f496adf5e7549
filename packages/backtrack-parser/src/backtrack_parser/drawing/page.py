"""Trees as SVG, and traces as text or as one HTML page."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from backtrack_parser.sentence import Sentence

if TYPE_CHECKING:
    from backtrack_parser.tracing import Trace

# A dependent, its head (0 for the root) and its label.
Arc = tuple[int, int, str]
_LETTER, _GAP, _LEVEL, _LEAST_WIDTH, _PATH_ROW = 8.5, 18, 24, 62, 9
_SHOWN_VALUES = 3
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def _printable(value: Any) -> Any:
    return _NOT_XML.sub("\ufffd", value) if type(value) is str else value


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader

    options: Any = {"trim_blocks": True, "lstrip_blocks": True, "finalize": _printable}
    return Environment(loader=PackageLoader("backtrack_parser"), autoescape=True, **options)


def _arcs(heads: Sequence[int | None] | None, labels: Sequence[str | None] | None) -> list[Arc]:
    pairs = enumerate(zip(heads or (), labels or (), strict=False), 1)
    return [(word, head, label or "") for word, (head, label) in pairs if head is not None]


def _lay_out(words: Sequence[str], tags: Sequence[str] | None, arcs: Iterable[Arc]) -> dict[str, Any]:
    """Place the words in a row, and each arc just above those that it spans."""
    letters = (sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in word) for word in words)
    widths = [max(_LETTER * count + _GAP, _LEAST_WIDTH) for count in letters]
    ends = list(accumulate(widths, initial=8))
    centres = [0.0, *(round(end - width / 2, 1) for end, width in zip(ends[1:], widths, strict=True))]
    skyline, levels = [0] * (len(words) + 1), {(0, 0): 0}
    for word, head, _ in sorted(arcs := list(arcs), key=lambda arc: abs(arc[0] - arc[1])):
        first, last = sorted((word, head))
        if head and (first, last) not in levels:
            levels[first, last] = 1 + max(skyline[first:last])
            skyline[first:last] = [levels[first, last]] * (last - first)
    base = _LEVEL * (max(skyline) + 1) + 14
    drawn = [
        {
            "label": label,
            "end": centres[word],
            "start": centres[head] + (7 if word > head else -7) if head else centres[word],
            "top": base - _LEVEL * levels[min(word, head), max(word, head)] if head else 12,
            "is_root": not head,
        }
        for word, head, label in arcs
    ]
    placed = zip(centres[1:], words, tags or [""] * len(words), strict=True)
    return {"words": list(placed), "arcs": drawn, "base": base, "width": ends[-1] + 60, "height": base + 46}


def trees_svg(sentences: Sequence[Sentence]) -> str:
    """Return the sentences' trees, one under another."""
    trees = [_lay_out(one.words, one.upos, _arcs(one.heads, one.deprels)) for one in sentences]
    return (
        _templates()
        .get_template("trees.svg")
        .render(trees=trees, tops=list(accumulate((t["height"] for t in trees), initial=0)))
    )


def _page_part(trace: "Trace") -> dict[str, Any]:
    sentence, numbers = trace.sentence, dict[Arc, int]()
    states: list[dict[str, Any]] = []
    stops = [1]

    def numbered(arcs: list[Arc]) -> list[int]:
        return [numbers.setdefault(arc, len(numbers)) for arc in arcs]

    for step in trace.steps:
        after = step.after
        stops += [after.position] * (after.position != stops[-1])
        shown = {
            "arcs": numbered(_arcs(after.heads, after.deprels)),
            "tags": after.upos,
            "stack": after.stack,
        }
        values = list(step.q_values.items())[: 2 * _SHOWN_VALUES]
        place = {"at": step.position, "position": after.position, "seen": after.seen, "stop": len(stops) - 1}
        states.append({"action": step.action, "values": values, **shown, **place})
    final = {
        "action": "",
        "values": [],
        "arcs": numbered(_arcs(sentence.heads, sentence.deprels)),
        "stack": [],
    }
    first = {
        "action": "",
        "values": [],
        "arcs": [],
        "tags": [],
        "stack": [],
        "position": 1,
        "seen": 1,
        "stop": 0,
    }
    tree = _lay_out(sentence.words, None, numbers)
    places = [0, *(x for x, _, _ in tree["words"]), tree["width"] - 30]
    path = [(places[stop], 8 + _PATH_ROW * row) for row, stop in enumerate(stops)]
    return {"sentence": sentence, "tree": tree, "path": path, "states": [first, *states, states[-1] | final]}


def trace_html(traces: Sequence["Trace"]) -> str:
    """Return a page that steps through the traces. It loads nothing from elsewhere."""
    return _templates().get_template("trace.html").render(parts=list(map(_page_part, traces)))


def trace_lines(trace: "Trace") -> Iterator[str]:
    """Yield a row for each action, and then the analysis."""
    sentence = trace.sentence
    words = ["ROOT", *(_printable(" ".join(word.split())) for word in sentence.words), "(end)"]
    width = max(map(len, words)) + 2
    yield f"{'':>4}  {'word':<{width}}{'action':<22}{'Q-values, less the best':<42}stack"
    for number, step in enumerate(trace.steps, 1):
        action = f"<< BACK to {words[step.after.position]}" if step.action == "BACK" else step.action
        values = "  ".join(
            f"{name} {value:.2f}" for name, value in list(step.q_values.items())[:_SHOWN_VALUES]
        )
        stack = " ".join(words[word] for word in step.after.stack)
        yield f"{number:>4}  {words[step.position]:<{width}}{action:<21} {values:<41} {stack}".rstrip()
    yield f"\n{sentence.actions} actions, {sentence.backs} of them BACK"
    for index in range(len(sentence.words)):
        arc = (
            f"{sentence.deprels[index]} of {words[sentence.heads[index]]}"
            if sentence.heads and sentence.deprels
            else ""
        )
        tag = sentence.upos[index] if sentence.upos else ""
        yield f"{index + 1:>4}  {words[index + 1]:<{width}}{tag:<8}{arc}".rstrip()
