"""The running text that a treebank stands for, and where its tokens and sentences lie in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.sentence import FORM, ID, MISC, NO_SPACE, Sentence
from backtrack_parser.text.segmenter import Segmentation


class Token(NamedTuple):
    """A token as it was written, and the words that it stands for, with their tags."""

    form: str
    words: list[str]
    space_after: bool
    tags: list[str]


def tokens_of(sentence: Sentence) -> list[Token]:
    """Return a sentence as it was written. Without CoNLL-U's ``SpaceAfter=No``, spaces part all its words."""
    tags = sentence.upos or ["_"] * len(sentence.words)
    if sentence.source:
        lines = sentence.source.lines
    elif sentence.placement:
        lines = sentence.to_conllu().splitlines()
    else:
        return [Token(word, [word], True, [tag]) for word, tag in zip(sentence.words, tags, strict=True)]
    tokens = []
    n_covered = 0
    for line in lines:
        if not line[:1].isdigit():
            continue
        row = line.rstrip("\t ").split("\t")
        first, _, last = row[ID].partition("-")
        # Neither an empty node nor a word within a multiword token is written.
        if "." in first or int(first) <= n_covered:
            continue
        words = sentence.words[n_covered : int(last or first)]
        if words:
            space_after = NO_SPACE not in row[MISC].split("|")
            tokens.append(Token(row[FORM], words, space_after, tags[n_covered : n_covered + len(words)]))
            n_covered += len(words)
    return tokens


def begins_paragraph(sentence: Sentence) -> bool:
    """Say whether a sentence's comments mark a new paragraph or document."""
    lines = sentence.source.lines if sentence.source else ()
    return any(line[1:].lstrip().startswith(("newpar", "newdoc")) for line in lines if line[0] == "#")


def join_tokens(
    sentences: Sequence[Sequence[Token]], new_paragraphs: Sequence[bool]
) -> tuple[str, Segmentation]:
    """Return the text, with a blank line before each new paragraph, and its true segmentation."""
    tokens = [token for sentence in sentences for token in sentence]
    last_tokens = np.cumsum([len(sentence) for sentence in sentences]) - 1
    ends_sentence = np.zeros(len(tokens), bool)
    ends_sentence[last_tokens] = True
    ends_paragraph = np.zeros(len(tokens), bool)
    ends_paragraph[last_tokens] = [*new_paragraphs[1:], True]

    forms = [token.form.strip() or "_" for token in tokens]
    pieces = []
    for token, form, is_last in zip(tokens, forms, ends_paragraph.tolist(), strict=True):
        if is_last:
            pieces.append(form + "\n\n")
        elif token.space_after:
            pieces.append(form + " ")
        else:
            pieces.append(form)
    starts = np.cumsum([0, *map(len, pieces)])[:-1]
    ends = starts + [len(form) for form in forms]
    expansions = {index: token.words for index, token in enumerate(tokens) if len(token.words) > 1}
    return "".join(pieces), Segmentation(starts, ends, forms, ends_sentence, ends_paragraph, expansions)


def raw_text(sentences: Sequence[Sentence]) -> tuple[str, Segmentation]:
    """Return the running text of annotated sentences, and its true segmentation."""
    tokens = [tokens_of(sentence) for sentence in sentences]
    return join_tokens(tokens, [begins_paragraph(sentence) for sentence in sentences])
