"""A column of text as TF-IDF over whole words. No new model has one; stored models do."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rdt_recoc.data.fields.field import Encoded
from rdt_recoc.data.fields.ngrams import normalise

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import TfidfVectorizer

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\s\u3040-\u9fff!-/:-@\[-^`{-~\u00a1-\u00bf\u2000-\u206f\u3000-\u303f]+"
_MAX_TEXTS_FOR_RARE_WORDS = 10_000


@dataclass(frozen=True)
class WordField:
    words: list[str]
    idf: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.words) == len(set(self.words)) == len(self.idf):
            raise ValueError("the vocabulary lacks its weights, or repeats a word")

    @classmethod
    def fit(cls, cells: list[str]) -> "WordField":
        min_texts = 2 if len(cells) > _MAX_TEXTS_FOR_RARE_WORDS else 1
        vectorizer = _make_vectorizer(min_texts=min_texts).fit(cells)
        return cls(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_.round(4).tolist())

    @property
    def n_features(self) -> int:
        return len(self.words)

    def extended(self, cells: list[str]) -> "WordField":
        return self

    def encode(self, cells: list[str]) -> Encoded:
        X = self._vectorizer.transform(cells)
        return Encoded(X, np.diff(X.indptr) > 0)

    @cached_property
    def _vectorizer(self) -> "TfidfVectorizer":
        vectorizer = _make_vectorizer(words=self.words)
        vectorizer.idf_ = np.array(self.idf, np.float32)
        return vectorizer


def _make_vectorizer(words: list[str] | None = None, min_texts: int = 1) -> "TfidfVectorizer":
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        preprocessor=normalise,
        token_pattern=_WORD,
        sublinear_tf=True,
        dtype=np.float32,
        vocabulary=words,
        min_df=min_texts,
    )
