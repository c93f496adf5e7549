"""Parsing with a trained model. Nothing here imports torch."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_args

from backtrack_parser.encoders.source import check_extra
from backtrack_parser.io.treebank import SentenceLike, as_sentence
from backtrack_parser.model import Model
from backtrack_parser.model.file import read_model, write_model
from backtrack_parser.model.inference import GREEDY, Search, TableMemory, in_batches, parse_batch
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import Machine, Split
from backtrack_parser.text.pauses import Pause, SentenceStream
from backtrack_parser.text.splitting import split_text
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.settings import check_number

if TYPE_CHECKING:
    from backtrack_parser.rereading.rereader import GoBack, Rereader
    from backtrack_parser.tracing import Reader, Trace

MAX_BEAM = 64
# Without a width, a beam has this many places for each alternative.
_PLACES_PER_ALTERNATIVE = 4
_LOADING_ENCODER = threading.Lock()


class Options(TypedDict, total=False):
    """The keywords that `Parser.stream` explains."""

    budget: float
    keep: bool
    beam: int
    alternatives: int
    threads: int


def load(path: StrPath, encoder: StrPath | None = None) -> "Parser":
    """Open a model file, or one that is included: ``"en"``, ``"fr"`` or ``"en_incremental"``.

    Args:
        encoder: A folder with a copy of the second reader's encoder, so that nothing is downloaded.
    """
    return Parser(read_model(path), encoder)


class Parser:
    """A trained tagger, parser or both, from `load` or `train`. Threads may share one."""

    def __init__(self, model: Model, encoder: StrPath | None = None) -> None:
        self.model = model
        self._encoder_folder = None if encoder is None else Path(encoder)
        self._rereader: Rereader | None = None

    def __reduce__(self) -> tuple[type["Parser"], tuple[Model, Path | None]]:
        # The encoder is large, and is loaded again when it is needed.
        return Parser, (self.model, self._encoder_folder)

    @property
    def machine(self) -> Machine:
        """What the model predicts: "tagger", "parser" or "tagparser"."""
        return self.model.machine

    @property
    def info(self) -> dict[str, Any]:
        """The model's ``settings``, what it was ``trained_on``, and its ``dev_scores``."""
        return asdict(self.model.description)

    def save(self, path: StrPath) -> None:
        """Write the model to a file, which `load` opens."""
        write_model(self.model, path)

    def with_abbreviations(self, abbreviations: Iterable[str]) -> "Parser":
        """Return a parser that also knows these words, such as ``"approx."``, whose stop is their own."""
        if self.model.segmenter is None:
            raise InputError("this model cannot split text, so it has no use for abbreviations")
        segmenter = self.model.segmenter.with_abbreviations(abbreviations)
        return Parser(replace(self.model, segmenter=segmenter), self._encoder_folder)

    def parse(
        self, sentences: str | Iterable[SentenceLike], *, split: Split = "text", **options: Unpack[Options]
    ) -> list[Sentence]:
        """Analyse a text, or sentences: each a list of words, a ``conllu.TokenList`` or a `Sentence`.

        Args:
            split: A text is running ``text``, a sentence on each of its ``lines``, or lines of ``words``.
            options: As for `stream`.
        """
        return list(self.stream(sentences, split=split, **options))

    def stream(
        self,
        sentences: str | Iterable[SentenceLike],
        *,
        split: Split = "text",
        budget: float = 0,
        keep: bool = False,
        beam: int = 1,
        alternatives: int = 1,
        threads: int = 1,
    ) -> Iterator[Sentence]:
        """Do as `parse`, but hold only 50,000 words or so at a time, for each thread.

        Sentences that come from a pipe are also answered whenever it pauses.

        Args:
            budget: The second reader may read again this share of the words, from 0 to 1.
            keep: Keep the annotations that the sentences have, and fill only their blanks.
            beam: Above 1, search with a beam of this width instead of going back.
            alternatives: Find this many of the best parses. All but the first are in its ``alternatives``.
            threads: How many share the first reading. The result is the same.
        """
        search = _checked_search(beam, alternatives, keep)
        check_number("threads", threads, 1, 1024, whole=True)
        go_back = self._way_back(budget, search)
        memory = TableMemory()

        def first_reading(batch: list[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
            return batch, parse_batch(self.model, batch, search, memory)

        bursts = self._as_stream(sentences, split).bursts()
        batches = chain.from_iterable(
            map_in_order(first_reading, in_batches(burst), threads) for burst in bursts
        )
        return chain.from_iterable(go_back(given, first)[0] if go_back else first for given, first in batches)

    def _way_back(self, budget: float, search: Search) -> "GoBack | None":
        """Return the second reading of one stream, or ``None`` without a budget."""
        check_number("budget", budget, 0, 1)
        if budget == 0:
            return None
        if self.model.second_reader is None:
            raise InputError("this model has no second reader to spend a budget on: train it with --encoder")
        if search.alternatives > 1:
            raise InputError("only the first reader finds alternatives, so they cannot go with a budget")
        with _LOADING_ENCODER:
            if self._rereader is None:
                check_extra()
                from backtrack_parser.rereading.rereader import Rereader

                self._rereader = Rereader(self.model, self.model.second_reader, self._encoder_folder)
        return self._rereader.within(budget, search.keep)

    def segment(self, text: str | Iterable[str | Pause], split: Split = "text") -> SentenceStream:
        """Yield the sentences of a text, or of an open file, without analysing them."""
        if split not in get_args(Split):
            raise InputError(f"split must be one of {', '.join(get_args(Split))}, not {split!r}")
        if self.machine == "parser":
            raise InputError("this model needs tags, which text lacks: give it CoNLL-U, or use a tagparser")
        pieces = [text] if isinstance(text, str) else text
        if split == "words":
            return SentenceStream(split_text(pieces, segmenter=None, by_line=True))
        if self.model.segmenter is None:
            raise InputError("this model cannot split text: train it again, or give it words already split")
        return SentenceStream(split_text(pieces, self.model.segmenter, by_line=split == "lines"))

    def parse_texts(
        self, texts: Iterable[str], *, split: Split = "text", **options: Unpack[Options]
    ) -> list[list[Sentence]]:
        """Return each text's sentences. The texts share batches, and take the options of `parse`."""
        if isinstance(texts, str):
            raise InputError("parse_texts takes a list of texts; give one text to parse")
        documents = []
        for text in texts:
            if not isinstance(text, str):
                raise InputError(f"text {len(documents) + 1} is {text!r:.40}, which is not a string")
            documents.append(list(self.segment(text, split)))
        stream = self.stream(chain.from_iterable(documents), **options)
        parsed = [list(islice(stream, len(sentences))) for sentences in documents]
        for number, sentences in enumerate(parsed, 1):
            for sentence in sentences:
                sentence.document = str(number)
        return parsed

    def trace(
        self, text: str | Iterable[SentenceLike], split: Split = "text", *, budget: float = 0
    ) -> "list[Trace]":
        """Return each sentence's analysis with every action that led to it. `stream` explains ``budget``."""
        from backtrack_parser.tracing import trace_sentences, with_second_reading

        go_back = self._way_back(budget, GREEDY)
        traces = trace_sentences(self.model, self._as_stream(text, split))
        if go_back is None:
            return traces
        first = [trace.sentence for trace in traces]
        outcomes = zip(traces, *go_back(first, first), strict=True)
        return [
            with_second_reading(trace, sentence, advantage) if sentence.reread else trace
            for trace, sentence, advantage in outcomes
        ]

    def reader(self) -> "Reader":
        """Begin a sentence that is fed a word at a time."""
        from backtrack_parser.tracing import Reader

        return Reader(self.model)

    def _as_stream(self, given: str | Iterable[SentenceLike], split: Split) -> SentenceStream:
        if isinstance(given, str):
            return self.segment(given, split)
        if isinstance(given, SentenceStream):
            return given
        return SentenceStream(map(as_sentence, given))


def _checked_search(beam: int, alternatives: int, keep: bool) -> Search:
    check_number("beam", beam, 1, MAX_BEAM, whole=True)
    check_number("alternatives", alternatives, 1, MAX_BEAM if beam == 1 else beam, whole=True)
    if beam == 1 and alternatives > 1:
        beam = min(MAX_BEAM, _PLACES_PER_ALTERNATIVE * alternatives)
    return Search(beam, alternatives, keep)
