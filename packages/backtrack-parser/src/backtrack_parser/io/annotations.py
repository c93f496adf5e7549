"""Checking the annotations that are to be learned from or scored against."""

import os
from collections.abc import Iterable, Sequence

from backtrack_parser.io.treebank import SentenceLike, as_sentence, read_conllu
from backtrack_parser.sentence import Sentence, word_error
from backtrack_parser.trees.spanning import word_on_cycle
from rl_core.runtime.errors import InputError, StrPath

# A CoNLL-U file, or its sentences.
Sentences = StrPath | Iterable[SentenceLike]
# Lifting and the oracle take more than linear time.
MAX_ANNOTATED_WORDS = 1_000


def read_annotated(source: Sentences, tags: bool, trees: bool, encoding: str | None = None) -> list[Sentence]:
    """Return all sentences, each checked to have tags and one tree, as far as those are asked for."""
    sentences = read_partial(source, trees, encoding)
    for sentence in sentences:
        if tags:
            check_column(sentence, sentence.upos, "UPOS")
        if trees:
            check_column(sentence, ["_" if head is None else head for head in sentence.given_heads], "HEAD")
            check_column(sentence, sentence.deprels, "DEPREL")
    return sentences


def read_partial(source: Sentences, trees: bool, encoding: str | None = None) -> list[Sentence]:
    """Return all sentences that have words. Any of their annotations may be blank."""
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
        check_partial(sentence, trees)
    return sentences


def is_complete(sentence: Sentence, trees: bool) -> bool:
    """Say whether every word has its tag and, with ``trees``, its head and its label."""
    has_tags = "_" not in (sentence.upos or ["_"])
    if not trees:
        return has_tags
    return has_tags and None not in sentence.given_heads and "_" not in (sentence.deprels or ["_"])


def check_column(sentence: Sentence, values: Sequence[object] | None, name: str) -> None:
    """Refuse a sentence in which a word lacks this annotation."""
    if values is None or "_" in values:
        index = values.index("_") if values else 0
        raise word_error(sentence, index, f"{name} is missing, and is needed here")
    _check_length(sentence, values, name)


def check_partial(sentence: Sentence, trees: bool) -> None:
    """Refuse annotations that no analysis can have. With ``trees``, the heads must be part of one tree."""
    if len(sentence.words) > MAX_ANNOTATED_WORDS:
        raise word_error(sentence, 0, f"an annotated sentence has at most {MAX_ANNOTATED_WORDS:,} words")
    _check_length(sentence, sentence.upos, "UPOS")
    if not trees:
        return
    _check_length(sentence, sentence.heads, "HEAD")
    _check_length(sentence, sentence.deprels, "DEPREL")
    heads = sentence.given_heads
    for index, head in enumerate(heads):
        if not 0 <= (head or 0) <= len(heads):
            raise word_error(sentence, index, f"HEAD is {head}, but the sentence has {len(heads)} words")
    word = word_on_cycle([head or 0 for head in heads])
    if word:
        raise word_error(sentence, word - 1, "the heads form a cycle through this word")
    roots = [index for index, head in enumerate(heads) if head == 0]
    if len(roots) > 1:
        raise word_error(sentence, roots[1], "this is a second root; a sentence has one word with HEAD 0")


def _check_length(sentence: Sentence, values: Sequence[object] | None, name: str) -> None:
    if values is not None and len(values) != len(sentence.words):
        raise word_error(sentence, 0, f"there are {len(sentence.words)} words but {len(values)} of {name}")
