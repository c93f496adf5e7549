"""For a form that the treebank lacks, the known form that shares its longest stem."""

from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Hashes, Indices, Records
from backtrack_parser.encoders.hashing import KeyIndex
from backtrack_parser.morphology.words import Words, combine

_MAX_KNOWN_ENDING = 4


class Relative(NamedTuple):
    """Some words' relatives. That of "pouvais" may be "pouvait", with the endings "s" and "t".

    Attributes:
        entry: Its index in the lexicon, or -1 for a word that has none.
        cut: The length of the word's own ending.
        own_ending: The key of that ending.
        ending: The key of the relative's.
    """

    entry: Indices
    cut: Indices
    own_ending: Hashes
    ending: Hashes


class Relatives:
    """An index of a lexicon's entries by tag and stem."""

    def __init__(self, entries: Records, stems: Hashes, endings: Hashes) -> None:
        """Take the stems and endings of the lexicon's forms, as `split_keys` gives them."""
        # Of the entries with one stem, that with the shortest ending wins, and then the commonest.
        order = np.argsort(-entries["count"], kind="stable")
        rows = entries["form"][order]
        stems, endings = (keys[: _MAX_KNOWN_ENDING + 1, rows] for keys in (stems, endings))
        cuts, ranks = np.nonzero(stems)
        keys, firsts = np.unique(combine(stems[cuts, ranks], entries["tag"][order[ranks]]), return_index=True)
        self._index = KeyIndex(keys)
        self._entries = np.append(order[ranks[firsts]], -1)
        self._endings = np.append(endings[cuts[firsts], ranks[firsts]], -1)

    def find(self, words: Words, at: Indices) -> Relative:
        """Return the relatives of the words at these indices."""
        rows = words.row[at]
        matches = self._index.find(combine(words.stems[:, rows], words.tag[at]))
        cut = (matches >= 0).argmax(axis=0)
        match = matches[cut, np.arange(len(at))]
        return Relative(self._entries[match], cut, words.endings[cut, rows], self._endings[match])
