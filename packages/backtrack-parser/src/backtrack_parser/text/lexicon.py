"""The words that training met, and what they say of where a token may end."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from backtrack_parser.arrays import Doubles, Flags, Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.text.characters import ACCENTS_SHIFT, CLASS_MASK, MARK
from backtrack_parser.text.spans import COUNT, N_SHARED, SPELLING, TAG, fold, mix, word_attributes

# What the lexicon says of each atom. The best path is the likeliest way to cut the text into known words.
LATTICE_COLUMNS = (
    "ending",  # The length in atoms of the longest known word that ends with this one.
    "starting",  # The same for a word that starts with it.
    "crossing",  # The same for a word that holds both it and the next.
    "margin",  # How much likelier the best path is with a cut after it than without.
    "left",  # The last word of the best path up to the atom's end, and its tag.
    "lefttag",
    "right",  # The first word of the best path from the atom's start, and its tag.
    "righttag",
)
_ENDING, _STARTING, _CROSSING, _MARGIN, _LEFT, _LEFT_TAG, _RIGHT, _RIGHT_TAG = range(N_SHARED, N_SHARED + 8)

_MAX_ATOMS = 14
_MAX_NOTED_ATOMS = 7
# In nats: what an unknown atom costs beyond a word met once, and the width of a step of the margin.
_UNKNOWN_COST = 2.0
_MARGIN_STEP = 3.0
_MAX_MARGIN = 6
# Keys are spread evenly, so their highest bits nearly tell where they stand.
_BUCKET_SHIFT = 46
_N_BUCKETS = 2 ** (63 - _BUCKET_SHIFT)
_UNKNOWN = -1


def tag_number(tag: str) -> int:
    """Return the number that stands for a tag. It is never 0, which stands for an unknown word."""
    return zlib.crc32(tag.encode()) >> 1 | 1


@dataclass(frozen=True)
class Lexicon:
    """Words, each known by the hash of its spelling.

    Attributes:
        keys: The hashes, in rising order.
        tags: Each word's commonest tag, as `tag_number` gives it.
        counts: How often the treebank has it. A word that only unlabelled text has counts 0.
    """

    keys: Hashes = field(default_factory=lambda: np.zeros(0, np.int64))
    tags: Integers = field(default_factory=lambda: np.zeros(0, np.int32))
    counts: Integers = field(default_factory=lambda: np.zeros(0, np.int32))

    @classmethod
    def count(cls, tagged_words: Iterable[tuple[str, str]]) -> "Lexicon":
        """Return the lexicon of some words, each with its tag."""
        counted = Counter(tagged_words)
        keys = word_attributes([word for word, _ in counted])[:, SPELLING]
        tags = np.array([tag_number(tag) for _, tag in counted], np.int32)
        return cls._gather(keys, tags, np.array(list(counted.values()), np.int32))

    @classmethod
    def _gather(cls, keys: Hashes, tags: Integers, counts: Integers) -> "Lexicon":
        _, pairs = np.unique(keys ^ tags, return_inverse=True)
        order = np.lexsort((-np.bincount(pairs, counts)[pairs], keys))
        distinct, firsts = np.unique(keys[order], return_index=True)
        return cls(distinct, tags[order][firsts], np.add.reduceat(counts[order], firsts, dtype=np.int32))

    def merged(self, *others: "Lexicon") -> "Lexicon":
        """Return the words of all. A word takes the tag under which they have met it most often."""
        columns = zip(*((part.keys, part.tags, part.counts) for part in (self, *others)), strict=True)
        return self._gather(*map(np.concatenate, columns))

    def annotate(self, attributes: Hashes) -> Hashes:
        """Fill in the ``tag`` and ``count`` of spans, and return their attributes."""
        _annotate(self.keys, self._buckets, self.tags, self.counts, attributes)
        return attributes

    def tags_of(self, words: Sequence[str]) -> list[int]:
        """Return the number of each word's tag, or 0."""
        return self.annotate(word_attributes(words))[:, TAG].tolist()

    def annotate_atoms(
        self, characters: Hashes, starts: Indices, ends: Indices, may_join: Flags, attributes: Hashes
    ) -> None:
        """Fill in the ``LATTICE_COLUMNS`` of the atoms that ``may_join`` the next, and of those next."""
        is_joinable = may_join | np.roll(may_join, 1)
        edges = np.empty((_MAX_ATOMS * int(is_joinable.sum()), 3), np.int64)
        atoms = np.flatnonzero(is_joinable)
        n_edges = _find_edges(
            self.keys, self._buckets, self.counts, characters, starts, ends, atoms, may_join, edges
        )
        # Outside these atoms a path has no choice, so the costs of paths start again from 0.
        paths = np.zeros((3, len(starts) + 1))
        paths[0, atoms + 1] = paths[1, atoms] = paths[2] = np.inf
        _find_paths(edges[:n_edges], self._costs, self.keys, self.tags, paths, attributes)

    @cached_property
    def _buckets(self) -> Integers:
        return (self.keys >> _BUCKET_SHIFT).searchsorted(np.arange(_N_BUCKETS + 1)).astype(np.int32)

    @cached_property
    def _costs(self) -> Doubles:
        """Each word's negative log probability, and last that of an unknown atom."""
        costs = np.log1p(self.counts.sum()) - np.append(np.log(self.counts.clip(1)), -_UNKNOWN_COST)
        # Sums of these fractions are exact, so a tie is broken alike wherever a block of text began.
        return np.round(costs * 64) / 64


@subroutine
def _find(keys: Hashes, buckets: Integers, key: int) -> int:
    bucket = key >> _BUCKET_SHIFT
    for word in range(buckets[bucket], buckets[bucket + 1]):
        if keys[word] == key:
            return word
    return _UNKNOWN


@kernel
def _annotate(keys: Hashes, buckets: Integers, tags: Integers, counts: Integers, attributes: Hashes) -> None:
    for row in attributes:
        word = _find(keys, buckets, row[SPELLING])
        if word != _UNKNOWN:
            row[TAG] = tags[word]
            row[COUNT] = int64(counts[word] > 0) + int64(counts[word] > 1) + int64(counts[word] > 7)


@kernel
def _find_edges(
    keys: Hashes,
    buckets: Integers,
    counts: Integers,
    characters: Hashes,
    starts: Indices,
    ends: Indices,
    atoms: Indices,
    may_join: Flags,
    edges: Indices,
) -> int:
    """List each known word, and each atom alone: its first atom, the atom after its last, and its row."""
    n_edges = 0
    for first in atoms:
        form = int64(1)
        accents = int64(0)
        position = starts[first]
        for last in range(first, first + _MAX_ATOMS):
            for index in range(position, ends[last]):
                accents += characters[index] >> ACCENTS_SHIFT
                if characters[index] & CLASS_MASK != MARK:
                    form = mix(form, fold(characters[index]))
            position = ends[last]
            word = _find(keys, buckets, mix(form, accents))
            if word != _UNKNOWN and counts[word] == 0:
                word = _UNKNOWN
            if word != _UNKNOWN or last == first:
                edges[n_edges, 0] = first
                edges[n_edges, 1] = last + 1
                edges[n_edges, 2] = word
                n_edges += 1
            if not may_join[last]:
                break
    return n_edges


@kernel
def _find_paths(
    edges: Indices, costs: Doubles, keys: Hashes, tags: Integers, paths: Doubles, attributes: Hashes
) -> None:
    """Run Viterbi's search from both ends. ``paths`` gets the least cost up to, from and across each cut."""
    up_to, onward, across = paths[0], paths[1], paths[2]
    for edge in range(len(edges)):
        start, end, word = edges[edge, 0], edges[edge, 1], edges[edge, 2]
        if up_to[start] + costs[word] < up_to[end]:
            up_to[end] = up_to[start] + costs[word]
            attributes[end - 1, _LEFT] = 0 if word == _UNKNOWN else keys[word]
            attributes[end - 1, _LEFT_TAG] = 0 if word == _UNKNOWN else tags[word]
    for edge in range(len(edges) - 1, -1, -1):
        start, end, word = edges[edge, 0], edges[edge, 1], edges[edge, 2]
        if costs[word] + onward[end] < onward[start]:
            onward[start] = costs[word] + onward[end]
            attributes[start, _RIGHT] = 0 if word == _UNKNOWN else keys[word]
            attributes[start, _RIGHT_TAG] = 0 if word == _UNKNOWN else tags[word]
        if word != _UNKNOWN:
            length = min(end - start, _MAX_NOTED_ATOMS)
            attributes[end - 1, _ENDING] = max(attributes[end - 1, _ENDING], length)
            attributes[start, _STARTING] = max(attributes[start, _STARTING], length)
            for cut in range(start + 1, end):
                attributes[cut - 1, _CROSSING] = max(attributes[cut - 1, _CROSSING], length)
                across[cut] = min(across[cut], up_to[start] + costs[word] + onward[end])
    for atom in range(len(attributes)):
        if attributes[atom, _CROSSING]:
            margin = across[atom + 1] - up_to[atom + 1] - onward[atom + 1]
            steps = int64(np.floor(margin / _MARGIN_STEP))
            attributes[atom, _MARGIN] = min(max(steps, -_MAX_MARGIN), _MAX_MARGIN) + _MAX_MARGIN + 1
