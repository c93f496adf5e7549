"""What a model remembers of its training file, in order to read later files the same way."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rdt_recoc.compiled import Array


@dataclass(frozen=True)
class Schema:
    """
    Attributes:
        label: A table's label column: its name, or without a header its position from 1.
        columns: The feature columns, likewise.
        index_base: Whether svmlight indices start at 0 or 1.
        words: For text, the vocabulary, and in ``idf`` each word's weight.
    """

    label: str | int | None = None
    columns: list[Any] | None = None
    index_base: int | None = None
    words: list[str] | None = None
    idf: list[float] | None = None

    @classmethod
    def for_texts(cls, texts: Sequence[str]) -> "Schema":
        # In a large corpus, a word that occurs once only makes the model bigger.
        fitted = _vectorizer(min_df=2 if len(texts) > 10_000 else 1).fit(texts)
        return cls(words=fitted.get_feature_names_out().tolist(), idf=fitted.idf_.round(4).tolist())

    @cached_property
    def _featuriser(self) -> Any:
        featuriser = _vectorizer(vocabulary=self.words)
        featuriser.idf_ = np.array(self.idf, np.float32)
        return featuriser

    def featurise(self, texts: Sequence[str]) -> Array:
        """Return TF-IDF rows, as CSR."""
        return self._featuriser.transform(texts)

    def to_metadata(self) -> dict[str, Any]:
        fields = ("label", "columns", "index_base", "words", "idf")
        return {f"input_{name}": getattr(self, name) for name in fields if getattr(self, name) is not None}

    @classmethod
    def from_metadata(cls, stored: dict[str, Any]) -> "Schema | None":
        fields = {
            name.removeprefix("input_"): value for name, value in stored.items() if name.startswith("input_")
        }
        schema = cls(**fields)
        lists = [] if schema.words is None else [set(schema.words), schema.idf or []]
        if any(len(entries) != stored["n_features"] for entries in [*lists, *filter(None, [schema.columns])]):
            raise ValueError("the vocabulary or the columns do not match the number of features")
        return schema if fields else None


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Chinese and Japanese have no spaces, so each of their characters counts as a word.
    pattern = r"[\u3040-\u9fff]|[^\s\u3040-\u9fff!-/:-@\[-^`{-~\u00a1-\u00bf\u2000-\u206f\u3000-\u303f]+"
    return TfidfVectorizer(
        preprocessor=_normalise, token_pattern=pattern, sublinear_tf=True, dtype=np.float32, **options
    )
