"""From a segmented text to sentences that remember where each word stood, and what space was around it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Indices
from backtrack_parser.sentence import NO_SPACE, Multiword, Placement, Sentence
from backtrack_parser.text.characters import code_points
from backtrack_parser.text.segmenter import Segmentation

_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": r"\\"}
_NEEDS_ESCAPE = re.compile(r"[\s|\\]")


class Origin(NamedTuple):
    """Where a stretch of text begins in the whole: at which character, and with which sentence."""

    offset: int = 0
    number: int = 1
    begins_paragraph: bool = True


def place_sentences(
    text: str, tokens: Segmentation, last_tokens: Indices, origin: Origin
) -> Iterator[Sentence]:
    """Yield the sentences that end at these tokens. ``text`` stops where the next sentence would begin."""
    misc = _spacing(text, tokens, n_tokens=last_tokens[-1] + 1)
    wrapped = _wrapped_tokens(text, tokens)
    for token in wrapped:
        written = _escaped(text[tokens.starts[token] : tokens.ends[token]])
        misc[token] = _with_note(misc[token], f"SpacesInToken={written}")
    # The next to be met is the last.
    wrapped.reverse()
    spans = np.column_stack([tokens.starts, tokens.ends]) + origin.offset
    first_tokens = np.append(0, last_tokens[:-1] + 1)
    begins_paragraph = [origin.begins_paragraph, *tokens.ends_paragraph[last_tokens].tolist()]
    text_starts = tokens.starts[first_tokens].tolist()
    text_ends = tokens.ends[last_tokens].tolist()
    to_expand = sorted(tokens.expansions, reverse=True)

    for index, (first, last) in enumerate(zip(first_tokens.tolist(), last_tokens.tolist(), strict=True)):
        words = tokens.forms[first : last + 1]
        spacing = misc[first : last + 1]
        multiwords = []
        while to_expand and to_expand[-1] <= last:
            token = to_expand.pop()
            expansion = tokens.expansions[token]
            # Earlier tokens may have expanded, so this one is found by counting from the end.
            at = len(words) - 1 - (last - token)
            multiwords.append(Multiword(at, len(expansion), words[at], spacing[at]))
            words[at : at + 1] = expansion
            spacing[at : at + 1] = ["_"] * len(expansion)
        placement = Placement(
            origin.number + index,
            begins_paragraph[index],
            _sentence_text(text, text_starts[index], text_ends[index], tokens, wrapped),
            spans[first : last + 1],
            spacing,
            multiwords,
        )
        yield Sentence(words, placement=placement)


def _spacing(text: str, tokens: Segmentation, n_tokens: int) -> list[str]:
    """Return what the MISC column must say of the first tokens for the text to be rebuilt."""
    ends = tokens.ends[:n_tokens]
    next_starts = np.append(tokens.starts[1:n_tokens], len(text))
    gaps = next_starts - ends
    misc = np.array([NO_SPACE, "_"], object)[gaps.clip(max=1)].tolist()
    is_one_space = (gaps == 1) & (code_points(text + " ")[ends] == ord(" "))
    for token in np.flatnonzero((gaps > 0) & ~is_one_space).tolist():
        misc[token] = f"SpacesAfter={_escaped(text[ends[token] : next_starts[token]])}"
    if n_tokens == len(tokens.starts) and not gaps[-1]:
        # At the end of a text, SpaceAfter=No would forbid that another text follows in the same file.
        misc[-1] = "SpacesAfter="
    if tokens.starts[0]:
        misc[0] = _with_note(misc[0], f"SpacesBefore={_escaped(text[: tokens.starts[0]])}")
    return misc


def _wrapped_tokens(text: str, tokens: Segmentation) -> list[int]:
    """Return the tokens within which a line ends."""
    line_breaks = np.flatnonzero(code_points(text) == ord("\n"))
    before = tokens.starts.searchsorted(line_breaks) - 1
    return sorted(set(before[(before >= 0) & (tokens.ends[before] > line_breaks)].tolist()))


def _sentence_text(text: str, start: int, end: int, tokens: Segmentation, wrapped: list[int]) -> str:
    """Return a stretch of text with its wrapped tokens whole, and take those off the end of ``wrapped``."""
    pieces = []
    while wrapped and tokens.starts[wrapped[-1]] < end:
        token = wrapped.pop()
        pieces += [text[start : tokens.starts[token]], tokens.forms[token]]
        start = tokens.ends[token]
    return "".join([*pieces, text[start:end]])


def _with_note(misc: str, note: str) -> str:
    return note if misc == "_" else f"{misc}|{note}"


@lru_cache(maxsize=256)
def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04X}", text)
