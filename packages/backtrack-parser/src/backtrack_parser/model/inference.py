"""From sentences to the decoder's arrays, and from its arrays back to sentences."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Doubles, Floats, Integers, Records
from backtrack_parser.decoding import Batch, Result, decode
from backtrack_parser.decoding.packing import Packed, pack
from backtrack_parser.decoding.policy import Policy
from backtrack_parser.io.annotations import check_column, check_partial
from backtrack_parser.model.analyses import Analyses, as_sentences
from backtrack_parser.model.keeping import given_heads, restore_given
from backtrack_parser.model.model import Model, Weights
from backtrack_parser.sentence import MAX_WORDS, Sentence
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.trees.projective import lower
from rl_core.runtime.errors import InputError

_NOT_A_STRING = "every word must be a string"
# Each distinct word of a batch is projected once, into some 8 kB, so larger batches are faster.
_BATCH_FORMS = 12_000
_BATCH_WORDS = 50_000
# The rows of so many words are still in the cache when they are packed.
_PROJECTED_AT_ONCE = 128


class TableMemory(threading.local):
    """Keeps the word table's memory for each thread's next batch. New pages cost as much as filling them."""

    _table: Packed | None = None

    def take(self, n_rows: int, width: int) -> Packed:
        """Return an array of this shape, which overwrites the last one that this thread took."""
        if self._table is None or len(self._table) < n_rows:
            self._table = np.empty((n_rows + n_rows // 8, width), np.uint32)
        return self._table[:n_rows]


def in_batches(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Group sentences into the batches in which they are parsed."""
    batch = []
    forms = set()
    size = 0
    for sentence in sentences:
        batch.append(sentence)
        try:
            forms.update(sentence.words)
        except TypeError as error:
            raise InputError(_NOT_A_STRING) from error
        size += len(sentence.words) + 1  # Even empty sentences fill a batch in the end.
        if size >= _BATCH_WORDS or len(forms) >= _BATCH_FORMS:
            yield batch
            batch = []
            forms = set()
            size = 0
    if batch:
        yield batch


class Search(NamedTuple):
    """How the first reader looks for analyses. `Parser.parse` explains each field."""

    beam: int = 1
    alternatives: int = 1
    keep: bool = False


GREEDY = Search()


def parse_batch(
    model: Model, sentences: Sequence[Sentence], search: Search = GREEDY, memory: TableMemory | None = None
) -> list[Sentence]:
    """Return the sentences with their first readings."""
    batch, policy = prepare(model, sentences, memory)
    if search.keep:
        batch = batch._replace(given=_given_rows(model, sentences))
    if search.beam > 1:
        return _parse_with_beam(model, sentences, batch, policy, search)
    result, _ = decode(batch, model.layout.rules, policy)
    return annotate(model, sentences, batch, result, search.keep)


def _parse_with_beam(
    model: Model, sentences: Sequence[Sentence], batch: Batch, policy: Policy, search: Search
) -> list[Sentence]:
    # Only a beam pays for setting up its kernels.
    from backtrack_parser import beam

    # Several sequences of actions can give one analysis, so the whole beam is needed to find the best few.
    n_ranks = search.beam if search.alternatives > 1 else 1
    ranking = beam.search(batch, model.layout.rules, policy, search.beam, n_ranks)
    ranks = [annotate(model, sentences, batch, ranking.result(rank), search.keep) for rank in range(n_ranks)]
    if search.alternatives == 1:
        return ranks[0]
    by_sentence = zip(zip(*ranks, strict=True), ranking.scores.T, strict=True)
    return [_best_with_alternatives(parses, scores, search.alternatives) for parses, scores in by_sentence]


def _best_with_alternatives(parses: Sequence[Sentence], scores: Doubles, count: int) -> Sentence:
    """Merge the parses that are the same, and rank them by their share of the beam's probability."""
    weights = np.exp(scores - scores.max())
    distinct: dict[tuple[object, ...], Sentence] = {}
    for parse, share in zip(parses, (weights / weights.sum()).tolist(), strict=True):
        if share > 0:
            kept = distinct.setdefault(
                (*(parse.upos or ()), *(parse.heads or ()), *(parse.deprels or ())), parse
            )
            kept.probability = (kept.probability or 0) + share
    ranked = sorted(distinct.values(), key=lambda parse: -(parse.probability or 0))[:count]
    for rank, parse in enumerate(ranked, 1):
        parse.rank = rank
    ranked[0].alternatives = ranked[1:]
    return ranked[0]


def prepare(
    model: Model, sentences: Sequence[Sentence], memory: TableMemory | None = None
) -> tuple[Batch, Policy]:
    """Encode the words, and project each vector into its rows of the policy's word table."""
    word_lists = [sentence.words for sentence in sentences]
    _check_words(word_lists)
    encoding = model.encoder.encode(word_lists)

    weights = model.weights
    vectors = np.concatenate([weights.markers, encoding.vectors])
    table = _word_table(vectors, weights, memory or TableMemory())
    policy = model.layout.policy(table, model.packed_symbols, weights.output, weights.bias)

    bounds = np.fromiter(accumulate(map(len, word_lists), initial=0), np.int32)
    tokens = encoding.rows + N_MARKERS
    tags = np.zeros(len(tokens), np.int32) if model.layout.rules.tagging else _given_tags(model, sentences)
    return Batch(bounds, tokens, tags), policy


def _word_table(vectors: Floats, weights: Weights, memory: TableMemory) -> Packed:
    n_hidden = weights.output.shape[1]
    table = memory.take(len(vectors), weights.projection.shape[1] // 2)
    for first in range(0, len(vectors), _PROJECTED_AT_ONCE):
        block = slice(first, first + _PROJECTED_AT_ONCE)
        rows = vectors[block] @ weights.projection
        pack(rows.reshape(-1, 2 * n_hidden), out=table[block].reshape(-1, n_hidden))
    return table.reshape(-1, n_hidden)


def _check_words(word_lists: Sequence[list[str]]) -> None:
    longest = max(map(len, word_lists))
    if longest > MAX_WORDS:
        raise InputError(f"a sentence has {longest:,} words; the limit is {MAX_WORDS:,}")
    types = set(map(type, chain.from_iterable(word_lists)))
    if not all(issubclass(kind, str) for kind in types):
        raise InputError(_NOT_A_STRING)


def _given_tags(model: Model, sentences: Sequence[Sentence]) -> Integers:
    for sentence in sentences:
        if sentence.words:
            check_column(sentence, sentence.upos, "UPOS")
    return model.layout.inventory.encode_tags(sentences)


def _given_rows(model: Model, sentences: Sequence[Sentence]) -> Records:
    inventory = model.layout.inventory
    trees = model.layout.rules.parsing
    for sentence in sentences:
        check_partial(sentence, trees)
    rows = inventory.encode(sentences, trees)
    heads = [head for sentence in sentences for head in given_heads(sentence, inventory.root_label)]
    rows["head"][[head == 0 for head in heads]] = 0
    return rows


def annotate(
    model: Model, sentences: Sequence[Sentence], batch: Batch, result: Result, keep: bool = False
) -> list[Sentence]:
    """Return copies of the sentences, with what the model predicts taken from the decoder's result."""
    rules = model.layout.rules
    inventory = model.layout.inventory
    analysis = result.analysis
    lower(analysis, batch.bounds, inventory.lift_of_label, inventory.constraint_tables)
    analyses = Analyses(
        bounds=batch.bounds,
        tags=inventory.tag_names[analysis["tag"]].tolist() if rules.tagging else None,
        heads=analysis["head"].tolist() if rules.parsing else None,
        labels=inventory.label_names[analysis["label"]].tolist() if rules.parsing else None,
        probabilities=np.array([analysis["tag_probability"], analysis["arc_probability"]]),
    )
    parsed = as_sentences(sentences, analyses, model.calibration)
    for sentence, actions, backs in zip(parsed, result.actions.tolist(), result.backs.tolist(), strict=True):
        sentence.actions = actions
        sentence.backs = backs
    complete(model, parsed, sentences, keep)
    return parsed


def complete(model: Model, parsed: Sequence[Sentence], given: Sequence[Sentence], keep: bool) -> None:
    """Finish either reader's analyses, in place. With ``keep``, they get back all that was given."""
    if keep:
        for sentence, original in zip(parsed, given, strict=True):
            restore_given(sentence, original, model.layout.inventory)
            sentence.kept = True
    if model.morphology:
        model.morphology.annotate(parsed, keep)
