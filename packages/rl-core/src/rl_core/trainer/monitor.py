"""Following a training run: counting, showing and logging it, and saying when it ends."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import NamedTuple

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


@dataclass
class MonitorNotes:
    """What a run has used, and its ``recent`` returns."""

    steps: int
    updates: int
    episodes: int
    seconds: float
    recent: list[float]


class Monitor:
    """Turns updates into ``Progress`` for its listeners, any of which stops the run by returning False.

    The run also ends after ``steps``, or after ``minutes`` of wall time.
    """

    def __init__(
        self, steps: float, minutes: float | None = None, listeners: Iterable[Callback] = ()
    ) -> None:
        self.total_steps = steps
        self.total_seconds = math.inf if minutes is None else 60 * minutes
        self.listeners = list(listeners)
        self.steps = 0
        self.updates = 0
        self.episodes = 0
        self.fraction = 0.0
        self._recent_returns: deque[float] = deque(maxlen=100)
        self._start = time.monotonic()

    def report(self, update: Update) -> bool:
        """Record an update, and return whether to go on. All ranks get the same answer."""
        updates, clocks = zip(*ranks.gathered((update, time.monotonic() - self._start)), strict=True)
        update = _joined(updates)
        seconds = clocks[0]
        self._recent_returns.extend(update.episode_returns)
        self.steps += update.steps
        self.updates += 1
        self.episodes += len(update.episode_returns)
        self._measure_fraction(seconds)
        progress = Progress(
            steps=self.steps,
            updates=self.updates,
            episodes=self.episodes,
            fraction=self.fraction,
            mean_return=fmean(self._recent_returns) if self._recent_returns else math.nan,
            cost_rate=update.cost_rate,
            loss=update.loss,
            seconds=seconds,
        )
        answers = [listener(progress) for listener in self.listeners]
        # numpy's False is not the built-in one, and None means go on.
        is_wanted = all(answer is None or answer for answer in answers)
        return self.fraction < 1 and all(ranks.gathered(is_wanted))

    def _measure_fraction(self, seconds: float) -> None:
        self.fraction = min(1.0, max(self.steps / self.total_steps, seconds / self.total_seconds))

    def notes(self) -> MonitorNotes:
        seconds = time.monotonic() - self._start
        return MonitorNotes(self.steps, self.updates, self.episodes, seconds, list(self._recent_returns))

    def resume(self, notes: MonitorNotes) -> None:
        """Count what an interrupted run had used."""
        self.steps = notes.steps
        self.updates = notes.updates
        self.episodes = notes.episodes
        self._recent_returns.extend(notes.recent)
        self._start = time.monotonic() - notes.seconds
        self._measure_fraction(notes.seconds)


def _joined(updates: Sequence[Update]) -> Update:
    steps, returns, losses, rates = zip(*updates, strict=True)
    return Update(sum(steps), list(chain(*returns)), fmean(losses), fmean(rates))
