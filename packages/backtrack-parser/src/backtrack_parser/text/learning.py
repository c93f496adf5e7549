"""Learning a segmenter from a treebank."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats
from backtrack_parser.sentence import Sentence
from backtrack_parser.text import prose
from backtrack_parser.text.abbreviations import is_entry
from backtrack_parser.text.characters import (
    describe,
)
from backtrack_parser.text.classifier import Examples, feature_rows, fit, yes_or_no
from backtrack_parser.text.gold import Token, begins_paragraph, join_tokens, raw_text, tokens_of
from backtrack_parser.text.habits import commonest_expansions, with_habits
from backtrack_parser.text.lexicon import Lexicon
from backtrack_parser.text.retyping import Retyper
from backtrack_parser.text.scoring import score_sentence_ends
from backtrack_parser.text.segmenter import TOKEN_END, Segmentation, Segmenter
from backtrack_parser.text.sentence_ends import end_examples

_MAX_TOKENS = 500_000
_EPOCHS = 3
_DROPOUT = 0.35
_FOLDS = 10
# A small treebank is retyped more often, until its copies have about this many tokens.
_RETYPED_TOKENS = 200_000
_MIN_COPIES, _MAX_COPIES = 2, 6
_PARAGRAPH_SHARE = 0.1
_INERTIA = 1.0
# The weights of an initial model move slowly for a treebank with far fewer sentences than this.
_FEW_SENTENCES = 1000
# Where no sign marks a sentence's end, none is ever likelier than not, and the threshold must come down.
_THRESHOLDS = (0.0, -0.5, -1.0, -1.5, -2.0, -3.0)
_MIN_DEV_SENTENCES = 50


class _Fold(NamedTuple):
    """A part of the treebank: its sentences, which of them begin a paragraph, and its words."""

    sentences: list[list[Token]]
    new_paragraphs: list[bool]
    lexicon: Lexicon


def learn_segmenter(
    sentences: Sequence[Sentence],
    dev: Sequence[Sentence],
    seed: int,
    base: Segmenter | None = None,
    unlabelled: Sequence[str] = (),
    abbreviations: Sequence[str] = (),
) -> Segmenter:
    """Learn a segmenter, or train ``base`` further.

    Args:
        dev: Chooses the threshold for a sentence's end, unless ``base`` has one.
        unlabelled: Paragraphs of prose in the same language.
        abbreviations: Are kept beside those that the treebank and the prose show.
    """
    random = np.random.default_rng(seed)
    sentences = sentences[:: math.ceil(sum(len(sentence.words) for sentence in sentences) / _MAX_TOKENS)]
    folds = _cut_into_folds(sentences)
    tokens = [sentence for fold in folds for sentence in fold.sentences]
    paragraphs = prose.sample_paragraphs(unlabelled)

    segmenter = with_habits(base, tokens).with_abbreviations(abbreviations)
    segmenter = segmenter.with_abbreviations(_learned_abbreviations(tokens, paragraphs))
    whole = _with_words(segmenter, folds)
    if paragraphs:
        guessed = prose.guess_tags(paragraphs, whole)
        segmenter = replace(segmenter, lexicon=segmenter.lexicon.merged(guessed))
        whole = replace(whole, lexicon=whole.lexicon.merged(guessed))

    retyper = Retyper(tokens, prose.find_clitics(paragraphs), Random(seed))
    of_tokens, of_sentences, of_multiwords = zip(
        *_fold_examples(segmenter, folds, retyper, random), strict=True
    )
    weights = segmenter.weights.copy()
    inertia = _INERTIA * (1 + _FEW_SENTENCES / len(sentences)) ** 2 if base else _INERTIA
    for examples in (of_tokens, of_multiwords):
        fit(examples, weights, inertia, _EPOCHS, _DROPOUT, random)
    # A new treebank without headings would teach that none ends, so fine-tuning leaves the ends as they are.
    if base:
        return _with_weights(whole, weights)
    fit(of_sentences, weights, inertia, _EPOCHS, _DROPOUT, random)
    if paragraphs:
        of_prose = prose.sentence_examples(paragraphs, replace(whole, weights=weights), random)
        fit([*of_sentences, *of_prose], weights, inertia, _EPOCHS, _DROPOUT, random)
    return _with_best_threshold(_with_weights(whole, weights), dev)


def _with_weights(segmenter: Segmenter, weights: Floats) -> Segmenter:
    # This is the precision of a model file.
    return replace(segmenter, weights=weights.astype(np.float16).astype(np.float32))


def _cut_into_folds(sentences: Sequence[Sentence]) -> list[_Fold]:
    bounds = np.linspace(0, len(sentences), min(_FOLDS, len(sentences)) + 1).astype(int).tolist()
    folds = []
    for start, end in pairwise(bounds):
        part = sentences[start:end]
        tokens = [
            [token._replace(form=token.form.strip() or "_") for token in tokens_of(sentence)]
            for sentence in part
        ]
        tagged = (
            pair for own in tokens for token in own for pair in zip(token.words, token.tags, strict=True)
        )
        folds.append(_Fold(tokens, [begins_paragraph(sentence) for sentence in part], Lexicon.count(tagged)))
    return folds


def _learned_abbreviations(sentences: Sequence[list[Token]], paragraphs: Sequence[str]) -> list[str]:
    """Return the abbreviations of the treebank and of the prose, but none that the treebank has as a word."""
    counts = Counter(token.form for tokens in sentences for token in tokens)
    in_lower_case = Counter(form.lower() for form in counts.elements())
    candidates = [
        form for form, count in counts.items() if count > 1 and form.endswith(".") and len(form) > 2
    ]
    candidates = [form for form in candidates if form[0].isalpha() and is_entry(form)]
    candidates += prose.find_abbreviations(paragraphs)
    return [form for form in candidates if in_lower_case[form[:-1].lower()] <= counts[form]]


def _with_words(segmenter: Segmenter, folds: Sequence[_Fold]) -> Segmenter:
    """Return the segmenter with the words and the multiword tokens of some folds."""
    expansions = commonest_expansions([sentence for fold in folds for sentence in fold.sentences])
    return replace(
        segmenter,
        lexicon=segmenter.lexicon.merged(*(fold.lexicon for fold in folds)),
        multiwords=replace(segmenter.multiwords, listed={**segmenter.multiwords.listed, **expansions}),
    )


def _fold_examples(
    segmenter: Segmenter, folds: Sequence[_Fold], retyper: Retyper, random: np.random.Generator
) -> Iterator[tuple[Examples, Examples, Examples]]:
    """Yield each fold's examples. With the other folds' lexicon, it has new words, as any text will."""
    n_tokens = sum(len(sentence) for fold in folds for sentence in fold.sentences)
    n_copies = min(max(_RETYPED_TOKENS // n_tokens, _MIN_COPIES), _MAX_COPIES)
    for fold in folds:
        # Shuffled, the same sentences show many more ways for one to follow another.
        copies = [retyper.retype(sentence) for sentence in fold.sentences * n_copies]
        copies += fold.sentences
        copies = [copies[index] for index in random.permutation(len(copies))]
        new_paragraphs = (random.random(len(copies)) < _PARAGRAPH_SHARE).tolist()
        text, gold = join_tokens(
            [*copies, *fold.sentences], [*new_paragraphs, True, *fold.new_paragraphs[1:]]
        )
        yield _examples(_with_words(segmenter, [other for other in folds if other is not fold]), text, gold)


def _examples(segmenter: Segmenter, text: str, gold: Segmentation) -> tuple[Examples, Examples, Examples]:
    """Return the examples of where a token ends, where a sentence ends, and how a token expands."""
    characters = describe(text)
    atoms = segmenter.find_atoms(characters)
    token_rows = feature_rows(atoms.attributes, atoms.open_gaps, TOKEN_END)

    attributes = segmenter.attributes_of(characters, gold.starts, gold.ends)
    return (
        yes_or_no(token_rows, np.isin(atoms.ends[atoms.open_gaps], gold.ends)),
        end_examples(attributes, gold.ends_sentence, gold.ends_paragraph, segmenter.needs_cue),
        segmenter.multiwords.examples(gold.forms, attributes, segmenter.lexicon, gold.expansions),
    )


def _with_best_threshold(segmenter: Segmenter, dev: Sequence[Sentence]) -> Segmenter:
    if len(dev) < _MIN_DEV_SENTENCES:
        return segmenter
    text, gold = raw_text(dev)

    def merit(candidate: Segmenter) -> float:
        # Each step away must gain a point of F1.
        return score_sentence_ends(candidate.segment(text), gold) - abs(
            candidate.threshold - segmenter.threshold
        )

    return max((replace(segmenter, threshold=threshold) for threshold in _THRESHOLDS), key=merit)
