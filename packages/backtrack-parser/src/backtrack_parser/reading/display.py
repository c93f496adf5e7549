"""From the words that a reader is shown to the parser's words and sentences."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from backtrack_parser.parser import Parser
from rl_core.runtime.errors import InputError

# A no-break space keeps French punctuation with its word.
_DISPLAYED = re.compile(r"(?:[^\w\s]+[\xa0\u202f])?\S+(?:[\xa0\u202f][^\w\s]+(?!\S))*")
# A displayed word is segmented in a window, with this many before it.
_CONTEXT = 3
# A segmenter looks a few tokens ahead. There it finds words that no treebank has, which also keep apart
# the windows that are segmented together.
_UNKNOWN_WORDS = " qzxwv" * 4 + "\n\n"
_WINDOWS_AT_ONCE = 4096
_LONGEST_SENTENCE = 1000


class Display(NamedTuple):
    """A text, and where each displayed word starts and ends in it."""

    text: str
    spans: list[tuple[int, int]]


class ShownSentence(NamedTuple):
    """The parser's words, and for each the index of the displayed word in which it begins."""

    words: list[str]
    owners: list[int]


class _Word(NamedTuple):
    form: str
    begins_sentence: bool


def display_of(item: str | Sequence[str]) -> Display:
    """Return a text whose displayed words lie between spaces, or one that is made of the given ones."""
    if isinstance(item, str):
        return Display(item, [match.span() for match in _DISPLAYED.finditer(item)])
    if not all(isinstance(word, str) and word.strip() for word in item):
        raise InputError("every displayed word must be a string that is not blank")
    words = [word.strip() for word in item]
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
    return Display(" ".join(words), spans)


def segment_whole(parser: Parser, display: Display) -> list[ShownSentence]:
    """Split a text as ``parse`` does, for which the words that follow have a say."""
    starts = [start for start, _ in display.spans]
    return [
        ShownSentence(sentence.words, [bisect_right(starts, start) - 1 for start, _ in sentence.spans or ()])
        for sentence in parser.segment(display.text)
    ]


def segment_incrementally(parser: Parser, displays: Sequence[Display]) -> list[list[ShownSentence]]:
    """Split texts so that no later word has a say in how a word is cut, or whether it begins a sentence."""
    windows = list(dict.fromkeys(window for display in displays for window in _windows(display)))
    words_of: dict[tuple[str, str], list[_Word]] = {}
    for first in range(0, len(windows), _WINDOWS_AT_ONCE):
        some = windows[first : first + _WINDOWS_AT_ONCE]
        words_of.update(zip(some, _last_words(parser, some), strict=True))

    segmented = []
    for display in displays:
        sentences: list[ShownSentence] = []
        for owner, window in enumerate(_windows(display)):
            for word in words_of[window]:
                if word.begins_sentence or not sentences or len(sentences[-1].words) == _LONGEST_SENTENCE:
                    sentences.append(ShownSentence([], []))
                sentences[-1].words.append(word.form)
                sentences[-1].owners.append(owner)
        segmented.append(sentences)
    return segmented


def _windows(display: Display) -> Iterator[tuple[str, str]]:
    """Yield the text just before each displayed word, and the word."""
    text, spans = display
    for index, (start, end) in enumerate(spans):
        context_start, _ = spans[max(index - _CONTEXT, 0)]
        yield text[context_start:start], text[start:end]


def _last_words(parser: Parser, windows: list[tuple[str, str]]) -> Iterator[list[_Word]]:
    """Yield the parser's words within the displayed word of each window."""
    text = _UNKNOWN_WORDS + "".join(context + shown + _UNKNOWN_WORDS for context, shown in windows)
    words = [
        (form, start, end, index == 0)
        for sentence in parser.segment(text)
        for index, (form, (start, end)) in enumerate(zip(sentence.words, sentence.spans or (), strict=True))
    ]
    word_starts = [start for _, start, _, _ in words]
    word_ends = [end for _, _, end, _ in words]
    shown_end = 0
    for context, shown in windows:
        shown_start = shown_end + len(_UNKNOWN_WORDS) + len(context)
        shown_end = shown_start + len(shown)
        within = words[bisect_right(word_ends, shown_start) : bisect_left(word_starts, shown_end)]
        found = []
        for form, start, end, is_first in within:
            if start < shown_start or end > shown_end:
                # Where a token may hold a space, each part of it is read when it is shown.
                form = text[max(start, shown_start) : min(end, shown_end)]
            # With so little to go on, a capital alone would pass for the start of a sentence.
            follows_bare_word = text[start - 2].isalnum() and text[start - 1] == " "
            found.append(_Word(form, is_first and start >= shown_start and not follows_bare_word))
        yield found
