"""A column of text, as words, pairs of words and character n-grams, each weighted by its rarity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from rdt_recoc.arrays import Float32Array, Int64Array, UInt64Array
from rdt_recoc.data.fields import ngrams
from rdt_recoc.data.fields.field import Encoded
from rdt_recoc.data.preprocessing import rarity

# The n-grams' shortest and longest lengths, for corpora of up to so many characters. A larger corpus
# shows most forms of a word anyway, and its n-grams would only make training slow.
_LARGE_CORPUS_LENGTHS = (4, 4)
_LENGTHS_BY_SIZE = {1_500_000: (2, 4), 4_000_000: (3, 3), 30_000_000: _LARGE_CORPUS_LENGTHS}
# In a large corpus, an n-gram that is in a greater share of the texts costs much and adds little.
_MAX_NGRAM_SHARE = 0.003
_NO_NGRAMS = (1, 0)
# A lone ideograph is often half of a word, and says less than a pair does.
_WEIGHT_OF_KIND = {ngrams.IDEOGRAPH: 0.7, ngrams.WORD: 1.3, ngrams.PAIR: 1.0, ngrams.CHARACTERS: 1.0}
# What a term that training never met adds to a text's length, beside one that it met once.
_UNKNOWN_WEIGHT = 0.4
# Past this many terms, the pairs and n-grams that are in one text only are left out. Words never are.
_MAX_TERMS_WITH_RARE_ONES = 200_000
# Texts are cut up this many characters at a time, so that their terms stay in the processor's cache.
_BATCH_CHARACTERS = 2**15


@dataclass(frozen=True)
class TextField:
    """The terms that training met, by their ``keys``, and their ``weights``.

    Attributes:
        n_texts: How many distinct texts the weights come from.
        shortest: With ``longest``, the lengths of the character n-grams.
    """

    keys: UInt64Array
    weights: Float32Array
    n_texts: int
    shortest: int
    longest: int

    @classmethod
    def fit(cls, cells: list[str]) -> "TextField":
        size = sum(map(len, set(cells)))
        lengths = next((pair for limit, pair in _LENGTHS_BY_SIZE.items() if size <= limit), _NO_NGRAMS)
        return cls(np.zeros(0, np.uint64), np.zeros(0, np.float32), 0, *lengths).extended(cells)

    @property
    def n_features(self) -> int:
        return len(self.keys)

    def extended(self, cells: list[str]) -> "TextField":
        texts = list(set(cells))
        keys = _keys_in(texts, self.shortest, self.longest)
        keys = keys[~np.isin(keys, self.keys, assume_unique=True)]
        unweighted = replace(self, keys=keys, weights=np.ones(len(keys), np.float32))
        texts_with_term = np.bincount(
            sparse.csr_array(unweighted.encode(texts).X).indices, minlength=len(keys)
        )
        kinds = keys & np.uint64(ngrams.KIND_MASK)
        is_word = np.isin(kinds, [ngrams.WORD, ngrams.IDEOGRAPH])
        n_texts = self.n_texts + len(texts)
        weights = rarity(texts_with_term, n_texts) * np.array(list(_WEIGHT_OF_KIND.values()))[kinds]
        kept = is_word | (texts_with_term > 1) | (len(keys) <= _MAX_TERMS_WITH_RARE_ONES)
        if (self.shortest, self.longest) == _LARGE_CORPUS_LENGTHS:
            is_common = texts_with_term > _MAX_NGRAM_SHARE * len(texts)
            # These are the words, the pairs, and the n-grams of scripts that have no words to go by.
            essential = _keys_in(texts, *_NO_NGRAMS)
            kept &= ~is_common | np.isin(keys, essential, assume_unique=True)
        return replace(
            self,
            keys=np.r_[self.keys, keys[kept]],
            weights=np.r_[self.weights, weights[kept].astype(np.float32)],
            n_texts=n_texts,
        )

    def encode(self, cells: list[str]) -> Encoded:
        unknown_weight = _UNKNOWN_WEIGHT * float(rarity(1, self.n_texts))
        all_columns, all_values, all_lengths = [], [], []
        for keys, indptr in _terms(cells, self.shortest, self.longest):
            columns = np.empty(len(keys), np.int32)
            values = np.empty(len(keys), np.float32)
            seen = np.empty(4 * len(keys) + 16, np.int32)
            ngrams.weigh_terms(self._table, self.weights, unknown_weight, keys, indptr, columns, values, seen)
            all_columns.append(columns[: indptr[-1]])
            all_values.append(values[: indptr[-1]])
            all_lengths.append(indptr[1:] - indptr[:-1])
        lengths = np.concatenate([[0], *all_lengths])
        indptr = lengths.cumsum(dtype=sparse.get_index_dtype(maxval=lengths.sum()))
        arrays = (np.concatenate(all_values), np.concatenate(all_columns), indptr)
        return Encoded(sparse.csr_array(arrays, (len(cells), self.n_features)), lengths[1:] > 0)

    @cached_property
    def _table(self) -> ngrams.KeyTable:
        table = ngrams.empty_table(len(self.keys))
        ngrams.fill_table(table, self.keys)
        return table


def _terms(texts: list[str], shortest: int, longest: int) -> Iterator[tuple[UInt64Array, Int64Array]]:
    """Yield the keys of a batch of texts, and where each text's start."""
    batch_size = 1 + _BATCH_CHARACTERS * len(texts) // (1 + len(texts) + sum(map(len, texts)))
    for first in range(0, max(len(texts), 1), batch_size):
        batch = ngrams.to_code_points(texts[first : first + batch_size])
        keys = np.empty(ngrams.max_terms(len(batch.codes), shortest, longest), np.uint64)
        indptr = np.zeros(len(batch.bounds), np.int64)
        ngrams.list_terms(batch, shortest, longest, keys, indptr)
        yield keys[: indptr[-1]], indptr


def _keys_in(texts: list[str], shortest: int, longest: int) -> UInt64Array:
    return _distinct(np.concatenate([_distinct(keys) for keys, _ in _terms(texts, shortest, longest)]))


def _distinct(keys: UInt64Array) -> UInt64Array:
    # np.unique hashes integers, which is several times slower than this.
    ordered = np.sort(keys)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
