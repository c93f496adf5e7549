"""Whether one model is really better than another."""

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Flags
from backtrack_parser.evaluation.scores import correct_words
from backtrack_parser.io.annotations import Sentences, read_annotated
from backtrack_parser.morphology.scoring import correct_morphology
from backtrack_parser.parser import Parser
from backtrack_parser.sentence import Sentence
from rl_core.runtime.errors import InputError


def compare(
    parser: Parser,
    baseline: Parser,
    gold: Sentences,
    *,
    beam: int = 1,
    budget: float = 0,
    encoding: str | None = None,
) -> dict[str, dict[str, float]]:
    """Return, for each measure that both models have, the first one's ``gain`` and its ``p_value``.

    Args:
        beam: For the first model only, like ``budget``, so that a model can be compared with itself.
    """
    trees = "tagger" not in (parser.machine, baseline.machine)
    sentences = read_annotated(gold, tags=True, trees=trees, encoding=encoding)

    def judge(one: Parser, parsed: list[Sentence]) -> dict[str, Flags]:
        correct = correct_words(parsed, sentences, trees).items()
        return dict(correct, **correct_morphology(one.model.morphology, parsed, sentences))

    ours = judge(parser, parser.parse(sentences, beam=beam, budget=budget))
    theirs = judge(baseline, baseline.parse(sentences))
    shared_measures = [measure for measure in ours if measure in theirs]
    if not shared_measures:
        raise InputError("a tagger and a parser predict nothing in common, so they cannot be compared")

    lengths = [len(sentence.words) for sentence in sentences]
    starts = np.cumsum(lengths) - lengths
    results: dict[str, dict[str, float]] = {}
    for measure in shared_measures:
        word_gains = ours[measure].astype(np.int64) - theirs[measure]
        sentence_gains = np.add.reduceat(word_gains, starts)
        results[measure] = {
            "gain": 100 * float(word_gains.mean()),
            "p_value": paired_bootstrap(sentence_gains),
        }
    return results


def paired_bootstrap(gains: NDArray[np.int64], samples: int = 10_000, seed: int = 0) -> float:
    """Return how often a test set of resampled sentences shows no gain (Koehn, 2004): a one-sided p-value.

    Args:
        gains: For each sentence, how many more words the first model got right.
    """
    # Sentences with equal gains are alike, so it is enough to draw how many of each kind a sample has.
    values, counts = np.unique(gains, return_counts=True)
    drawn_counts = np.random.default_rng(seed).multinomial(len(gains), counts / len(gains), samples)
    totals = drawn_counts @ values
    return (int((totals <= 0).sum()) + 1) / (samples + 1)
