"""Words and their numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from rl_core import InputError

MAX_WORDS = 200
UNKNOWN = 0
# Chinese characters count one by one, since no spaces part them.
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|[^\s{_HAN}!-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f]+")


def tokenize(text: str) -> list[str]:
    """Split at spaces and punctuation, ignoring letter case."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    if len(words) > MAX_WORDS:
        raise InputError(f"a sentence may have {MAX_WORDS} words at most, not {len(words):,}")
    return words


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
            raise InputError(f"the instruction {text!r} has no words")
        return [self.numbers.get(word, UNKNOWN) for word in words]
