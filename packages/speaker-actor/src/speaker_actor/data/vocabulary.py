"""Words and their numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from rl_core import InputError

MAX_WORDS, MAX_SENTENCES = 200, 1000
UNKNOWN = 0
# Chinese characters count one by one, since no spaces part them.
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|[^\s{_HAN}!-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f]+")


_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？])")
_SPACE_BESIDE_HAN = re.compile(rf" (?=[{_HAN}])|(?<=[{_HAN}]) ")


def split_sentences(text: str) -> list[str]:
    """Return a text's sentences, each with a word in it."""
    sentences = [part.strip() for part in _SENTENCE_END.split(text) if tokenize(part)]
    if not sentences:
        raise InputError(f"the instruction {text[:60]!r} has no words")
    if len(sentences) > MAX_SENTENCES:
        raise InputError(
            f"an instruction may have {MAX_SENTENCES:,} sentences at most, not {len(sentences):,}"
        )
    return sentences


def join_sentences(sentences: list[list[str]]) -> str:
    """Return the text of sentences of words. One sentence alone has no full stop."""
    return _SPACE_BESIDE_HAN.sub("", "\n".join(map(" ".join, sentences))).replace("\n", ". ")


def tokenize(text: str) -> list[str]:
    """Split at spaces and punctuation, ignoring letter case."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    if len(words) > MAX_WORDS:
        raise InputError(f"a sentence may have {MAX_WORDS} words at most, not {len(words):,}")
    return words


def words_of(text: str) -> list[str]:
    """Return the words of a text of any number of sentences."""
    return [word for sentence in split_sentences(text) for word in tokenize(sentence)]


class Vocabulary:
    """Known words, numbered from 1."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.numbers = {word: number for number, word in enumerate(words, 1)}

    def __len__(self) -> int:
        return len(self.words) + 1

    @classmethod
    def of(cls, texts: Iterable[str], min_count: int) -> "Vocabulary":
        counts = Counter(word for text in texts for word in tokenize(text))
        return cls(sorted(word for word, count in counts.items() if count >= min_count))

    def encode(self, text: str) -> list[int]:
        if not (words := tokenize(text)):
            raise InputError(f"the instruction {text[:60]!r} has no words")
        return [self.numbers.get(word, UNKNOWN) for word in words]
