"""Words and their numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from rl_core import InputError

MAX_WORDS = 200
MAX_SENTENCES = 1000
# The number of every word that the vocabulary lacks.
UNKNOWN = 0
# Chinese characters count one by one, since no spaces part them.
_HAN = "\u3400-\u9fff"
# Any other word runs up to a space, or to ASCII's, Unicode's general or Chinese punctuation.
_WORD = re.compile(rf"[{_HAN}]|[^\s{_HAN}!-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f]+")
SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])")
_SPACE_BESIDE_HAN = re.compile(rf" (?=[{_HAN}])|(?<=[{_HAN}]) ")
# Words are cut at an apostrophe, so a speaker's English contractions need theirs back.
_CONTRACTION = re.compile(r"\b(don|can|won|it|that|there|let|you) (t|s|ll|re|ve)\b")


def split_sentences(text: str) -> list[str]:
    """Return a text's sentences, each with a word in it."""
    sentences = [part.strip() for part in SENTENCE_END.split(text) if tokenize(part)]
    if not sentences:
        raise _no_words_error(text)
    if len(sentences) > MAX_SENTENCES:
        raise InputError(
            f"an instruction may have {MAX_SENTENCES:,} sentences at most, not {len(sentences):,}"
        )
    return sentences


def join_sentences(sentences: list[list[str]]) -> str:
    """Return the text of sentences of words. One sentence alone has no full stop."""
    texts = [_SPACE_BESIDE_HAN.sub("", " ".join(words)) for words in sentences]
    return _CONTRACTION.sub(r"\1'\2", ". ".join(texts))


def written_words(text: str) -> list[str]:
    """Split at spaces and punctuation."""
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def tokenize(text: str) -> list[str]:
    """Return a sentence's words, ignoring letter case."""
    words = [word.casefold() for word in written_words(text)]
    if len(words) > MAX_WORDS:
        raise InputError(f"a sentence may have {MAX_WORDS} words at most, not {len(words):,}")
    return words


def words_of(text: str) -> list[str]:
    """Return the words of a text of any number of sentences."""
    return [word for sentence in split_sentences(text) for word in tokenize(sentence)]


def distinct_words(text: str) -> list[str]:
    """Return each of a text's words once, in the order of their first use."""
    return list(dict.fromkeys(words_of(text)))


def _no_words_error(text: str) -> InputError:
    return InputError(f"the instruction {text[:60]!r} has no words")


class Vocabulary:
    """Known words, numbered from 1."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.numbers = {word: number for number, word in enumerate(words, 1)}

    def __len__(self) -> int:
        return len(self.words) + 1

    @classmethod
    def of(cls, texts: Iterable[str], min_count: int) -> "Vocabulary":
        counts = Counter(word for text in texts for word in words_of(text))
        return cls(sorted(word for word, count in counts.items() if count >= min_count))

    def encode(self, text: str) -> list[int]:
        words = tokenize(text)
        if not words:
            raise _no_words_error(text)
        return [self.numbers.get(word, UNKNOWN) for word in words]
