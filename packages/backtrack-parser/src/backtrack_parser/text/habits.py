"""How a treebank uses signs, spaces and multiword tokens, as far as counting tells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backtrack_parser.arrays import Hashes
from backtrack_parser.text.characters import (
    BLOCK_BITS,
    CLASS_MASK,
    FLAG,
    LOWER,
    UPPER,
    describe,
    folded,
    normalise,
)
from backtrack_parser.text.classifier import TABLE_SIZE
from backtrack_parser.text.gold import Token, join_tokens
from backtrack_parser.text.multiwords import Multiwords, find_affixes
from backtrack_parser.text.segmenter import Segmentation, Segmenter, find_links
from backtrack_parser.text.sentence_ends import is_plain_gap
from backtrack_parser.text.spans import INITIAL, span_attributes

# A script is written without spaces if tokens end between this share of its neighbouring letters.
# Some imagined pairs that stay together keep a rare script from counting by chance.
_UNSPACED_SHARE = 0.05
_PRIOR_PAIRS = 20
# What a treebank does this seldom is no habit of its language: a word with a space, or a sentence that ends
# with neither a sign nor a capital to show it.
_RARE_SHARE = 0.005
_MIN_HABIT = 10
# A sign goes with one of the words around it if it does so this often, and in this share of such places.
_MIN_LEANING = 3
_MIN_LEANING_SHARE = 0.02


def with_habits(base: Segmenter | None, sentences: Sequence[list[Token]]) -> Segmenter:
    """Return ``base``, or an empty segmenter, with the way in which these sentences use signs and spaces."""
    base = base or Segmenter(np.zeros(TABLE_SIZE, np.float32), needs_cue=True)
    text, gold = join_tokens(sentences, [False] * len(sentences))
    characters = describe(text)
    forms = set(gold.forms)
    in_longer_tokens = describe(".".join(form for form in forms if len(form) > 1) + ".")
    signs = {chr(code) for code in folded(in_longer_tokens[in_longer_tokens & CLASS_MASK >= FLAG]).tolist()}
    spaced = [form for form in gold.forms if len(form.split()) > 1]
    n_spaced_words = sum(any(map(str.isalpha, form)) for form in spaced)
    plain_gaps = is_plain_gap(span_attributes(characters, gold.starts, gold.ends))[:-1]
    prefixes, suffixes = find_affixes(commonest_expansions(sentences), {normalise(form) for form in forms})
    leading, trailing = _leaning_signs(base, characters, gold)
    new_signs = signs.difference(base.signs)
    return replace(
        base,
        signs="".join(sorted(signs.union(base.signs))),
        never_leading="".join(sorted(new_signs.union(base.never_leading) - leading)),
        never_trailing="".join(sorted(new_signs.union(base.never_trailing) - trailing)),
        unspaced=tuple(sorted(_unspaced_blocks(characters, gold).union(base.unspaced))),
        spaced=base.spaced or _is_habit(n_spaced_words, len(gold.forms)),
        spaced_numbers=base.spaced_numbers or len(spaced) > n_spaced_words,
        needs_cue=base.needs_cue
        and not _is_habit(gold.ends_sentence[:-1][plain_gaps].sum(), plain_gaps.sum()),
        multiwords=Multiwords(
            base.multiwords.listed,
            tuple(dict.fromkeys([*base.multiwords.prefixes, *prefixes])),
            tuple(dict.fromkeys([*base.multiwords.suffixes, *suffixes])),
        ),
    )


def _leaning_signs(segmenter: Segmenter, characters: Hashes, gold: Segmentation) -> tuple[set[str], set[str]]:
    """Return the signs that, between two words, may go with the second alone; and with the first alone."""
    atoms = segmenter.find_atoms(characters)
    links = find_links(atoms.attributes)
    signs = atoms.attributes[links, INITIAL]
    n_links = Counter(signs.tolist())
    cut_before = np.isin(atoms.ends[links - 1], gold.ends)
    cut_after = np.isin(atoms.ends[links], gold.ends)

    def usual(codes: Hashes) -> set[str]:
        counts = Counter(codes.tolist()).items()
        return {chr(code) for code, n in counts if n >= max(_MIN_LEANING, _MIN_LEANING_SHARE * n_links[code])}

    return usual(signs[cut_before & ~cut_after]), usual(signs[cut_after & ~cut_before])


def _is_habit(count: int, total: int) -> bool:
    return bool(count >= max(_MIN_HABIT, _RARE_SHARE * total))


def _unspaced_blocks(characters: Hashes, gold: Segmentation) -> set[int]:
    """Return the blocks of Unicode in which tokens often end between two letters."""
    kinds = characters & CLASS_MASK
    is_letter = (kinds == LOWER) | (kinds == UPPER)
    pairs = np.flatnonzero(is_letter[:-1] & is_letter[1:])
    blocks = folded(characters[pairs]) >> BLOCK_BITS
    n_pairs = np.bincount(blocks)
    n_parted = np.bincount(blocks, weights=np.isin(pairs + 1, gold.ends))
    return set(np.flatnonzero(n_parted > _UNSPACED_SHARE * (n_pairs + _PRIOR_PAIRS)).tolist())


def commonest_expansions(sentences: Sequence[list[Token]]) -> dict[str, list[str]]:
    """Return the words that each multiword token most often stands for."""
    counts = Counter(
        (normalise(token.form), tuple(normalise(word).strip() or "_" for word in token.words))
        for tokens in sentences
        for token in tokens
        if len(token.words) > 1
    )
    # The commonest comes last, and so replaces the others.
    return {form: list(words) for (form, words), _ in reversed(counts.most_common())}
