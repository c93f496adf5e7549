"""Learning a segmenter from a treebank, and scoring one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from backtrack_parser.decoding.policy import Integers
from backtrack_parser.sentence import Sentence
from backtrack_parser.text.characters import CLASS_BITS, FLAG, LOWER, UPPER, code_points, describe
from backtrack_parser.text.gold import begins_paragraph, raw_text, tokens_of, write_out
from backtrack_parser.text.segmenter import EXPANDS, SENTENCE_END, TOKEN_END, Cut, Flags, Segmenter, plain
from backtrack_parser.text.spans import BLOCK_BITS, TABLE_SIZE, attributes, feature_rows, fit_epoch

_EPOCHS, _MOST_SENTENCES = 6, 40_000
# A script is written without spaces if tokens end between this share of its neighbouring letters.
_UNSPACED_SHARE = 0.05
# An ending is tried on new tokens if this many known ones expand by it: this share of those that end so.
_LEAST_STEMS, _LEAST_ENDING_SHARE = 3, 0.1
# In a second copy of the treebank, this share of sentences lose their last sign, as headings and notes do.
_UNFINISHED_SHARE = 0.1
_FIRST_SQUARE, _INHERITED_SQUARE = 0.05, 2.0


def learn_segmenter(
    sentences: Sequence[Sentence], dev: Sequence[Sentence], seed: int, base: Segmenter | None = None
) -> Segmenter:
    random = np.random.default_rng(seed)
    sentences = sentences[:: -(-len(sentences) // _MOST_SENTENCES)]
    tokens = list(map(tokens_of, sentences))
    text, gold = write_out(tokens, list(map(begins_paragraph, sentences)))
    segmenter = _inventory(describe(code_points(text)), gold, base)
    # Shuffled, and without paragraphs, the same sentences show many more ways for one to follow another.
    shuffled = [
        own[:-1]
        if len(own) > 1 and not own[-1].form.isalnum() and random.random() < _UNFINISHED_SHARE
        else own
        for own in (tokens[number] for number in random.permutation(len(tokens)))
    ]
    shuffled = [[*own[:-1], own[-1]._replace(space_after=True)] for own in shuffled]
    copies = [(text, gold), write_out(shuffled, [False] * len(shuffled))]
    examples = [task for copy in copies for task in _examples(segmenter, *copy)]
    weights = base.weights.copy() if base else segmenter.weights
    squares = np.where(weights != 0, _INHERITED_SQUARE, _FIRST_SQUARE).astype(np.float32)
    for _ in range(_EPOCHS):
        for rows, targets in examples[::-1]:
            fit_epoch(rows, targets, random.permutation(len(rows)), weights, squares)
    weights = weights.astype(np.float16).astype(np.float32)
    # Where no sign marks a sentence's end, none is ever likelier than not, and the threshold must come down.
    options = (
        replace(segmenter, weights=weights, threshold=threshold) for threshold in (0.0, -1.0, -2.0, -3.0)
    )
    return max(options, key=lambda option: score_segmenter(option, dev)["sentences"] + option.threshold)


def _inventory(characters: Integers, gold: Cut, base: Segmenter | None) -> Segmenter:
    kinds, folded = characters & ((1 << CLASS_BITS) - 1), characters >> CLASS_BITS
    is_letter = (kinds == LOWER) | (kinds == UPPER)
    inside = np.flatnonzero(is_letter[:-1] & is_letter[1:])
    blocks = folded[inside] >> BLOCK_BITS
    cut = np.bincount(blocks, np.isin(inside + 1, gold.ends)) > _UNSPACED_SHARE * (np.bincount(blocks) + 20)
    ways = Counter((plain(gold.forms[token]), *map(plain, words)) for token, words in gold.expansions.items())
    multiwords = {form: words for (form, *words), _ in reversed(ways.most_common())}
    stems = Counter(
        words[1] for form, words in multiwords.items() if len(words) == 2 and "".join(words) == form
    )
    forms = set(map(plain, set(gold.forms)))
    endings = [
        ending
        for ending, count in sorted(stems.items(), key=lambda item: (-len(item[0]), item[0]))
        if count >= max(_LEAST_STEMS, _LEAST_ENDING_SHARE * sum(form.endswith(ending) for form in forms))
    ]
    old = base or Segmenter(np.zeros(TABLE_SIZE, np.float32), "", (), False, {}, ())
    return Segmenter(
        old.weights,
        "".join(sorted({*old.signs, *map(chr, np.unique(folded[kinds >= FLAG]).tolist())})),
        tuple(sorted({*old.unspaced, *np.flatnonzero(cut).tolist()})),
        old.spaced or any(len(form.split()) > 1 for form in forms),
        old.multiwords
        | {form: [word.strip() or "_" for word in words] for form, words in multiwords.items()},
        tuple(dict.fromkeys([*old.endings, *filter(str.strip, endings)])),
    )


def _examples(segmenter: Segmenter, text: str, gold: Cut) -> Iterator[tuple[Integers, Flags]]:
    """Yield the features and the right answers of the three classifiers."""
    characters = describe(code_points(text))
    starts, ends = segmenter.atoms(characters)
    gaps = segmenter.open_gaps(characters, starts, ends)
    yield feature_rows(attributes(characters, starts, ends), gaps, TOKEN_END), np.isin(ends[gaps], gold.ends)
    keys, tokens = attributes(characters, gold.starts, gold.ends), np.flatnonzero(~gold.ends_paragraph)
    yield feature_rows(keys, tokens, SENTENCE_END), gold.ends_sentence[tokens]
    found = segmenter.candidates(keys, gold.forms)
    yield feature_rows(keys, found, EXPANDS), np.isin(found, list(gold.expansions))


def score_segmenter(segmenter: Segmenter, sentences: Sequence[Sentence]) -> dict[str, float]:
    """Return F1, as percentages, on the running text of annotated sentences.

    A word is right if its token lies in the right place and gives the right words.
    """
    text, gold = raw_text(sentences)

    def units(cut: Cut) -> dict[str, set[Any]]:
        tokens = list(zip(cut.starts.tolist(), cut.ends.tolist(), strict=True))
        firsts, lasts = (
            cut.starts[np.roll(cut.ends_sentence, 1)].tolist(),
            cut.ends[cut.ends_sentence].tolist(),
        )
        words = {
            (token, place, plain(word))
            for number, token in enumerate(tokens)
            for place, word in enumerate(cut.expansions.get(number, [""]))
        }
        return {"tokens": set(tokens), "words": words, "sentences": set(zip(firsts, lasts, strict=True))}

    ours, theirs = units(segmenter.cut(text)), units(gold)
    return {name: 200 * len(ours[name] & own) / (len(ours[name]) + len(own)) for name, own in theirs.items()}
