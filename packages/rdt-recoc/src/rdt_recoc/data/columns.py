"""From the input that users have to the features that a model takes."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rdt_recoc.arrays import Matrix
from rl_core import InputError

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import TfidfVectorizer

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\u3040-\u9fff]|[^\s\u3040-\u9fff!-/:-@\[-^`{-~\u00a1-\u00bf\u2000-\u206f\u3000-\u303f]+"
# In a larger corpus, a word that occurs in one text only makes the model bigger.
_MAX_TEXTS_FOR_RARE_WORDS = 10_000


class Columns(Protocol):
    """What a model's input holds, and how that becomes features. It is stored in the model."""

    @property
    def n_features(self) -> int: ...

    @property
    def names(self) -> list[str] | None:
        """The columns to take from a table, if they are known by name."""

    def accepts(self, X: object) -> bool:
        """Say whether ``X`` is input for ``encode``. Anything else is taken for features already."""

    def encode(self, X: ArrayLike) -> Matrix:
        """Return the features of input that it accepts."""


class DataFrame(Protocol):
    """As much of a data frame as is used here. The package does not depend on pandas."""

    columns: Sequence[str]

    def __getitem__(self, names: list[str]) -> ArrayLike: ...


def is_data_frame(X: object) -> TypeGuard[DataFrame]:
    return hasattr(X, "columns")


@dataclass(frozen=True)
class NumberColumns:
    """Columns of numbers, each of which is one feature.

    Attributes:
        positions: Where they were in a training file that had no header, counted from 1.
        from_frame: Whether the names are those of a data frame given to ``fit``. Later frames must then
            match it, as scikit-learn requires. A file's columns are picked from a frame in any order.
    """

    n_features: int
    names: list[str] | None = None
    positions: list[int] | None = None
    from_frame: bool = False

    def accepts(self, X: object) -> bool:
        return self.names is not None and not self.from_frame and is_data_frame(X)

    def encode(self, X: ArrayLike) -> Matrix:
        assert self.names is not None
        assert is_data_frame(X)
        for name in self.names:
            if name not in X.columns:
                raise InputError(f"X lacks the column {name!r}, which the model was trained on")
        return np.asarray(X[self.names], np.float64)


@dataclass(frozen=True)
class TextColumn:
    """One column of text, whose features are the TF-IDF weights of ``words``."""

    words: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "TextColumn":
        min_texts = 2 if len(texts) > _MAX_TEXTS_FOR_RARE_WORDS else 1
        vectorizer = _make_vectorizer(min_texts=min_texts).fit(texts)
        return cls(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_.round(4).tolist())

    @property
    def n_features(self) -> int:
        return len(self.words)

    @property
    def names(self) -> None:
        return None

    def accepts(self, X: object) -> bool:
        if sparse.issparse(X) or not isinstance(X, Collection):
            return False
        return len(X) > 0 and all(isinstance(row, str) for row in X)

    def encode(self, X: ArrayLike) -> Matrix:
        return self._vectorizer.transform(X)

    @cached_property
    def _vectorizer(self) -> "TfidfVectorizer":
        vectorizer = _make_vectorizer(words=self.words)
        vectorizer.idf_ = np.array(self.idf, np.float32)
        return vectorizer


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _make_vectorizer(words: list[str] | None = None, min_texts: int = 1) -> "TfidfVectorizer":
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        preprocessor=_normalise,
        token_pattern=_WORD,
        sublinear_tf=True,
        dtype=np.float32,
        vocabulary=words,
        min_df=min_texts,
    )
