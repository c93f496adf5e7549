"""Following a training run: counting, showing and logging it, and saying when it ends."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from rl_core import ranks


class Update(NamedTuple):
    """What one round of collecting and learning did."""

    steps: int
    episode_returns: list[float]
    loss: float
    cost_rate: float = 0.0


@dataclass(frozen=True)
class Progress:
    """A ``learn`` call so far, as its callback sees it.

    Attributes:
        fraction: How much of the allowed steps or time is used, whichever is more.
        mean_return: Over the last 100 training episodes, without costs; NaN before the first ends.
        cost_rate: The mean cost of a step in the last rollout.
        seconds: Wall time.
    """

    steps: int
    updates: int
    episodes: int
    fraction: float
    mean_return: float
    cost_rate: float
    loss: float
    seconds: float


Callback = Callable[[Progress], bool | None]


class Monitor:
    """Turns updates into ``Progress`` for its listeners, any of which stops the run by returning False.

    Attributes:
        notes: What a resumed run's checkpoint kept.
        note_takers: Each returns something more for a checkpoint to keep.
    """

    def __init__(self, steps: float, minutes: float | None, listeners: list[Callback]) -> None:
        self.total_steps, self.listeners = steps, listeners
        self.total_seconds = math.inf if minutes is None else 60 * minutes
        self.steps = self.updates = self.episodes = 0
        self.fraction = 0.0
        self._recent_returns: deque[float] = deque(maxlen=100)
        self._start = time.monotonic()
        self.notes: Mapping[str, Any] = {}
        self.note_takers: list[Callable[[], dict[str, Any]]] = []

    def take_notes(self) -> dict[str, Any]:
        counts = {"steps": self.steps, "updates": self.updates, "episodes": self.episodes}
        notes = counts | {"seconds": time.monotonic() - self._start, "recent": list(self._recent_returns)}
        return notes | {name: note for take in self.note_takers for name, note in take().items()}

    def resume(self, notes: Mapping[str, Any]) -> None:
        """Count what an interrupted run had used."""
        self.notes, seconds = notes, notes.get("seconds", 0.0)
        self.steps, self.updates, self.episodes = (notes.get(n, 0) for n in ("steps", "updates", "episodes"))
        self._recent_returns.extend(notes.get("recent", ()))
        self._start = time.monotonic() - seconds
        self._measure_fraction(seconds)

    def _measure_fraction(self, seconds: float) -> None:
        self.fraction = min(1.0, max(self.steps / self.total_steps, seconds / self.total_seconds))

    def report(self, update: Update) -> bool:
        """Record an update, and return whether to go on."""
        updates, clocks = zip(*ranks.gathered((update, time.monotonic() - self._start)), strict=True)
        recent, seconds, update = self._recent_returns, clocks[0], _joined(updates)
        recent.extend(update.episode_returns)
        self.steps += update.steps
        self.updates += 1
        self.episodes += len(update.episode_returns)
        self._measure_fraction(seconds)
        progress = Progress(
            steps=self.steps,
            updates=self.updates,
            episodes=self.episodes,
            fraction=self.fraction,
            mean_return=sum(recent) / len(recent) if recent else math.nan,
            cost_rate=update.cost_rate,
            loss=update.loss,
            seconds=seconds,
        )
        answers = [listener(progress) for listener in self.listeners]
        # numpy's False is not the built-in one, and None means go on.
        return self.fraction < 1 and all(ranks.gathered(all(answer is None or answer for answer in answers)))


def _joined(updates: Sequence[Update]) -> Update:
    steps, returns, losses, rates = zip(*updates, strict=True)
    return Update(sum(steps), list(chain(*returns)), fmean(losses), fmean(rates))
