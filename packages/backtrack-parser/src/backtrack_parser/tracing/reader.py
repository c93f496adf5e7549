"""Parsing a sentence whose words come one at a time."""

import numpy as np

from backtrack_parser.model import Model
from backtrack_parser.model.inference import parse_batch, prepare
from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing.stepper import Stepper
from backtrack_parser.tracing.steps import PartialAnalysis
from backtrack_parser.transitions import N_MARKERS
from rl_core.runtime.errors import InputError

MAX_FED_WORDS = 1000


class Reader:
    """One sentence, fed a word at a time. No decision is taken before the words that it may see have come.

    Each word is encoded alone, so this needs an encoder that ignores the context.
    """

    def __init__(self, model: Model) -> None:
        if not model.layout.rules.tagging:
            raise InputError("this model needs tags, so it cannot be fed words alone")
        self._model = model
        self._words: list[str] = []
        # The decoder is given a sentence too long to end, with a token of its own for each word.
        tokens = np.arange(N_MARKERS, N_MARKERS + MAX_FED_WORDS + 1, dtype=np.int32)
        # The table begins with the markers' rows. No feature reads a word's rows until it has been fed.
        _, policy = prepare(model, [Sentence([""])])
        n_rows = (N_MARKERS + len(tokens)) * policy.slots
        self._table = np.zeros((n_rows, policy.words.shape[1]), policy.words.dtype)
        self._table[: len(policy.words)] = policy.words
        no_tags = np.zeros_like(tokens)
        self._stepper = Stepper(model.layout, policy._replace(words=self._table), tokens, no_tags)

    def feed(self, word: str) -> PartialAnalysis:
        """Take the next word, as the treebank splits them, and return the analysis so far."""
        if len(self._words) == MAX_FED_WORDS:
            raise InputError(f"a sentence may be fed {MAX_FED_WORDS:,} words at most")
        _, policy = prepare(self._model, [Sentence([word])])
        first_row = (N_MARKERS + len(self._words)) * policy.slots
        self._table[first_row : first_row + policy.slots] = policy.words[-policy.slots :]
        self._words.append(word)
        while self._stepper.seen <= len(self._words):
            self._stepper.take(self._stepper.choose())
        return self._stepper.analysis(self._words.copy())

    def finish(self) -> Sentence:
        """End the sentence, and return what ``parse`` gives for its words."""
        [parsed] = parse_batch(self._model, [Sentence(self._words.copy())])
        return parsed
