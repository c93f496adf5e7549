"""A model's second reading, from the choice to go back to the new analysis."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from backtrack_parser.arrays import Doubles
from backtrack_parser.encoders.source import fetch
from backtrack_parser.encoders.transformer import TransformerEncoder
from backtrack_parser.model import Model
from backtrack_parser.model.inference import complete
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.choice import Budget, n_features, sum_by_sentence, word_features
from backtrack_parser.rereading.decoder import SecondDecoder
from backtrack_parser.sentence import Sentence
from rl_core.runtime.errors import InputError

# The actions that a second reading adds: BACK, and the reading itself.
_N_ACTIONS = 2
# From sentences and their first readings to their final analyses, and the advantage of BACK in each.
GoBack = Callable[[Sequence[Sentence], Sequence[Sentence]], tuple[list[Sentence], Doubles]]


class Rereader:
    """Holds a model's second reader with its encoder, which is fetched if need be.

    Args:
        folder: A copy of the encoder, to use in place of the one that the model names.
    """

    def __init__(self, model: Model, reader: SecondReader, folder: Path | None = None) -> None:
        self._model = model
        self._reader = reader
        self._decoder = SecondDecoder(reader, model.layout.inventory)
        if reader.gains is not None and len(reader.gains) != n_features(reader.tags, reader.labels):
            raise InputError("the model is damaged: its second reader's gains have the wrong size")
        source = reader.source
        folder = fetch(str(folder), None) if folder else fetch(source.name, source.revision)
        self._encoder = TransformerEncoder(folder)
        if self._encoder.checksum != source.checksum:
            raise InputError(f"is not the encoder that this model was trained with, {source.name}", folder)

    def within(self, share: float, keep: bool) -> GoBack:
        """Return the way back for the batches of one stream, which share a budget."""
        return partial(self._go_back, budget=Budget(share), keep=keep)

    def _go_back(
        self, given: Sequence[Sentence], first: Sequence[Sentence], budget: Budget, keep: bool
    ) -> tuple[list[Sentence], Doubles]:
        """Read again what the budget chooses. Return the analyses, and BACK's advantage for each sentence."""
        lengths = np.array([len(sentence.words) for sentence in first])
        chosen, advantages = budget.choose(expected_gains(self._reader, first), lengths)
        indices = np.flatnonzero(chosen).tolist()
        second = self.reread([given[index] for index in indices], [first[index] for index in indices], keep)
        analyses = list(first)
        for index, sentence in zip(indices, second, strict=True):
            analyses[index] = sentence
        return analyses, advantages

    def reread(
        self, given: Sequence[Sentence], first: Sequence[Sentence], keep: bool = False
    ) -> list[Sentence]:
        """Return the second reading of each of these sentences, which has seen the ``first``."""
        if not given:
            return []
        vectors = self._encoder.encode([sentence.words for sentence in given]).vectors
        second = self._decoder.decode(given, vectors, first, keep)
        for sentence, earlier in zip(second, first, strict=True):
            sentence.reread = True
            sentence.actions = earlier.actions + _N_ACTIONS
            sentence.backs = earlier.backs + 1
        complete(self._model, second, given, keep)
        return second


def expected_gains(reader: SecondReader, first: Sequence[Sentence]) -> Doubles:
    """Return how many errors a second reading is expected to mend in each of these first readings."""
    lengths = np.array([len(sentence.words) for sentence in first])
    if not lengths.any():
        return np.zeros(len(first))
    features = word_features(first, reader.tags, reader.labels)
    return sum_by_sentence(features[:, 0] if reader.gains is None else features @ reader.gains, lengths)
