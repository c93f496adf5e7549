"""A training set as flat arrays, and its batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.encoders.hashing import part_keys
from backtrack_parser.model import Layout
from backtrack_parser.sentence import FEATS, Sentence

# With 64 numbers each, these fill 7.5 MB of a model file.
_MAX_PARTS = 55_000
_MAX_TRAITS = 96


@dataclass(frozen=True)
class Corpus:
    """Sentences end to end.

    Attributes:
        bounds: Where each sentence starts, and the last one ends.
        forms: Each word's row in ``keys``, the parts of the distinct forms.
        analyses: Each word's row in ``traits``, which marks the items of the distinct FEATS values.
    """

    bounds: NDArray[np.int64]
    gold: NDArray[Any]
    forms: NDArray[np.int64]
    keys: NDArray[np.int64]
    analyses: NDArray[np.int64]
    traits: NDArray[np.float32]

    def count_parts(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the keys of the most frequent word parts, and how often each occurs."""
        keys, inverse = np.unique(self.keys, return_inverse=True)
        counts = np.bincount(inverse.ravel(), np.repeat(np.bincount(self.forms), self.keys.shape[1]))
        kept = np.argsort(-counts, kind="stable")
        kept = kept[keys[kept] != 0][:_MAX_PARTS]
        return keys[kept], counts[kept]

    def batches(self, size: int, random: np.random.Generator) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Yield shuffled sentences, about ``size`` words at a time, as bounds and the words' indices."""
        order = random.permutation(len(self.bounds) - 1)
        lengths = np.diff(self.bounds)[order]
        cuts = np.flatnonzero(np.diff((np.cumsum(lengths) - 1) // size)) + 1
        for sentences, counts in zip(np.split(order, cuts), np.split(lengths, cuts), strict=True):
            bounds = np.append(0, np.cumsum(counts)).astype(np.int32)
            yield bounds, np.arange(bounds[-1]) + np.repeat(self.bounds[sentences] - bounds[:-1], counts)


def _number_distinct(values: list[str]) -> tuple[list[str], NDArray[np.int64]]:
    numbers: dict[str, int] = {}
    indices = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return list(numbers), indices


def encode_corpus(sentences: Sequence[Sentence], layout: Layout) -> Corpus:
    forms, form_rows = _number_distinct([word for sentence in sentences for word in sentence.words])
    feats = [
        [row[FEATS] for row in s._source.columns] if s._source else ["_"] * len(s.words) for s in sentences
    ]
    analyses, analysis_rows = _number_distinct([value for values in feats for value in values])
    items = [analysis.split("|") for analysis in analyses]
    counts = Counter(item for row in analysis_rows.tolist() for item in items[row] if item != "_")
    names = [name for name, _ in counts.most_common(_MAX_TRAITS)]
    traits = np.array([[name in given for name in names] for given in items], np.float32)
    bounds = np.cumsum([0, *(len(sentence.words) for sentence in sentences)])
    gold = layout.inventory.encode(sentences, layout.rules.parsing)
    return Corpus(bounds, gold, form_rows, part_keys(forms), analysis_rows, traits)
