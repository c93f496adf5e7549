"""Learning a segmenter from a treebank."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Integers
from backtrack_parser.sentence import Sentence
from backtrack_parser.text.characters import CLASS_BITS, CLASS_MASK, FLAG, LOWER, UPPER, code_points, describe
from backtrack_parser.text.gold import Token, begins_paragraph, join_tokens, tokens_of
from backtrack_parser.text.scoring import score_segmenter
from backtrack_parser.text.segmenter import (
    EXPANDS,
    SENTENCE_END,
    TOKEN_END,
    Segmentation,
    Segmenter,
    normalise,
)
from backtrack_parser.text.spans import BLOCK_BITS, TABLE_SIZE, feature_rows, fit_epoch, span_attributes

_EPOCHS = 6
_MAX_SENTENCES = 40_000
# A script is written without spaces if tokens end between this share of its neighbouring letters.
# Some imagined pairs that stay together keep a rare script from counting by chance.
_UNSPACED_SHARE = 0.05
_PRIOR_PAIRS = 20
# An ending is tried on new tokens if this many known ones expand by it, and this share of those that have it.
_MIN_STEMS = 3
_MIN_ENDING_SHARE = 0.1
# In a second copy of the treebank, this share of sentences lose their last sign, as headings and notes do.
_UNFINISHED_SHARE = 0.1
# Adagrad's sums start here. The larger one makes the weights of an initial model move slowly.
_INITIAL_SQUARE = 0.05
_INHERITED_SQUARE = 2.0
# Where no sign marks a sentence's end, none is ever likelier than not, and the threshold must come down.
_THRESHOLDS = (0.0, -1.0, -2.0, -3.0)


class _Examples(NamedTuple):
    """The features of one classifier's examples, and the right answers."""

    rows: Integers
    targets: Flags


def learn_segmenter(
    sentences: Sequence[Sentence], dev: Sequence[Sentence], seed: int, base: Segmenter | None = None
) -> Segmenter:
    """Learn a segmenter, or train ``base`` further. ``dev`` chooses the threshold for a sentence's end."""
    random = np.random.default_rng(seed)
    stride = math.ceil(len(sentences) / _MAX_SENTENCES)
    sentences = sentences[::stride]
    tokens = [tokens_of(sentence) for sentence in sentences]
    text, gold = join_tokens(tokens, [begins_paragraph(sentence) for sentence in sentences])
    segmenter = _extend_lexicon(base or Segmenter(np.zeros(TABLE_SIZE, np.float32)), text, gold)

    shuffled_text, shuffled_gold = _shuffled_text(tokens, random)
    all_examples = [*_examples(segmenter, text, gold), *_examples(segmenter, shuffled_text, shuffled_gold)]
    weights = segmenter.weights.copy()
    squares = np.where(weights != 0, _INHERITED_SQUARE, _INITIAL_SQUARE).astype(np.float32)
    for _ in range(_EPOCHS):
        for rows, targets in reversed(all_examples):
            fit_epoch(rows, targets, random.permutation(len(rows)), weights, squares)
    weights = weights.astype(np.float16).astype(np.float32)  # This is the precision of a model file.

    def merit(candidate: Segmenter) -> float:
        # Each step down must gain a point of F1.
        return score_segmenter(candidate, dev)["sentences"] + candidate.threshold

    candidates = [replace(segmenter, weights=weights, threshold=threshold) for threshold in _THRESHOLDS]
    return max(candidates, key=merit)


def _shuffled_text(sentences: Sequence[list[Token]], random: np.random.Generator) -> tuple[str, Segmentation]:
    """Shuffled, and without paragraphs, the same sentences show many more ways for one to follow another."""
    shuffled = []
    for index in random.permutation(len(sentences)):
        tokens = sentences[index].copy()
        ends_in_sign = len(tokens) > 1 and not tokens[-1].form.isalnum()
        if ends_in_sign and random.random() < _UNFINISHED_SHARE:
            tokens.pop()
        tokens[-1] = tokens[-1]._replace(space_after=True)
        shuffled.append(tokens)
    return join_tokens(shuffled, [False] * len(shuffled))


def _extend_lexicon(base: Segmenter, text: str, gold: Segmentation) -> Segmenter:
    """Add the signs, scripts, multiword tokens and endings of a text to those of ``base``."""
    characters = describe(code_points(text))
    is_sign = (characters & CLASS_MASK) >= FLAG
    signs = {chr(code) for code in np.unique(characters[is_sign] >> CLASS_BITS).tolist()}
    forms = {normalise(form) for form in set(gold.forms)}
    multiwords = _commonest_expansions(gold)
    endings = _productive_endings(multiwords, forms)
    without_blanks = {form: [word.strip() or "_" for word in words] for form, words in multiwords.items()}
    return Segmenter(
        weights=base.weights,
        signs="".join(sorted(signs.union(base.signs))),
        unspaced=tuple(sorted(_unspaced_blocks(characters, gold).union(base.unspaced))),
        spaced=base.spaced or any(len(form.split()) > 1 for form in forms),
        multiwords=base.multiwords | without_blanks,
        endings=tuple(dict.fromkeys([*base.endings, *endings])),
    )


def _unspaced_blocks(characters: Integers, gold: Segmentation) -> set[int]:
    """Return the blocks of Unicode in which tokens often end between two letters."""
    kinds = characters & CLASS_MASK
    is_letter = (kinds == LOWER) | (kinds == UPPER)
    pairs = np.flatnonzero(is_letter[:-1] & is_letter[1:])
    blocks = characters[pairs] >> (CLASS_BITS + BLOCK_BITS)
    n_pairs = np.bincount(blocks)
    n_parted = np.bincount(blocks, weights=np.isin(pairs + 1, gold.ends))
    return set(np.flatnonzero(n_parted > _UNSPACED_SHARE * (n_pairs + _PRIOR_PAIRS)).tolist())


def _commonest_expansions(gold: Segmentation) -> dict[str, list[str]]:
    """Return the words that each multiword token most often stands for."""
    counts = Counter(
        (normalise(gold.forms[token]), tuple(map(normalise, words)))
        for token, words in gold.expansions.items()
    )
    # The commonest comes last, and so replaces the others.
    return {form: list(words) for (form, words), _ in reversed(counts.most_common())}


def _productive_endings(multiwords: dict[str, list[str]], forms: set[str]) -> list[str]:
    """Return the words, such as "n't", that are written at the end of many others. The longest come first."""
    n_stems = Counter(
        words[1] for form, words in multiwords.items() if len(words) == 2 and "".join(words) == form
    )
    endings = []
    for ending, count in n_stems.items():
        n_forms = sum(form.endswith(ending) for form in forms)
        if ending.strip() and count >= max(_MIN_STEMS, _MIN_ENDING_SHARE * n_forms):
            endings.append(ending)
    return sorted(endings, key=lambda ending: (-len(ending), ending))


def _examples(segmenter: Segmenter, text: str, gold: Segmentation) -> Iterator[_Examples]:
    """Yield the examples of where a token ends, where a sentence ends, and which token expands."""
    characters = describe(code_points(text))
    starts, ends = segmenter.find_atoms(characters)
    gaps = segmenter.open_gaps(characters, starts, ends)
    of_atoms = span_attributes(characters, starts, ends)
    yield _Examples(feature_rows(of_atoms, gaps, TOKEN_END), np.isin(ends[gaps], gold.ends))

    of_tokens = span_attributes(characters, gold.starts, gold.ends)
    tokens = np.flatnonzero(~gold.ends_paragraph)
    yield _Examples(feature_rows(of_tokens, tokens, SENTENCE_END), gold.ends_sentence[tokens])

    expandable = segmenter.mark_expandable(of_tokens, gold.forms)
    yield _Examples(feature_rows(of_tokens, expandable, EXPANDS), np.isin(expandable, list(gold.expansions)))
