"""The running text that a treebank stands for, and where its tokens and sentences lie in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.sentence import FORM, ID, NO_SPACE, Sentence
from backtrack_parser.text.segmenter import Cut


class Token(NamedTuple):
    form: str
    words: list[str]
    space_after: bool


def tokens_of(sentence: Sentence) -> list[Token]:
    """Return a sentence as it was written. Without CoNLL-U's ``SpaceAfter=No``, spaces part all its words."""
    if sentence._source is None and sentence._placement is None:
        return [Token(word, [word], True) for word in sentence.words]
    lines = sentence._source.lines if sentence._source else sentence.to_conllu().splitlines()
    tokens, taken = [], 0
    for row in (line.rstrip("\t ").split("\t") for line in lines if line[:1].isdigit()):
        first, _, last = row[ID].partition("-")
        if "." not in first and int(first) > taken and (words := sentence.words[taken : int(last or first)]):
            tokens.append(Token(row[FORM], words, NO_SPACE not in row[-1].split("|")))
            taken += len(words)
    return tokens


def begins_paragraph(sentence: Sentence) -> bool:
    lines = sentence._source.lines if sentence._source else ()
    return any(line[1:].lstrip().startswith(("newpar", "newdoc")) for line in lines if line[0] == "#")


def write_out(sentences: Sequence[Sequence[Token]], paragraphs: Sequence[bool]) -> tuple[str, Cut]:
    """Return the text, with a blank line before each sentence that begins a paragraph, and its true cut."""
    pieces, starts, offset = [], [], 0
    tokens = [token._replace(form=token.form.strip() or "_") for sentence in sentences for token in sentence]
    ends_sentence, ends_paragraph = np.zeros((2, len(tokens)), bool)
    lasts = np.cumsum(list(map(len, sentences))) - 1
    ends_sentence[lasts], ends_paragraph[lasts] = True, [*paragraphs[1:], True]
    for token, is_last in zip(tokens, ends_paragraph.tolist(), strict=True):
        starts.append(offset)
        pieces.append(token.form + ("\n\n" if is_last else " " * token.space_after))
        offset += len(pieces[-1])
    forms = [token.form for token in tokens]
    expansions = {number: token.words for number, token in enumerate(tokens) if len(token.words) > 1}
    ends = np.add(starts, list(map(len, forms)))
    return "".join(pieces), Cut(np.array(starts), ends, forms, ends_sentence, ends_paragraph, expansions)


def raw_text(sentences: Sequence[Sentence]) -> tuple[str, Cut]:
    return write_out(list(map(tokens_of, sentences)), list(map(begins_paragraph, sentences)))
