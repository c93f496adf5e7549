"""What each BACK changed."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from backtrack_parser.tracing.steps import REREAD, PartialAnalysis, Step


class Attachment(NamedTuple):
    """A word's head and its relation to it. The root's head is 0."""

    head: int
    deprel: str


class Change(NamedTuple):
    """A word's tag or its arc, before a BACK and after it. ``None`` stands for no head yet."""

    word: int
    kind: Literal["tag", "arc"]
    before: str | Attachment | None
    after: str | Attachment | None


class Revision(NamedTuple):
    """A BACK, and what came of reading again.

    Attributes:
        step: The BACK's index among the steps.
        last_step: The index of the step that brings reading back to where it was.
        origin: The word at which the BACK was taken; one more than the last for the end of the sentence.
        target: The word to which it went.
        costly: Whether it had a second reader read the whole sentence.
        before: The analysis that it gave up.
    """

    step: int
    last_step: int
    origin: int
    target: int
    costly: bool
    before: PartialAnalysis
    changes: list[Change]


def find_revisions(steps: Sequence[Step], finished: PartialAnalysis) -> list[Revision]:
    """Compare the analysis before each BACK with the one when reading is back at the same word.

    Args:
        finished: What the steps before any costly BACK come to, with its root and its crossing arcs.
    """
    revisions = []
    for index, step in enumerate(steps):
        if step.action != "BACK":
            continue
        last = next(
            later for later in range(index, len(steps)) if steps[later].after.position >= step.position
        )
        costly = _is_costly(steps, index)
        before = finished if costly else steps[index - 1].after
        changes = list(_changes(before, steps, last, finished))
        revisions.append(Revision(index, last, step.position, step.after.position, costly, before, changes))
    return revisions


def _is_costly(steps: Sequence[Step], back: int) -> bool:
    return steps[back + 1].action == REREAD


def _changes(
    before: PartialAnalysis, steps: Sequence[Step], last: int, finished: PartialAnalysis
) -> Iterator[Change]:
    after = steps[last].after
    for word, (old_tag, new_tag) in enumerate(zip(before.upos, after.upos, strict=True), 1):
        if old_tag != new_tag:
            yield Change(word, "tag", old_tag, new_tag)
        old_arc = _attachment(before, word)
        new_arc = _attachment(after, word)
        if old_arc != new_arc:
            # A word that is freed for a head further on is shown with that head.
            new_arc = new_arc or _next_attachment(steps, last, word, finished)
        if old_arc != new_arc:
            yield Change(word, "arc", old_arc, new_arc)


def _attachment(analysis: PartialAnalysis, word: int) -> Attachment | None:
    head = analysis.heads[word - 1]
    return None if head is None else Attachment(head, analysis.deprels[word - 1] or "")


def _next_attachment(
    steps: Sequence[Step], first: int, word: int, finished: PartialAnalysis
) -> Attachment | None:
    """Return the head that a word is given after the step ``first``, unless another BACK comes sooner."""
    for index in range(first + 1, len(steps)):
        if steps[index].action == "BACK":
            return _attachment(finished, word) if _is_costly(steps, index) else None
        if attachment := _attachment(steps[index].after, word):
            return attachment
    return _attachment(finished, word)
