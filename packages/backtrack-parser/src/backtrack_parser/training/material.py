"""All that a training run reads, checked before any long work begins."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from backtrack_parser.io.annotations import Sentences, is_complete, read_annotated, read_partial
from backtrack_parser.io.vectors import Vectors, read_vectors
from backtrack_parser.sentence import Sentence
from backtrack_parser.training.unlabelled import opening_paragraphs
from rl_core.runtime.errors import InputError, StrPath

_SENTENCES_PER_HELD_OUT = 20
_MAX_HELD_OUT = 500
# So few sentences say less about a model than its own training did.
_LEAST_HELD_OUT_IN_FINE_TUNING = 20


@dataclass(frozen=True)
class Material:
    """What is learned from.

    Attributes:
        sentences: Any of their annotations may be blank.
        dev: Complete sentences that judge the training. There may be none.
        paragraphs: Those with which the ``prose_files`` begin.
        summary: What a model says of all this, under ``trained_on``.
    """

    sentences: list[Sentence]
    dev: list[Sentence]
    vectors: Vectors | None
    prose_files: list[StrPath]
    paragraphs: list[str]
    encoding: str | None
    summary: dict[str, object]

    @property
    def n_words(self) -> int:
        """The number of words in the training sentences."""
        return sum(len(sentence.words) for sentence in self.sentences)


def read_material(
    treebank: Sentences,
    dev: Sentences | None,
    vectors: StrPath | None,
    unlabelled: StrPath | Iterable[StrPath],
    encoding: str | None,
    *,
    trees: bool,
    fine_tuning: bool,
) -> Material:
    """Read the arguments of `train` that have these names."""
    sentences = read_partial(treebank, trees, encoding)
    if dev is None:
        sentences, held_out = _hold_out(sentences, trees, fine_tuning)
    else:
        held_out = read_annotated(dev, tags=True, trees=trees, encoding=encoding)
    prose_files = [unlabelled] if isinstance(unlabelled, str | os.PathLike) else list(unlabelled)

    summary: dict[str, object] = {}
    if isinstance(treebank, str | os.PathLike):
        summary["file"] = Path(treebank).name
    summary["sentences"] = len(sentences)
    summary["words"] = sum(len(sentence.words) for sentence in sentences)
    summary["dev_sentences"] = len(held_out)
    if vectors:
        summary["vectors"] = Path(vectors).name
    if prose_files:
        summary["unlabelled"] = [Path(path).name for path in prose_files]
    return Material(
        sentences=sentences,
        dev=held_out,
        vectors=None if vectors is None else read_vectors(vectors, encoding),
        prose_files=prose_files,
        paragraphs=opening_paragraphs(prose_files, encoding),
        encoding=encoding,
        summary=summary,
    )


def _hold_out(
    sentences: list[Sentence], trees: bool, fine_tuning: bool
) -> tuple[list[Sentence], list[Sentence]]:
    if len(sentences) < 2 and not fine_tuning:
        raise InputError("training needs at least two sentences, or a dev set")
    # The same sentences are held out whatever the seed, so that dev scores can be compared.
    order = np.random.default_rng(0).permutation(len(sentences)).tolist()
    complete = [index for index in order if is_complete(sentences[index], trees)]
    n_held_out = min(_MAX_HELD_OUT, len(complete) // _SENTENCES_PER_HELD_OUT)
    if fine_tuning and n_held_out < _LEAST_HELD_OUT_IN_FINE_TUNING:
        return sentences, []
    held_out = complete[: max(n_held_out, len(complete) > 1)]
    kept = sorted(set(order).difference(held_out))
    return [sentences[index] for index in kept], [sentences[index] for index in held_out]
