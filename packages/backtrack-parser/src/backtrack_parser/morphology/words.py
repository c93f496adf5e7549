"""Sentences as flat arrays of what is known about each word: its spelling, its tag and its neighbours."""

import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, count, repeat
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Flags, Hashes, Indices
from backtrack_parser.encoders.hashing import FIRST_PREFIX, FORM, SHAPE, part_keys
from backtrack_parser.morphology.spelling import pack, split_keys
from backtrack_parser.sentence import Sentence, word_error

# Each of the three tests of a form's capitals is one bit.
N_CAPITALS = 8
_MULTIPLIER = 0x2545F4914F6CDD1D
# The dependents that tell most about their head, by their relations in Universal Dependencies.
_ROLES = {
    "nsubj": "subject",
    "csubj": "subject",
    "expl": "expletive",
    "det": "determiner",
    "nummod": "determiner",
    "amod": "adjective",
    "aux": "auxiliary",
    "cop": "auxiliary",
    "case": "marker",
    "mark": "marker",
    "obj": "object",
    "ccomp": "object",
    "obl": "oblique",
    "obl:agent": "agent",
    "conj": "conjunct",
}
_ROLE_NAMES = list(dict.fromkeys(_ROLES.values()))
_Whole = NDArray[np.integer] | Flags
Value = TypeVar("Value", bound=Hashable)


def combine(first: _Whole, *others: _Whole) -> Hashes:
    """Return a key for each combination of values. Saved models depend on how it is computed."""
    key = first.astype(np.int64, copy=False)
    for values in others:
        key = key * _MULTIPLIER
        key += values
    return key


def number_distinct(values: Sequence[Value]) -> tuple[list[Value], Indices]:
    """Return the distinct values in the order in which they first occur, and each value's index there."""
    indices: defaultdict[Value, int] = defaultdict(count().__next__)
    rows = np.fromiter(map(indices.__getitem__, values), np.int64, len(values))
    return list(indices), rows


def column_of(sentences: Iterable[Sentence], name: str) -> list[str]:
    """Join a column of many sentences, such as ``upos``, with ``_`` where a sentence lacks it."""
    column: list[str] = []
    for sentence in sentences:
        values = getattr(sentence, name) or ["_"] * len(sentence.words)
        if len(values) != len(sentence.words):
            raise word_error(sentence, 0, f"there are {len(sentence.words)} words but {len(values)} {name}")
        column += values
    return column


class Words:
    """The words of some sentences, end to end.

    Each array has an entry for each word and then one for "no word", whose index is ``none``. A word that
    lacks a neighbour points there, so that ``words.form[words.head]`` needs no special case.

    Attributes:
        forms: The distinct forms, with composed accents.
        row: Each word's index among those.
        form: The key of its form in lower case.
        capitals: Whether it is in lower case, in upper case, capitalised, or none of these.
        stems: Keys of the distinct forms, from `split_keys`; so are ``endings``. ``shape`` and ``prefixes``
            also have a column for each distinct form.
        previous_noun: The nearest noun before it in its sentence.
        relation: The key of its DEPREL.
        child: For each role, such as "subject", its last dependent in that role.
    """

    def __init__(self, sentences: Sequence[Sentence], tag_indices: Mapping[str, int], trees: bool) -> None:
        lengths = [len(sentence.words) for sentence in sentences]
        self.bounds = np.cumsum([0, *lengths])
        self.none = int(self.bounds[-1])
        self._read_forms([*chain.from_iterable(sentence.words for sentence in sentences), ""])

        tags = [*column_of(sentences, "upos"), "_"]
        self.tag = np.fromiter(map(tag_indices.get, tags, repeat(0)), np.int64, len(tags))

        self.previous = np.arange(-1, self.none)
        self.previous[self.bounds] = self.none
        self.next = np.arange(1, self.none + 2)
        self.next[self.bounds - 1] = self.none

        is_noun = np.isin(self.tag, [tag_indices.get(tag, -1) for tag in ("NOUN", "PROPN")])
        last_noun = np.maximum.accumulate(np.where(is_noun, np.arange(self.none + 1), -1))[self.previous]
        is_inside = (self.previous != self.none) & (last_noun >= np.repeat(self.bounds, [*lengths, 1]))
        self.previous_noun = np.where(is_inside, last_noun, self.none)

        heads = [(trees and sentence.heads) or [0] * len(sentence.words) for sentence in sentences]
        self._read_heads(list(chain.from_iterable(heads)), lengths)
        labels = column_of(sentences, "deprels") if trees else ["_"] * self.none
        self._read_labels([*labels, "_"])

    def _read_forms(self, words: list[str]) -> None:
        written, self.row = number_distinct(words)
        self.forms = list(map(partial(unicodedata.normalize, "NFC"), written))
        self.lower_forms = list(map(str.lower, self.forms))
        self.lowered = pack(self.lower_forms)
        keys = part_keys(self.forms)
        self.form = keys[:, FORM][self.row]
        self.shape = keys[:, SHAPE]
        self.prefixes = keys[:, FIRST_PREFIX:].T
        self.stems, self.endings = split_keys(self.lowered)
        tests = (str.islower, str.isupper, str.istitle)
        passed = [np.fromiter(map(test, self.forms), np.int64, len(self.forms)) for test in tests]
        self.capitals = (passed[0] + 2 * passed[1] + 4 * passed[2])[self.row]

    def _read_heads(self, heads: Sequence[int | None], lengths: list[int]) -> None:
        numbers = np.fromiter([head or 0 for head in heads], np.int64, len(heads))
        # A tree that was given, and not predicted, may point outside its sentence.
        is_word = (numbers > 0) & (numbers <= np.repeat(lengths, lengths))
        indices = np.repeat(self.bounds[:-1], lengths) + numbers - 1
        self.head = np.append(np.where(is_word, indices, self.none), self.none)

    def _read_labels(self, labels: list[str]) -> None:
        distinct, rows = number_distinct(labels)
        self.relation = np.array([zlib.crc32(label.encode(errors="replace")) for label in distinct])[rows]
        roles = [_ROLES.get(label) or _ROLES.get(label.partition(":")[0]) for label in distinct]
        role_rows = np.array([_ROLE_NAMES.index(role) if role else -1 for role in roles])[rows]
        dependents = np.flatnonzero(role_rows >= 0)
        children = np.full((len(_ROLE_NAMES), self.none + 1), self.none)
        children[role_rows[dependents], self.head[dependents]] = dependents
        children[:, self.none] = self.none
        self.child = dict(zip(_ROLE_NAMES, children, strict=True))
