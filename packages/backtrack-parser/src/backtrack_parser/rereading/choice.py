"""Which sentences are worth a second reading, and how a budget is held."""

from collections.abc import Sequence

import numpy as np

from backtrack_parser.arrays import Doubles, Flags, Floats, Indices
from backtrack_parser.sentence import Sentence
from rl_core.budget import clearing_price, net_rewards

# The second reader scores every pair of a sentence's words.
MAX_REREAD_WORDS = 1_000
# The price is set by the last so many sentences, so that it follows a text whose difficulty changes.
_REMEMBERED_SENTENCES = 500
_N_MEASURES = 8


def n_features(tags: Sequence[str], labels: Sequence[str]) -> int:
    """Return the width of `word_features`."""
    return 2 * (_N_MEASURES + len(tags) + len(labels))


def word_features(first: Sequence[Sentence], tags: Sequence[str], labels: Sequence[str]) -> Floats:
    """Describe each word's first reading. Column 0 is its doubt: the chance that its arc is wrong.

    Each measure, tag and label has two columns: one is multiplied by the doubt, and the other is not.
    """
    lengths = np.array([len(sentence.words) for sentence in first])
    doubts = 1 - np.concatenate([sentence.arc_confidence or [] for sentence in first])
    words = [word for sentence in first for word in sentence.words]
    heads = np.concatenate([sentence.heads or [] for sentence in first])
    positions = np.concatenate([np.arange(1, length + 1) for length in lengths])

    def sentence_mean(values: Doubles | list[bool]) -> Doubles:
        return np.repeat(sum_by_sentence(np.asarray(values), lengths) / np.maximum(lengths, 1), lengths)

    measures = [
        np.ones(len(words)),
        doubts,
        1 - np.concatenate([sentence.upos_confidence or [] for sentence in first]),
        sentence_mean(doubts),
        sentence_mean([word.islower() and word.isalpha() for word in words]) - 0.7,
        np.log(np.repeat(lengths, lengths) / 20) / 2,
        np.log(np.abs(heads - positions)) / 3,
        np.array([word.islower() for word in words]) - 0.7,
    ]
    our_tags = np.array([tag for sentence in first for tag in sentence.upos or ()])
    our_labels = np.array([label for sentence in first for label in sentence.deprels or ()])
    columns = [np.stack(measures, 1), our_tags[:, None] == tags, our_labels[:, None] == labels]
    plain = np.concatenate(columns, axis=1, dtype=np.float32)
    return np.concatenate([doubts[:, None] * plain, plain], axis=1, dtype=np.float32)


def sum_by_sentence(values: Doubles | Floats, lengths: Indices) -> Doubles:
    """Add up the values of each sentence's words."""
    return np.bincount(np.repeat(np.arange(len(lengths)), lengths), values, len(lengths)).astype(np.float64)


class Budget:
    """Chooses the sentences of one stream that are read again.

    BACK earns the errors that it mends, less a price for each word. The price is the one at which the recent
    sentences would just use up the budget. Whatever it is, at most ``share`` of the words so far are re-read.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._words_seen = 0
        self._words_spent = 0
        self._recent_gains = np.zeros(0)
        self._recent_lengths = np.zeros(0, np.int64)

    def choose(self, gains: Doubles, lengths: Indices) -> tuple[Flags, Doubles]:
        """Return where to go back, and BACK's advantage over NO_BACK, for the next sentences.

        Args:
            gains: How many errors a second reading of each one is expected to mend.
        """
        self._words_seen += int(lengths.sum())
        # The tiny term keeps a product such as 0.29 × 100 from falling short of a whole number.
        allowance = int(self._share * self._words_seen + 1e-9) - self._words_spent
        candidates = np.flatnonzero((lengths > 0) & (lengths <= MAX_REREAD_WORDS))
        advantages = net_rewards(gains, lengths, self._price(gains[candidates], lengths[candidates]))
        chosen = np.zeros(len(lengths), np.bool_)
        for index in sorted(candidates, key=lambda index: -gains[index] / lengths[index]):
            if advantages[index] >= 0 and lengths[index] <= allowance:
                chosen[index] = True
                allowance -= lengths[index]
        self._words_spent += int(lengths[chosen].sum())
        return chosen, advantages

    def _price(self, gains: Doubles, lengths: Indices) -> float:
        n_kept = max(_REMEMBERED_SENTENCES, len(gains))
        self._recent_gains = np.append(self._recent_gains, gains)[-n_kept:]
        self._recent_lengths = np.append(self._recent_lengths, lengths)[-n_kept:]
        return clearing_price(self._recent_gains, self._recent_lengths, self._share)
