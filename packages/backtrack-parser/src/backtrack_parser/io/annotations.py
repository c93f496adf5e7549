"""Checking the annotations that are to be learned from or scored against."""

import os
from collections.abc import Iterable, Sequence

from backtrack_parser.io.treebank import SentenceLike, as_sentence, read_conllu
from backtrack_parser.sentence import HEAD, Sentence, word_error
from rl_core.runtime.errors import InputError, StrPath

# A CoNLL-U file, or its sentences.
Sentences = StrPath | Iterable[SentenceLike]
# Lifting and the oracle take more than linear time.
MAX_ANNOTATED_WORDS = 1_000


def read_annotated(source: Sentences, tags: bool, trees: bool, encoding: str | None = None) -> list[Sentence]:
    """Return all sentences, each checked to have tags and one tree, as far as those are asked for."""
    if isinstance(source, str | os.PathLike):
        path = source
        given: Iterable[Sentence] = read_conllu(source, encoding)
    else:
        path = None
        given = map(as_sentence, source)
    sentences = [sentence for sentence in given if sentence.words]
    if not sentences:
        raise InputError("there are no sentences", path)
    for sentence in sentences:
        if len(sentence.words) > MAX_ANNOTATED_WORDS:
            raise word_error(sentence, 0, f"an annotated sentence has at most {MAX_ANNOTATED_WORDS:,} words")
        if tags:
            check_column(sentence, sentence.upos, "UPOS")
        if trees:
            _check_tree(sentence)
            check_column(sentence, sentence.deprels, "DEPREL")
    return sentences


def check_column(sentence: Sentence, values: Sequence[object] | None, name: str) -> None:
    """Refuse a sentence in which a word lacks this annotation."""
    if values is None or "_" in values:
        index = values.index("_") if values else 0
        raise word_error(sentence, index, f"{name} is missing, and this machine needs it")
    if len(values) != len(sentence.words):
        raise word_error(sentence, 0, f"there are {len(sentence.words)} words but {len(values)} of {name}")


def _check_tree(sentence: Sentence) -> None:
    if sentence.heads is None and sentence.source:
        # One blank head leaves a sentence without any, so only its lines can say which.
        check_column(sentence, sentence.source.column(HEAD), "HEAD")
    check_column(sentence, sentence.heads, "HEAD")
    heads = sentence.heads or []
    for index, head in enumerate(heads):
        if not 0 <= head <= len(heads):
            raise word_error(sentence, index, f"HEAD is {head}, but the sentence has {len(heads)} words")
    word = _word_on_cycle(heads)
    if word:
        raise word_error(sentence, word - 1, "the heads form a cycle through this word")
    roots = [index for index, head in enumerate(heads) if head == 0]
    if len(roots) > 1:
        raise word_error(sentence, roots[1], "this is a second root; a sentence has one word with HEAD 0")


def _word_on_cycle(heads: list[int]) -> int:
    """Return a word, counting from 1, that is its own ancestor, or 0 if there is none."""
    # A walk up from each word marks those that it is the first to meet. If it meets its own mark, it loops.
    marks = [0] * (len(heads) + 1)
    for first in range(1, len(heads) + 1):
        word = first
        while word and not marks[word]:
            marks[word] = first
            word = heads[word - 1]
        if marks[word] == first:
            return word
    return 0
