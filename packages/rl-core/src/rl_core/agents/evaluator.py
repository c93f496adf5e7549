"""Evaluating an agent at intervals as it learns, and keeping its best weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from rl_core.trainer.monitor import Progress


@dataclass
class EvaluatorNotes:
    """The steps at the last evaluation, and its return and the best one, if there were any."""

    evaluated_at: int = 0
    last_return: float | None = None
    best_return: float | None = None


class Evaluator:
    """A listener that calls ``play`` for a mean return every so many steps, and at the run's end."""

    def __init__(self, network: nn.Module, play: Callable[[], float], every: int, keeps_best: bool) -> None:
        self._network = network
        self._play = play
        self._every = every
        self._notes = EvaluatorNotes()
        weights = network.state_dict() if keeps_best else {}
        self._best_weights = {name: tensor.clone() for name, tensor in weights.items()}

    def __call__(self, progress: Progress) -> None:
        notes = self._notes
        is_due = progress.steps // self._every > notes.evaluated_at // self._every
        if not (is_due or progress.fraction == 1):
            return
        notes.evaluated_at = progress.steps
        notes.last_return = self._play()
        # Of equal returns, the later one has had more training.
        if notes.best_return is None or notes.last_return >= notes.best_return:
            notes.best_return = notes.last_return
            weights = self._network.state_dict()
            for name, best in self._best_weights.items():
                best.copy_(weights[name])

    def figures(self) -> dict[str, float]:
        last = self._notes.last_return
        return {"evaluation_return": math.nan if last is None else last}

    def state(self) -> dict[str, Tensor]:
        """Return what a checkpoint keeps, beside the notes."""
        return {f"best/{name}": tensor for name, tensor in self._best_weights.items()}

    def restore_best(self) -> None:
        if self._best_weights and self._notes.best_return is not None:
            self._network.load_state_dict(self._best_weights)

    def notes(self) -> EvaluatorNotes:
        return self._notes

    def resume(self, notes: EvaluatorNotes) -> None:
        self._notes = notes
