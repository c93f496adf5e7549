"""A stream of text as sentences, each of which is given out once it is complete."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

import numpy as np

from backtrack_parser.arrays import Indices
from backtrack_parser.sentence import Sentence
from backtrack_parser.text.characters import CLOSING, OPENING, QUOTE, STOP, TERMINAL, code_points, sign_kind
from backtrack_parser.text.pauses import Pause
from backtrack_parser.text.placing import Origin, place_sentences
from backtrack_parser.text.segmenter import Segmentation, Segmenter
from backtrack_parser.text.sentence_ends import SENTENCE_LOOKAHEAD
from rl_core.runtime.errors import InputError

BLOCK_CHARACTERS = 2**17
MAX_STRETCH = 2**22
_WORD = re.compile(r"\S+")


class _Next(Enum):
    """What follows a block of text."""

    MORE = auto()
    PAUSE = auto()
    END = auto()


def split_text(
    pieces: Iterable[str | Pause], segmenter: Segmenter | None, by_line: bool
) -> Iterator[Sentence | Pause]:
    """Yield the sentences of a text that comes in pieces of any size, which do not affect the result.

    Without a segmenter, each line is a sentence and white space alone parts its words. A pause may come
    after any whole line. It is passed on after the sentences that are complete by then.
    """
    origin = Origin()
    held = ""
    blocks: list[str] = []
    for block, following in _blocks(pieces):
        blocks.append(block)
        # Text in which no sentence ends is segmented again only once it has doubled, which keeps time linear.
        if following is _Next.MORE and BLOCK_CHARACTERS * len(blocks) < len(held):
            continue
        held += "".join(blocks)
        blocks = []
        tokens = _at_spaces(held) if segmenter is None else segmenter.segment(held, by_line)
        is_finished = following is _Next.END or by_line
        if segmenter and following is _Next.PAUSE and _ends_in_full_stop(tokens.forms):
            is_finished = is_finished or not segmenter.ends_in_abbreviation(held)
        last_tokens = _complete_sentences(tokens, following, is_finished)
        if len(last_tokens):
            # After a pause, the blank line before a paragraph may come too late for the sentence before it.
            if "\n" in held[: tokens.starts[0]]:
                origin = origin._replace(begins_paragraph=True)
            next_token = last_tokens[-1] + 1
            n_used = int(tokens.starts[next_token]) if next_token < len(tokens.starts) else len(held)
            yield from place_sentences(held[:n_used], tokens, last_tokens, origin)
            ends_paragraph = bool(tokens.ends_paragraph[last_tokens[-1]])
            origin = Origin(origin.offset + n_used, origin.number + len(last_tokens), ends_paragraph)
            held = held[n_used:]
        if len(held) > MAX_STRETCH:
            raise InputError(f"no sentence ends within {MAX_STRETCH:,} characters")
        if following is _Next.PAUSE:
            yield Pause()


def _blocks(pieces: Iterable[str | Pause]) -> Iterator[tuple[str, _Next]]:
    """Cut a text into blocks of one size, with a shorter one before each pause and before the end."""
    waiting: list[str] = []
    length = 0
    for piece in pieces:
        if isinstance(piece, Pause):
            yield "".join(waiting), _Next.PAUSE
            waiting = []
            length = 0
            continue
        waiting.append(piece)
        length += len(piece)
        if length >= BLOCK_CHARACTERS:
            text = "".join(waiting)
            in_whole_blocks = length - length % BLOCK_CHARACTERS
            for start in range(0, in_whole_blocks, BLOCK_CHARACTERS):
                yield text[start : start + BLOCK_CHARACTERS], _Next.MORE
            waiting = [text[in_whole_blocks:]]
            length -= in_whole_blocks
    yield "".join(waiting), _Next.END


def _complete_sentences(tokens: Segmentation, following: _Next, is_finished: bool) -> Indices:
    """Return the last token of each sentence that need not wait for more text."""
    last_tokens = np.flatnonzero(tokens.ends_sentence)
    if following is _Next.MORE:
        # A block may stop within a word, so what follows may change the last two sentences.
        return last_tokens[:-2]
    if is_finished:
        return last_tokens
    # An end stands if a blank line follows it, or all the tokens that the segmenter looks at.
    is_settled = tokens.ends_paragraph[last_tokens] | (last_tokens + SENTENCE_LOOKAHEAD < len(tokens.forms))
    n_complete = np.flatnonzero(is_settled).max(initial=-1) + 1
    return last_tokens[:n_complete]


def _ends_in_full_stop(forms: list[str]) -> bool:
    """Say whether the last token, but for closing quotes and brackets, is a sign that ends sentences."""
    for form in reversed(forms):
        # German closes a quotation with what other languages open it with.
        kinds = set(map(sign_kind, form)) - {CLOSING, OPENING, QUOTE}
        if kinds:
            return kinds <= {STOP, TERMINAL}
    return False


def _at_spaces(text: str) -> Segmentation:
    spans = np.array([word.span() for word in _WORD.finditer(text)], np.int64).reshape(-1, 2)
    starts = spans[:, 0]
    line_numbers = np.flatnonzero(code_points(text) == ord("\n")).searchsorted(starts)
    # After the last word, any further text will begin on the text's last line or below it.
    next_line = np.maximum(line_numbers[-1:] + 1, text.count("\n"))
    lines_to_next_word = np.diff(line_numbers, append=next_line)
    return Segmentation(
        starts=starts,
        ends=spans[:, 1],
        forms=text.split(),
        ends_sentence=lines_to_next_word > 0,
        ends_paragraph=lines_to_next_word > 1,
        expansions={},
    )
