"""A sentence's analysis with every step that led to it."""

from dataclasses import dataclass
from typing import Any

from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing.revisions import Attachment, Change, Revision, find_revisions
from backtrack_parser.tracing.steps import REREAD, Step


@dataclass(frozen=True)
class Trace:
    """A sentence's final analysis, and the steps to it. Lowering a crossing arc is not a step.

    Attributes:
        first_reading: The analysis that a second reader replaced, if one did.
    """

    sentence: Sentence
    steps: list[Step]
    first_reading: Sentence | None = None

    def revisions(self) -> list[Revision]:
        """Return each BACK with what it changed."""
        finished = self.steps[-1].after.completed(self.first_reading or self.sentence)
        return find_revisions(self.steps, finished)

    def to_dict(self) -> dict[str, Any]:
        """Return the ``sentence``, its ``steps`` and its ``backs`` as JSON values. Steps count from 1."""
        return {
            "sentence": self.sentence.to_dict(),
            "steps": [_step_as_dict(number, step) for number, step in enumerate(self.steps, 1)],
            "backs": [self._revision_as_dict(revision) for revision in self.revisions()],
        }

    def _revision_as_dict(self, revision: Revision) -> dict[str, Any]:
        return {
            "step": revision.step + 1,
            "last_step": revision.last_step + 1,
            "from": revision.origin,
            "to": revision.target,
            "costly": revision.costly,
            "changes": [self._change_as_dict(change) for change in revision.changes],
        }

    def _change_as_dict(self, change: Change) -> dict[str, Any]:
        before, after = (
            value._asdict() if isinstance(value, Attachment) else value
            for value in (change.before, change.after)
        )
        form = self.sentence.words[change.word - 1]
        return {"word": change.word, "form": form, "kind": change.kind, "before": before, "after": after}


def _step_as_dict(number: int, step: Step) -> dict[str, Any]:
    return {
        "step": number,
        "position": step.position,
        "front": step.front,
        "action": step.action,
        "q_values": step.q_values,
        "stack": step.after.stack,
        "upos": step.after.upos,
        "heads": step.after.heads,
        "deprels": step.after.deprels,
    }


def with_second_reading(trace: Trace, reread: Sentence, advantage: float) -> Trace:
    """Return the trace with a costly BACK to the first word, and the step in which the sentence is reread.

    Args:
        reread: The second reader's analysis of the same words, which becomes the trace's sentence.
        advantage: The Q-value of BACK less that of NO_BACK. A generous budget takes BACK even below 0.
    """
    if reread.words != trace.sentence.words:
        raise ValueError("a second reading must have the words of the first")
    if advantage >= 0:
        q_values = {"BACK": 0.0, "NO_BACK": 0.0 - float(advantage)}
    else:
        q_values = {"NO_BACK": 0.0, "BACK": float(advantage)}
    last = trace.steps[-1].after
    end = len(reread.words) + 1
    undone = last.completed(Sentence(reread.words))
    undone = undone._replace(position=1, actions=last.actions + 1, backs=last.backs + 1)
    replaced = undone.completed(reread)._replace(actions=undone.actions + 1)
    steps = [*trace.steps, Step(end, "BACK", q_values, undone, end), Step(1, REREAD, {}, replaced, 1)]
    return Trace(reread, steps, first_reading=trace.sentence)
