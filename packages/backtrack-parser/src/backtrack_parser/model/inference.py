"""From sentences to the decoder's arrays, and from its arrays back to sentences."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.decoding import Batch, Result, decode
from backtrack_parser.decoding.policy import Policy
from backtrack_parser.io.annotations import check_column
from backtrack_parser.model.model import Model, logit
from backtrack_parser.sentence import MAX_WORDS, Sentence
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.trees.projective import lower
from rl_core.nn.logistic import sigmoid
from rl_core.runtime.errors import InputError

_NOT_A_STRING = "every word must be a string"
# Each distinct word of a batch is projected once, into some 16 kB, so larger batches are faster.
_BATCH_FORMS = 6_000
_BATCH_WORDS = 30_000


class TableMemory(threading.local):
    """Keeps the word table's memory for each thread's next batch. New pages cost as much as filling them."""

    _table: Floats | None = None

    def take(self, n_rows: int, width: int) -> Floats:
        """Return an array of this shape, which overwrites the last one that this thread took."""
        if self._table is None or len(self._table) < n_rows:
            self._table = np.empty((n_rows + n_rows // 8, width), np.float32)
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


def parse_batch(
    model: Model, sentences: Sequence[Sentence], beam: int = 1, memory: TableMemory | None = None
) -> list[Sentence]:
    """Return the sentences with their analyses, found greedily or with a beam of this width."""
    batch, policy = prepare(model, sentences, memory)
    if beam == 1:
        result, _ = decode(batch, model.layout.rules, policy)
    else:
        # Only a beam pays for setting up its kernels.
        from backtrack_parser.beam import search

        result = search(batch, model.layout.rules, policy, beam)
    parsed = annotate(model, sentences, batch, result)
    if model.morphology:
        model.morphology.annotate(parsed)
    return parsed


def prepare(
    model: Model, sentences: Sequence[Sentence], memory: TableMemory | None = None
) -> tuple[Batch, Policy]:
    """Encode the words, and project each vector into its rows of the policy's word table."""
    word_lists = [sentence.words for sentence in sentences]
    _check_words(word_lists)
    encoding = model.encoder.encode(word_lists)

    weights = model.weights
    vectors = np.concatenate([weights.markers, encoding.vectors])
    out = memory.take(len(vectors), weights.projection.shape[1]) if memory else None
    table = np.matmul(vectors, weights.projection, out=out).reshape(-1, weights.symbols.shape[1])
    policy = model.layout.policy(table, weights.symbols, weights.output, weights.bias)

    bounds = np.fromiter(accumulate(map(len, word_lists), initial=0), np.int32)
    tokens = encoding.rows + N_MARKERS
    tags = np.zeros(len(tokens), np.int32) if model.layout.rules.tagging else _given_tags(model, sentences)
    return Batch(bounds, tokens, tags), policy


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


def annotate(model: Model, sentences: Sequence[Sentence], batch: Batch, result: Result) -> list[Sentence]:
    """Return copies of the sentences, with what the model predicts taken from the decoder's result."""
    rules = model.layout.rules
    inventory = model.layout.inventory
    analysis = result.analysis
    lower(analysis, batch.bounds, inventory.lift_of_label)
    tags = inventory.tag_names[analysis["tag"]].tolist()
    heads = analysis["head"].tolist()
    labels = inventory.label_names[analysis["label"]].tolist()
    probabilities = np.array([analysis["tag_probability"], analysis["arc_probability"]])
    slopes = model.calibration[:, :1]
    intercepts = model.calibration[:, 1:]
    tag_confidence, arc_confidence = sigmoid(slopes * logit(probabilities) + intercepts).tolist()

    parsed = []
    spans = pairwise(batch.bounds.tolist())
    for given, (begin, end), actions, backs in zip(
        sentences, spans, result.actions.tolist(), result.backs.tolist(), strict=True
    ):
        sentence = Sentence(given.words, given.upos, given.heads, given.deprels)
        sentence.lemmas = given.lemmas
        sentence.xpos = given.xpos
        sentence.feats = given.feats
        sentence.source = given.source
        sentence.placement = given.placement
        sentence.actions = actions
        sentence.backs = backs
        if rules.tagging:
            sentence.upos = tags[begin:end]
            sentence.upos_confidence = tag_confidence[begin:end]
        if rules.parsing:
            sentence.heads = heads[begin:end]
            sentence.deprels = labels[begin:end]
            sentence.arc_confidence = arc_confidence[begin:end]
        parsed.append(sentence)
    return parsed
