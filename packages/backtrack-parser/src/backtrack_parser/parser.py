"""Parsing with a trained model. Nothing here imports torch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding import Batch, Result, decode
from backtrack_parser.lexicon import add_embeddings, find_rows, index_keys, part_keys
from backtrack_parser.model import Model, numbered, read_model, relation, write_model
from backtrack_parser.policy import Policy
from backtrack_parser.projective import lower
from backtrack_parser.sentence import MAX_WORDS, Sentence
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.treebank import as_sentence, check_column
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.settings import check_number

MAX_BEAM = 64
_NOT_A_STRING = "every word must be a string"
# Each distinct word of a batch is projected once, into some 16 kB, so larger batches are faster.
_CHUNK_FORMS, _CHUNK_WORDS = 6_000, 30_000


def load(path: StrPath) -> "Parser":
    """Open a model file."""
    return Parser(read_model(path))


def chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Group sentences into the batches in which they are parsed."""
    chunk, forms, words = [], set(), 0
    for sentence in sentences:
        chunk.append(sentence)
        try:
            forms.update(sentence.words)
        except TypeError as error:
            raise InputError(_NOT_A_STRING) from error
        words += len(sentence.words) + 1
        if words >= _CHUNK_WORDS or len(forms) >= _CHUNK_FORMS:
            yield chunk
            chunk, forms, words = [], set(), 0
    if chunk:
        yield chunk


def logit(probabilities: NDArray[Any]) -> NDArray[Any]:
    return np.log((probabilities + 1e-6) / (1 + 1e-6 - probabilities))


class Parser:
    """A trained tagger, parser or both, from `load` or `train`. Threads may share one."""

    def __init__(self, model: Model) -> None:
        self._model, inventory = model, model.layout.inventory
        self._index = index_keys(model.keys)
        self._tag_numbers = numbered(inventory.tags)
        self._tag_names = np.array(["_", *inventory.tags], object)
        self._label_names = np.array([inventory.root_label, *inventory.labels], object)
        lifts = numbered(inventory.lifts)
        self._lift_of_label = np.array([lifts.get(relation(name), 0) for name in self._label_names], np.int32)

    @property
    def machine(self) -> str:
        """What the model predicts: "tagger", "parser" or "tagparser"."""
        return self._model.machine

    @property
    def info(self) -> dict[str, Any]:
        """The model's ``settings``, what it was ``trained_on``, and its ``dev_scores``."""
        return dict(self._model.description)

    def save(self, path: StrPath) -> None:
        write_model(self._model, path)

    def parse(self, sentences: Iterable[Any], *, beam: int = 1) -> list[Sentence]:
        """Analyse sentences, each a list of words, a ``conllu.TokenList`` or a `Sentence`.

        Args:
            beam: Above 1, search with a beam of this width instead of going back.
        """
        return list(self.stream(sentences, beam=beam))

    def stream(self, sentences: Iterable[Any], *, beam: int = 1) -> Iterator[Sentence]:
        """Do as `parse`, but hold only 30,000 words or so at a time."""
        check_number("beam", beam, 1, MAX_BEAM, whole=True)
        if isinstance(sentences, str):
            raise InputError("text must be split into sentences and words: pass [['Two', 'words'], ...]")
        return chain.from_iterable(self._parse(chunk, beam) for chunk in chunks(map(as_sentence, sentences)))

    def _parse(self, sentences: Sequence[Sentence], beam: int) -> list[Sentence]:
        batch, policy = self._prepare(sentences)
        if beam == 1:
            result, _ = decode(batch, self._model.layout.rules, policy)
        else:
            from backtrack_parser.beam import search

            result = search(batch, self._model.layout.rules, policy, beam)
        return self._annotate(sentences, batch, result)

    def _prepare(self, sentences: Sequence[Sentence]) -> tuple[Batch, Policy]:
        """Give each distinct word its rows, once for the whole batch."""
        model, lengths = self._model, [len(sentence.words) for sentence in sentences]
        if max(lengths) > MAX_WORDS:
            raise InputError(f"a sentence has {max(lengths):,} words; the limit is {MAX_WORDS:,}")
        words = list(chain.from_iterable(sentence.words for sentence in sentences))
        try:
            forms = list(dict.fromkeys(words))
            keys = part_keys(forms)
        except TypeError as error:
            raise InputError(_NOT_A_STRING) from error
        rows = dict(zip(forms, range(N_MARKERS, N_MARKERS + len(forms)), strict=True))
        tokens = np.fromiter(map(rows.__getitem__, words), np.int32, len(words))
        vectors = np.zeros((N_MARKERS + len(forms), model.markers.shape[1]), np.float32)
        vectors[:N_MARKERS] = model.markers
        add_embeddings(model.embeddings, find_rows(model.keys, self._index, keys), vectors[N_MARKERS:])
        table = (vectors @ model.projection).reshape(-1, model.symbols.shape[1])
        tags = tokens if model.layout.rules.tagging else self._given_tags(sentences)
        batch = Batch(np.fromiter(accumulate(lengths, initial=0), np.int32), tokens, tags)
        return batch, model.layout.policy(table, model.symbols, model.output, model.bias)

    def _given_tags(self, sentences: Sequence[Sentence]) -> NDArray[np.int32]:
        for sentence in sentences:
            if sentence.words:
                check_column(sentence, sentence.upos, "UPOS")
        return np.array([self._tag_numbers.get(tag, 0) for s in sentences for tag in s.upos or ()], np.int32)

    def _annotate(self, sentences: Sequence[Sentence], batch: Batch, result: Result) -> list[Sentence]:
        rules, analysis = self._model.layout.rules, result.analysis
        lower(analysis, batch.bounds, self._lift_of_label)
        slopes, intercepts = self._model.calibration.T[:, :, None]
        logits = logit(np.array([analysis["tag_certainty"], analysis["arc_certainty"]]))
        tag_confidence, arc_confidence = (0.5 + 0.5 * np.tanh((slopes * logits + intercepts) / 2)).tolist()
        tags, labels = (
            self._tag_names[analysis["tag"]].tolist(),
            self._label_names[analysis["label"]].tolist(),
        )
        heads, parsed = analysis["head"].tolist(), []
        spent = zip(result.actions.tolist(), result.backs.tolist(), strict=True)
        for old, (begin, end), counts in zip(sentences, pairwise(batch.bounds.tolist()), spent, strict=True):
            new = Sentence(old.words, old.upos, old.heads, old.deprels, None, None, *counts, old._source)
            if rules.tagging:
                new.upos, new.upos_confidence = tags[begin:end], tag_confidence[begin:end]
            if rules.parsing:
                new.heads, new.deprels = heads[begin:end], labels[begin:end]
                new.arc_confidence = arc_confidence[begin:end]
            parsed.append(new)
        return parsed
