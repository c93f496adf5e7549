"""Parsing with a trained model. Nothing here imports torch."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding import Batch, Result, decode
from backtrack_parser.decoding.policy import Policy
from backtrack_parser.encoders.hashing import FORM, add_embeddings, find_rows, index_keys, part_keys
from backtrack_parser.io.treebank import as_sentence, check_column
from backtrack_parser.model import Model, numbered, read_model, relation, write_model
from backtrack_parser.sentence import MAX_WORDS, Sentence
from backtrack_parser.settings import Split
from backtrack_parser.text.characters import PLAIN_SIGNS
from backtrack_parser.text.splitting import split_text
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.trees.projective import lower
from rl_core.logistic import sigmoid
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.settings import check_number
from rl_core.runtime.threads import map_in_order

if TYPE_CHECKING:
    from backtrack_parser.tracing import Reader, Trace

MAX_BEAM = 64
_NOT_A_STRING = "every word must be a string"
# Each distinct word of a batch is projected once, into some 16 kB, so larger batches are faster.
_CHUNK_FORMS, _CHUNK_WORDS = 6_000, 30_000


def load(path: StrPath) -> "Parser":
    """Open a model file, or one that is included: ``"en"`` or ``"fr"``."""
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
        # A typographic sign that the treebank lacks is read as the plain one.
        signs = PLAIN_SIGNS | {"–": "-", "—": "-", "…": "..."} if model.segmenter else {}
        known = find_rows(model.keys, self._index, part_keys(list(signs)))[:, FORM] >= 0
        self._plain_signs = {
            sign: signs[sign] for sign, is_known in zip(signs, known, strict=True) if not is_known
        }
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

    def parse(
        self, sentences: str | Iterable[Any], *, split: Split = "text", beam: int = 1, threads: int = 1
    ) -> list[Sentence]:
        """Analyse a text, or sentences: each a list of words, a ``conllu.TokenList`` or a `Sentence`.

        Args:
            split: A text is running ``text``, a sentence on each of its ``lines``, or lines of ``words``.
            beam: Above 1, search with a beam of this width instead of going back.
            threads: How many share the work. The result is the same.
        """
        return list(self.stream(sentences, split=split, beam=beam, threads=threads))

    def stream(
        self, sentences: str | Iterable[Any], *, split: Split = "text", beam: int = 1, threads: int = 1
    ) -> Iterator[Sentence]:
        """Do as `parse`, but hold only 30,000 words or so at a time, for each thread."""
        check_number("beam", beam, 1, MAX_BEAM, whole=True)
        check_number("threads", threads, 1, 1024, whole=True)
        given = self.segment(sentences, split) if isinstance(sentences, str) else map(as_sentence, sentences)
        return chain.from_iterable(
            map_in_order(partial(self._parse, beam=beam, room=threading.local()), chunks(given), threads)
        )

    def segment(self, text: str | Iterable[str], split: Split = "text") -> Iterator[Sentence]:
        """Yield the sentences of a text, or of an open file, without analysing them."""
        segmenter = self._model.segmenter
        if split not in get_args(Split):
            raise InputError(f"split must be one of {', '.join(get_args(Split))}, not {split!r}")
        if self.machine == "parser":
            raise InputError("this model needs tags, which text lacks: give it CoNLL-U, or use a tagparser")
        if segmenter is None and split != "words":
            raise InputError(
                "this model is from before text could be read: train it again, or give it words already split"
            )
        return split_text(
            [text] if isinstance(text, str) else text,
            None if split == "words" else segmenter,
            split == "lines",
        )

    def trace(self, text: str | Iterable[Any], split: Split = "text") -> "list[Trace]":
        """Return each sentence's analysis with every action that led to it."""
        from backtrack_parser.tracing import trace

        return trace(self, self.segment(text, split) if isinstance(text, str) else map(as_sentence, text))

    def reader(self) -> "Reader":
        """Begin a sentence that is fed a word at a time."""
        from backtrack_parser.tracing import Reader

        return Reader(self)

    def _parse(self, sentences: Sequence[Sentence], beam: int, room: Any) -> list[Sentence]:
        batch, policy = self._prepare(sentences, vars(room))
        if beam == 1:
            result, _ = decode(batch, self._model.layout.rules, policy)
        else:
            from backtrack_parser.beam import search

            result = search(batch, self._model.layout.rules, policy, beam)
        return self._annotate(sentences, batch, result)

    def _prepare(
        self, sentences: Sequence[Sentence], room: dict[str, Any] | None = None
    ) -> tuple[Batch, Policy]:
        """Give each distinct word its rows, once for the whole batch.

        Args:
            room: Keeps the table's memory for the next batch. New pages cost as much as the product itself.
        """
        model, lengths = self._model, [len(sentence.words) for sentence in sentences]
        if max(lengths) > MAX_WORDS:
            raise InputError(f"a sentence has {max(lengths):,} words; the limit is {MAX_WORDS:,}")
        words = list(chain.from_iterable(sentence.words for sentence in sentences))
        try:
            forms = list(dict.fromkeys(words))
            keys = part_keys(list(map(self._plain_signs.get, forms, forms)))
        except TypeError as error:
            raise InputError(_NOT_A_STRING) from error
        rows = dict(zip(forms, range(N_MARKERS, N_MARKERS + len(forms)), strict=True))
        tokens = np.fromiter(map(rows.__getitem__, words), np.int32, len(words))
        vectors = np.zeros((N_MARKERS + len(forms), model.markers.shape[1]), np.float32)
        vectors[:N_MARKERS] = model.markers
        add_embeddings(model.embeddings, find_rows(model.keys, self._index, keys), vectors[N_MARKERS:])
        room = {} if room is None else room
        if len(room.get("table", ())) < len(vectors):
            room["table"] = np.empty((len(vectors) * 9 // 8, model.projection.shape[1]), np.float32)
        table = np.matmul(vectors, model.projection, out=room["table"][: len(vectors)]).reshape(
            -1, model.symbols.shape[1]
        )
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
        tag_confidence, arc_confidence = sigmoid(slopes * logits + intercepts).tolist()
        tags, labels = (
            self._tag_names[analysis["tag"]].tolist(),
            self._label_names[analysis["label"]].tolist(),
        )
        heads, parsed = analysis["head"].tolist(), []
        spent = zip(result.actions.tolist(), result.backs.tolist(), strict=True)
        for old, (begin, end), counts in zip(sentences, pairwise(batch.bounds.tolist()), spent, strict=True):
            new = Sentence(
                old.words, old.upos, old.heads, old.deprels, None, None, *counts, old._source, old._placement
            )
            if rules.tagging:
                new.upos, new.upos_confidence = tags[begin:end], tag_confidence[begin:end]
            if rules.parsing:
                new.heads, new.deprels = heads[begin:end], labels[begin:end]
                new.arc_confidence = arc_confidence[begin:end]
            parsed.append(new)
        return parsed
