"""Unlabelled prose: the sentences that the second reader will label, and the words that it holds."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.sentence import Sentence
from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.text.splitting import split_text
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.text import read_lines

# Longer sentences are labelled less well, and teach no more for each word.
_MAX_SENTENCE_WORDS = 40
# So much of each file is enough for the segmenter to learn its abbreviations.
_MAX_OPENING_CHARACTERS = 20_000_000


class Prose(NamedTuple):
    """A sample of some texts' sentences, and how often each word occurs in the whole of them."""

    sentences: list[Sentence]
    counts: Counter[str]


def opening_paragraphs(paths: Sequence[StrPath], encoding: str | None) -> list[str]:
    """Return the paragraphs with which the files begin."""
    paragraphs = []
    for path in paths:
        lines = []
        size = 0
        for line in read_lines(path, encoding):
            lines.append(line if line.strip() else "\n")
            size += len(line)
            if size > _MAX_OPENING_CHARACTERS:
                break
        own = [paragraph for paragraph in "".join(lines).split("\n\n") if paragraph.strip()]
        if not own:
            raise InputError("there is no text to label", path)
        paragraphs += own
    return paragraphs


def sample_prose(
    paths: Sequence[StrPath],
    encoding: str | None,
    segmenter: Segmenter,
    n_words: int,
    excluded: Iterable[Sentence],
    seed: int,
) -> Prose:
    """Draw distinct sentences evenly from the files, up to ``n_words`` words, but no ``excluded``."""
    random = np.random.default_rng(seed)
    counts = Counter[str]()
    barred = {tuple(sentence.words) for sentence in excluded}
    # Each sentence draws a number, and those with the highest are kept.
    kept: list[tuple[float, tuple[str, ...]]] = []
    size = 0
    for words in _word_lists(paths, encoding, segmenter):
        counts.update(words)
        if len(words) > _MAX_SENTENCE_WORDS or words in barred:
            continue
        heapq.heappush(kept, (random.random(), words))
        barred.add(words)
        size += len(words)
        while size > n_words:
            _, dropped = heapq.heappop(kept)
            barred.remove(dropped)
            size -= len(dropped)
    return Prose([Sentence(list(words)) for _, words in sorted(kept)], counts)


def _word_lists(
    paths: Sequence[StrPath], encoding: str | None, segmenter: Segmenter
) -> Iterator[tuple[str, ...]]:
    for path in paths:
        for sentence in split_text(read_lines(path, encoding), segmenter, by_line=False):
            if isinstance(sentence, Sentence):
                yield tuple(sentence.words)
