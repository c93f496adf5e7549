"""A training set as flat arrays, and its batches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Indices, Integers, Records
from backtrack_parser.model import Layout
from backtrack_parser.sentence import Sentence

_MAX_FEATS = 96


class Minibatch(NamedTuple):
    """Some sentences of a corpus, end to end.

    Attributes:
        bounds: Where each sentence starts among ``words``, and the last one ends.
        words: Each word's index in the corpus.
    """

    bounds: Integers
    words: Indices


@dataclass(frozen=True)
class Corpus:
    """Sentences end to end: the treebank's, and then any prose that a second reader has labelled.

    Attributes:
        bounds: Where each sentence starts, and the last one ends.
        gold: The oracle's row for each word.
        forms: The distinct forms.
        form_rows: Each word's index among those.
        feats: For each distinct value of FEATS, which of the commonest morphological features it has.
        feats_rows: The row of ``feats`` of each word of the treebank.
    """

    bounds: Indices
    gold: Records
    forms: list[str]
    form_rows: Indices
    feats: Floats
    feats_rows: Indices

    @property
    def n_words(self) -> int:
        """The number of words in all."""
        return len(self.gold)

    @property
    def n_treebank_words(self) -> int:
        """The number of words before the prose."""
        return len(self.feats_rows)

    @property
    def n_prose_words(self) -> int:
        """The number of words after the treebank."""
        return self.n_words - self.n_treebank_words

    def lengths(self, sentences: Indices) -> Indices:
        """Return the number of words in each of these sentences."""
        return self.bounds[sentences + 1] - self.bounds[sentences]

    def shuffled_groups(self, n_words: int, prose_share: float, random: np.random.Generator) -> list[Indices]:
        """Shuffle the treebank and a share of the prose into groups of about ``n_words`` words."""
        order = random.permutation(len(self.bounds) - 1)
        is_prose = self.bounds[order] >= self.n_treebank_words
        if is_prose.any():
            order = order[~is_prose | (random.random(len(order)) < prose_share)]
        last_words = np.cumsum(self.lengths(order)) - 1
        groups = last_words // n_words
        return np.split(order, np.flatnonzero(np.diff(groups)) + 1)

    def minibatch(self, sentences: Indices) -> Minibatch:
        """Lay these sentences end to end."""
        lengths = self.lengths(sentences)
        bounds = np.append(0, np.cumsum(lengths)).astype(np.int32)
        shifts = self.bounds[sentences] - bounds[:-1]
        return Minibatch(bounds, np.arange(bounds[-1]) + np.repeat(shifts, lengths))


def encode_corpus(treebank: Sequence[Sentence], layout: Layout, prose: Sequence[Sentence] = ()) -> Corpus:
    """Turn annotated sentences into arrays, with the tags and labels numbered as in this layout."""
    sentences = [*treebank, *prose]
    forms, form_rows = _number_distinct([word for sentence in sentences for word in sentence.words])
    feats, feats_rows = _encode_feats(treebank)
    return Corpus(
        bounds=np.cumsum([0, *(len(sentence.words) for sentence in sentences)]),
        gold=layout.inventory.encode(sentences, layout.rules.parsing),
        forms=forms,
        form_rows=form_rows,
        feats=feats,
        feats_rows=feats_rows,
    )


def _encode_feats(sentences: Sequence[Sentence]) -> tuple[Floats, Indices]:
    column = []
    for sentence in sentences:
        column += sentence.feats or ["_"] * len(sentence.words)
    values, rows = _number_distinct(column)
    bundles = [value.split("|") for value in values]
    counts = Counter(feature for row in rows.tolist() for feature in bundles[row] if feature != "_")
    commonest = [feature for feature, _ in counts.most_common(_MAX_FEATS)]
    return np.array([[feature in bundle for feature in commonest] for bundle in bundles], np.float32), rows


def _number_distinct(values: list[str]) -> tuple[list[str], Indices]:
    """Return the distinct values in the order in which they first occur, and each value's index there."""
    indices = {value: index for index, value in enumerate(dict.fromkeys(values))}
    return list(indices), np.array([indices[value] for value in values])
