"""What BACK achieved, by the measures of the slides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backtrack_parser.decoding import Trajectory, decode
from backtrack_parser.model import Model
from backtrack_parser.model.inference import TableMemory, in_batches, prepare
from backtrack_parser.sentence import Sentence
from backtrack_parser.transitions import BACK, NO_BACK


@dataclass
class BackCounts:
    """The errors, and the BACKs by whether the words that they undid held an error before and after.

    Attributes:
        errors: The readings of a word in which an action had a cost.
        undone_errors: How many of those a BACK undid.
    """

    errors: int = 0
    undone_errors: int = 0
    correct_to_correct: int = 0
    correct_to_error: int = 0
    error_to_correct: int = 0
    error_to_error: int = 0

    def add_back(self, had_error: bool, has_error: bool) -> None:
        """Count one BACK under its outcome."""
        if had_error and has_error:
            self.error_to_error += 1
        elif had_error:
            self.error_to_correct += 1
        elif has_error:
            self.correct_to_error += 1
        else:
            self.correct_to_correct += 1


class _OpenBack(NamedTuple):
    """A BACK whose words have not all been read again yet."""

    words: range
    had_error: bool


def count_backs(trajectory: Trajectory, counts: BackCounts | None = None) -> BackCounts:
    """Count a trajectory's errors and the outcomes of its BACKs, on top of any earlier ``counts``.

    A BACK's outcome compares the words that it undid with the same words when reading next gets past them.
    """
    counts = counts or BackCounts()
    is_wrong: dict[int, bool] = {}
    open_backs: list[_OpenBack] = []
    steps = trajectory.steps[["position", "target", "action"]].tolist()
    costs = trajectory.costs[np.arange(len(steps)), trajectory.steps["action"]].tolist()
    for (position, target, action), cost in zip(steps, costs, strict=True):
        while open_backs and open_backs[-1].words.stop == position:
            back = open_backs.pop()
            counts.add_back(back.had_error, has_error=any(is_wrong[word] for word in back.words))
        if action == BACK:
            undone = range(target, position)
            n_errors = sum(is_wrong[word] for word in undone)
            counts.undone_errors += n_errors
            open_backs.append(_OpenBack(undone, had_error=n_errors > 0))
        elif action == NO_BACK:
            is_wrong[position] = False
        elif cost > 0 and not is_wrong[position]:
            is_wrong[position] = True
            counts.errors += 1
    return counts


def back_statistics(model: Model, sentences: Sequence[Sentence]) -> dict[str, float]:
    """Return the number of errors, and the precision, recall and outcomes of BACK as percentages."""
    layout = model.layout
    counts = BackCounts()
    memory = TableMemory()
    for group in in_batches(sentences):
        batch, policy = prepare(model, group, memory)
        gold = layout.inventory.encode(group, layout.rules.parsing)
        _, trajectory = decode(batch, layout.rules, policy, gold)
        count_backs(trajectory, counts)

    justified = counts.error_to_correct + counts.error_to_error
    n_backs = max(justified + counts.correct_to_correct + counts.correct_to_error, 1)
    return {
        "errors": counts.errors,
        "precision": 100 * justified / n_backs,
        "recall": 100 * counts.undone_errors / max(counts.errors, 1),
        "correct_to_correct": 100 * counts.correct_to_correct / n_backs,
        "correct_to_error": 100 * counts.correct_to_error / n_backs,
        "error_to_correct": 100 * counts.error_to_correct / n_backs,
        "error_to_error": 100 * counts.error_to_error / n_backs,
    }
