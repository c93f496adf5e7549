"""Parsing with a trained model. Nothing here imports torch."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, get_args

from backtrack_parser.io.treebank import SentenceLike, as_sentence
from backtrack_parser.model import Model
from backtrack_parser.model.file import read_model, write_model
from backtrack_parser.model.inference import TableMemory, in_batches, parse_batch
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import Machine, Split
from backtrack_parser.text.pauses import Pause, SentenceStream
from backtrack_parser.text.splitting import split_text
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.parallel.threads import map_in_order
from rl_core.runtime.settings import check_number

if TYPE_CHECKING:
    from backtrack_parser.tracing import Reader, Trace

MAX_BEAM = 64


def load(path: StrPath) -> "Parser":
    """Open a model file, or one that is included: ``"en"`` or ``"fr"``."""
    return Parser(read_model(path))


class Parser:
    """A trained tagger, parser or both, from `load` or `train`. Threads may share one."""

    def __init__(self, model: Model) -> None:
        self.model = model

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

    def parse(
        self,
        sentences: str | Iterable[SentenceLike],
        *,
        split: Split = "text",
        beam: int = 1,
        threads: int = 1,
    ) -> list[Sentence]:
        """Analyse a text, or sentences: each a list of words, a ``conllu.TokenList`` or a `Sentence`.

        Args:
            split: A text is running ``text``, a sentence on each of its ``lines``, or lines of ``words``.
            beam: Above 1, search with a beam of this width instead of going back.
            threads: How many share the work. The result is the same.
        """
        return list(self.stream(sentences, split=split, beam=beam, threads=threads))

    def stream(
        self,
        sentences: str | Iterable[SentenceLike],
        *,
        split: Split = "text",
        beam: int = 1,
        threads: int = 1,
    ) -> Iterator[Sentence]:
        """Do as `parse`, but hold only 30,000 words or so at a time, for each thread.

        Sentences that come from a pipe are also answered whenever it pauses.
        """
        check_number("beam", beam, 1, MAX_BEAM, whole=True)
        check_number("threads", threads, 1, 1024, whole=True)
        parse = partial(parse_batch, self.model, beam=beam, memory=TableMemory())
        bursts = self._as_stream(sentences, split).bursts()
        batches = chain.from_iterable(map_in_order(parse, in_batches(burst), threads) for burst in bursts)
        return chain.from_iterable(batches)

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
        self, texts: Iterable[str], *, split: Split = "text", **options: Any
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

    def trace(self, text: str | Iterable[SentenceLike], split: Split = "text") -> "list[Trace]":
        """Return each sentence's analysis with every action that led to it."""
        from backtrack_parser.tracing import trace_sentences

        return trace_sentences(self.model, self._as_stream(text, split))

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
