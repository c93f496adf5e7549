"""Filling in LEMMA, XPOS and FEATS."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, starmap
from typing import Literal

import numpy as np

from backtrack_parser.arrays import Integers
from backtrack_parser.morphology.classifier import Bytes, Classifier, choose
from backtrack_parser.morphology.edits import AS_WRITTEN, apply_edit
from backtrack_parser.morphology.evidence import Evidence
from backtrack_parser.morphology.lexicon import Decision, Lexicon, Target
from backtrack_parser.morphology.words import Words, column_of, combine
from backtrack_parser.sentence import Sentence

N_WEIGHTS: dict[Decision, int] = {
    "feats": 2**19,
    "xpos": 2**16,
    "edit": 2**17,
    "casing": 2**15,
    "borrow": 2**14,
}
# The attributes of a `Sentence` that are filled in.
Column = Literal["lemmas", "xpos", "feats"]
_TARGET_OF_COLUMN: dict[Column, Target] = {"lemmas": "edit", "xpos": "xpos", "feats": "feats"}


class Morphology:
    """A lexicon, and a classifier for each target that the treebank annotates. Threads may share one.

    Attributes:
        trees: Whether it was learned with trees, and so looks at them.
        columns: What it predicts, among ``lemmas``, ``xpos`` and ``feats``.
    """

    def __init__(self, lexicon: Lexicon, weights: Mapping[Decision, Bytes], trees: bool) -> None:
        self.lexicon = lexicon
        self.trees = trees
        self.classifiers = {
            name: Classifier(table, lexicon.inventory.parts(name)) for name, table in weights.items()
        }
        self.columns = tuple(column for column, target in _TARGET_OF_COLUMN.items() if target in weights)

    def annotate(self, sentences: Sequence[Sentence], keep: bool = False) -> None:
        """Fill in the columns of these sentences and of their alternatives, from words, tags and any trees.

        Args:
            keep: Fill in only the blanks, and leave the values that the sentences have.
        """
        sentences = [parse for sentence in sentences for parse in (sentence, *sentence.alternatives)]
        if not sentences:
            return
        words = Words(sentences, self.lexicon.tag_indices, self.trees)
        evidence = Evidence(words, self.lexicon)
        inventory = self.lexicon.inventory
        predicted: dict[Column, list[str]] = {}
        feats = np.zeros(words.none + 1, np.int32)
        if "feats" in self.columns:
            feats = self._predict(evidence, "feats", feats)
            predicted["feats"] = np.array(inventory.feats, object)[feats].tolist()
            if keep:
                self._take_given_feats(sentences, feats)
        if "xpos" in self.columns:
            xpos = self._predict(evidence, "xpos", feats)
            predicted["xpos"] = np.array(inventory.xpos, object)[xpos].tolist()
        if "lemmas" in self.columns:
            predicted["lemmas"] = self._lemmas(evidence, feats)
        spans = list(starmap(slice, pairwise(words.bounds.tolist())))
        for column, values in predicted.items():
            if keep:
                given = column_of(sentences, column)
                values = [ours if old == "_" else old for old, ours in zip(given, values[:-1], strict=True)]
            for sentence, span in zip(sentences, spans, strict=True):
                setattr(sentence, column, values[span])

    def _predict(self, evidence: Evidence, target: Target, feats: Integers) -> Integers:
        values, at = evidence.settle(target, feats)
        if len(at):
            values[at] = choose(self.classifiers[target], evidence.ask(target, feats, at))
        values[evidence.words.none] = 0
        return values

    def _take_given_feats(self, sentences: Sequence[Sentence], feats: Integers) -> None:
        """Let XPOS and the lemma follow from the FEATS that were given, where the treebank has the same."""
        indices = {value: index for index, value in enumerate(self.lexicon.inventory.feats) if value != "_"}
        for word, value in enumerate(column_of(sentences, "feats")):
            feats[word] = indices.get(value, feats[word])

    def _lemmas(self, evidence: Evidence, feats: Integers) -> list[str]:
        words = evidence.words
        inventory = self.lexicon.inventory
        edits = self._predict(evidence, "edit", feats)
        casings = self._predict(evidence, "casing", feats)
        # Most lemmas are the form itself, as written or in lower case.
        spellings = np.array([words.lower_forms, words.forms], object)
        column = spellings[(casings == AS_WRITTEN).astype(np.int64), words.row]
        at = np.flatnonzero((edits > 0) | (casings > AS_WRITTEN))
        choices = np.array([words.row[at], edits[at], casings[at]])
        _, firsts, rows = np.unique(combine(*choices), return_index=True, return_inverse=True)
        lemmas = [
            apply_edit(words.forms[row], inventory.edits[edit], casing)
            for row, edit, casing in choices.T[firsts].tolist()
        ]
        column[at] = np.array(lemmas, object)[rows]
        return self._with_borrowed(evidence, column.tolist())

    def _with_borrowed(self, evidence: Evidence, lemmas: list[str]) -> list[str]:
        """Give some new words the lemma of a known relative, which no regular edit need lead to."""
        at = evidence.with_relatives()
        if len(at):
            relatives, questions = evidence.ask_to_borrow(at)
            borrows = choose(self.classifiers["borrow"], questions) == 1
            borrowed = self.lexicon.inventory.lemmas(relatives[borrows])
            for word, lemma in zip(at[borrows].tolist(), borrowed, strict=True):
                if lemma != lemmas[word].lower():
                    lemmas[word] = lemma.capitalize() if lemmas[word].istitle() else lemma
        return lemmas
