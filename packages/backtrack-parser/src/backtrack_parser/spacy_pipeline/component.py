"""A parser as a step of a spaCy pipeline."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from spacy.tokens import Doc
from spacy.util import minibatch

from backtrack_parser.parser import Parser, load
from backtrack_parser.spacy_pipeline.docs import analysed_doc
from rl_core.runtime.errors import StrPath
from rl_core.runtime.settings import check_number

_MODEL_FILE = "model.safetensors"


class ParserComponent:
    """Splits, tags and parses each Doc's text, and returns a Doc with the parser's own tokens."""

    def __init__(self, model: StrPath, budget: float = 0) -> None:
        check_number("budget", budget, 0, 1)
        self.model = model
        self.budget = budget

    @cached_property
    def parser(self) -> Parser:
        """It is opened late, because a saved pipeline brings its own copy, and the file may be gone."""
        return load(self.model)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Analyse the Docs, of which ``batch_size`` share their batches and their budget."""
        options: dict[str, Any] = {"budget": self.budget} if self.budget > 0 else {}
        for batch in minibatch(docs, batch_size):
            texts = [doc.text for doc in batch]
            yield from map(analysed_doc, batch, texts, self.parser.parse_texts(texts, **options))

    def to_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> None:
        """Save the model in this folder."""
        Path(path).mkdir(exist_ok=True)
        self.parser.save(Path(path) / _MODEL_FILE)

    def from_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> Self:
        """Take the model that `to_disk` saved."""
        self.parser = load(Path(path) / _MODEL_FILE)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Return the model's file."""
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            return (Path(folder) / _MODEL_FILE).read_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Take the model that `to_bytes` returned."""
        with TemporaryDirectory() as folder:
            (Path(folder) / _MODEL_FILE).write_bytes(data)
            return self.from_disk(folder)
