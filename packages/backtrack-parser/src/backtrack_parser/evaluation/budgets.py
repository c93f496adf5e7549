"""What a budget buys: accuracy against time, and against other ways of choosing what to read again."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from backtrack_parser.arrays import Doubles
from backtrack_parser.evaluation.scores import correct_words
from backtrack_parser.io.annotations import Sentences, read_annotated
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BUDGETS = (0.0, 0.1, 0.3, 0.5, 1.0)
_N_RANDOM_CHOICES = 20


class BudgetPoint(NamedTuple):
    """What one budget gave.

    Attributes:
        reread: The share of the words that were read again.
        least_confident: The LAS if the budget goes to the sentences of the lowest mean confidence.
        random: The mean LAS if it goes to random ones.
    """

    budget: float
    reread: float
    seconds: float
    las: float
    least_confident: float
    random: float


def budget_curve(
    parser: Parser, gold: Sentences, budgets: Sequence[float] = BUDGETS, encoding: str | None = None
) -> list[BudgetPoint]:
    """Parse annotated sentences at each of these budgets, and at 0 and 1. Times are CPU seconds."""
    sentences = read_annotated(gold, tags=True, trees=True, encoding=encoding)
    parser.parse(sentences[:1], budget=1)  # Loading the encoder is not parsing time.
    readings = {}
    seconds = {}
    for budget in sorted({0.0, *budgets, 1.0}):
        started = time.process_time()
        readings[budget] = parser.parse(sentences, budget=budget)
        seconds[budget] = time.process_time() - started

    choices = Choices(readings[0], readings[1], sentences)
    random = np.random.default_rng(0)
    n_words = int(choices.lengths.sum())

    def las(right: Doubles) -> float:
        return 100 * float(right.sum()) / n_words

    points = []
    for budget, parsed in readings.items():
        draws = [choices.at_random(budget, random) for _ in range(_N_RANDOM_CHOICES)]
        point = BudgetPoint(
            budget=budget,
            reread=sum(len(sentence.words) for sentence in parsed if sentence.reread) / n_words,
            seconds=seconds[budget],
            las=las(right_by_sentence(parsed, sentences)),
            least_confident=las(choices.least_confident(budget)),
            random=las(np.mean(draws, axis=0)),
        )
        points.append(point)
    return points


def right_by_sentence(parsed: Sequence[Sentence], gold: Sequence[Sentence]) -> Doubles:
    """Return how many words of each sentence have the right head and relation."""
    starts = np.cumsum([0, *(len(sentence.words) for sentence in gold)])[:-1]
    return np.add.reduceat(correct_words(parsed, gold)["las"].astype(np.float64), starts)


class Choices:
    """Both readings of every sentence. Each method returns `right_by_sentence` under one way of choosing."""

    def __init__(
        self, first: Sequence[Sentence], second: Sequence[Sentence], gold: Sequence[Sentence]
    ) -> None:
        self.lengths = np.array([len(sentence.words) for sentence in gold])
        self._first = right_by_sentence(first, gold)
        self._second = right_by_sentence(second, gold)
        self._doubts = self.lengths - np.array([sum(sentence.arc_confidence or ()) for sentence in first])

    def by_gains(self, budget: float, gains: Doubles) -> Doubles:
        """Read again the sentences with the highest of these gains for each word."""
        from backtrack_parser.rereading.choice import Budget

        chosen, _ = Budget(budget).choose(gains, self.lengths)
        return np.where(chosen, self._second, self._first)

    def least_confident(self, budget: float) -> Doubles:
        """Read again the sentences whose arcs have the lowest mean confidence."""
        return self.by_gains(budget, self._doubts)

    def at_random(self, budget: float, random: np.random.Generator) -> Doubles:
        """Read again sentences that are drawn evenly."""
        return self.by_gains(budget, random.random(len(self.lengths)) * self.lengths)


def plot_budget_curve(points: Sequence[BudgetPoint]) -> "Figure":
    """Draw accuracy against time. The other ways of choosing are drawn at the learned one's times."""
    from matplotlib.figure import Figure

    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    seconds = [point.seconds for point in points]
    axes.plot(seconds, [point.las for point in points], "o-", label="learned choice", zorder=3)
    axes.plot(seconds, [point.least_confident for point in points], "s--", label="least confident first")
    axes.plot(seconds, [point.random for point in points], "^:", color="grey", label="at random")
    for point in points:
        place = (point.seconds, max(point.las, point.least_confident))
        axes.annotate(f"{point.budget:g}", place, (-4, 7), textcoords="offset points", ha="center")
    axes.set(xlabel="CPU seconds (each point shows its budget)", ylabel="LAS, %")
    axes.margins(0.06, 0.1)
    axes.legend(loc="lower right")
    return figure
