"""How the page and the terminal say what a BACK changed."""

from collections import Counter
from collections.abc import Sequence

from backtrack_parser.tracing import Attachment, Revision
from backtrack_parser.trees.svg import printable

END = "(end)"


def word_names(words: Sequence[str]) -> list[str]:
    """Return a name for each position, from the root at 0 to the end. A word that repeats has its number."""
    forms = [printable(" ".join(word.split())) for word in words]
    counts = Counter(forms)
    names = [form if counts[form] == 1 else f"{form}[{number}]" for number, form in enumerate(forms, 1)]
    return ["ROOT", *names, END]


def back_name(revision: Revision) -> str:
    """Say which kind of BACK this is."""
    return "costly BACK" if revision.costly else "BACK"


def describe_changes(revision: Revision, names: Sequence[str]) -> list[str]:
    """Return a phrase for each change, such as "flies: NOUN → VERB", or one that says there is none."""
    phrases = [
        f"{names[change.word]}: {_describe(change.before, names)} → {_describe(change.after, names)}"
        for change in revision.changes
    ]
    return phrases or ["no change"]


def _describe(value: str | Attachment | None, names: Sequence[str]) -> str:
    if isinstance(value, Attachment):
        return f"{value.deprel} of {names[value.head]}" if value.head else value.deprel
    return value or "no head yet"
