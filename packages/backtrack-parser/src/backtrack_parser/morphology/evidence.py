"""From words and a lexicon to the questions that the classifiers answer."""

import numpy as np

from backtrack_parser.arrays import Flags, Hashes, Indices, Integers, Records
from backtrack_parser.morphology.classifier import Candidates, Questions
from backtrack_parser.morphology.features import (
    agreement_features,
    borrowing_features,
    lemma_features,
    neighbour_features,
    spelling_features,
)
from backtrack_parser.morphology.lexicon import GUESSING_ENDINGS, Lexicon, Target
from backtrack_parser.morphology.spelling import LAST_THREE, fitting_edits, lemma_keys
from backtrack_parser.morphology.tables import coarse
from backtrack_parser.morphology.words import Words, combine

# A word that was seen this often, and nearly always with the same value, is given that value.
_SETTLED = {"feats": 12, "xpos": 1, "edit": 1, "casing": 1}


class Evidence:
    """Some words, with what a lexicon knows of them."""

    def __init__(self, words: Words, lexicon: Lexicon) -> None:
        self.words = words
        self._lexicon = lexicon
        self._tagged = combine(words.form, words.tag)
        self._exact = combine(self._tagged, words.capitals)
        # A rare form gets no weights of its own, so that the classifiers learn to do without them.
        self._form = np.where(lexicon.forms.seen(words.form) > 1, words.form, 0)
        usual = lexicon.tables["feats"].tagged.usual(self._tagged)
        for length in GUESSING_ENDINGS:
            new = np.flatnonzero(usual < 0)
            usual[new] = lexicon.feats_of_ending.usual(
                combine(words.endings[length, words.row[new]], words.tag[new])
            )
        self._likely_feats = combine(usual, words.tag)

    def settle(self, target: Target, feats: Integers) -> tuple[Integers, Indices]:
        """Return each word's usual value, and the indices of the words for which that is not enough.

        All targets but FEATS themselves depend on each word's ``feats``.
        """
        keys = self._exact if target == "feats" else combine(self._exact, feats)
        values, is_settled = self._lexicon.tables[target].exact.settled(keys, _SETTLED[target])
        return values, np.flatnonzero(~is_settled[:-1])

    def ask(self, target: Target, feats: Integers, at: Indices) -> Questions:
        """Return what decides a target for the words at these indices."""
        words = self.words
        tables = self._lexicon.tables[target]
        tag = words.tag[at]
        exact = tables.exact.usage(
            self._exact[at] if target == "feats" else combine(self._exact[at], feats[at])
        )
        tagged = tables.tagged.usage(self._tagged[at])
        untagged = tables.untagged.usage(words.form[at])
        is_new = tagged.usual < 0
        hints = np.stack([exact.usual, tagged.usual, tagged.second, untagged.usual])
        if target in ("feats", "xpos"):
            # FEATS that never went with the tag would contradict it.
            hints[-1, ~tables.goes_with_tag[tag, untagged.usual]] = -1
        hint_features = [
            exact.strength,
            combine(tagged.strength, exact.usual < 0),
            tagged.strength,
            combine(untagged.strength, is_new, tag),
        ]
        features = [
            tag if target == "feats" else combine(tag, feats[at]),
            combine(self._form[at], tag),
            combine(tagged.usual, tag),
            combine(untagged.usual, tag, is_new),
            *spelling_features(words, at),
            *self._context(target, feats, at, is_new),
        ]
        candidates = self._edits(at) if target == "edit" else _plain_candidates(tag, tables.candidates)
        return Questions(np.array(features), hints, np.array(hint_features), candidates)

    def with_relatives(self) -> Indices:
        """Return the indices of the words that are new with their tag, and whose relative has a lemma."""
        lexicon = self._lexicon
        at = np.flatnonzero(lexicon.tables["edit"].tagged.seen(self._tagged[:-1]) == 0)
        return at[lexicon.entry_values("edit", lexicon.relatives.find(self.words, at).entry) >= 0]

    def ask_to_borrow(self, at: Indices) -> tuple[Records, Questions]:
        """Return the entries of some words' relatives, and ask whether they share a lemma (1) or not (0)."""
        words = self.words
        lexicon = self._lexicon
        relative = lexicon.relatives.find(words, at)
        entries = lexicon.entries[relative.entry]

        # It matters whether a regular edit leads to that lemma, and whether one leads to another known lemma.
        rows = words.row[at]
        tags = words.tag[at]
        edits = fitting_edits(words.lowered, rows, tags, lexicon.edits, lexicon.tables["edit"].candidates)
        word, place = np.nonzero(edits >= 0)
        lemmas, _ = lemma_keys(words.lowered, rows[word], lexicon.edits, edits[word, place])
        is_same = lemmas == lexicon.lemma_of_entry[relative.entry[word]]
        is_rival = ~is_same & (lexicon.lemmas.seen(combine(lemmas, tags[word])) > 0)
        regularity = combine(
            np.bincount(word, is_same, len(at)) > 0, np.bincount(word, is_rival, len(at)) > 0
        )

        features = np.array(borrowing_features(words, relative, entries, regularity, at))
        no_hints = np.zeros((0, len(at)), np.int64)
        no_or_yes = _plain_candidates(np.zeros_like(at), np.array([[0, 1]], np.int32))
        return entries, Questions(features, no_hints.astype(np.int32), no_hints, no_or_yes)

    def _context(self, target: Target, feats: Integers, at: Indices, is_new: Flags) -> list[Hashes]:
        if target in ("edit", "casing"):
            return lemma_features(self.words, self._form, feats, at)
        features = neighbour_features(self.words, self._form, self._likely_feats, at)
        if target == "feats":
            features += agreement_features(self.words, self._form, self._likely_feats, at)
            features += self._like_relative(at, is_new)
        return features

    def _like_relative(self, at: Indices, is_new: Flags) -> list[Hashes]:
        """Return features of the FEATS of each new word's relative, as that of "voiture" for "voitures"."""
        relative = self._lexicon.relatives.find(self.words, at[is_new])
        feats = self._lexicon.entry_values("feats", relative.entry)
        features = np.zeros((2, len(at)), np.int64)
        features[0, is_new] = combine(feats, relative.own_ending, relative.ending)
        features[1, is_new] = combine(feats, relative.cut, self.words.tag[at[is_new]])
        return list(features)

    def _edits(self, at: Indices) -> Candidates:
        """Return the edits that fit each word, each with how familiar the lemma is that it makes."""
        words = self.words
        lexicon = self._lexicon
        rows = words.row[at]
        tags = words.tag[at]
        edits = fitting_edits(words.lowered, rows, tags, lexicon.edits, lexicon.tables["edit"].candidates)

        word, place = np.nonzero(edits >= 0)
        tag = tags[word]
        is_unchanged = edits[word, place] == 0
        lemmas, last_four = lemma_keys(words.lowered, rows[word], lexicon.edits, edits[word, place])
        last_three = combine(last_four & LAST_THREE, tag)
        counts = [
            lexicon.lemmas.seen(combine(lemmas, tag)),
            lexicon.last_four.seen(combine(last_four, tag)),
            lexicon.last_three.seen(last_three),
        ]
        features = np.zeros((*edits.shape, len(counts) + 1), np.int64)
        features[word, place] = np.column_stack(
            [*combine(coarse(np.array(counts)), is_unchanged), last_three]
        )
        return Candidates(np.arange(len(at)), edits, features)


def _plain_candidates(rows: Indices, values: Integers) -> Candidates:
    return Candidates(rows, values, np.zeros((*values.shape, 0), np.int64))
