"""A stream of text as sentences that remember where each word was."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from backtrack_parser.sentence import NO_SPACE, Multiword, Placement, Sentence
from backtrack_parser.text.characters import code_points
from backtrack_parser.text.segmenter import Segmentation, Segmenter
from rl_core.runtime.errors import InputError

_BLOCK, MAX_STRETCH = 2**17, 2**22
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"}
_WORD = re.compile(r"\S+")


def split_text(pieces: Iterable[str], segmenter: Segmenter | None, by_line: bool) -> Iterator[Sentence]:
    """Yield the sentences of a text that comes in pieces of any size, which do not affect the result.

    Without a segmenter, each line is a sentence and white space alone parts its words.
    """
    offset, number, begins_paragraph, held = 0, 1, True, ""
    waiting: list[str] = []
    for block, is_last in _blocks(pieces):
        waiting.append(block)
        # Text in which no sentence ends is cut again only once it has doubled, which keeps time linear.
        if not is_last and _BLOCK * len(waiting) < len(held):
            continue
        text, waiting = "".join([held, *waiting]), []
        cut = _at_spaces(text) if segmenter is None else segmenter.segment(text, by_line)
        lasts = np.flatnonzero(cut.ends_sentence)
        # What follows may change the last two sentences, so they wait for it.
        lasts = lasts if is_last else lasts[:-2]
        used = 0 if not len(lasts) else len(text) if is_last else int(cut.starts[lasts[-1] + 1])
        if len(lasts):
            yield from _sentences(text[:used], cut, lasts, offset, number, begins_paragraph)
            begins_paragraph = bool(cut.ends_paragraph[lasts[-1]])
        offset, number, held = offset + used, number + len(lasts), text[used:]
        if len(held) > MAX_STRETCH:
            raise InputError(f"no sentence ends within {MAX_STRETCH:,} characters")


def _blocks(pieces: Iterable[str]) -> Iterator[tuple[str, bool]]:
    waiting: list[str] = []
    length = 0
    for piece in pieces:
        waiting.append(piece)
        if (length := length + len(piece)) >= _BLOCK:
            text, whole = "".join(waiting), length - length % _BLOCK
            yield from ((text[first : first + _BLOCK], False) for first in range(0, whole, _BLOCK))
            waiting, length = [text[whole:]], length - whole
    yield "".join(waiting), True


def _at_spaces(text: str) -> Segmentation:
    starts, ends = np.array([word.span() for word in _WORD.finditer(text)], np.int64).reshape(-1, 2).T
    lines = np.flatnonzero(code_points(text) == ord("\n")).searchsorted(starts)
    apart = np.diff(lines, append=lines[-1:] + 1)
    return Segmentation(starts, ends, text.split(), apart > 0, apart > 1, {})


def _escaped(spaces: str) -> str:
    return "".join(_ESCAPES.get(space) or f"\\u{ord(space):04X}" for space in spaces)


def _spacing(text: str, cut: Segmentation, count: int) -> list[str]:
    """Return what the MISC column must say of the first ``count`` tokens for the text to be rebuilt."""
    ends, following = cut.ends[:count], np.append(cut.starts[1:count], len(text))
    gaps = following - ends
    notes = np.where(gaps == 0, *np.array([NO_SPACE, "_"], object)[:, None]).tolist()
    is_plain = (gaps == 0) | ((gaps == 1) & (code_points(text + " ")[ends] == ord(" ")))
    for token in np.flatnonzero(~is_plain).tolist():
        notes[token] = f"SpacesAfter={_escaped(text[ends[token] : following[token]])}"
    if cut.starts[0]:
        before = f"SpacesBefore={_escaped(text[: cut.starts[0]])}"
        notes[0] = before if notes[0] == "_" else f"{notes[0]}|{before}"
    return notes


def _sentences(
    text: str, cut: Segmentation, lasts: np.ndarray, offset: int, number: int, begins_paragraph: bool
) -> Iterator[Sentence]:
    notes, places = _spacing(text, cut, lasts[-1] + 1), np.c_[cut.starts, cut.ends] + offset
    expanding = iter([*sorted(cut.expansions), len(cut.forms)])
    next_expanding, paragraphs = next(expanding), [begins_paragraph, *cut.ends_paragraph[lasts].tolist()]
    ends = zip(cut.starts[np.r_[0, lasts[:-1] + 1]].tolist(), cut.ends[lasts].tolist(), strict=True)
    for index, ((first, last), (start, end)) in enumerate(
        zip(pairwise([0, *(lasts + 1).tolist()]), ends, strict=True)
    ):
        words, spacing, multiwords = cut.forms[first:last], notes[first:last], []
        while next_expanding < last:
            own, at = cut.expansions[next_expanding], len(words) - (last - next_expanding)
            multiwords.append(Multiword(at, len(own), words[at], spacing[at]))
            words[at : at + 1], spacing[at : at + 1] = own, ["_"] * len(own)
            next_expanding = next(expanding)
        placement = Placement(
            number + index, paragraphs[index], text[start:end], places[first:last], spacing, multiwords
        )
        yield Sentence(words, placement=placement)
